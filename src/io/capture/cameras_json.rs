//! Version 1 of the `cameras.json` that `ferro3d render` writes.

use std::path::Path;

use glam::{DMat3, DVec3};
use serde_json::{Value, json};

use super::contents::{Capture, Listing};
use super::json::{self, Object, optional, required};
use super::paths::Finder;
use super::view::{CaptureView, Distortion};
use crate::error::ensure;
use crate::io::atomic::PendingFiles;
use crate::io::{Parsed, ReadOptions};
use crate::{ImageSize, Result};

const CONVENTION: &str = "OpenCV: a point x is at pixel camera_matrix * (rotation * x + tvec), and the first pixel's centre is (0, 0)";
/// What is added to a pixel coordinate of the file to get that of a view.
const PIXEL_SHIFT: f64 = 0.5;

/// Whether an entry at the top of the file is the format's own. With `frames`, it would be read as a `transforms.json`.
fn is_own(key: &str) -> bool {
    ["version", "width", "height", "convention", "views", "frames"].contains(&key)
}

pub(super) fn parse(root: &Object, folder: &Path, options: &ReadOptions) -> Parsed<Listing> {
    if let Some(version) = optional::<u64>(root, "version", "a whole number")?.filter(|&version| version != 1)
    {
        return Err(format!("it has version {version}, and only version 1 is known"));
    }
    let side = |key| json::side(key, required(root, key, "a number")?);
    let size = ImageSize { width: side("width")?, height: side("height")? };

    let mut finder = Finder::new(folder, options);
    let mut views = Vec::new();
    for (index, entry) in json::objects(root, "views")?.into_iter().enumerate() {
        views.push(
            parse_view(entry, size, &mut finder).map_err(|problem| format!("view {index}: {problem}"))?,
        );
    }
    Ok(Listing { views, notes: json::notes(root, is_own), ..Listing::default() })
}

fn parse_view(entry: &Object, size: ImageSize, finder: &mut Finder<'_>) -> Parsed<CaptureView> {
    let matrix = |key| required::<[[f64; 3]; 3]>(entry, key, "a 3x3 matrix");
    let [[fx, skew, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]] = matrix("camera_matrix")? else {
        return Err("camera_matrix is not [[fx, skew, cx], [0, fy, cy], [0, 0, 1]]".to_owned());
    };
    let name = |key| optional::<&str>(entry, key, "a file name");
    let angle = |key| optional::<f64>(entry, key, "a number");
    let view = CaptureView {
        image_path: name("color")?.map(|name| finder.picture(name.as_bytes())).unwrap_or_default(),
        mask_path: name("mask")?.map(|name| finder.file(name.as_bytes())),
        depth_path: name("depth")?.map(|name| finder.file(name.as_bytes())),
        rotation: DMat3::from_cols_array_2d(&matrix("rotation")?).transpose(),
        tvec: DVec3::from_array(required(entry, "tvec", "three numbers")?),
        skew,
        angles: angle("elevation")?.zip(angle("azimuth")?).map(Into::into),
        ..CaptureView::pinhole(size, [fx, fy], [cx + PIXEL_SHIFT, cy + PIXEL_SHIFT])
    };
    view.check().map(|()| view)
}

pub(super) fn write(files: &mut PendingFiles, path: &Path, capture: &Capture) -> Result<Vec<String>> {
    let size = capture.views[0].size;
    let mut views = Vec::new();
    for (index, view) in capture.views.iter().enumerate() {
        ensure!(
            view.size == size,
            "capture",
            "views 0 and {index} differ in size, and a cameras.json has one size"
        );
        views.push(describe(view, path)?);
    }

    let mut root = Object::new();
    root.insert("version".into(), 1.into());
    root.insert("width".into(), size.width.into());
    root.insert("height".into(), size.height.into());
    root.insert("convention".into(), CONVENTION.into());
    root.insert("views".into(), views.into());
    let loses_notes = json::add_notes(&mut root, capture, is_own)?;
    json::add_file(files, path, root)?;
    Ok(Capture::report_lost(&[
        ("lens distortion", capture.views.iter().any(|view| view.distortion != Distortion::None)),
        ("points", capture.points.is_some()),
        ("some notes", loses_notes),
    ]))
}

/// The entry of one view in the file at `path`.
fn describe(view: &CaptureView, path: &Path) -> Result<Value> {
    let [fx, fy] = view.focal_length;
    let [cx, cy] = view.principal_point.map(|coordinate| coordinate - PIXEL_SHIFT);
    let mut entry = json!({
        "rotation": view.rotation.transpose().to_cols_array_2d(),
        "tvec": view.tvec.to_array(),
        "camera_matrix": [[fx, view.skew, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]],
    });
    if let Some([elevation, azimuth]) = view.angles {
        entry["elevation"] = elevation.into();
        entry["azimuth"] = azimuth.into();
    }
    let picture = Some(&view.image_path).filter(|picture| !picture.as_os_str().is_empty());
    for (key, file) in
        [("color", picture), ("depth", view.depth_path.as_ref()), ("mask", view.mask_path.as_ref())]
    {
        if let Some(file) = file {
            entry[key] = json::name_of(file, path)?;
        }
    }
    Ok(entry)
}
