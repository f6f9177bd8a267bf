//! Runs library calls without the GIL, and turns their errors into Python's exceptions.

use std::cell::RefCell;

use ferro3d::Error;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

thread_local! {
    /// What Python raised when the library last called back into it on this thread.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Runs `work` while other Python threads run too.
///
/// Every call that may take a lock of the library must go through this. The thread that holds the lock may be waiting
/// for the GIL, in order to allocate.
pub(crate) fn run<T: Send>(py: Python<'_>, work: impl FnOnce() -> ferro3d::Result<T> + Send) -> PyResult<T> {
    let outcome = py.detach(work);
    let raised = RAISED.take();
    outcome.map_err(|error| raised.unwrap_or_else(|| exception(error)))
}

/// Keeps an exception of a callback, so that [`run`] raises it as it is. Programs catch torch's own `OutOfMemoryError`.
pub(crate) fn remember(raised: PyErr) {
    RAISED.set(Some(raised));
}

fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::InvalidArgument { .. } | Error::InvalidFile { .. } => PyValueError::new_err(message),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        // PyO3 picks the subclass of `OSError` from the kind.
        Error::Io { cause, .. } => std::io::Error::new(cause.kind(), message).into(),
        _ => PyRuntimeError::new_err(message),
    }
}
