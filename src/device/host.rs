//! Large blocks of host memory, which may be refused.

use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::parallel;
use crate::{Error, Result};

/// Makes room for `more` values. A vector whose length a caller or a file chooses grows only through this, as
/// the standard library would abort.
#[inline]
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    values
        .try_reserve(more)
        .map_err(|_| refused(values.len().saturating_add(more).saturating_mul(size_of::<T>())))
}

/// The first `len` of `values`, in a vector that is allocated once.
pub(crate) fn collected<T>(len: usize, values: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    reserve(&mut all, len)?;
    // Unlike `extend`, this runs nested iterators as nested loops.
    values.into_iter().take(len).for_each(|value| all.push(value));
    Ok(all)
}

/// Appends `more`, whose number need not be known.
pub(crate) fn extend<T>(values: &mut Vec<T>, more: impl IntoIterator<Item = T>) -> Result<()> {
    let mut more = more.into_iter();
    reserve(values, more.size_hint().0)?;
    more.try_for_each(|value| reserve(values, 1).map(|()| values.push(value)))
}

/// As [`collected`], where the number of values is not known.
pub(crate) fn all_of<T>(values: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    extend(&mut all, values)?;
    Ok(all)
}

pub(crate) fn copied<T: Copy>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = Vec::new();
    reserve(&mut copy, values.len())?;
    copy.extend_from_slice(values);
    Ok(copy)
}

/// Checks that there is room for what another crate is about to allocate without asking.
pub(crate) fn ensure_room(bytes: usize) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    reserve(&mut trial, bytes)?;
    // Otherwise the compiler would drop the allocation.
    std::hint::black_box(&trial);
    Ok(())
}

/// The value of `make` at each index below `len`, made on every core.
pub(crate) fn generated<T: Pod + Send>(len: usize, make: impl Fn(usize) -> T + Sync) -> Result<Vec<T>> {
    const PIECE: usize = 1 << 14;
    let fill = |piece: usize, values: &mut [T]| {
        values.iter_mut().zip(piece * PIECE..).for_each(|(value, index)| *value = make(index));
    };
    let made = filled(&even_pieces(len, PIECE), fill);
    made.map(|(values, _)| values).ok_or_else(|| refused(len.saturating_mul(size_of::<T>())))
}

/// `len` zeros.
pub(crate) fn zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    zeroed(len).ok_or_else(|| refused(len.saturating_mul(size_of::<T>())))
}

pub(crate) fn refused(bytes: usize) -> Error {
    Error::out_of_memory("cpu", format_args!("cannot allocate {} MiB", bytes.div_ceil(1 << 20)))
}

/// Zeros, or `None` if there is no room for them.
pub(super) fn zeroed<T: Pod>(len: usize) -> Option<Vec<T>> {
    let mut values = bytemuck::try_zeroed_vec(len).ok()?;
    ask_for_huge_pages(&mut values);
    Some(values)
}

/// A vector in pieces of these lengths, each of which starts as zeros and is given to `fill` with its
/// index. Threads share the pieces, and with them the page faults. It is `None` if there is no room.
pub(crate) fn filled<T: Pod + Send, R: Send>(
    lens: &[usize],
    fill: impl Fn(usize, &mut [T]) -> R + Sync,
) -> Option<(Vec<T>, Vec<R>)> {
    let (mut values, total) =
        (Vec::new(), lens.iter().try_fold(0usize, |total, &len| total.checked_add(len))?);
    values.try_reserve_exact(total).ok()?;
    let mut rest = &mut values.spare_capacity_mut()[..total];
    ask_for_huge_pages(rest);
    let pieces = lens.iter().map(|&len| rest.split_off_mut(..len).expect("the lengths add up to the total"));
    let results = parallel::map(pieces.enumerate(), |(index, piece)| {
        piece.fill(MaybeUninit::zeroed());
        // SAFETY: it was just filled with zeros, which are valid for any `Pod`.
        fill(index, unsafe { piece.assume_init_mut() })
    });
    // SAFETY: the pieces cover this length, and `map` has run every one of them.
    unsafe { values.set_len(total) };
    Some((values, results))
}

/// The lengths of the pieces of `total` that are at most `piece` long.
pub(crate) fn even_pieces(total: usize, piece: usize) -> Vec<usize> {
    (0..total).step_by(piece).map(|start| piece.min(total - start)).collect()
}

/// Many Linux systems give huge pages only on request. They spare most page faults and TLB misses.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE: usize = 1 << 21;
    let (start, bytes) = (values.as_mut_ptr().cast::<u8>(), size_of_val(values));
    let skipped = start.align_offset(HUGE_PAGE);
    let len = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies within `values`, and this advice changes none of its contents.
        unsafe { libc::madvise(start.add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages<T>(_: &mut [T]) {}

/// Asks for a value to be brought into the cache, where the CPU offers that.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T], index: usize) {
    let address = values.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch of any address is only a hint.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// The position of the first value that is NaN or infinite.
pub(crate) fn first_non_finite(values: &[f32]) -> Option<usize> {
    // A search that may stop early is not compiled to SIMD.
    let all_finite = values.iter().fold(true, |all, value| all & value.is_finite());
    if all_finite { None } else { values.iter().position(|value| !value.is_finite()) }
}
