//! Keeps a device's work in one order, even when its allocator names a different stream from call to call.
//!
//! Connectivity, trees and kernel maps are made on whichever stream first needs them, and are then cached. The caller
//! cannot know that a later op reads them, so it cannot order the streams itself.

use cudarc::driver::sys::{CUevent, CUevent_flags, CUevent_wait_flags, CUstream};
use cudarc::driver::{DriverError, result};

/// Chains streams together with an event. Every method must be called inside the device's context.
pub(super) struct StreamOrder {
    /// A `CUevent`, which marks the end of the latest stream's work.
    event: usize,
    /// The stream that was last given work.
    latest: Option<usize>,
}

impl StreamOrder {
    pub(super) fn new() -> Result<Self, DriverError> {
        let event = result::event::create(CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        Ok(Self { event: event as usize, latest: None })
    }

    /// Whether work on `stream` already comes after all earlier work.
    pub(super) fn is_on(&self, stream: usize) -> bool {
        self.latest == Some(stream)
    }

    /// Makes later work on `stream` wait for all earlier work. The host does not wait.
    pub(super) fn move_to(&mut self, stream: usize) -> Result<(), DriverError> {
        if let Some(latest) = self.latest.filter(|&latest| latest != stream) {
            let event = self.event as CUevent;
            // SAFETY: the event lives until `destroy`, and an allocator keeps its streams alive.
            unsafe {
                result::event::record(event, latest as CUstream)?;
                result::stream::wait_event(
                    stream as CUstream,
                    event,
                    CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT,
                )?;
            }
        }
        self.latest = Some(stream);
        Ok(())
    }

    /// # Safety
    ///
    /// No method may be called afterwards.
    pub(super) unsafe fn destroy(&self) -> Result<(), DriverError> {
        // SAFETY: the event came from `cuEventCreate`, and the caller promises that this is its last use.
        unsafe { result::event::destroy(self.event as CUevent) }
    }
}
