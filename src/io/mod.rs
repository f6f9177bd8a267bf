//! Reading and writing models, images and arrays. Files are parsed on the host.
//!
//! ```
//! use ferro3d::{Device, io};
//!
//! let mesh = io::load_mesh("assets/knot.obj", &Device::cpu())?;
//! let mut glb = Vec::new();
//! io::write(&mut glb, &mesh, io::Format::Glb)?;
//! let model = io::read(&glb[..], &Device::cpu())?;
//! assert_eq!((model.textures, model.warnings.len()), (1, 0));
//! # Ok::<(), ferro3d::Error>(())
//! ```
//!
//! [`manual::files`](crate::manual::files) says what each format holds.

mod atomic;
mod binvox;
mod capture;
mod colmap_points;
mod column_names;
mod columns;
mod context;
mod detect;
mod editing;
mod export;
mod format;
mod gltf;
mod images;
mod kitti;
mod las;
mod maps;
mod memory;
mod model;
mod npy;
mod obj;
mod off;
mod options;
mod origin;
mod parts;
mod pcd;
mod pixels;
mod ply;
mod polygons;
mod problems;
mod rows;
mod safetensors;
mod side_files;
mod sink;
mod splats;
mod stl;
mod table;
mod text;
mod textures;
mod unnamed;
mod upload;
mod vectors;
mod whole_file;
mod writers;
mod xyz;

use std::io::{BufWriter, Read, Write};
use std::path::Path;

use glam::DVec3;

pub use self::safetensors::{load_safetensors, save_safetensors};
pub use atomic::save_bytes;
pub use binvox::load_binvox;
pub use capture::{
    Capture, CaptureFormat, CaptureView, Distortion, FusionOptions, load_capture, load_capture_with,
    save_capture,
};
pub use export::Savable;
pub use format::Format;
pub use images::{ImageOptions, load_image, load_image_with, save_gif, save_image};
pub use model::{Geometry, Model, Property, Uvs};
pub use npy::{load_npy, save_npy};
pub use options::{Encoding, ReadOptions, WriteOptions};
pub use splats::load_gaussians;

use crate::error::ensure;
use crate::{Device, Error, Meshes, Pointclouds, Result};
use context::ReadContext;
use parts::Parts;
use sink::Sink;

/// The name that errors give to a stream, in place of a path.
const STREAM: &str = "<stream>";

/// The result of parsing. The error says where and what, and the caller adds the file's name.
type Parsed<T> = std::result::Result<T, String>;

/// Reads the mesh in a file, with its textures. [`load`] also gives its properties and warnings.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let mesh = io::load_mesh("assets/knot.obj", &Device::cpu())?;
/// assert_eq!(mesh.num_verts_per_mesh(), [3840]);
/// assert!(mesh.textures().is_some());
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails as [`load`] does, and if the file has no faces.
pub fn load_mesh(path: impl AsRef<Path>, device: &Device) -> Result<Meshes> {
    match load(&path, device)?.geometry {
        Geometry::Mesh(mesh) => Ok(mesh),
        Geometry::Cloud(_) => Err(Error::file(path.as_ref(), "the file has no faces; it is a point cloud")),
    }
}

/// Reads the points of a file, or the vertices of its mesh, with any colours as features. [`load`] also gives its
/// properties and warnings, and a survey in map coordinates needs [`ReadOptions::with_auto_origin`].
///
/// ```
/// use ferro3d::prelude::*;
///
/// let cloud = io::load_pointcloud("assets/pawn.obj", &Device::cpu())?;
/// assert_eq!(cloud.num_points_per_cloud(), [1392]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails as [`load`] does.
pub fn load_pointcloud(path: impl AsRef<Path>, device: &Device) -> Result<Pointclouds> {
    load(path, device)?.geometry.into_pointcloud()
}

