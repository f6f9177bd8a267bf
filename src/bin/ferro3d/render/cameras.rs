//! The cameras of a data set as JSON, in OpenCV's terms and the model's own coordinates.

use std::path::Path;

use ferro3d::glam::{DMat3, DVec3};
use ferro3d::preview::Framing;
use ferro3d::{Array, Cameras, Device, Error, ImageSize, PixelCenter, Result};
use serde_json::{Value, json};

pub(super) const CONVENTION: &str = "OpenCV: a point x is at pixel camera_matrix * (rotation * x + tvec), and the first pixel's centre is (0, 0)";

pub(super) fn describe(framing: &Framing, frame: usize, size: ImageSize) -> Result<Value> {
    let opencv = framing.camera(frame, &Device::cpu())?.to_opencv(&[size], PixelCenter::Integer)?;
    let doubles =
        |array: &Array| Ok::<_, Error>(Vec::from_iter(array.values::<f32>()?.iter().copied().map(f64::from)));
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

pub(crate) fn read_cameras(path: &Path) -> Result<Cameras> {
    let bad = |problem: &dyn std::fmt::Display| Error::invalid(path.display(), problem);
    let manifest: Value = serde_json::from_slice(&std::fs::read(path).map_err(|cause| bad(&cause))?)
        .map_err(|cause| bad(&cause))?;
    let not_ours = || bad(&"expected the width, height and views that `ferro3d render` writes for a folder");
    let views = manifest["views"].as_array().ok_or_else(not_ours)?;
    let field = |name: &str, row: &[usize]| {
        let rows = views.iter().flat_map(|view| view[name].as_array().into_iter().flatten());
        let values = rows
            .flat_map(|row| row.as_array().map_or(std::slice::from_ref(row), Vec::as_slice))
            .filter_map(Value::as_f64);
        let values = Vec::from_iter(values.map(|value| value as f32));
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
