//! Reading meshes and point clouds, and reading and writing images and arrays. Files are parsed on the host.

mod images;
mod model;
mod mtl;
mod npy;
mod obj;
mod ply;
mod polygons;
mod side_files;
mod text;

use std::io::Write;
use std::path::Path;

pub use images::{load_image, save_gif, save_image};
pub use npy::save_npy;

use crate::{Array, Device, Error, Meshes, Pointclouds, Result, Textures};

/// What a model file holds, as a batch of one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Geometry {
    /// The file has faces.
    Mesh(Meshes),
    /// The file has only points. Their colours, if they have any, are the features.
    Cloud(Pointclouds),
}

impl Geometry {
    /// `[P, 3]`: the vertices or the points.
    pub fn points_packed(&self) -> &Array {
        match self {
            Self::Mesh(mesh) => mesh.verts_packed(),
            Self::Cloud(cloud) => cloud.points_packed(),
        }
    }

    /// The cloud, or a mesh's vertices with their colours.
    pub fn into_pointcloud(self) -> Result<Pointclouds> {
        match self {
            Self::Cloud(cloud) => Ok(cloud),
            Self::Mesh(mesh) => match (Pointclouds::new(mesh.verts_packed())?, mesh.textures()) {
                (cloud, Some(Textures::Vertex(colors))) => {
                    cloud.with_features(colors.verts_features_packed())
                }
                (cloud, _) => Ok(cloud),
            },
        }
    }
}

/// A model, and what was wrong with its file without stopping it from loading.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The mesh or the cloud.
    pub geometry: Geometry,
    /// One line each, such as for a texture that is missing.
    pub warnings: Vec<String>,
}

/// As [`load`], for a file that must have faces.
pub fn load_mesh(path: impl AsRef<Path>, device: &Device) -> Result<Meshes> {
    match load(&path, device)?.geometry {
        Geometry::Mesh(mesh) => Ok(mesh),
        Geometry::Cloud(_) => Err(Error::file(path.as_ref(), "the file has no faces")),
    }
}

/// As [`load`], for the points or the vertices of a file.
pub fn load_pointcloud(path: impl AsRef<Path>, device: &Device) -> Result<Pointclouds> {
    load(path, device)?.geometry.into_pointcloud()
}

/// Reads an OBJ file with its materials and textures, or a PLY file.
///
/// Vertices keep the file's order and number, and polygons become triangles. A material or texture
/// that cannot be read is left out, with a warning.
pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Loaded> {
    let path = path.as_ref();
    let bytes = std::fs::read(path).map_err(|cause| Error::io(path, cause))?;
    let model = match extension(path).as_str() {
        _ if bytes.is_empty() => Err("the file is empty".to_owned()),
        _ if bytes.starts_with(b"version https://git-lfs") => {
            Err("this is a Git LFS pointer, not the model; run `git lfs pull`".to_owned())
        }
        "obj" => obj::parse(&text::to_bytes(&bytes), path),
        "ply" => ply::parse(&bytes),
        _ => Err("unknown mesh format; expected a name that ends in .obj or .ply".to_owned()),
    };
    drop(bytes);
    match model.map_err(|problem| Error::file(path, problem))? {
        model if model.verts.is_empty() => Err(Error::file(path, "the file has no vertices")),
        model => model.upload(device),
    }
}

/// The result of parsing. The error says where and what, and the caller adds the file's name.
type Parsed<T> = std::result::Result<T, String>;

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Writes a temporary file beside `path` and renames it, so that `path` is never half written.
fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        // A link is followed, and a device such as /dev/null is written to, not replaced.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return std::fs::write(path, bytes);
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Made by hand, since a temporary file's own permissions would hide the result from others.
        let mut file = tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause| Error::io(path, cause))
}