/// Reads a mesh or a point cloud in any [`Format`], which is told from its content and its extension.
///
/// Vertices keep the file's order and number unless [`ReadOptions::with_weld`] merges them, and polygons become
/// triangles. A material or texture
/// that cannot be read is left out, with a warning. So are the points of a cloud that a sensor has marked as NaN.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let model = io::load("assets/knot.obj", &Device::cpu())?;
/// assert!(matches!(model.geometry, io::Geometry::Mesh(_)));
/// assert!(model.texture_files[0].ends_with("knot.png"));
/// assert!(model.warnings.is_empty());
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails if the file cannot be read, is damaged or of no known format, has no vertices, is a mesh with a position
/// that is NaN or infinite, or is over a limit of [`ReadOptions`], and if memory runs out.
pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Model> {
    load_with(path, &ReadOptions::default(), device)
}

/// As [`load`], with other limits, an origin or a known format.
///
/// # Errors
///
/// It fails as [`load`] does, and if the origin is not finite.
pub fn load_with(path: impl AsRef<Path>, options: &ReadOptions, device: &Device) -> Result<Model> {
    let path = path.as_ref();
    let bytes = whole_file::read(path).map_err(|cause| Error::io(path, cause))?;
    parse(bytes, path, options, Some(atomic::folder_of(path)), device)
}

/// As [`load`], from a stream, which is read to its end. It has no side files unless
/// [`ReadOptions::with_folder`] says where they are.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let obj = "v 0 0 0\nv 2 0 0\nv 2 1 0\nv 0 1 0\nf 1 2 3 4\n";
/// let model = io::read(obj.as_bytes(), &Device::cpu())?;
/// assert_eq!(model.geometry.area()?, 2.0);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails as [`load`] does.
pub fn read(reader: impl Read, device: &Device) -> Result<Model> {
    read_with(reader, &ReadOptions::default(), device)
}

/// As [`read`], with options.
///
/// # Errors
///
/// It fails as [`load_with`] does.
pub fn read_with(mut reader: impl Read, options: &ReadOptions, device: &Device) -> Result<Model> {
    let path = Path::new(STREAM);
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map_err(|cause| Error::io(path, cause))?;
    parse(bytes, path, options, None, device)
}

/// Turns the bytes of a file into a model on `device`. `folder` is where its side files are.
fn parse(
    bytes: Vec<u8>,
    path: &Path,
    options: &ReadOptions,
    folder: Option<&Path>,
    device: &Device,
) -> Result<Model> {
    ensure!(options.origin.iter().all(|value| value.is_finite()), "origin", "must be finite");
    let read_from = |origin: DVec3| {
        let mut context = ReadContext::new(options, folder, origin);
        let parts = parts_of(&bytes, path, &mut context).map_err(|problem| file_error(path, problem))?;
        Ok::<_, Error>((parts, context))
    };
    let (mut parts, mut context) = read_from(options.origin.into())?;

    // Only the file's own digits can tell whether rounding lost anything, so a model far from zero is read twice.
    if !context.is_origin_settled
        && let Some((better, better_context)) = parts.better_origin().map(read_from).transpose()?
        && parts.should_give_way_to(&better, &mut context)
    {
        (parts, context) = (better, better_context);
    }

    // The file is freed before the arrays are made, to lower the peak of memory.
    drop(bytes);
    let model = parts.upload(context, device)?;
    match (options.weld, &model.geometry) {
        (Some(weld), Geometry::Mesh(_)) => model.edited(|mesh| mesh.weld(weld)),
        _ => Ok(model),
    }
}

/// Runs the parser of the file's format, and checks its result.
fn parts_of(bytes: &[u8], path: &Path, context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let mut parts = match detect::format_of(bytes, path, context.options.format)? {
        Format::Obj => obj::parse(&text::without_bom(bytes), context),
        Format::Ply | Format::CompressedPly => ply::parse(&text::without_bom(bytes), context),
        Format::Off => off::parse(&text::without_bom(bytes), context),
        Format::Stl => stl::parse(bytes, context),
        Format::Gltf | Format::Glb => gltf::parse(bytes, context),
        Format::Xyz => xyz::parse(&text::without_bom(bytes), false, context),
        Format::Pts => xyz::parse(&text::without_bom(bytes), true, context),
        Format::Npy => npy::parse(bytes, context),
        Format::Npz => npy::archive::parse(bytes, context),
        Format::Pcd => pcd::parse(&text::without_bom(bytes), context),
        Format::Las => las::parse(bytes, context),
        Format::Kitti => kitti::parse(bytes, context),
        Format::Colmap => colmap_points::parse(bytes, context),
        Format::Splat => splats::dot_splat::parse(bytes, context),
        Format::Spz => splats::spz::parse(bytes, context),
    }?;
    parts.origin = context.origin;
    parts.check(context)?;
    Ok(parts)
}

