//! `transforms.json`, in the forms of NeRF's Blender scenes, instant-ngp and nerfstudio.

use std::path::{Path, PathBuf};

use glam::{DMat3, DVec3};
use serde::Deserialize;
use serde_json::{Value, json};

use super::contents::{Capture, Listing};
use super::json::{self, Object};
use super::paths::Finder;
use super::view::{CaptureView, Distortion, padded};
use crate::io::atomic::PendingFiles;
use crate::io::images::ImageFile;
use crate::io::{self, Format, Geometry, Model, Parsed, ReadOptions};
use crate::{ImageSize, Result};

/// Takes OpenGL's axes of a camera to OpenCV's, and back.
const FLIP_Y_AND_Z: DMat3 = DMat3::from_diagonal(DVec3::new(1.0, -1.0, -1.0));
/// The names of the coefficients of [`Distortion::OpenCv`].
const OPENCV_KEYS: [&str; 8] = ["k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"];
/// The names of the first coefficients of [`Distortion::Fisheye`].
const FISHEYE_KEYS: [&str; 4] = ["k1", "k2", "k3", "k4"];
/// The entries by which instant-ngp chooses a lens that has no counterpart here.
const OTHER_LENS_KEYS: [&str; 4] = ["ftheta_p0", "latlong", "equirectangular", "orthographic"];

/// Whether an entry at the top of the file is the format's own.
fn is_own(key: &str) -> bool {
    const KEYS: &str = "frames ply_file_path w h fl_x fl_y cx cy camera_angle_x camera_angle_y x_fov y_fov \
        camera_model is_fisheye distortion_params";
    KEYS.split(' ').chain(OPENCV_KEYS).chain(OTHER_LENS_KEYS).any(|own| own == key)
}

pub(super) fn parse(root: &Object, folder: &Path, options: &ReadOptions) -> Parsed<Listing> {
    let frames = Vec::from_iter(json::objects(root, "frames")?.into_iter().map(|own| Frame { own, root }));
    let at_frame = |index: usize| move |problem: String| format!("frame {index}: {problem}");
    let mut finder = Finder::new(folder, options);

    let mut pictures = Vec::new();
    for (index, frame) in frames.iter().enumerate() {
        let name: &str = json::required(frame.own, "file_path", "a file name").map_err(at_frame(index))?;
        let path = finder.picture(name.as_bytes());
        // Only the picture that the file names can tell in which pixels a focal length is.
        let size = frame.size(|| finder.file(name.as_bytes()), &path).map_err(at_frame(index))?;
        pictures.push((path, size));
    }
    // A missing picture of unknown size is taken to be like the others, if they agree.
    let mut sizes = pictures.iter().filter_map(|(_, size)| *size);
    let common_size = sizes.next().filter(|&first| sizes.all(|size| size == first));

    let mut listing = Listing { notes: json::notes(root, is_own), ..Listing::default() };
    for (index, (frame, (image_path, size))) in frames.iter().zip(pictures).enumerate() {
        let Some(size) = size.or(common_size) else {
            let problem =
                format!("it has no w and h, and its picture {} cannot be read", image_path.display());
            return Err(at_frame(index)(problem));
        };
        let view = frame.view(size, &mut finder).map_err(at_frame(index))?;
        listing.views.push(CaptureView { image_path, ..view });
    }

    if let Some(name) = json::optional::<&str>(root, "ply_file_path", "a file name")? {
        listing.points_file = Some(finder.file(name.as_bytes())).filter(|path| path.is_file());
        if listing.points_file.is_none() {
            listing.warnings.push(format!("its points, {name:?}, were not found"));
        }
    }
    let has_rolling_shutter = |frame: &Frame<'_>| {
        let times = frame.get::<Vec<f64>>("rolling_shutter", "a list of numbers");
        times.is_ok_and(|times| times.iter().flatten().any(|&time| time != 0.0))
    };
    if frames.iter().any(has_rolling_shutter) {
        listing.warnings.push("its rolling shutter is ignored".to_owned());
    }
    Ok(listing)
}

