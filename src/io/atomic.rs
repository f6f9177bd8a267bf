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
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let attempt = || {
            if target.metadata().is_ok_and(|metadata| !metadata.is_file()) {
                return fill(&File::create(&target)?);
            }
            // Made by hand, since a temporary file's own permissions would hide the result from others.
            let file = tempfile::Builder::new()
                .prefix(".ferro3d-")
                .make_in(folder_of(&target), |name| File::create_new(name))?;
            fill(file.as_file())?;
            file.as_file().sync_all()?;
            self.0.push((file.into_temp_path(), target));
            Ok(())
        };
        attempt().map_err(|cause| Error::io(path, cause))
    }

    /// The first file goes last, as it may name the others.
    pub(super) fn commit(self) -> Result<()> {
        self.0.into_iter().rev().try_for_each(|(file, path)| {
            file.persist(&path).map_err(|failure| Error::io(&path, failure.error))
        })
    }
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