/// Turns a parser's problem into an error. Running out of memory is not the file's fault, and is reported as such.
fn file_error(path: &Path, problem: String) -> Error {
    if problem.ends_with(&memory::no_memory()) {
        return Error::out_of_memory("cpu", format_args!("{}: {problem}", path.display()));
    }
    Error::file(path, problem)
}

/// Writes one mesh, one cloud, one scene of splats or a [`Model`], in the [`Format`] of the path's extension.
///
/// Materials and textures that the format keeps in files of their own go beside it, under names that start
/// with its own. Nothing is replaced until all are written. The result has a line for each thing that the
/// format cannot hold.
///
/// ```no_run
/// use ferro3d::prelude::*;
///
/// let model = io::load("assets/knot.obj", &Device::cpu())?;
/// let lost = io::save("knot.glb", &model)?;
/// assert!(lost.is_empty());
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails if the extension names no format that can be written, or if writing fails. It also fails if the model is not
/// a batch of one, has no vertices, has a position or colour that is NaN or infinite, has properties or texture
/// coordinates that do not fit it, or has no faces and is saved as STL, or no splats and is saved in a format for them.
pub fn save(path: impl AsRef<Path>, model: &impl Savable) -> Result<Vec<String>> {
    save_with(path, model, &WriteOptions::default())
}

/// As [`save`], with another encoding.
///
/// # Errors
///
/// It fails as [`save`] does.
pub fn save_with(
    path: impl AsRef<Path>,
    model: &impl Savable,
    options: &WriteOptions,
) -> Result<Vec<String>> {
    let path = path.as_ref();
    let format = Format::for_saving(path)?;
    let parts = model.export()?;
    let is_named_compressed = format == Format::Ply && format::stem(path).ends_with(".compressed");
    let format = if is_named_compressed && parts.splats().is_some() { Format::CompressedPly } else { format };

    let mut files = atomic::PendingFiles::default();
    let mut lost = Vec::new();
    let mut side_files = Vec::new();
    files.add(path, |out| {
        let mut sink = Sink::new(out, path.file_name(), options);
        writers::write(&mut sink, &parts, format)?;
        lost = sink.lost;
        side_files = sink.side_files;
        Ok(())
    })?;
    for (name, bytes) in side_files {
        files.add(&path.with_file_name(name), |out| out.write_all(&bytes))?;
    }
    files.commit()?;
    Ok(lost)
}

/// As [`save`], to a stream. Only glTF then keeps textures, as the other formats need side files.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let mut xyz = Vec::new();
/// let lost = io::write(&mut xyz, &ico_sphere(0, &Device::cpu())?, io::Format::Xyz)?;
/// assert_eq!(lost, ["not saved: faces"]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails if the stream does, and for the models that [`save`] refuses.
pub fn write(writer: impl Write, model: &impl Savable, format: Format) -> Result<Vec<String>> {
    write_with(writer, model, format, &WriteOptions::default())
}

/// As [`write()`], with options.
///
/// # Errors
///
/// It fails as [`write()`] does.
pub fn write_with(
    writer: impl Write,
    model: &impl Savable,
    format: Format,
    options: &WriteOptions,
) -> Result<Vec<String>> {
    format.ensure_writable("format")?;
    let parts = model.export()?;
    let mut writer = BufWriter::new(writer);
    let mut sink = Sink::new(&mut writer, None, options);
    let written = writers::write(&mut sink, &parts, format).and_then(|()| sink.out.flush());
    written.map(|()| sink.lost).map_err(|cause| Error::io(Path::new(STREAM), cause))
}

/// The extension of a path in lower case, or an empty string if it has none.
fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
