//! Reads a file into memory. Copying a large one out of the page cache takes as long as parsing it,
//! so threads share that too.

use std::fs::File;
use std::io::{Read, Result};
use std::path::Path;

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut file = File::open(path)?;
    // Windows serializes the reads of one handle, so threads gain nothing there. A pipe has no length to divide.
    #[cfg(unix)]
    if let Some(metadata) = file.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() > 0) {
        return read_in_pieces(&file, metadata.len());
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map(|_| bytes)
}

#[cfg(unix)]
fn read_in_pieces(file: &File, len: u64) -> Result<Vec<u8>> {
    use std::os::unix::fs::FileExt;

    use crate::device::host;

    const BYTES_PER_TASK: usize = 1 << 18;
    const MAX_TASKS: usize = 1 << 12;

    let len = usize::try_from(len).map_err(|_| std::io::ErrorKind::OutOfMemory)?;
    let step = BYTES_PER_TASK.max(len / MAX_TASKS);
    let read = |task: usize, piece: &mut [u8]| file.read_exact_at(piece, (task * step) as u64);
    let (bytes, reads) =
        host::filled(&host::even_pieces(len, step), read).ok_or(std::io::ErrorKind::OutOfMemory)?;
    reads.into_iter().collect::<Result<()>>().map(|()| bytes)
}
