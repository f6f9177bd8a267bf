//! Writes a COLMAP model. Its images have no observations, and its points no tracks.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use glam::{DVec3, Vec3};

use super::records::{CameraRecord, ImageRecord};
use crate::error::ensure;
use crate::io::Encoding;
use crate::io::atomic::{PendingFiles, folder_of};
use crate::io::capture::locate::ColmapModel;
use crate::io::capture::paths::relative_name;
use crate::io::capture::{Capture, CaptureView};
use crate::io::maps::to_bytes;
use crate::{Error, Result};

/// The files that a model may have.
const STEMS: [&str; 5] = ["cameras", "images", "points3D", "rigs", "frames"];
/// The colour of points that have none.
const GREY: [u8; 3] = [128; 3];

pub(in crate::io::capture) fn write(
    files: &mut PendingFiles,
    folder: &Path,
    capture: &Capture,
    encoding: Encoding,
) -> Result<Vec<String>> {
    let model = ColmapModel { folder: folder.to_owned(), encoding };
    let is_text = encoding == Encoding::Ascii;
    ensure_no_other_files(&model)?;
    let (cameras, images) = records(&capture.views);
    for ImageRecord { name, .. } in &images {
        // COLMAP ends a name at a zero byte, and in text at a space too.
        let ends_early = name.iter().any(|&byte| byte == 0 || (is_text && byte.is_ascii_whitespace()));
        let name = String::from_utf8_lossy(name);
        ensure!(
            !ends_early,
            "capture",
            "COLMAP could not read the name {name:?}; only its binary form allows spaces"
        );
    }
    let points = points(capture)?;

    std::fs::create_dir_all(folder).map_err(|cause| Error::io(folder, cause))?;
    let (write_camera, write_image, write_point): (WriteOne<_>, WriteOne<_>, WriteOne<_>) = if is_text {
        (camera_line, image_lines, point_line)
    } else {
        (camera_bytes, image_bytes, point_bytes)
    };
    files.add(&model.file("cameras"), |out| write_all(out, &cameras, is_text, write_camera))?;
    files.add(&model.file("images"), |out| write_all(out, &images, is_text, write_image))?;
    files.add(&model.file("points3D"), |out| write_all(out, &points, is_text, write_point))?;

    let any_view = |has: fn(&CaptureView) -> bool| capture.views.iter().any(has);
    let cloud = capture.points.as_ref();
    Ok(Capture::report_lost(&[
        ("skew", any_view(|view| view.skew != 0.0)),
        ("the paths of masks", any_view(|view| view.mask_path.is_some())),
        ("the paths of depth maps", any_view(|view| view.depth_path.is_some())),
        ("elevations and azimuths", any_view(|view| view.angles.is_some())),
        ("normals", cloud.is_some_and(|cloud| cloud.normals_packed().is_some())),
        (
            "features",
            cloud.and_then(|cloud| cloud.features_packed()).is_some_and(|features| features.shape()[1] != 3),
        ),
        ("notes", !capture.notes.is_empty()),
    ]))
}

/// Refuses a folder in which COLMAP would prefer old binary files to new text, or take old poses from `frames`.
fn ensure_no_other_files(model: &ColmapModel) -> Result<()> {
    let binary = ColmapModel { folder: model.folder.clone(), encoding: Encoding::Binary };
    let mut others = Vec::from_iter(STEMS[3..].iter().map(|stem| model.file(stem)));
    if model.encoding == Encoding::Ascii {
        others.extend(STEMS[..3].iter().map(|stem| binary.file(stem)));
    }
    match others.iter().find(|path| path.exists()) {
        Some(path) => {
            Err(Error::file(path, "would be read in place of what is saved; save to another folder"))
        }
        None => Ok(()),
    }
}

/// The cameras and the images of `views`. Views with the same lens share a camera.
fn records(views: &[CaptureView]) -> (Vec<CameraRecord>, Vec<ImageRecord>) {
    let pictures = folder_of_pictures(views);
    let mut camera_ids = HashMap::new();
    let mut cameras = Vec::new();
    let mut images = Vec::new();
    for (id, view) in (1..).zip(views) {
        let camera = CameraRecord::of_view(cameras.len() as u32 + 1, view);
        let key =
            (camera.model.id, camera.size, Vec::from_iter(camera.params.iter().map(|value| value.to_bits())));
        let camera_id = *camera_ids.entry(key).or_insert(camera.id);
        if camera_id == camera.id {
            cameras.push(camera);
        }
        images.push(ImageRecord::of_view(id, camera_id, relative_name(&view.image_path, &pictures), view));
    }
    (cameras, images)
}

