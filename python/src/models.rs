//! Files of models and of splats, and pictures of them.

use std::path::PathBuf;

use ferro3d::io;
use ferro3d::preview::{Background, Look, Preview, UpAxis, ViewOptions};
use ferro3d::{Device, Error, Gaussians, ImageSize, Result, WeldOptions};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::devices::PyDevice;
use crate::errors::run;
use crate::fields::Fields;

crate::exports!(load, load_gaussians; PyGeometry, PyGaussians, View);

/// Without an `origin`, it picks one if the model needs it.
#[pyfunction]
fn load(py: Python<'_>, path: PathBuf, weld: bool, origin: Option<[f64; 3]>) -> PyResult<Fields> {
    let mut options = match origin {
        Some(origin) => io::ReadOptions::default().with_origin(origin),
        None => io::ReadOptions::default().with_auto_origin(true),
    };
    if weld {
        options = options.with_weld(WeldOptions::default());
    }
    run(py, || Fields::of_model(io::load_with(path, &options, &Device::cpu())?))
}

/// The arrays of a file's splats, in the order in which [`PyGaussians`] takes them, and whether they are antialiased.
#[pyfunction]
fn load_gaussians(py: Python<'_>, path: PathBuf) -> PyResult<([Values; 5], bool)> {
    let splats = run(py, || io::load_gaussians(path, &Device::cpu()))?;
    let arrays = [
        splats.means_packed(),
        splats.quaternions_packed(),
        splats.scales_packed(),
        splats.opacities_packed(),
        splats.colors_packed(),
    ];
    Ok((arrays.map(|array| Values(array.clone())), splats.is_antialiased()))
}

/// A mesh or a cloud on the CPU.
#[pyclass(name = "Geometry", module = "ferro3d._native", frozen)]
pub(crate) struct PyGeometry(pub(crate) io::Model);

#[pymethods]
impl PyGeometry {
    #[new]
    fn new(py: Python<'_>, fields: Fields) -> PyResult<Self> {
        run(py, || fields.into_model().map(Self))
    }

    /// All that a file holds, with an origin if it needs one.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let options = io::ReadOptions::default().with_auto_origin(true);
        run(py, || io::load_with(path, &options, &Device::cpu()).map(Self))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<Vec<String>> {
        run(py, || io::save(path, &self.0))
    }

    fn picture(&self, py: Python<'_>, view: &View, device: &PyDevice) -> PyResult<Values> {
        run(py, || view.picture(&Preview::from_model(&self.0, &view.options, &device.0)?))
    }
}

/// A scene of splats on the CPU.
#[pyclass(name = "Gaussians", module = "ferro3d._native", frozen)]
struct PyGaussians(Gaussians);

#[pymethods]
impl PyGaussians {
    #[new]
    fn new(py: Python<'_>, arrays: [Values; 5], is_antialiased: bool) -> PyResult<Self> {
        let [means, quats, scales, opacities, colors] = arrays.map(|values| values.0);
        let splats = run(py, || Gaussians::new(&means, &quats, &scales, &opacities, &colors))?;
        Ok(Self(splats.with_antialiasing(is_antialiased)))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<Vec<String>> {
        run(py, || io::save(path, &self.0))
    }

    fn picture(&self, py: Python<'_>, view: &View, device: &PyDevice) -> PyResult<Values> {
        run(py, || view.picture(&Preview::from_gaussians(&self.0, &view.options, &device.0)?))
    }
}

/// How a picture is framed and shaded.
#[pyclass(module = "ferro3d._native", frozen)]
struct View {
    options: ViewOptions,
    look: Look,
}

#[pymethods]
impl View {
    /// `size` is a height and a width, and `angles` are an elevation and an azimuth.
    #[new]
    fn new(py: Python<'_>, size: [usize; 2], angles: [f64; 2], up: &str, shader: &str) -> PyResult<Self> {
        let [height, width] = size;
        run(py, || {
            let options =
                ViewOptions::new(ImageSize { width, height }).with_angles([angles]).with_up(up_axis(up)?);
            Ok(Self { options, look: shader.parse()? })
        })
    }
}

impl View {
    /// `[1, H, W, 4]` on the CPU.
    fn picture(&self, preview: &Preview) -> Result<Values> {
        preview.picture(0, self.look, Background::Transparent).map(Values)
    }
}

fn up_axis(name: &str) -> Result<UpAxis> {
    match name {
        "y" => Ok(UpAxis::Y),
        "z" => Ok(UpAxis::Z),
        "-y" => Ok(UpAxis::NegativeY),
        _ => Err(Error::invalid("up", format_args!("expected y, z or -y, got {name:?}"))),
    }
}
