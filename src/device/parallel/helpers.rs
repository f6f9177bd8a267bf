//! Lets threads of rayon's pool join a job that the calling thread has already started.
//!
//! The caller spawns an *invitation* for each helper, and starts working. It may finish before any helper arrives. A
//! helper that comes too late finds the job closed, and does nothing.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::device::lock;

/// How long the caller polls for its helpers before it sleeps.
const SPIN_TIME: Duration = Duration::from_micros(200);
/// A pool that stays busy answers no invitations. A thread with more than this many outstanding works alone, so that
/// they do not pile up.
const MAX_UNANSWERED: usize = 1 << 12;

type Work<'a> = &'a (dyn Fn() + Sync);

struct Job {
    state: Mutex<State>,
    helper_left: Condvar,
}

struct State {
    /// `None` once the caller takes no more helpers.
    work: Option<Work<'static>>,
    helpers_at_work: usize,
    panic: Option<Box<dyn Any + Send>>,
}

thread_local! {
    /// Counts this thread's unanswered invitations, each of which holds a clone.
    static INVITATIONS: Arc<()> = Arc::default();
}

/// Runs `work` on this thread, and on up to `helpers` others that arrive before it has ended here. A panic on any of
/// them is resumed on this thread.
pub(super) fn run_with(helpers: usize, work: Work<'_>) {
    let invitations = INVITATIONS.try_with(Arc::clone).unwrap_or_default();
    if helpers == 0 || Arc::strong_count(&invitations) > MAX_UNANSWERED || is_forked() {
        return work();
    }

    // SAFETY: only the lifetime changes. A helper takes the reference under the lock, and counts itself
    // there. `close` withdraws it and waits for that count to reach zero, and nothing can unwind past that call.
    let lasting = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
    let state = Mutex::new(State { work: Some(lasting), helpers_at_work: 0, panic: None });
    let job = Arc::new(Job { state, helper_left: Condvar::new() });

    let own_outcome = catch_unwind(AssertUnwindSafe(|| {
        for _ in 0..helpers {
            let job = Arc::clone(&job);
            let invitation = Arc::clone(&invitations);
            rayon::spawn(move || {
                drop(invitation);
                job.help();
            });
        }
        work();
    }));

    let helper_panic = job.close();
    if let Some(panic) = own_outcome.err().or(helper_panic) {
        resume_unwind(panic);
    }
}

/// Whether this process is a fork of the one that first used the pool. A forked child has none of the pool's threads,
/// and any lock that they held stays locked.
fn is_forked() -> bool {
    static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
    let process = std::process::id();
    *FIRST_PROCESS.get_or_init(|| process) != process
}

impl Job {
    /// Runs the work on a helper's thread, unless the job is closed.
    fn help(&self) {
        let mut state = lock(&self.state);
        let Some(work) = state.work else { return };
        state.helpers_at_work += 1;
        drop(state);

        let outcome = catch_unwind(AssertUnwindSafe(work));

        let mut state = lock(&self.state);
        if state.panic.is_none() {
            state.panic = outcome.err();
        }
        state.helpers_at_work -= 1;
        self.helper_left.notify_one();
    }

    /// Turns away later helpers, waits for those at work, and gives the first of their panics.
    fn close(&self) -> Option<Box<dyn Any + Send>> {
        lock(&self.state).work = None;
        let start = Instant::now();
        while lock(&self.state).helpers_at_work > 0 && start.elapsed() < SPIN_TIME {
            std::thread::yield_now();
        }
        let state = self.helper_left.wait_while(lock(&self.state), |state| state.helpers_at_work > 0);
        state.unwrap_or_else(PoisonError::into_inner).panic.take()
    }
}
