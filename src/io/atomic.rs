//! Saves that are never seen half done.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, Result};

/// Writes a temporary file beside `path` and renames it, so that `path` is never half written. A process
/// that is killed meanwhile leaves that file, whose name starts with `.ferro3d-`.
pub fn save_bytes(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let mut files = Files::default();
    files.add(path.as_ref(), |out| out.write_all(bytes))?;
    files.commit()
}

/// Files that are written under temporary names, and are deleted unless they are committed.
#[derive(Default)]
pub(super) struct Files(Vec<(TempPath, PathBuf)>);

impl Files {
    pub(super) fn add(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let fill = |file: &File| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            write(&mut out).and_then(|()| out.flush())
        };
        // A link is followed, and a device such as /dev/null is written to, not replaced.
        let attempt = || {
            let old = path.metadata().ok();
            if old.as_ref().is_some_and(|old| !old.is_file()) {
                return fill(&File::create(path)?);
            }
            let target = end_of_links(path)?;
            // Made by hand, since a temporary file's own permissions would hide the result from others.
            let file = tempfile::Builder::new()
                .prefix(".ferro3d-")
                .make_in(folder_of(&target), |name| File::create_new(name))?;
            // This comes before the contents, so that a private file is never readable by others.
            if let Some(old) = old.filter(|_| cfg!(unix)) {
                file.as_file().set_permissions(old.permissions())?;
            }
            fill(file.as_file())?;
            file.as_file().sync_all()?;
            self.0.push((file.into_temp_path(), target));
            Ok(())
        };
        attempt().map_err(|cause| Error::io(path, cause))
    }

    /// The first file goes last, as it may name the others.
    pub(super) fn commit(self) -> Result<()> {
        for (mut file, path) in self.0.into_iter().rev() {
            // Unlike tempfile's `persist`, this takes long paths on Windows, and replaces a file that is being read.
            std::fs::rename(&file, &path).map_err(|cause| Error::io(&path, explain_refusal(cause)))?;
            file.disable_cleanup(true);
        }
        Ok(())
    }
}

/// Windows only says that access is denied when another program has locked a file.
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

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
