//! Spreads tasks over rayon's pool, with the calling thread as one of the workers.
//!
//! Rayon's own iterators put an outside caller to sleep and wake it again, which costs as much as a
//! small kernel. Here the caller starts at once, and helpers join in as they wake.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::lock;

/// How long the caller polls for its helpers before it sleeps.
const PATIENCE: Duration = Duration::from_micros(200);

/// Lets tasks write to places of their own that are scattered through `words`.
pub(crate) fn shared(words: &mut [u32]) -> &[AtomicU32] {
    // SAFETY: `AtomicU32` has the size of `u32`, the cast is aligned as the assertion shows, and the
    // exclusive borrow rules out any other access meanwhile.
    unsafe {
        const { assert!(align_of::<AtomicU32>() == align_of::<u32>()) };
        &*(std::ptr::from_mut(words) as *const [AtomicU32])
    }
}

/// The result of each task, in order.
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
    let slots: Vec<_> = tasks.into_iter().map(|task| Mutex::new((Some(task), None))).collect();
    let helpers = slots.len().min(rayon::current_num_threads()).saturating_sub(1);
    let (next, helping) = (AtomicUsize::new(0), AtomicUsize::new(helpers));
    let work = || {
        let mut state = None;
        while let Some(slot) = slots.get(next.fetch_add(1, Ordering::Relaxed)) {
            let (task, result) = &mut *lock(slot);
            *result = task.take().map(|task| run(state.get_or_insert_with(&scratch), task));
        }
    };
    rayon::in_place_scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(|_| {
                work();
                helping.fetch_sub(1, Ordering::Relaxed);
            });
        }
        work();
        // A worker of the pool does better to return to it, where it can run other jobs.
        let start = Instant::now();
        while helping.load(Ordering::Relaxed) > 0
            && rayon::current_thread_index().is_none()
            && start.elapsed() < PATIENCE
        {
            std::thread::yield_now();
        }
    });
    slots.iter().filter_map(|slot| lock(slot).1.take()).collect()
}
