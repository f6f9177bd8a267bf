//! Captures: pictures of one scene, with the camera of each and perhaps some points.

mod cameras;
mod cameras_json;
mod colmap;
mod contents;
mod fusion;
mod json;
mod locate;
mod paths;
mod picture;
mod transforms;
mod view;

use std::path::Path;

use glam::DVec3;

pub use contents::{Capture, CaptureFormat};
pub use fusion::FusionOptions;
pub use view::{CaptureView, Distortion};

use super::atomic::{PendingFiles, folder_of};
use super::{Encoding, ReadOptions, load_with};
use crate::error::ensure;
use crate::{Device, Error, Result};
use contents::Listing;
use locate::Source;

/// Reads a COLMAP model, a `transforms.json`, or the `cameras.json` of `ferro3d render`.
///
/// `path` is the file, or a folder that holds it. For COLMAP that is the project's folder, the model's own such as
/// `sparse/0`, or any file of the model. The points go to `device`. Pictures are found but not decoded, and a view whose
/// picture is not there is kept and listed in [`Capture::missing`].
///
/// ```no_run
/// use ferro3d::prelude::*;
///
/// let device = Device::best()?;
/// let capture = io::load_capture("garden", &device)?;
/// let cameras = capture.cameras(&device)?;
/// assert_eq!(cameras.len(), capture.views.len());
/// let (image, pinhole) = capture.views[0].load_undistorted(&device)?;
/// assert_eq!(image.shape(), [pinhole.size.height, pinhole.size.width, 3]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails if there is no capture at `path`, if a file cannot be read or is damaged, if there are no views, if a view
/// has a kind of camera that no [`Lens`](crate::Lens) describes, or if a limit of [`ReadOptions`] is passed.
pub fn load_capture(path: impl AsRef<Path>, device: &Device) -> Result<Capture> {
    load_capture_with(path, &ReadOptions::default(), device)
}

/// As [`load_capture`], with other limits or an origin, or with the pictures of another folder such as `images_4`, which
/// [`ReadOptions::with_folder`] names.
///
/// # Errors
///
/// It fails as [`load_capture`] does, and if the origin is not finite.
pub fn load_capture_with(path: impl AsRef<Path>, options: &ReadOptions, device: &Device) -> Result<Capture> {
    ensure!(options.origin.iter().all(|value| value.is_finite()), "origin", "must be finite");
    let path = path.as_ref();
    let (source, mut warnings) = locate::source_at(path)?;
    let listing = match &source {
        Source::Colmap(model) => colmap::read(model, options)?,
        Source::Json(file) => read_json(file, options)?,
    };
    let Listing { mut views, points_file, notes, .. } = listing;
    if views.is_empty() {
        return Err(Error::file(path, "the capture has no views"));
    }
    warnings.extend(listing.warnings);

    let mut origin = options.origin;
    let mut points = None;
    if let Some(file) = points_file {
        let model = load_with(&file, &ReadOptions { format: None, folder: None, ..options.clone() }, device)?;
        warnings.extend(model.warnings.iter().map(|warning| format!("{}: {warning}", file.display())));
        origin = model.origin;
        points = Some(model.geometry.into_pointcloud()?);
    }
    for view in &mut views {
        view.move_origin(origin.into());
    }

    let missing =
        Vec::from_iter(views.iter().flat_map(CaptureView::files).filter(|file| !file.is_file()).cloned());
    if let Some(first) = missing.first() {
        warnings.push(format!(
            "{} of the files of its views are missing, such as {}",
            missing.len(),
            first.display()
        ));
    }
    Ok(Capture { views, points, origin, missing, notes, warnings })
}

/// Reads either kind of JSON file, which its contents tell apart.
fn read_json(file: &Path, options: &ReadOptions) -> Result<Listing> {
    let root = json::read(file, options)?;
    let folder = folder_of(file);
    let listing = if root.contains_key("frames") {
        transforms::parse(&root, folder, options)
    } else if root.contains_key("views") {
        cameras_json::parse(&root, folder, options)
    } else {
        Err(json::NOT_A_CAPTURE.to_owned())
    };
    listing.map_err(|problem| Error::file(file, problem))
}

/// Writes the cameras and the points of a capture, and refers to its pictures where they are.
///
/// `path` is a JSON file or, for COLMAP, the model's folder, which is created if need be. Nothing is replaced until all
/// files are written. The result has a line for each thing that the format cannot hold.
///
/// ```no_run
/// use ferro3d::prelude::*;
///
/// let capture = io::load_capture("garden/sparse/0", &Device::cpu())?;
/// let lost = io::save_capture("garden/transforms.json", &capture, io::CaptureFormat::Transforms)?;
/// assert!(lost.is_empty());
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails if there are no views, if a view is not a valid camera, if the points are not one finite cloud, or if a file
/// cannot be written. A `cameras.json` needs views of one size. A COLMAP folder must not hold other files of a model,
/// which COLMAP would read along with the new ones.
pub fn save_capture(path: impl AsRef<Path>, capture: &Capture, format: CaptureFormat) -> Result<Vec<String>> {
    let path = path.as_ref();
    ensure!(!capture.views.is_empty(), "capture", "has no views");
    let mut capture = capture.clone();
    for (index, view) in capture.views.iter_mut().enumerate() {
        view.move_origin(-DVec3::from(capture.origin));
        view.check().map_err(|problem| Error::invalid("capture", format_args!("view {index}: {problem}")))?;
        let has_picture = !view.image_path.as_os_str().is_empty();
        ensure!(
            has_picture || format == CaptureFormat::CamerasJson,
            "capture",
            "view {index} names no picture"
        );
    }

    let mut files = PendingFiles::default();
    let lost = match format {
        CaptureFormat::ColmapBinary => colmap::write(&mut files, path, &capture, Encoding::Binary)?,
        CaptureFormat::ColmapText => colmap::write(&mut files, path, &capture, Encoding::Ascii)?,
        CaptureFormat::Transforms => transforms::write(&mut files, path, &capture)?,
        CaptureFormat::CamerasJson => cameras_json::write(&mut files, path, &capture)?,
    };
    files.commit()?;
    Ok(lost)
}