/// One entry of `frames`. What it does not say of its camera is said at the top of the file.
struct Frame<'a> {
    own: &'a Object,
    root: &'a Object,
}

impl<'a> Frame<'a> {
    fn get<T: Deserialize<'a>>(&self, key: &str, expected: &str) -> Parsed<Option<T>> {
        match json::optional(self.own, key, expected)? {
            Some(value) => Ok(Some(value)),
            None => json::optional(self.root, key, expected),
        }
    }

    fn number(&self, key: &str) -> Parsed<Option<f64>> {
        self.get(key, "a number")
    }

    /// The size that the file gives, or else that of the `named` picture, or else that of the one that was `found`.
    fn size(&self, named: impl FnOnce() -> PathBuf, found: &Path) -> Parsed<Option<ImageSize>> {
        if let (Some(width), Some(height)) = (self.number("w")?, self.number("h")?) {
            return Ok(Some(ImageSize { width: json::side("w", width)?, height: json::side("h", height)? }));
        }
        let size_of =
            |path: &Path| Some(ImageFile::open(path.is_file().then_some(path)?).ok()?.stored_size());
        let is_in_pixels =
            ["fl_x", "fl_y", "cx", "cy"].iter().any(|key| matches!(self.number(key), Ok(Some(_))));
        Ok(size_of(&named()).or_else(|| if is_in_pixels { None } else { size_of(found) }))
    }

    fn view(&self, size: ImageSize, finder: &mut Finder<'_>) -> Parsed<CaptureView> {
        let distortion = self.distortion()?;
        let principal_point = [
            self.number("cx")?.unwrap_or(size.width as f64 / 2.0),
            self.number("cy")?.unwrap_or(size.height as f64 / 2.0),
        ];
        let focal_length = self.focal_lengths(size)?;
        let (rotation, tvec) = self.pose()?;

        let name = |key| json::optional::<&str>(self.own, key, "a file name");
        let view = CaptureView {
            mask_path: name("mask_path")?.map(|name| finder.file(name.as_bytes())),
            depth_path: name("depth_file_path")?
                .or(name("depth_path")?)
                .map(|name| finder.file(name.as_bytes())),
            rotation,
            tvec,
            distortion,
            ..CaptureView::pinhole(size, focal_length, principal_point)
        };
        view.check().map(|()| view)
    }

    /// The focal length along each axis. If the frame and the file give only one between them, it serves for both.
    fn focal_lengths(&self, size: ImageSize) -> Parsed<[f64; 2]> {
        let along = |axis: &str, side: usize| match focal_length(self.own, axis, side)? {
            Some(own) => Ok(Some(own)),
            None => focal_length(self.root, axis, side),
        };
        match (along("x", size.width)?, along("y", size.height)?) {
            (Some(fx), Some(fy)) => Ok([fx, fy]),
            (Some(either), None) | (None, Some(either)) => Ok([either; 2]),
            (None, None) => Err("it has no fl_x and no camera_angle_x".to_owned()),
        }
    }

    /// Inverts the matrix from the camera, in OpenGL's axes, to the world.
    fn pose(&self) -> Parsed<(DMat3, DVec3)> {
        let rows: Vec<[f64; 4]> = json::required(self.own, "transform_matrix", "a 4x4 or 3x4 matrix")?;
        let ([x, y, z] | [x, y, z, _]) = rows[..] else {
            return Err("transform_matrix is not a 4x4 or 3x4 matrix".to_owned());
        };
        if rows.get(3).is_some_and(|last| last[..3].iter().any(|value| value.abs() > 1e-4)) {
            return Err(
                "the last row of transform_matrix is not [0, 0, 0, 1]; it may be transposed".to_owned()
            );
        }
        let [right, up, back, center] =
            [0, 1, 2, 3].map(|column| DVec3::new(x[column], y[column], z[column]));
        // A camera that was scaled as a whole, as can happen in Blender, sees the same picture.
        let axes = DMat3::from_cols(right, up, back);
        let to_world = axes / axes.determinant().abs().cbrt() * FLIP_Y_AND_Z;
        let rotation =
            to_world.try_inverse().filter(DMat3::is_finite).ok_or("transform_matrix has no inverse")?;
        Ok((rotation, -(rotation * center)))
    }

    fn distortion(&self) -> Parsed<Distortion> {
        for key in OTHER_LENS_KEYS {
            if self.get::<Value>(key, "JSON")?.is_some_and(|value| value != false) {
                return Err(format!("its {key} lens is not supported"));
            }
        }
        let named = |keys: &[&str]| -> Parsed<Vec<f64>> {
            keys.iter().map(|key| Ok(self.number(key)?.unwrap_or(0.0))).collect()
        };
        let listed: Option<Vec<f64>> = self.get("distortion_params", "a list of numbers")?;
        let model = self.get::<&str>("camera_model", "a name")?.unwrap_or("OPENCV");
        let [k1, k2, p1, p2, k3, k4, k5, k6] = match (model, listed.as_deref()) {
            ("FISHEYE624", Some(all)) if all.len() == 12 => return Ok(Distortion::fisheye(all)),
            (_, Some(&[k1, k2, k3, k4, p1, p2])) => padded(&[k1, k2, p1, p2, k3, k4]),
            (_, Some(all)) => {
                return Err(format!("{} distortion_params do not fit the model {model:?}", all.len()));
            }
            (_, None) => padded(&named(&OPENCV_KEYS)?),
        };

        let is_fisheye = self.get("is_fisheye", "true or false")?.unwrap_or(false);
        match model {
            "OPENCV_FISHEYE" | "RADIAL_FISHEYE" | "SIMPLE_RADIAL_FISHEYE" => {}
            "FULL_OPENCV" => return Ok(Distortion::opencv(&[k1, k2, p1, p2, k3, k4, k5, k6])),
            "OPENCV" | "RADIAL" | "SIMPLE_RADIAL" | "PINHOLE" | "SIMPLE_PINHOLE" if is_fisheye => {}
            // nerfstudio takes k4 as the factor of r⁸, and OpenCV as a term of its divisor.
            "OPENCV" | "RADIAL" | "SIMPLE_RADIAL" | "PINHOLE" | "SIMPLE_PINHOLE" => {
                if [k4, k5, k6] != [0.0; 3] {
                    return Err("k4, k5 and k6 are ambiguous unless camera_model is FULL_OPENCV".to_owned());
                }
                return Ok(Distortion::opencv(&[k1, k2, p1, p2, k3]));
            }
            _ => return Err(format!("the camera model {model:?} is not supported")),
        }
        if [p1, p2, k5, k6] != [0.0; 4] {
            return Err("it is a fisheye, which has no p1, p2, k5 or k6".to_owned());
        }
        Ok(Distortion::fisheye(&[k1, k2, k3, k4]))
    }
}

