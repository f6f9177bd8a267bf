//! The module `ferro3d._native`, which wraps the library's functions for the Python package.
//!
//! Each function takes and gives arrays of the library, and releases the GIL while it runs. It knows nothing of torch's
//! autograd: `ferro3d/_bridge.py` makes the arrays, and keeps their history for the backward pass.

mod arrays;
mod cleanup;
mod comparison;
mod devices;
mod errors;
mod fields;
mod fitting;
mod geometry;
mod mesh_index;
mod models;
mod neighbors;
mod rendering;
mod scans;
mod sparse;
mod splats;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    arrays::register(module)?;
    cleanup::register(module)?;
    comparison::register(module)?;
    devices::register(module)?;
    fitting::register(module)?;
    geometry::register(module)?;
    mesh_index::register(module)?;
    models::register(module)?;
    neighbors::register(module)?;
    rendering::register(module)?;
    scans::register(module)?;
    sparse::register(module)?;
    splats::register(module)
}

/// Defines a file's `register`, which adds its functions and classes to the module.
macro_rules! exports {
    ($($function:ident),* $(; $($class:ident),+)?) => {
        pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
            $(module.add_function(wrap_pyfunction!($function, module)?)?;)*
            $($(module.add_class::<$class>()?;)+)?
            Ok(())
        }
    };
}
use exports;
