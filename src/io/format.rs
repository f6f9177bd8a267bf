//! Telling formats apart.

use std::path::Path;

use super::splats::spz;
use super::{Parsed, colmap_points, extension, las, npy, off, pcd, stl, text, xyz};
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
    /// The points of a COLMAP model, `points3D.txt` or `points3D.bin`. It can only be read.
    Colmap,
    /// The Point Cloud Library's PCD, as text, binary or compressed. It can only be read.
    Pcd,
    /// LAS, or its compressed form LAZ. It can only be read.
    Las,
    /// A lidar scan of bare floats, as KITTI and nuScenes have them. It can only be read.
    Kitti,
    /// Leica's PTS: text with a count before each scan. It can only be read.
    Pts,
    /// An archive of NumPy arrays, one of which holds the points. It can only be read.
    Npz,
    /// SuperSplat's PLY of quantized Gaussian splats, whose files end in `.compressed.ply`.
    CompressedPly,
    /// The `.splat` of web viewers, for Gaussian splats without spherical harmonics.
    Splat,
    /// Niantic's SPZ, for Gaussian splats.
    Spz,
}

/// The extensions that can be written, as error messages list them.
const NAMES: &str = ".obj, .ply, .off, .stl, .gltf, .glb, .xyz, .npy, .splat or .spz";
/// The other extensions that can be read.
const READ_ONLY_NAMES: &str = ".pcd, .las, .laz, .pts, .npz or a lidar scan's .bin";
/// How many bytes at the start of a file are examined to tell its format.
const SNIFFED_BYTES: usize = 1 << 14;

/// How many lines of titles and comments may come before the header by which a table is recognised.
const MAX_LINES_BEFORE_HEADER: usize = 32;