/// The focal length that an object gives for one axis, in pixels or as the field of view across `side` pixels.
fn focal_length(object: &Object, axis: &str, side: usize) -> Parsed<Option<f64>> {
    let number = |key: String| json::optional::<f64>(object, &key, "a number");
    let angle =
        number(format!("camera_angle_{axis}"))?.or(number(format!("{axis}_fov"))?.map(f64::to_radians));
    match (number(format!("fl_{axis}"))?, angle) {
        (None, Some(angle)) if angle > 0.0 && angle < std::f64::consts::PI => {
            Ok(Some(side as f64 / 2.0 / (angle / 2.0).tan()))
        }
        (None, Some(angle)) => {
            Err(format!("its field of view is {angle:?} radians, and must be from 0 to pi"))
        }
        (in_pixels, _) => Ok(in_pixels),
    }
}

pub(super) fn write(files: &mut PendingFiles, path: &Path, capture: &Capture) -> Result<Vec<String>> {
    // Readers of the Blender form look for the lens at the top, and nerfstudio looks there for the model.
    let lenses = Vec::from_iter(capture.views.iter().map(describe_lens));
    let is_shared = lenses.iter().all(|lens| *lens == lenses[0]);
    let mut root = if is_shared { lenses[0].clone() } else { Object::new() };
    if lenses.iter().all(|lens| lens["camera_model"] == lenses[0]["camera_model"]) {
        root.insert("camera_model".into(), lenses[0]["camera_model"].clone());
    }

    let mut frames = Vec::new();
    for (view, lens) in capture.views.iter().zip(lenses) {
        let mut frame = if is_shared { Object::new() } else { lens };
        frame.insert("transform_matrix".into(), json!(camera_to_world(view)));
        frame.insert("file_path".into(), json::name_of(&view.image_path, path)?);
        for (key, file) in [("mask_path", &view.mask_path), ("depth_file_path", &view.depth_path)] {
            if let Some(file) = file {
                frame.insert(key.into(), json::name_of(file, path)?);
            }
        }
        frames.push(Value::Object(frame));
    }
    root.insert("frames".into(), frames.into());
    let loses_notes = json::add_notes(&mut root, capture, is_own)?;

    let points_path = path.with_added_extension("ply");
    if capture.points.is_some() {
        root.insert("ply_file_path".into(), json::name_of(&points_path, path)?);
    }
    json::add_file(files, path, root)?;
    let mut lost = Capture::report_lost(&[
        ("skew", capture.views.iter().any(|view| view.skew != 0.0)),
        ("elevations and azimuths", capture.views.iter().any(|view| view.angles.is_some())),
        ("some notes", loses_notes),
    ]);
    if let Some(points) = &capture.points {
        let model = Model { origin: capture.origin, ..Model::new(Geometry::Cloud(points.clone())) };
        let mut ply = Vec::new();
        lost.extend(io::write(&mut ply, &model, Format::Ply)?);
        files.add(&points_path, |out| out.write_all(&ply))?;
    }
    Ok(lost)
}

