//! Large blocks of host memory.

use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::parallel;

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