impl Format {
    /// The format that a path's extension names, in any letter case.
    ///
    /// Many things end in `.bin` and `.txt`, so those count only under the names that data sets give them: COLMAP's
    /// `points3D`, nuScenes' `.pcd.bin`, and KITTI's numbered scans or any in a `velodyne` folder.
    ///
    /// ```
    /// use ferro3d::io::Format;
    ///
    /// assert_eq!(Format::from_path("scan.PLY"), Some(Format::Ply));
    /// assert_eq!(Format::from_path("velodyne/000008.bin"), Some(Format::Kitti));
    /// assert_eq!(Format::from_path("scene.bin"), None);
    /// ```
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        let path = path.as_ref();
        let stem = stem(path);
        Some(match &extension(path)[..] {
            "obj" => Self::Obj,
            "ply" if stem.ends_with(".compressed") => Self::CompressedPly,
            "ply" => Self::Ply,
            "splat" => Self::Splat,
            "spz" => Self::Spz,
            "off" => Self::Off,
            "stl" => Self::Stl,
            "gltf" => Self::Gltf,
            "glb" => Self::Glb,
            "xyz" => Self::Xyz,
            "npy" => Self::Npy,
            "npz" => Self::Npz,
            "pcd" => Self::Pcd,
            "las" | "laz" => Self::Las,
            "pts" => Self::Pts,
            "txt" | "bin" if stem == "points3d" => Self::Colmap,
            "bin" if is_named_as_scan(path, &stem) => Self::Kitti,
            _ => return None,
        })
    }

    pub(super) fn for_saving(path: &Path) -> Result<Self> {
        let unknown = || Error::invalid("path", format_args!("{} must end in {NAMES}", path.display()));
        let format = Self::from_path(path).ok_or_else(unknown)?;
        format.ensure_writable(&path.display().to_string())?;
        Ok(format)
    }

    /// Refuses the formats that can only be read. `subject` is what the error is about.
    pub(super) fn ensure_writable(self, subject: &str) -> Result<()> {
        let name = match self {
            Self::Obj
            | Self::Ply
            | Self::Off
            | Self::Stl
            | Self::Gltf
            | Self::Glb
            | Self::Xyz
            | Self::Npy
            | Self::CompressedPly
            | Self::Splat
            | Self::Spz => return Ok(()),
            Self::Colmap => "COLMAP's points",
            Self::Pcd => "PCD",
            Self::Las => "LAS and LAZ",
            Self::Kitti => "a lidar scan's .bin",
            Self::Pts => "PTS",
            Self::Npz => "NPZ",
        };
        Err(Error::invalid(subject, format_args!("{name} can be read but not written; save as {NAMES}")))
    }

    /// Decides the format of a file. The one that is `given` counts first, then a signature in the file, then the
    /// extension, and last a guess from the text. Files that cannot be models get an error that says what they are.
    pub(super) fn of_file(file: &[u8], path: &Path, given: Option<Self>) -> Parsed<Self> {
        let head = text::without_bom(&file[..file.len().min(SNIFFED_BYTES)]);
        let start = head.trim_ascii_start();
        let first_word = text::keyword(start).0;
        let is_whole_stl = stl::is_binary_of_exact_size(file);
        let by_signature = match file {
            // Such a file starts with a count, which can look like any signature.
            _ if Self::from_path(path) == Some(Self::Colmap) && colmap_points::is_binary(file) => {
                Some(Self::Colmap)
            }
            _ if is_whole_stl => Some(Self::Stl),
            _ if start.is_empty() && file.len() <= SNIFFED_BYTES => {
                return Err("the file is empty".to_owned());
            }
            _ if start.starts_with(b"version https://git-lfs") => {
                return Err("this is a Git LFS pointer, not the model; run `git lfs pull`".to_owned());
            }
            _ if is_colmap_without_points(file, path, start) => {
                return Err(
                    "this file of a COLMAP model has no points; they are in points3D.bin or points3D.txt"
                        .to_owned(),
                );
            }
            _ if npy::archive::has_signature(file) => Some(Self::Npz),
            [b'P', b'K', ..] if given.or(Self::from_path(path)) == Some(Self::Npz) => Some(Self::Npz),
            _ if spz::has_signature(file) => Some(Self::Spz),
            [0x1f, 0x8b, ..] if given.or(Self::from_path(path)) == Some(Self::Spz) => Some(Self::Spz),
            // These are the signatures of gzip and zip.
            [0x1f, 0x8b, 8, ..] | [b'P', b'K', 3, 4, ..] => {
                return Err("the file is compressed; unpack it first".to_owned());
            }
            [b'g', b'l', b'T', b'F', ..] => Some(Self::Glb),
            _ if file.starts_with(npy::MAGIC) => Some(Self::Npy),
            _ if file.starts_with(las::MAGIC) => Some(Self::Las),
            _ if start.starts_with(b"# .PCD") => Some(Self::Pcd),
            _ if first_word.eq_ignore_ascii_case(b"ply") => Some(Self::Ply),
            _ if start.starts_with(b"# 3D point list with one line of data per point") => Some(Self::Colmap),
            _ => None,
        };

        let unknown = || {
            format!("the format is not known from its content; expected {NAMES}, or else {READ_ONLY_NAMES}")
        };
        given
            .or(by_signature)
            .or_else(|| Self::from_name(path, file, start))
            .or_else(|| Self::guess_from_text(path, start))
            .ok_or_else(unknown)
    }

    /// The format that a file's name stands for, where its contents bear that out. `start` is the start of its text.
    fn from_name(path: &Path, file: &[u8], start: &[u8]) -> Option<Self> {
        // Other programs also call a plain table of points by COLMAP's name.
        let is_plain_table = || {
            let first_line = text::data_lines(start).next();
            extension(path) == "txt" && first_line.is_some_and(|(_, line)| !colmap_points::is_point(line))
        };
        match Self::from_path(path) {
            Some(Self::Colmap) if is_plain_table() => None,
            // The reader of scans checks for itself that the values are those of one.
            Some(Self::Kitti) | None if extension(path) == "bin" => (!is_text(file)).then_some(Self::Kitti),
            format => format,
        }
    }

    /// Guesses among the text formats from the first lines of a file.
    fn guess_from_text(path: &Path, start: &[u8]) -> Option<Self> {
        let mut lines = text::data_lines(start).map(|(_, line)| line);
        let first = lines.next()?;
        let is_vertex = |line: &[u8]| text::keyword(line).0.eq_ignore_ascii_case(b"v");
        let is_point = |line: &[u8]| line.iter().all(|byte| b"0123456789+-.eE,; \t".contains(byte));
        let is_table =
            matches!(&extension(path)[..], "csv" | "tsv" | "asc" | "txt") && lines.clone().any(xyz::is_point);
        match first {
            [b'{', ..] => Some(Self::Gltf),
            _ if pcd::is_first_line(first) => Some(Self::Pcd),
            _ if off::split_keyword(first).is_some() => Some(Self::Off),
            _ if text::keyword(first).0.eq_ignore_ascii_case(b"solid") => Some(Self::Stl),
            _ if is_vertex(first) || lines.clone().any(is_vertex) => Some(Self::Obj),
            _ if text::lines(start).take(MAX_LINES_BEFORE_HEADER).any(|(_, line)| xyz::is_header(line)) => {
                Some(Self::Xyz)
            }
            _ => (is_point(first) || lines.next().is_some_and(is_point) || is_table).then_some(Self::Xyz),
        }
    }
}

/// The name of a file without its extension, in lower case.
fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn is_named_as_scan(path: &Path, stem: &str) -> bool {
    /// KITTI numbers its scans with 6 or 10 digits, where the buffers of a glTF file may have one or two.
    const FEWEST_DIGITS: usize = 6;

    let folder =
        path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_numbered = stem.len() >= FEWEST_DIGITS && stem.bytes().all(|byte| byte.is_ascii_digit());
    is_numbered || stem.ends_with(".pcd") || stem == "velodyne" || folder.starts_with("velodyne")
}

/// Whether this is COLMAP's list of cameras or of images, whose numbers could otherwise be taken for points.
fn is_colmap_without_points(file: &[u8], path: &Path, start: &[u8]) -> bool {
    let is_binary_list = matches!(&stem(path)[..], "cameras" | "images" | "frames" | "rigs")
        && extension(path) == "bin"
        && colmap_points::is_binary(file);
    let titles = [
        "# Camera list with one",
        "# Image list with two",
        "# Frame list with one",
        "# Rig calib list with one",
    ];
    is_binary_list || titles.iter().any(|title| start.starts_with(title.as_bytes()))
}

/// Whether the start of a file is free of the control characters that binary numbers are full of.
fn is_text(file: &[u8]) -> bool {
    file.iter().take(SNIFFED_BYTES).all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}
