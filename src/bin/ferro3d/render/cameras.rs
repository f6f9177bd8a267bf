//! The cameras of a data set as JSON, in OpenCV's terms and the model's own coordinates.

use std::path::Path;

use ferro3d::glam::{DMat3, DVec3};
use ferro3d::preview::Framing;
use ferro3d::{Array, Cameras, Device, Error, ImageSize, PixelCenter, Result};
use serde_json::{Value, json};

pub(super) const CONVENTION: &str = "OpenCV: a point x is at pixel camera_matrix * (rotation * x + tvec), and the first pixel's centre is (0, 0)";

/// Describes the camera of one view as JSON.
pub(super) fn describe(framing: &Framing, frame: usize, size: ImageSize) -> Result<Value> {
    let opencv = framing.camera(frame, &Device::cpu())?.to_opencv(&[size], PixelCenter::Integer)?;
    let doubles =
        |array: &Array| Ok::<_, Error>(Vec::from_iter(array.values::<f32>()?.iter().copied().map(f64::from)));

    // The camera is in framed space, so the framing is folded into its pose to give one in the model's coordinates. The
    // transposes convert between glam's column-major order and the row-major order of arrays and of the JSON.
    let rotation = DMat3::from_cols_slice(&doubles(&opencv.rotation)?).transpose() * framing.upright();
    let tvec = DVec3::from_slice(&doubles(&opencv.tvec)?) * framing.unit() - rotation * framing.center();
    let [elevation, azimuth] = framing.angles()[frame];
    Ok(json!({
        "rotation": rotation.transpose().to_cols_array_2d(),
        "tvec": tvec.to_array(),
        "camera_matrix": doubles(&opencv.camera_matrix)?.as_chunks::<3>().0,
        "elevation": elevation,
        "azimuth": azimuth,
    }))
}

/// Reads the cameras of a `cameras.json` that `ferro3d render` wrote.
pub(crate) fn read_cameras(path: &Path) -> Result<Cameras> {
    let bad = |problem: &dyn std::fmt::Display| Error::invalid(path.display(), problem);
    let text = std::fs::read(path).map_err(|cause| bad(&cause))?;
    let manifest: Value = serde_json::from_slice(&text).map_err(|cause| bad(&cause))?;
    let not_ours = || bad(&"expected the width, height and views that `ferro3d render` writes for a folder");
    let views = manifest["views"].as_array().ok_or_else(not_ours)?;

    // This stacks one vector or matrix of every view, each of the shape `row`, into an array.
    let field = |name: &str, row: &[usize]| {
        let mut values = Vec::new();
        for view in views {
            for entry in view[name].as_array().into_iter().flatten() {
                // An entry is a row of a matrix, or one number of a vector.
                let numbers = entry.as_array().map_or(std::slice::from_ref(entry), Vec::as_slice);
                values.extend(numbers.iter().filter_map(Value::as_f64).map(|value| value as f32));
            }
        }
        Array::from_slice(&values, &[&[views.len()], row].concat(), &Device::cpu()).map_err(|_| not_ours())
    };
    let side = |name: &str| manifest[name].as_u64().map(|side| side as usize).ok_or_else(not_ours);
    let size = ImageSize { width: side("width")?, height: side("height")? };
    Cameras::from_opencv(
        &field("rotation", &[3, 3])?,
        &field("tvec", &[3])?,
        &field("camera_matrix", &[3, 3])?,
        &[size],
        PixelCenter::Integer,
    )
}
