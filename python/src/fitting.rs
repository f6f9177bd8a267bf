//! Scores of images and of shapes, and the preconditioner of large steps.

use ferro3d::{LargeSteps, Meshes};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::errors::run;

crate::exports!(ssim, psnr, large_steps; PyLargeSteps);

#[pyfunction]
fn ssim(py: Python<'_>, images: Values, targets: Values) -> PyResult<(Values,)> {
    run(py, || Ok((Values(ferro3d::ssim(&images.0, &targets.0)?),)))
}

#[pyfunction]
fn psnr(py: Python<'_>, images: Values, targets: Values) -> PyResult<(Values,)> {
    run(py, || Ok((Values(ferro3d::psnr(&images.0, &targets.0)?),)))
}

#[pyclass(name = "LargeSteps", module = "ferro3d._native", frozen)]
struct PyLargeSteps(LargeSteps);

#[pyfunction]
fn large_steps(py: Python<'_>, verts: Values, faces: Values, lambda: f32) -> PyResult<(PyLargeSteps,)> {
    run(py, || Ok((PyLargeSteps(LargeSteps::new(&Meshes::new(&verts.0, &faces.0)?, lambda)?),)))
}

#[pymethods]
impl PyLargeSteps {
    fn to_differential(&self, py: Python<'_>, verts: Values) -> PyResult<(Values,)> {
        run(py, || Ok((Values(self.0.to_differential(&verts.0)?),)))
    }

    fn to_verts(&self, py: Python<'_>, differential: Values) -> PyResult<(Values,)> {
        run(py, || Ok((Values(self.0.to_verts(&differential.0)?),)))
    }
}
