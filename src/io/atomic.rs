//! Atomic saving: files are written under temporary names and then renamed, so that none is ever seen half written.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, Result};

/// Saves bytes to a file atomically.
///
/// It writes a temporary file beside `path` and renames it, so that `path` is never half written. A process that is
/// killed meanwhile leaves that file, whose name starts with `.ferro3d-`.
///
/// # Errors
///
/// It fails if the file cannot be written or replaced, as when its folder does not exist.
pub fn save_bytes(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let mut files = PendingFiles::default();
    files.add(path.as_ref(), |out| out.write_all(bytes))?;
    files.commit()
}

/// Files that have been written under temporary names, each with its final path. They are deleted unless committed.
#[derive(Default)]
pub(super) struct PendingFiles(Vec<(TempPath, PathBuf)>);

impl PendingFiles {
    /// Has `write` fill a temporary file that [`Self::commit`] will rename to `path`.
    pub(super) fn add(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.write_temporary(path, write).map_err(|cause| Error::io(path, cause))
    }

    fn write_temporary(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        const BUFFER_BYTES: usize = 1 << 16;
        let fill = |file: &File| {
            let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
            write(&mut out)?;
            out.flush()
        };

        // A pipe or a device such as /dev/null is written to directly, since it must not be replaced.
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return fill(&File::create(path)?);
        }

        // A symbolic link stays, and the file that it points to is replaced.
        let target = end_of_links(path)?;
        // `File::create_new` gives the usual permissions, where tempfile's own would hide the result from other users.
        let file = tempfile::Builder::new()
            .prefix(".ferro3d-")
            .make_in(folder_of(&target), |name| File::create_new(name))?;
        // Permissions are copied before the contents are written, so that others can never read a private file.
        if let Some(old) = old.filter(|_| cfg!(unix)) {
            file.as_file().set_permissions(old.permissions())?;
        }

        fill(file.as_file())?;
        file.as_file().sync_all()?;
        self.0.push((file.into_temp_path(), target));
        Ok(())
    }

    /// Renames every file into place. The first one added goes last, since it is the model that refers to the others.
    pub(super) fn commit(self) -> Result<()> {
        for (mut file, path) in self.0.into_iter().rev() {
            // Unlike tempfile's `persist`, this takes long paths on Windows, and replaces a file that is being read.
            std::fs::rename(&file, &path).map_err(|cause| Error::io(&path, explain_refusal(cause)))?;
            file.disable_cleanup(true);
        }
        Ok(())
    }
}

/// Adds the likely cause to an error on Windows, which says only that access is denied when a file is locked.
fn explain_refusal(cause: io::Error) -> io::Error {
    const SHARING_VIOLATION: i32 = 32;
    let is_refused =
        cause.kind() == io::ErrorKind::PermissionDenied || cause.raw_os_error() == Some(SHARING_VIOLATION);
    if cfg!(windows) && is_refused {
        return io::Error::new(cause.kind(), format!("it is read-only, or open in another program: {cause}"));
    }
    cause
}

/// Where a chain of symbolic links ends, whether or not a file is there yet.
fn end_of_links(path: &Path) -> io::Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = folder_of(&path).join(path.read_link()?);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// The folder that holds `path`, which is `.` for a bare file name.
pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
