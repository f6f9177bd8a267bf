//! The crate's one error type.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Every message is one line that names the cause.
///
/// ```
/// use ferro3d::prelude::*;
///
/// use ferro3d::Error;
///
/// let error = Array::from_slice(&[1.0, 2.0], &[3], &Device::cpu()).unwrap_err();
/// assert!(matches!(&error, Error::InvalidArgument { argument, .. } if argument == "values"));
/// assert_eq!(error.to_string(), "values: expected 3 for shape [3], got 2");
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument has the wrong shape, type, device or value.
    #[error("{argument}: {problem}")]
    #[non_exhaustive]
    InvalidArgument {
        /// The argument's name.
        argument: String,
        /// What was expected, and what was found.
        problem: String,
    },
    /// A device is absent or cannot be used.
    #[error("{device} is not available: {reason}")]
    #[non_exhaustive]
    DeviceUnavailable {
        /// The device asked for, such as `cuda:1`.
        device: String,
        /// What is wrong, and what to do about it.
        reason: String,
    },
    /// A device cannot hold what was asked of it. The device stays usable.
    #[error("out of memory on {device}: {detail}")]
    #[non_exhaustive]
    OutOfMemory {
        /// The device's name.
        device: String,
        /// The request that failed.
        detail: String,
    },
    /// A GPU driver or libtorch reported a failure.
    #[error("{backend} failed: {message}")]
    #[non_exhaustive]
    Backend {
        /// The device or library that failed.
        backend: String,
        /// Its own message.
        message: String,
    },
    /// A file could not be read or written.
    #[error("{}{cause}", as_prefix(path))]
    #[non_exhaustive]
    Io {
        /// The file. It is empty for an error that `?` converted from [`std::io::Error`].
        path: PathBuf,
        /// The operating system's error.
        cause: std::io::Error,
    },
    /// A file's format or content is not valid.
    #[error("{}: {problem}", path.display())]
    #[non_exhaustive]
    InvalidFile {
        /// The file.
        path: PathBuf,
        /// The place in the file and what is wrong there.
        problem: String,
    },
}

impl Error {
    /// Makes an [`Error::InvalidArgument`]. It is public for shaders and ops that are written outside this crate.
    pub fn invalid(argument: impl Display, problem: impl Display) -> Self {
        Self::InvalidArgument { argument: argument.to_string(), problem: problem.to_string() }
    }

    pub(crate) fn unavailable(device: impl Display, reason: impl Display) -> Self {
        Self::DeviceUnavailable { device: device.to_string(), reason: one_line(reason) }
    }

    pub(crate) fn out_of_memory(device: impl Display, detail: impl Display) -> Self {
        Self::OutOfMemory { device: device.to_string(), detail: one_line(detail) }
    }

    pub(crate) fn backend(backend: impl Display, message: impl Display) -> Self {
        Self::Backend { backend: backend.to_string(), message: one_line(message) }
    }

    pub(crate) fn io(path: &Path, cause: std::io::Error) -> Self {
        Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn file(path: &Path, problem: impl Display) -> Self {
        Self::InvalidFile { path: path.to_owned(), problem: one_line(problem) }
    }
}

/// Lets `?` pass on the errors of a program's own files.
impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::io(Path::new(""), cause)
    }
}

/// A path as the start of a message, or nothing if it is empty.
fn as_prefix(path: &Path) -> String {
    if path.as_os_str().is_empty() { String::new() } else { format!("{}: ", path.display()) }
}

/// Collapses all whitespace, since messages from drivers and other crates may span several lines.
fn one_line(text: impl Display) -> String {
    text.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Returns an [`Error::InvalidArgument`] about `$argument` unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $argument:expr, $($problem:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::Error::invalid($argument, format_args!($($problem)+))),
        }
    };
}
pub(crate) use ensure;
