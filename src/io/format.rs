//! Telling formats apart.

use std::path::Path;

use super::{Parsed, extension, npy, off, stl, text, xyz};
use crate::{Error, Result};

/// A format of model files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Wavefront OBJ, with MTL materials.
    Obj,
    /// Stanford PLY.
    Ply,
    /// Geomview OFF.
    Off,
    /// STL.
    Stl,
    /// glTF 2 as JSON.
    Gltf,
    /// glTF 2 as one binary file.
    Glb,
    /// Text with a point on each line.
    Xyz,
    /// A NumPy array with a point in each row.
    Npy,
}

/// The extensions, as error messages list them.
const NAMES: &str = ".obj, .ply, .off, .stl, .gltf, .glb, .xyz or .npy";
/// How many bytes at the start of a file are examined to tell its format.
const SNIFFED_BYTES: usize = 1 << 14;

impl Format {
    /// The format that a path's extension names, in any letter case.
    ///
    /// ```
    /// use ferro3d::io::Format;
    ///
    /// assert_eq!(Format::from_path("scan.PLY"), Some(Format::Ply));
    /// assert_eq!(Format::from_path("scene.fbx"), None);
    /// ```
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        Some(match &extension(path.as_ref())[..] {
            "obj" => Self::Obj,
            "ply" => Self::Ply,
            "off" => Self::Off,
            "stl" => Self::Stl,
            "gltf" => Self::Gltf,
            "glb" => Self::Glb,
            "xyz" => Self::Xyz,
            "npy" => Self::Npy,
            _ => return None,
        })
    }

    pub(super) fn for_saving(path: &Path) -> Result<Self> {
        Self::from_path(path)
            .ok_or_else(|| Error::invalid("path", format_args!("{} must end in {NAMES}", path.display())))
    }

    /// Decides the format of a file. The one that is `given` counts first, then a signature in the file, then the
    /// extension, and last a guess from the text. Files that cannot be models get an error that says what they are.
    pub(super) fn of_file(file: &[u8], path: &Path, given: Option<Self>) -> Parsed<Self> {
        let head = text::without_bom(&file[..file.len().min(SNIFFED_BYTES)]);
        let start = head.trim_ascii_start();
        let first_word = text::keyword(start).0;
        let is_whole_stl = stl::is_binary_of_exact_size(file);
        let by_signature = match file {
            _ if is_whole_stl => Some(Self::Stl),
            _ if start.is_empty() && file.len() <= SNIFFED_BYTES => {
                return Err("the file is empty".to_owned());
            }
            _ if start.starts_with(b"version https://git-lfs") => {
                return Err("this is a Git LFS pointer, not the model; run `git lfs pull`".to_owned());
            }
            // These are the signatures of gzip and zip.
            [0x1f, 0x8b, 8, ..] | [b'P', b'K', 3, 4, ..] => {
                return Err("the file is compressed; unpack it first".to_owned());
            }
            [b'g', b'l', b'T', b'F', ..] => Some(Self::Glb),
            _ if file.starts_with(npy::MAGIC) => Some(Self::Npy),
            _ if first_word.eq_ignore_ascii_case(b"ply") => Some(Self::Ply),
            _ => None,
        };

        let unknown = || format!("the format is not known from its content; expected {NAMES}");
        given
            .or(by_signature)
            .or_else(|| Self::from_path(path))
            .or_else(|| Self::guess_from_text(start))
            .ok_or_else(unknown)
    }

    /// Guesses among the text formats from the first lines of a file.
    fn guess_from_text(start: &[u8]) -> Option<Self> {
        let mut lines = text::data_lines(start).map(|(_, line)| line);
        let first = lines.next()?;
        let is_vertex = |line: &[u8]| text::keyword(line).0.eq_ignore_ascii_case(b"v");
        let is_point = |line: &[u8]| line.iter().all(|byte| b"0123456789+-.eE,; \t".contains(byte));
        match first {
            [b'{', ..] => Some(Self::Gltf),
            _ if off::split_keyword(first).is_some() => Some(Self::Off),
            _ if text::keyword(first).0.eq_ignore_ascii_case(b"solid") => Some(Self::Stl),
            _ if is_vertex(first) || lines.clone().any(is_vertex) => Some(Self::Obj),
            _ if xyz::column_names(first).is_some() => Some(Self::Xyz),
            _ => (is_point(first) || lines.next().is_some_and(is_point)).then_some(Self::Xyz),
        }
    }
}
