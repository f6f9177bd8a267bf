//! Invites threads of rayon's pool to a job that may end before any of them comes.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::device::lock;

/// How long the caller polls for its helpers before it sleeps.
const PATIENCE: Duration = Duration::from_micros(200);
/// A pool that is kept busy answers no invitation, so beyond this many a thread sends no more.
const MOST_UNANSWERED: usize = 1 << 12;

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
    /// Each of this thread's invitations holds a clone, until it is answered.
    static INVITATIONS: Arc<()> = Arc::default();
}

/// Runs `work` on this thread, and on up to `helpers` others that come before it has ended here.
pub(super) fn run_with(helpers: usize, work: Work<'_>) {
    let invitations = INVITATIONS.try_with(Arc::clone).unwrap_or_default();
    if helpers == 0 || Arc::strong_count(&invitations) > MOST_UNANSWERED || is_forked() {
        return work();
    }
    // SAFETY: only the lifetime changes. A helper takes the reference under the lock, and counts itself
    // there. `close` withdraws it and waits for that count to reach zero, and nothing can unwind past that call.
    let lasting = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
    let state = Mutex::new(State { work: Some(lasting), helpers_at_work: 0, panic: None });
    let job = Arc::new(Job { state, helper_left: Condvar::new() });
    let own_outcome = catch_unwind(AssertUnwindSafe(|| {
        for _ in 0..helpers {
            let (job, invitation) = (Arc::clone(&job), Arc::clone(&invitations));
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

/// A forked child has none of the pool's threads, and may have the locks that they held.
fn is_forked() -> bool {
    static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
    let process = std::process::id();
    *FIRST_PROCESS.get_or_init(|| process) != process
}

impl Job {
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
        while lock(&self.state).helpers_at_work > 0 && start.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
        let state = self.helper_left.wait_while(lock(&self.state), |state| state.helpers_at_work > 0);
        state.unwrap_or_else(PoisonError::into_inner).panic.take()
    }
}
