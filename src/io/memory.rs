//! Allocation for parsers, which report a lack of memory as their problem.

use super::Parsed;

/// For the result of something that can fail only for lack of memory.
pub(super) trait OrNoMemory<T> {
    /// Replaces the error by [`no_memory`].
    fn or_no_memory(self) -> Parsed<T>;
}

impl<T, E> OrNoMemory<T> for Result<T, E> {
    #[inline]
    fn or_no_memory(self) -> Parsed<T> {
        self.map_err(|_| no_memory())
    }
}

/// Makes room for `more` values. Unlike `Vec::reserve`, it does not abort if a file needs too much memory.
#[inline]
pub(super) fn reserve<T>(values: &mut Vec<T>, more: usize) -> Parsed<()> {
    values.try_reserve(more).or_no_memory()
}

/// Fills `values` with `blank` up to `len`, and makes room for `more`. It serves lists that only some rows have a value
/// in.
#[inline]
pub(super) fn pad<T: Copy>(values: &mut Vec<T>, len: usize, blank: T, more: usize) -> Parsed<()> {
    reserve(values, len.saturating_sub(values.len()) + more)?;
    values.resize(len, blank);
    Ok(())
}

/// The problem of a failed allocation. `io::file_error` recognises this text, and reports it as a lack of memory.
#[cold]
pub(super) fn no_memory() -> String {
    "there is not enough memory for its contents".to_owned()
}
