//! Finds the capture that a path stands for.

use std::path::{Component, Path, PathBuf};

use crate::io::atomic::folder_of;
use crate::io::{Encoding, extension};
use crate::{Error, Result};

/// Where a folder may have a capture, in the order of preference. The empty name is the folder itself.
const PLACES: [&str; 13] = [
    "",
    "transforms.json",
    "transforms_train.json",
    "sparse/0",
    "sparse",
    "colmap/sparse/0",
    "0",
    "cameras.json",
    "transforms_val.json",
    "transforms_test.json",
    "sparse/1",
    "colmap/sparse/1",
    "1",
];

/// The file or files of one capture.
pub(super) enum Source {
    Colmap(ColmapModel),
    Json(PathBuf),
}

/// The folder of a COLMAP model, and the form in which its files are.
pub(super) struct ColmapModel {
    pub(super) folder: PathBuf,
    pub(super) encoding: Encoding,
}

impl ColmapModel {
    /// The model in `folder`. Like COLMAP, this prefers the binary one.
    fn in_folder(folder: &Path) -> Option<Self> {
        let models =
            [Encoding::Binary, Encoding::Ascii].map(|encoding| Self { folder: folder.to_owned(), encoding });
        models.into_iter().find(|model| model.file("cameras").is_file())
    }

    /// The path of `cameras`, `images` or `points3D`.
    pub(super) fn file(&self, stem: &str) -> PathBuf {
        self.folder.join(stem).with_extension(if self.encoding == Encoding::Ascii { "txt" } else { "bin" })
    }

    /// The folder of the pictures. It is `images`, in the model's folder or beside `sparse` or `colmap`.
    pub(super) fn pictures(&self) -> PathBuf {
        // A path such as `.` has no parents to walk through until it is resolved.
        let has_parents = self.folder.components().rev().take(2).filter(|part| !is_dots(part)).count() == 2;
        let resolved = if has_parents { None } else { self.folder.canonicalize().ok() };
        let folder = resolved.as_deref().unwrap_or(&self.folder);

        // The search stops at the project, since the pictures of `dense/sparse` are not those of the folder above.
        let sparse = folder.ancestors().take(2).position(|ancestor| ancestor.ends_with("sparse"));
        let mut projects = Vec::from_iter(folder.ancestors().take(sparse.map_or(3, |depth| depth + 2)));
        if let Some(colmap) = projects.last().filter(|project| project.ends_with("colmap")) {
            projects.extend(colmap.parent());
        }
        let expected = projects.last().filter(|_| sparse.is_some()).unwrap_or(&folder).join("images");
        projects
            .iter()
            .map(|project| project.join("images"))
            .find(|images| images.is_dir())
            .unwrap_or(expected)
    }
}

fn is_dots(part: &Component<'_>) -> bool {
    matches!(part, Component::CurDir | Component::ParentDir)
}

/// The capture at `path`, and a warning if the folder has others too.
pub(super) fn source_at(path: &Path) -> Result<(Source, Vec<String>)> {
    if !path.metadata().map_err(|cause| Error::io(path, cause))?.is_dir() {
        let encoding = match &extension(path)[..] {
            "bin" => Encoding::Binary,
            "txt" => Encoding::Ascii,
            _ => return Ok((Source::Json(path.to_owned()), Vec::new())),
        };
        return Ok((
            Source::Colmap(ColmapModel { folder: folder_of(path).to_owned(), encoding }),
            Vec::new(),
        ));
    }

    let mut found = PLACES.into_iter().filter_map(|place| {
        let inside = if place.is_empty() { path.to_owned() } else { path.join(place) };
        let source = if place.ends_with(".json") {
            inside.is_file().then_some(Source::Json(inside))
        } else {
            ColmapModel::in_folder(&inside).map(Source::Colmap)
        };
        source.map(|source| (if place.is_empty() { "its COLMAP model" } else { place }, source))
    });
    let Some((chosen, source)) = found.next() else {
        let problem = "has no capture; expected a transforms.json, a cameras.json, or COLMAP's cameras.bin or \
            cameras.txt, which may be in sparse/0";
        return Err(Error::file(path, problem));
    };

    let others = Vec::from_iter(found.map(|(place, _)| place)).join(", ");
    let warning =
        format!("{chosen} was read, and the folder also has {others}; give its path to read one of those");
    Ok((source, if others.is_empty() { Vec::new() } else { vec![warning] }))
}
