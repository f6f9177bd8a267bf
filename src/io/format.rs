//! The formats of models, and the names of their files.

use std::path::Path;

use super::extension;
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
    /// SuperSplat's PLY of quantized Gaussian splats. Splats are saved in it if the name ends in `.compressed.ply`.
    /// Other models are saved under such a name as [`Ply`](Self::Ply), which reads both.
    CompressedPly,
    /// The `.splat` of web viewers, for Gaussian splats without spherical harmonics.
    Splat,
    /// Niantic's SPZ, for Gaussian splats.
    Spz,
}

/// The extensions that can be written, as error messages list them.
pub(super) const NAMES: &str = ".obj, .ply, .off, .stl, .gltf, .glb, .xyz, .npy, .splat or .spz";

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
}

/// The name of a file without its extension, in lower case.
pub(super) fn stem(path: &Path) -> String {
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
