//! Checks whose outcome stays on a GPU until the host next waits for it, so that a training step need not wait.
//!
//! Each thread has an *alarm*, which is one word of the GPU's memory. A kernel that finds a bad value writes its check's
//! code there. Threads have alarms of their own so that an error reaches the caller who caused it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::thread::{self, ThreadId};

use super::{Arg, Device, Gpu, Memory, lock};
use crate::{Error, Result};

/// With this many checks outstanding, the host waits for them. A loop that reads its results only through another library
/// would otherwise never hear of an error.
const MAX_OUTSTANDING: usize = 256;

/// The outstanding checks of one device.
#[derive(Default)]
pub(super) struct Deferred(Mutex<State>);

#[derive(Default)]
struct State {
    by_thread: HashMap<ThreadId, Outstanding>,
    /// Alarms that are not in use, all of them zero.
    spare_alarms: Vec<Memory>,
}

struct Outstanding {
    alarm: Memory,
    /// What to report for each check if it fails, oldest first.
    errors: Vec<Error>,
}

/// The code of the check at this position. Older checks have greater codes, so the greatest names the first failure.
fn code_of(position: usize) -> usize {
    MAX_OUTSTANDING - position
}

impl Device {
    /// Starts a check on this GPU, which fails with `error` at this thread's next wait. `launch` gets the alarm, and the
    /// code that its kernels must raise the alarm to, by an atomic maximum, if they find a bad value.
    pub(crate) fn defer_check(
        &self,
        gpu: &dyn Gpu,
        error: Error,
        launch: impl FnOnce(Arg<'_>, usize) -> Result<()>,
    ) -> Result<()> {
        let mut own = match self.take_outstanding() {
            Some(own) => own,
            None => Outstanding { alarm: self.new_alarm(gpu)?, errors: Vec::new() },
        };
        let launched =
            launch(Arg { memory: Some(&own.alarm), window: 0..1, writable: true }, code_of(own.errors.len()));
        own.errors.push(error);

        let is_full = own.errors.len() == MAX_OUTSTANDING;
        lock(&self.0.deferred.0).by_thread.insert(thread::current().id(), own);
        if is_full {
            self.settle_checks(gpu)?;
        }
        launched
    }

    /// Waits for this thread's outstanding checks, if it has any, and returns the error of the first that failed.
    pub(super) fn settle_checks(&self, gpu: &dyn Gpu) -> Result<()> {
        let Some(Outstanding { alarm, errors }) = self.take_outstanding() else { return Ok(()) };
        let mut code = [0];
        gpu.download(&alarm, &mut code)?;
        match errors.into_iter().enumerate().find(|&(position, _)| code_of(position) == code[0] as usize) {
            Some((_, error)) => Err(error),
            None => {
                lock(&self.0.deferred.0).spare_alarms.push(alarm);
                Ok(())
            }
        }
    }

    fn take_outstanding(&self) -> Option<Outstanding> {
        lock(&self.0.deferred.0).by_thread.remove(&thread::current().id())
    }

    fn new_alarm(&self, gpu: &dyn Gpu) -> Result<Memory> {
        if let Some(alarm) = lock(&self.0.deferred.0).spare_alarms.pop() {
            return Ok(alarm);
        }
        let alarm = gpu.allocate(1)?;
        gpu.clear(&alarm, 1)?;
        Ok(alarm)
    }
}
