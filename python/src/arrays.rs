//! Arrays as Python sees them: on their way in, on their way out, and in a backward pass.

use std::ffi::CStr;
use std::ptr::NonNull;

use ferro3d::interop::{self, Pullback};
use ferro3d::{Array, DType};
use pyo3::exceptions::PyValueError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::devices::{PyDevice, TorchBlock};
use crate::errors::run;

crate::exports!(borrow; PyArray, PyPullback, Exported);

const CAPSULE_NAME: &CStr = c"dltensor";
/// A consumer renames the capsule, to tell it that the tensor is no longer its to release.
const USED_CAPSULE_NAME: &CStr = c"used_dltensor";

/// An array of the library, until it is exported.
#[pyclass(name = "Array", module = "ferro3d._native")]
pub(crate) struct PyArray(Option<Array>);

/// An array as an argument or a result of a wrapped function.
pub(crate) struct Values(pub(crate) Array);

impl<'py> FromPyObject<'_, 'py> for Values {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = object.cast::<PyArray>()?.try_borrow()?.0.clone();
        array.map(Self).ok_or_else(exported_already)
    }
}

impl<'py> IntoPyObject<'py> for Values {
    type Target = PyArray;
    type Output = Bound<'py, PyArray>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Bound::new(py, PyArray(Some(self.0)))
    }
}

fn exported_already() -> PyErr {
    PyValueError::new_err("the array was exported already")
}

/// The arrays within a list.
pub(crate) fn arrays(list: &[Values]) -> Vec<&Array> {
    list.iter().map(|values| &values.0).collect()
}

/// An array over the memory of a DLPack capsule, which is used up.
#[pyfunction]
fn borrow(
    py: Python<'_>,
    capsule: &Bound<'_, PyAny>,
    device: &PyDevice,
    is_tracked: bool,
) -> PyResult<Values> {
    // SAFETY: the call checks that the object is a capsule of this name.
    let tensor = unsafe { ffi::PyCapsule_GetPointer(capsule.as_ptr(), CAPSULE_NAME.as_ptr()) };
    let tensor = NonNull::new(tensor).ok_or_else(|| PyErr::fetch(py))?;
    // SAFETY: it is a capsule, and the name is static.
    unsafe { ffi::PyCapsule_SetName(capsule.as_ptr(), USED_CAPSULE_NAME.as_ptr()) };

    // SAFETY: by the protocol, the tensor is valid and is now ours, and Python's producers take the GIL in their
    // deleters. The bridge checks that the memory has not moved before a backward pass reads it again.
    let array = unsafe { interop::from_dlpack(tensor, &device.0) };
    let array = array.map_err(|error| PyValueError::new_err(error.to_string()))?;
    Ok(Values(if is_tracked { array.tracked() } else { array }))
}

#[pymethods]
impl PyArray {
    /// Gives the values up, in memory that nothing else refers to.
    fn export(&mut self, py: Python<'_>) -> PyResult<Exported> {
        let array = self.0.take().ok_or_else(exported_already)?;
        run(py, || interop::exclusive(array)).map(Exported)
    }
}

/// Values that Python may write to.
#[pyclass(module = "ferro3d._native", frozen)]
struct Exported(Array);

#[pymethods]
impl Exported {
    #[getter]
    fn shape(&self) -> Vec<usize> {
        self.0.shape().to_vec()
    }

    #[getter]
    fn is_integer(&self) -> bool {
        self.0.dtype() == DType::I32
    }

    /// Where the values are. The address is valid for as long as this object lives.
    #[getter]
    fn address(&self) -> Option<usize> {
        interop::address(&self.0)
    }

    /// The flat tensor that holds the values, if torch allocated them.
    #[getter]
    fn tensor(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        interop::owner::<TorchBlock>(&self.0).map(|block| block.0.clone_ref(py))
    }
}

#[pyclass(name = "Pullback", module = "ferro3d._native", frozen)]
struct PyPullback(Pullback);

#[pymethods]
impl PyPullback {
    #[new]
    fn new(variables: Vec<Values>, results: Vec<Values>) -> Self {
        Self(Pullback::new(&arrays(&variables), &arrays(&results)))
    }

    fn run(&self, py: Python<'_>, cotangents: Vec<Option<Values>>) -> PyResult<Vec<Option<Values>>> {
        let cotangents =
            Vec::from_iter(cotangents.iter().map(|cotangent| cotangent.as_ref().map(|values| &values.0)));
        let gradients = run(py, || self.0.run(&cotangents))?;
        Ok(gradients.into_iter().map(|gradient| gradient.map(Values)).collect())
    }
}
