//! Spreads tasks over rayon's pool, with the calling thread as one of the workers.
//!
//! Rayon's own iterators make a caller from outside the pool wait for it. That wait costs as much as a small kernel.
//! It also never ends if the pool's threads are themselves waiting for that caller, or were lost in a fork. Here the
//! caller starts at once, helpers join in as they wake, and the caller waits only for those that have joined. The
//! rest of the crate therefore uses rayon only through this module.

mod helpers;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use super::lock;

/// Fewer values than this are sorted by one thread.
const MIN_PARALLEL_SORT: usize = 1 << 14;

/// Views `words` as atomics, so that tasks can write to scattered places in one slice.
pub(crate) fn shared(words: &mut [u32]) -> &[AtomicU32] {
    // SAFETY: `AtomicU32` has the size of `u32`, the cast is aligned as the assertion shows, and the
    // exclusive borrow rules out any other access meanwhile.
    unsafe {
        const { assert!(align_of::<AtomicU32>() == align_of::<u32>()) };
        &*(std::ptr::from_mut(words) as *const [AtomicU32])
    }
}

/// Runs the tasks in parallel, and returns their results in the order of the tasks.
pub(crate) fn map<T: Send, R: Send>(
    tasks: impl IntoIterator<Item = T>,
    run: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    map_with(tasks, || (), |(), task| run(task))
}

/// As [`map`], with scratch state for each thread.
pub(crate) fn map_with<T: Send, S, R: Send>(
    tasks: impl IntoIterator<Item = T>,
    scratch: impl Fn() -> S + Sync,
    run: impl Fn(&mut S, T) -> R + Sync,
) -> Vec<R> {
    // Each slot holds a task, and later its result. Threads claim slots through the counter, so no lock is contended.
    let slots: Vec<_> = tasks.into_iter().map(|task| Mutex::new((Some(task), None))).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        let mut state = None;
        while let Some(slot) = slots.get(next.fetch_add(1, Ordering::Relaxed)) {
            let (task, result) = &mut *lock(slot);
            *result = task.take().map(|task| run(state.get_or_insert_with(&scratch), task));
        }
    };
    helpers::run_with(slots.len().min(threads()).saturating_sub(1), &work);
    slots.iter().filter_map(|slot| lock(slot).1.take()).collect()
}

/// The most threads that share one call's tasks.
pub(crate) fn threads() -> usize {
    rayon::current_num_threads()
}

/// Sorts in parallel. The sort is unstable, so no two values may be equal if the result is to be the same at any
/// thread count.
pub(crate) fn sort<T: Ord + Send>(values: &mut [T]) {
    if !values.is_sorted() {
        sort_on(values, threads());
    }
}

/// Partitions around the median, and sorts the two halves in parallel.
fn sort_on<T: Ord + Send>(values: &mut [T], threads: usize) {
    if threads < 2 || values.len() < MIN_PARALLEL_SORT {
        return values.sort_unstable();
    }
    let (lower, _, upper) = values.select_nth_unstable(values.len() / 2);
    map([lower, upper], |half| sort_on(half, threads.div_ceil(2)));
}
