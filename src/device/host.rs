//! Fallible allocation of host memory.
//!
//! The standard library aborts the process when an allocation fails. So any vector whose length a caller or a file
//! chooses must grow through these functions, which return an error.

use std::collections::HashMap;
use std::hash::Hash;
use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::parallel;
use crate::{Error, Result};

/// Makes room for `more` values.
#[inline]
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    values
        .try_reserve(more)
        .map_err(|_| refused(values.len().saturating_add(more).saturating_mul(size_of::<T>())))
}

/// Makes room for `more` entries.
pub(crate) fn reserve_entries<K: Eq + Hash, V>(map: &mut HashMap<K, V>, more: usize) -> Result<()> {
    map.try_reserve(more)
        .map_err(|_| refused(map.len().saturating_add(more).saturating_mul(size_of::<(K, V)>())))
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

/// A fallible `to_vec`.
pub(crate) fn copied<T: Copy>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = Vec::new();
    reserve(&mut copy, values.len())?;
    copy.extend_from_slice(values);
    Ok(copy)
}

/// Checks that `bytes` can be allocated. Call it before another crate allocates that much, and would abort if it
/// failed.
pub(crate) fn ensure_room(bytes: usize) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    reserve(&mut trial, bytes)?;
    // Otherwise the compiler would drop the allocation.
    std::hint::black_box(&trial);
    Ok(())
}

/// A vector of `make(index)` for each index below `len`, computed in parallel.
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

/// The error for a failed allocation of host memory.
pub(crate) fn refused(bytes: usize) -> Error {
    Error::out_of_memory("cpu", format_args!("cannot allocate {} MiB", bytes.div_ceil(1 << 20)))
}

/// Zeros, or `None` if there is no room for them.
pub(super) fn zeroed<T: Pod>(len: usize) -> Option<Vec<T>> {
    let mut values = bytemuck::try_zeroed_vec(len).ok()?;
    ask_for_huge_pages(&mut values);
    Some(values)
}

/// Builds a vector in parallel, from consecutive pieces of these lengths. Each piece starts as zeros, and is passed
/// to `fill` with its index. The threads zero their own pieces, so the page faults are parallel too.
///
/// Returns the vector and the results of `fill`, or `None` if there is no room.
pub(crate) fn filled<T: Pod + Send, R: Send>(
    lens: &[usize],
    fill: impl Fn(usize, &mut [T]) -> R + Sync,
) -> Option<(Vec<T>, Vec<R>)> {
    let total = lens.iter().try_fold(0usize, |total, &len| total.checked_add(len))?;
    let mut values = Vec::new();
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

/// Splits `total` into lengths of `piece`, with a shorter one at the end if it does not divide evenly.
pub(crate) fn even_pieces(total: usize, piece: usize) -> Vec<usize> {
    (0..total).step_by(piece).map(|start| piece.min(total - start)).collect()
}

/// Requests transparent huge pages, which many Linux systems give only on request. They avoid most page faults and
/// TLB misses.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE: usize = 1 << 21;
    let start = values.as_mut_ptr().cast::<u8>();
    let bytes = size_of_val(values);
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
    // A search that may stop early is not vectorized, so a branch-free pass first rules out the usual case.
    let all_finite = values.iter().fold(true, |all, value| all & value.is_finite());
    if all_finite { None } else { values.iter().position(|value| !value.is_finite()) }
}
