//! The options of reading and writing models.

use std::path::PathBuf;

use super::Format;
use crate::WeldOptions;

/// How models are read. A file that is over a limit is refused, before memory is spent on it wherever
/// its counts are known.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let options = io::ReadOptions::default().with_max_faces(100);
/// assert!(io::load_with("assets/pawn.obj", &options, &Device::cpu()).is_err());
/// ```
#[derive(Clone, Debug)]
pub struct ReadOptions {
    pub(super) format: Option<Format>,
    pub(super) folder: Option<PathBuf>,
    pub(super) origin: [f64; 3],
    pub(super) finds_origin: bool,
    pub(super) reads_textures: bool,
    pub(super) weld: Option<WeldOptions>,
    pub(super) max_vertices: usize,
    pub(super) max_faces: usize,
    pub(super) max_texture_pixels: usize,
    pub(super) max_node_depth: usize,
    pub(super) max_instances: usize,
    pub(super) max_views: usize,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            format: None,
            folder: None,
            origin: [0.0; 3],
            finds_origin: false,
            reads_textures: true,
            weld: None,
            max_vertices: 200_000_000,
            max_faces: 200_000_000,
            max_texture_pixels: 1 << 28,
            max_node_depth: 256,
            max_instances: 1_000_000,
            max_views: 1_000_000,
        }
    }
}

impl ReadOptions {
    /// Reads the file as this format, whatever its name or its signature says. A file that is plainly no model is still
    /// refused: one that is empty, a Git LFS pointer, a gzip or zip archive other than SPZ and NPZ, or one of COLMAP's
    /// files without points.
    pub fn with_format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Looks for side files in this folder, and not in the model's own. For a capture, it is the folder of the
    /// pictures.
    pub fn with_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Subtracts this point from every position before it is rounded to `f32`. Give the tiles of a survey one
    /// origin, and they keep both their precision and their places. It becomes [`Model::origin`](super::Model::origin).
    pub fn with_origin(self, origin: impl Into<[f64; 3]>) -> Self {
        Self { origin: origin.into(), ..self }
    }

    /// Picks an origin near a model that would otherwise lose precision, in place of a warning.
    pub fn with_auto_origin(self, finds_origin: bool) -> Self {
        Self { finds_origin, ..self }
    }

    /// Sets whether texture images are read, which can take most of the time and memory of a load. Without them, a
    /// model still has its UVs and its plain colours. The default is to read them.
    pub fn with_textures(self, reads_textures: bool) -> Self {
        Self { reads_textures, ..self }
    }

    /// [Welds](crate::Meshes::weld) a mesh's vertices, within a tolerance or as the options say. That connects the faces of an
    /// STL or glTF file. A cloud is left as it is.
    pub fn with_weld(self, options: impl Into<WeldOptions>) -> Self {
        Self { weld: Some(options.into()), ..self }
    }

    /// Sets the limit on vertices or points. The default is 200 million.
    pub fn with_max_vertices(self, max_vertices: usize) -> Self {
        Self { max_vertices, ..self }
    }

    /// Sets the limit on triangles. The default is 200 million.
    pub fn with_max_faces(self, max_faces: usize) -> Self {
        Self { max_faces, ..self }
    }

    /// Sets the limit on the pixels of all textures together. The default is 16,384².
    pub fn with_max_texture_pixels(self, max_texture_pixels: usize) -> Self {
        Self { max_texture_pixels, ..self }
    }

    /// Sets how deep glTF nodes may nest. The default is 256.
    pub fn with_max_node_depth(self, max_node_depth: usize) -> Self {
        Self { max_node_depth, ..self }
    }

    /// Sets the limit on nodes and primitives in a glTF scene, each counted as often as it is placed. The default is a
    /// million.
    pub fn with_max_instances(self, max_instances: usize) -> Self {
        Self { max_instances, ..self }
    }

    /// Sets the limit on the views of a capture, and on its cameras. The default is a million.
    pub fn with_max_views(self, max_views: usize) -> Self {
        Self { max_views, ..self }
    }
}

/// How PLY and STL files hold their numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// Little-endian.
    #[default]
    Binary,
    /// Big-endian in PLY. STL has no such form, and is little-endian.
    BinaryBigEndian,
    /// Text.
    Ascii,
}

/// How models are written.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    pub(super) encoding: Encoding,
}

impl WriteOptions {
    /// Sets the encoding of PLY and STL files. The default is binary.
    pub fn with_encoding(self, encoding: Encoding) -> Self {
        Self { encoding }
    }
}
