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
//! `docs/files.md` says what each format holds.

mod atomic;
mod binvox;
mod columns;
mod context;
mod export;
mod format;
mod gltf;
mod images;
mod maps;
mod model;
mod npy;
mod obj;
mod off;
mod options;
mod origin;
mod parts;
mod ply;
mod polygons;
mod side_files;
mod sink;
mod stl;
mod text;
mod whole_file;
mod writers;
mod xyz;

use std::io::{BufWriter, Read, Write};
use std::path::Path;

use glam::DVec3;

pub use atomic::save_bytes;
pub use binvox::load_binvox;
pub use export::Savable;
pub use format::Format;
pub use images::{load_image, save_gif, save_image};
pub use model::{Geometry, Model, Property, Uvs};
pub use npy::{load_npy, save_npy};
pub use options::{Encoding, ReadOptions, WriteOptions};

use crate::error::ensure;
use crate::{Device, Error, Meshes, Pointclouds, Result};
use context::ReadContext;
use parts::Parts;
use sink::Sink;

/// What errors call a stream.
const STREAM: &str = "<stream>";

/// The result of parsing. The error says where and what, and the caller adds the file's name.
type Parsed<T> = std::result::Result<T, String>;

/// As [`load`], for a file that must have faces.
pub fn load_mesh(path: impl AsRef<Path>, device: &Device) -> Result<Meshes> {
    match load(&path, device)?.geometry {
        Geometry::Mesh(mesh) => Ok(mesh),
        Geometry::Cloud(_) => Err(Error::file(path.as_ref(), "the file has no faces; it is a point cloud")),
    }
}

/// As [`load`], for the points or the vertices of a file.
pub fn load_pointcloud(path: impl AsRef<Path>, device: &Device) -> Result<Pointclouds> {
    load(path, device)?.geometry.into_pointcloud()
}

/// Reads a mesh or a point cloud in any [`Format`], which is told from its content and its extension.
///
/// Vertices keep the file's order and number, and polygons become triangles. A material or texture
/// that cannot be read is left out, with a warning.
pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Model> {
    load_with(path, &ReadOptions::default(), device)
}

/// As [`load`], with other limits or a known format.
pub fn load_with(path: impl AsRef<Path>, options: &ReadOptions, device: &Device) -> Result<Model> {
    let path = path.as_ref();
    let bytes = whole_file::read(path).map_err(|cause| Error::io(path, cause))?;
    parse(bytes, path, options, Some(atomic::folder_of(path)), device)
}

/// As [`load`], from a stream, which is read to its end. It has no side files unless
/// [`ReadOptions::with_folder`] says where they are.
pub fn read(reader: impl Read, device: &Device) -> Result<Model> {
    read_with(reader, &ReadOptions::default(), device)
}

/// As [`read`], with options.
pub fn read_with(mut reader: impl Read, options: &ReadOptions, device: &Device) -> Result<Model> {
    let (path, mut bytes) = (Path::new(STREAM), Vec::new());
    reader.read_to_end(&mut bytes).map_err(|cause| Error::io(path, cause))?;
    parse(bytes, path, options, None, device)
}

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
    // Only the file itself can tell whether rounding has lost anything, so such a model is read twice.
    if let Some((better, better_source)) = parts.better_origin().map(read_from).transpose()? {
        match (parts.loss_against(&better), parts.visible_rounding()) {
            (Some(_), _) if options.finds_origin => (parts, context) = (better, better_source),
            (Some(loss), _) => context.warn(format!(
                "the model is so far from the origin that 32-bit floats round it by up to {loss:.2e}; read it with an origin of its own"
            )),
            (None, Some((size, step))) => context.warn(format!(
                "the model is {size} across and so far from the origin that 32-bit floats round it by up to {step}"
            )),
            (None, None) => {}
        }
    }
    drop(bytes);
    parts.upload(context, device)
}

fn parts_of(bytes: &[u8], path: &Path, context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let mut parts = match Format::of_file(bytes, path, context.options.format)? {
        Format::Obj => obj::parse(&text::without_bom(bytes), context),
        Format::Ply => ply::parse(&text::without_bom(bytes), context),
        Format::Off => off::parse(&text::without_bom(bytes), context),
        Format::Stl => stl::parse(bytes, context),
        Format::Gltf | Format::Glb => gltf::parse(bytes, context),
        Format::Xyz => xyz::parse(&text::without_bom(bytes), context),
        Format::Npy => npy::parse(bytes, context),
    }?;
    parts.origin = context.origin;
    parts.check(context).map(|()| parts)
}

/// A file is not at fault if memory ran out while it was parsed.
fn file_error(path: &Path, problem: String) -> Error {
    if problem.ends_with(&text::no_memory()) {
        return Error::out_of_memory("cpu", format_args!("{}: {problem}", path.display()));
    }
    Error::file(path, problem)
}

/// Writes one mesh, one cloud or a [`Model`], in the [`Format`] of the path's extension.
///
/// Materials and textures that the format keeps in files of their own go beside it, under names that start
/// with its own. Nothing is replaced until all are written. The result has a line for each thing that the
/// format cannot hold.
pub fn save(path: impl AsRef<Path>, model: &impl Savable) -> Result<Vec<String>> {
    save_with(path, model, &WriteOptions::default())
}

/// As [`save`], with another encoding.
pub fn save_with(
    path: impl AsRef<Path>,
    model: &impl Savable,
    options: &WriteOptions,
) -> Result<Vec<String>> {
    let path = path.as_ref();
    let (format, parts, mut lost) = (Format::for_saving(path)?, model.export()?, Vec::new());
    let mut files = atomic::Files::default();
    let mut side_files = Vec::new();
    files.add(path, |out| {
        let mut sink = Sink::new(out, path.file_name(), options);
        writers::write(&mut sink, &parts, format)?;
        (lost, side_files) = (sink.lost, sink.side_files);
        Ok(())
    })?;
    for (name, bytes) in side_files {
        files.add(&path.with_file_name(name), |out| out.write_all(&bytes))?;
    }
    files.commit().map(|()| lost)
}

/// As [`save`], to a stream. Only glTF then keeps textures, as the other formats need side files.
pub fn write(writer: impl Write, model: &impl Savable, format: Format) -> Result<Vec<String>> {
    write_with(writer, model, format, &WriteOptions::default())
}

/// As [`write()`], with options.
pub fn write_with(
    writer: impl Write,
    model: &impl Savable,
    format: Format,
    options: &WriteOptions,
) -> Result<Vec<String>> {
    let (parts, mut writer) = (model.export()?, BufWriter::new(writer));
    let mut sink = Sink::new(&mut writer, None, options);
    let written = writers::write(&mut sink, &parts, format).and_then(|()| sink.out.flush());
    written.map(|()| sink.lost).map_err(|cause| Error::io(Path::new(STREAM), cause))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