/// The rows of a view's `transform_matrix`.
fn camera_to_world(view: &CaptureView) -> [[f64; 4]; 4] {
    let to_world = view.rotation.inverse();
    let center = -(to_world * view.tvec);
    let [x, y, z] = [0, 1, 2].map(|row| (to_world * FLIP_Y_AND_Z).row(row).extend(center[row]).to_array());
    [x, y, z, [0.0, 0.0, 0.0, 1.0]]
}

/// The entries that describe a view's lens.
fn describe_lens(view: &CaptureView) -> Object {
    let ImageSize { width, height } = view.size;
    let [fx, fy] = view.focal_length;
    let [cx, cy] = view.principal_point;
    let angle = |side: usize, focal: f64| 2.0 * (side as f64 / 2.0 / focal).atan();
    let distortion = &view.distortion;
    let (model, keys) = match distortion {
        Distortion::Fisheye(_) if distortion.fits_in(4) => ("OPENCV_FISHEYE", &FISHEYE_KEYS[..]),
        Distortion::Fisheye(_) => ("FISHEYE624", &[][..]),
        // nerfstudio needs the same keys in every frame, so k3 and zeros are written too.
        _ if distortion.fits_in(5) => ("OPENCV", &OPENCV_KEYS[..5]),
        _ => ("FULL_OPENCV", &OPENCV_KEYS[..]),
    };

    let mut lens = Object::new();
    let numbers = [("fl_x", fx), ("fl_y", fy), ("cx", cx), ("cy", cy)];
    let angles = [("camera_angle_x", angle(width, fx)), ("camera_angle_y", angle(height, fy))];
    let coefficients = keys.iter().copied().zip(padded::<8>(distortion.coefficients()));
    for (key, value) in numbers.into_iter().chain(angles).chain(coefficients) {
        lens.insert(key.into(), value.into());
    }
    lens.insert("w".into(), width.into());
    lens.insert("h".into(), height.into());
    lens.insert("camera_model".into(), model.into());
    if distortion.is_fisheye() {
        lens.insert("is_fisheye".into(), true.into());
    }
    if keys.is_empty() {
        lens.insert("distortion_params".into(), distortion.coefficients().into());
    }
    lens
}
