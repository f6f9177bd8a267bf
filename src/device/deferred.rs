//! Checks whose outcome stays on a GPU until the host next waits for it, so that a training step need not wait.
//!
//! Each thread has an *alarm*, which is one word of the GPU's memory. A kernel that finds a bad value writes its check's
//! code there. Threads have alarms of their own so that an error reaches the caller who caused it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, ThreadId};

use super::{Arg, Device, Gpu, Memory, lock};
use crate::{Error, Result};

/// With this many checks outstanding, the host waits for them. A loop that reads its results only through another library
/// would otherwise never hear of an error.
const MAX_OUTSTANDING: usize = 256;

thread_local! {
    /// It is dropped when its thread exits, which other threads can tell from a weak reference.
    static ALIVE: Arc<()> = Arc::new(());
}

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
    /// The [`ALIVE`] of the thread that started the checks.
    thread: Weak<()>,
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
        if self.count_outstanding() == MAX_OUTSTANDING {
            self.settle_checks(gpu)?;
        }

        let mut own = match self.take_outstanding() {
            Some(own) => own,
            None => {
                self.forget_exited_threads();
                let thread = ALIVE.try_with(Arc::downgrade).unwrap_or_default();
                Outstanding { alarm: self.new_alarm(gpu)?, errors: Vec::new(), thread }
            }
        };
        let launched =
            launch(Arg { memory: Some(&own.alarm), window: 0..1, writable: true }, code_of(own.errors.len()));
        own.errors.push(error);
        self.put_outstanding(own);
        launched
    }

    /// Waits for this thread's outstanding checks, if it has any, and returns the error of the first that failed.
    pub(super) fn settle_checks(&self, gpu: &dyn Gpu) -> Result<()> {
        let Some(own) = self.take_outstanding() else { return Ok(()) };
        let mut code = [0];
        if let Err(error) = gpu.download(&own.alarm, &mut code) {
            // The outcome of the checks is still unknown, so the next wait asks again.
            self.put_outstanding(own);
            return Err(error);
        }

        let Outstanding { alarm, errors, .. } = own;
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

    fn put_outstanding(&self, own: Outstanding) {
        lock(&self.0.deferred.0).by_thread.insert(thread::current().id(), own);
    }

    fn count_outstanding(&self) -> usize {
        lock(&self.0.deferred.0).by_thread.get(&thread::current().id()).map_or(0, |own| own.errors.len())
    }

    /// Drops the checks of threads that exited without waiting, since nobody is left to hear of them.
    fn forget_exited_threads(&self) {
        lock(&self.0.deferred.0).by_thread.retain(|_, checks| checks.thread.strong_count() > 0);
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

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::device::{GpuFeatures, Kernel};

    /// A GPU on which a thread's first check always fails.
    struct Failing {
        can_download: bool,
    }

    impl Gpu for Failing {
        fn allocate(&self, _: usize) -> Result<Memory> {
            Ok(Memory::Host(Vec::new()))
        }

        fn clear(&self, _: &Memory, _: usize) -> Result<()> {
            Ok(())
        }

        fn download(&self, _: &Memory, data: &mut [u32]) -> Result<()> {
            data[0] = code_of(0) as u32;
            if self.can_download { Ok(()) } else { Err(Error::out_of_memory("gpu", "no staging buffer")) }
        }

        fn features(&self) -> GpuFeatures {
            unreachable!()
        }

        fn upload(&self, _: &[u32], _: &Memory) -> Result<()> {
            unreachable!()
        }

        fn copy(&self, _: &Memory, _: Range<usize>, _: &Memory, _: usize) -> Result<()> {
            unreachable!()
        }

        fn launch(&self, _: &Kernel<'_>, _: usize, _: &[Arg<'_>], _: &[u32]) -> Result<()> {
            unreachable!()
        }

        fn synchronize(&self) -> Result<()> {
            unreachable!()
        }
    }

    fn check(device: &Device) -> Result<()> {
        let error = Error::invalid("points", "were bad");
        device.defer_check(&Failing { can_download: false }, error, |_, _| Ok(()))
    }

    #[test]
    fn checks_outlast_a_download_that_fails() -> Result<()> {
        let device = Device::cpu_with(None);
        (0..MAX_OUTSTANDING).try_for_each(|_| check(&device))?;
        for _ in 0..2 {
            assert!(matches!(check(&device), Err(Error::OutOfMemory { .. })));
        }
        let outcome = device.settle_checks(&Failing { can_download: true });
        assert!(outcome.is_err_and(|error| error.to_string().contains("were bad")));
        Ok(())
    }

    #[test]
    fn the_checks_of_a_thread_that_has_exited_are_dropped() -> Result<()> {
        let device = Device::cpu_with(None);
        for _ in 0..3 {
            let device = device.clone();
            thread::spawn(move || check(&device)).join().expect("no panic")?;
        }
        assert_eq!(lock(&device.0.deferred.0).by_thread.len(), 1);
        Ok(())
    }
}