/// The folder that COLMAP's names start from. It is the nearest that holds all pictures, or that one's parent if it is
/// called `images`, since the names of a rig include the folder of each camera.
fn folder_of_pictures(views: &[CaptureView]) -> PathBuf {
    let holds_all = |folder: &&Path| views.iter().all(|view| view.image_path.starts_with(folder));
    let nearest = folder_of(&views[0].image_path).ancestors().find(holds_all).unwrap_or(Path::new("."));
    nearest.parent().filter(|parent| parent.ends_with("images")).unwrap_or(nearest).to_owned()
}

struct PointRecord {
    id: u64,
    position: DVec3,
    color: [u8; 3],
}

fn points(capture: &Capture) -> Result<Vec<PointRecord>> {
    let Some(cloud) = &capture.points else { return Ok(Vec::new()) };
    ensure!(
        cloud.len() == 1,
        "capture",
        "its points are a batch of {}, and a file holds one cloud",
        cloud.len()
    );
    let colors = cloud.features_packed().filter(|features| features.shape()[1] == 3);
    let colors = colors.map(|colors| colors.to_rows::<f32, 3>()).transpose()?.unwrap_or_default();

    let mut points = Vec::new();
    for (index, point) in cloud.points_packed().to_rows::<f32, 3>()?.into_iter().enumerate() {
        let position = Vec3::from(point).as_dvec3() + DVec3::from(capture.origin);
        ensure!(position.is_finite(), "capture", "point {index} is NaN or infinite");
        let color = colors.get(index).copied().map_or(GREY, to_bytes);
        points.push(PointRecord { id: index as u64 + 1, position, color });
    }
    Ok(points)
}

type WriteOne<T> = fn(&mut dyn Write, &T) -> io::Result<()>;

fn write_all<T>(out: &mut dyn Write, records: &[T], is_text: bool, write_one: WriteOne<T>) -> io::Result<()> {
    if !is_text {
        out.write_all(&(records.len() as u64).to_le_bytes())?;
    }
    records.iter().try_for_each(|record| write_one(out, record))
}

fn camera_line(out: &mut dyn Write, camera: &CameraRecord) -> io::Result<()> {
    let CameraRecord { id, model, size, params } = camera;
    writeln!(out, "{id} {} {} {} {}", model.name, size.width, size.height, spaced(params))
}

fn image_lines(out: &mut dyn Write, image: &ImageRecord) -> io::Result<()> {
    write!(out, "{} {} {} ", image.id, spaced(&image.pose), image.camera_id)?;
    out.write_all(&image.name)?;
    out.write_all(b"\n\n")
}

fn point_line(out: &mut dyn Write, point: &PointRecord) -> io::Result<()> {
    let [red, green, blue] = point.color;
    // COLMAP gives a point whose reprojection error is unknown an error of -1.
    writeln!(out, "{} {} {red} {green} {blue} -1", point.id, spaced(&point.position.to_array()))
}

fn spaced(values: &[f64]) -> String {
    Vec::from_iter(values.iter().map(|value| format!("{value:?}"))).join(" ")
}

fn camera_bytes(out: &mut dyn Write, camera: &CameraRecord) -> io::Result<()> {
    out.write_all(&camera.id.to_le_bytes())?;
    out.write_all(&camera.model.id.to_le_bytes())?;
    out.write_all(&(camera.size.width as u64).to_le_bytes())?;
    out.write_all(&(camera.size.height as u64).to_le_bytes())?;
    write_doubles(out, &camera.params)
}

fn image_bytes(out: &mut dyn Write, image: &ImageRecord) -> io::Result<()> {
    out.write_all(&image.id.to_le_bytes())?;
    write_doubles(out, &image.pose)?;
    out.write_all(&image.camera_id.to_le_bytes())?;
    out.write_all(&image.name)?;
    // A zero ends the name, and a count of 0 observations follows.
    out.write_all(&[0; 1 + size_of::<u64>()])
}

fn point_bytes(out: &mut dyn Write, point: &PointRecord) -> io::Result<()> {
    out.write_all(&point.id.to_le_bytes())?;
    write_doubles(out, &point.position.to_array())?;
    out.write_all(&point.color)?;
    // The reprojection error is unknown, and the track is empty.
    write_doubles(out, &[-1.0])?;
    out.write_all(&0u64.to_le_bytes())
}

fn write_doubles(out: &mut dyn Write, values: &[f64]) -> io::Result<()> {
    values.iter().try_for_each(|value| out.write_all(&value.to_le_bytes()))
}
