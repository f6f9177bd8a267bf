//! COLMAP's sparse models, as text and in binary.

mod binary;
mod records;
mod text;
mod write;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub(super) use write::write;

use super::CaptureView;
use super::contents::Listing;
use super::locate::ColmapModel;
use super::paths::Finder;
use crate::io::text::{data_lines, without_bom};
use crate::io::{Encoding, ReadOptions, file_error, whole_file};
use crate::{Error, Result};

/// A file of points that is longer than this, in bytes, is more than a header.
const MAX_HEADER_BYTES: u64 = 1024;

pub(super) fn read(model: &ColmapModel, options: &ReadOptions) -> Result<Listing> {
    let [cameras_file, images_file] = ["cameras", "images"].map(|stem| model.file(stem));
    let bytes_of = |path: &Path| whole_file::read(path).map_err(|cause| Error::io(path, cause));
    let mut listing = Listing::default();
    let limit = options.max_views;
    let (cameras, images) = if model.encoding == Encoding::Ascii {
        let cameras = text::cameras(&without_bom(&bytes_of(&cameras_file)?), limit);
        (cameras, text::images(&without_bom(&bytes_of(&images_file)?), limit, &mut listing.warnings))
    } else {
        (binary::cameras(&bytes_of(&cameras_file)?, limit), binary::images(&bytes_of(&images_file)?, limit))
    };
    let cameras = cameras.map_err(|problem| file_error(&cameras_file, problem))?;
    let mut images = images.map_err(|problem| file_error(&images_file, problem))?;

    let mut cameras_by_id = HashMap::new();
    for camera in &cameras {
        if cameras_by_id.insert(camera.id, camera).is_some() {
            return Err(Error::file(&cameras_file, format_args!("camera {} is there twice", camera.id)));
        }
    }

    // COLMAP lists images in no useful order, and trainers hold out every eighth by name.
    images.sort_by(|one, other| one.name.cmp(&other.name));
    let pictures = model.pictures();
    let mut finder = Finder::new(&pictures, options);
    for image in &images {
        let in_image = |problem| Error::file(&images_file, format_args!("image {}: {problem}", image.id));
        let Some(camera) = cameras_by_id.get(&image.camera_id) else {
            return Err(in_image(format!("there is no camera {}", image.camera_id)));
        };
        let in_camera = |problem| Error::file(&cameras_file, format_args!("camera {}: {problem}", camera.id));
        let view = image.place(camera.to_view().map_err(in_camera)?).map_err(in_image)?;
        listing.views.push(CaptureView { image_path: finder.picture(&image.name), ..view });
    }
    listing.points_file = points_file(model, &mut listing.warnings);
    Ok(listing)
}

/// The file of the model's points, unless it has none. A model of known poses has a file with only a header.
fn points_file(model: &ColmapModel, warnings: &mut Vec<String>) -> Option<PathBuf> {
    let own = model.file("points3D");
    if !own.is_file() {
        let converted = Some(own.with_extension("ply")).filter(|path| path.is_file());
        if converted.is_none() {
            warnings.push(format!("its points, {}, were not found", own.display()));
        }
        return converted;
    }

    let is_short = own.metadata().is_ok_and(|metadata| metadata.len() <= MAX_HEADER_BYTES);
    let has_no_points = |bytes: Vec<u8>| match model.encoding {
        Encoding::Ascii => data_lines(&without_bom(&bytes)).next().is_none(),
        _ => bytes.is_empty() || bytes == 0u64.to_le_bytes(),
    };
    let is_empty = is_short && std::fs::read(&own).is_ok_and(has_no_points);
    (!is_empty).then_some(own)
}
