//! Sets of voxels and the ops between them, with rows in the order that Python sees.

use ferro3d::sparse::{Coordinates, Kernel, Pooling, SparseTensor, Voxelization};
use ferro3d::{Array, Data, Result};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::errors::run;

crate::exports!(merge_rows, voxel_labels, voxels_of, splat; Voxels);

/// A kernel, as the attributes of a Python object.
#[derive(FromPyObject)]
struct Window {
    size: Vec<usize>,
    stride: Vec<usize>,
    dilation: Vec<usize>,
    is_cross: bool,
    offsets: Option<Vec<Vec<i32>>>,
    is_transposed: bool,
}

impl Window {
    fn kernel(&self) -> Kernel {
        let region = match &self.offsets {
            Some(offsets) => Kernel::custom(offsets),
            None if self.is_cross => Kernel::cross(&self.size[..]),
            None => Kernel::cube(&self.size[..]),
        };
        let kernel = region.with_stride(&self.stride[..]).with_dilation(&self.dilation[..]);
        if self.is_transposed { kernel.transposed() } else { kernel }
    }

    fn onto(&self, target: &Voxels) -> Kernel {
        self.kernel().onto(&target.coordinates)
    }
}

fn pooling_of(name: &str) -> Pooling {
    match name {
        "sum" => Pooling::Sum,
        "max" => Pooling::Max,
        _ => Pooling::Average,
    }
}

/// Pools the features of equal rows, in the sorted order of those.
#[pyfunction]
fn merge_rows(py: Python<'_>, features: Values, rows: Values, pooling: &str) -> PyResult<(Values,)> {
    run(py, || {
        let merged = Voxelization::from_coordinates(&rows.0, 1)?.merge(&features.0, pooling_of(pooling))?;
        Ok((Values(merged.features().clone()),))
    })
}

/// The label that equal rows agree on, in the sorted order of those.
#[pyfunction]
fn voxel_labels(py: Python<'_>, rows: Values, labels: Values, ignored: i32) -> PyResult<(Values,)> {
    run(py, || Ok((Values(Voxelization::from_coordinates(&rows.0, 1)?.labels(&labels.0, ignored)?),)))
}

/// The voxels of integer `rows [P, 1 + D]`, which Python sees in the order of those. It also gives the first row of each
/// sorted voxel, and the sorted voxel of each row.
#[pyfunction]
fn voxels_of(py: Python<'_>, rows: Values, stride: Vec<usize>) -> PyResult<(Voxels, Values, Values)> {
    run(py, || {
        let order = Voxelization::from_coordinates(&rows.0, &stride[..])?;
        let (first, inverse) = (order.first_points()?, order.inverse().clone());
        let is_sorted = inverse.values::<i32>()?.iter().zip(0..).all(|(&place, row)| place == row);
        let voxels =
            Voxels { coordinates: order.coordinates().clone(), order: (!is_sorted).then_some(order) };
        Ok((voxels, Values(first), Values(inverse)))
    })
}

#[pyfunction]
fn splat(py: Python<'_>, features: Values, coordinates: Values) -> PyResult<(Values, Voxels)> {
    let tensor = run(py, || SparseTensor::splat(&coordinates.0, &features.0))?;
    Ok((Values(tensor.features().clone()), Voxels::sorted(tensor.coordinates().clone())))
}

/// The library keeps voxels sorted, and MinkowskiEngine keeps them as the caller gave them. So features are put in order
/// on their way into each op, and put back on their way out.
#[pyclass(module = "ferro3d._native", frozen)]
struct Voxels {
    coordinates: Coordinates,
    /// The mapping from the caller's rows, unless those are sorted.
    order: Option<Voxelization>,
}

impl Voxels {
    fn sorted(coordinates: Coordinates) -> Self {
        Self { coordinates, order: None }
    }

    fn tensor(&self, features: &Values) -> Result<SparseTensor> {
        match &self.order {
            Some(order) => order.merge(&features.0, Pooling::Sum),
            None => SparseTensor::on(&self.coordinates, &features.0),
        }
    }

    fn features(&self, tensor: &SparseTensor) -> Result<(Values,)> {
        let features =
            self.order.as_ref().map_or(Ok(tensor.features().clone()), |order| order.slice(tensor))?;
        Ok((Values(features),))
    }

    /// Turns indices of sorted rows into indices of the caller's rows, and leaves each -1.
    fn renumbered(&self, indices: &Array) -> Result<Array> {
        let Some(order) = &self.order else { return Ok(indices.clone()) };
        let rows = order.first_points()?.to_vec::<i32>()?;
        let renumber = |&index: &i32| usize::try_from(index).map_or(-1, |index| rows[index]);
        Array::from_slice(
            &Vec::from_iter(indices.values::<i32>()?.iter().map(renumber)),
            indices.shape(),
            indices.device(),
        )
    }

    /// Puts integers with a row for each sorted voxel in the caller's order.
    fn reordered(&self, rows: &Array) -> Result<(Values,)> {
        Ok((Values(self.order.as_ref().map_or(Ok(rows.clone()), |order| rows.gather(order.inverse()))?),))
    }
}

#[pymethods]
impl Voxels {
    fn __len__(&self) -> usize {
        self.coordinates.len()
    }

    fn rows(&self, py: Python<'_>) -> PyResult<(Values,)> {
        run(py, || self.reordered(self.coordinates.rows()))
    }

    fn strided(&self, py: Python<'_>, stride: Vec<usize>) -> PyResult<(Self,)> {
        run(py, || Ok((Self::sorted(self.coordinates.strided(&stride[..])?),)))
    }

    fn expanded(&self, py: Python<'_>, window: Window) -> PyResult<(Self,)> {
        run(py, || Ok((Self::sorted(self.coordinates.after(&window.kernel().expanding())?),)))
    }

    fn kernel_map(&self, py: Python<'_>, target: &Self, window: Window) -> PyResult<(Values,)> {
        run(py, || target.reordered(&self.renumbered(&self.coordinates.kernel_map(&window.onto(target))?)?))
    }

    fn stride_map(&self, py: Python<'_>, coarser: &Self) -> PyResult<(Values,)> {
        run(py, || self.reordered(&coarser.renumbered(&self.coordinates.stride_map(&coarser.coordinates)?)?))
    }

    fn interpolation_map(&self, py: Python<'_>, coordinates: Values) -> PyResult<(Values, Values)> {
        run(py, || {
            let (rows, weights) = self.coordinates.interpolation_map(&coordinates.0)?;
            Ok((Values(self.renumbered(&rows)?), Values(weights)))
        })
    }

    fn convolve(
        &self,
        py: Python<'_>,
        features: Values,
        weights: Values,
        bias: Option<Values>,
        target: &Self,
        window: Window,
    ) -> PyResult<(Values,)> {
        let bias = bias.as_ref().map(|bias| &bias.0);
        run(py, || {
            target.features(&self.tensor(&features)?.convolve(&window.onto(target), &weights.0, bias)?)
        })
    }

    fn convolve_channelwise(
        &self,
        py: Python<'_>,
        features: Values,
        weights: Values,
        bias: Option<Values>,
        target: &Self,
        window: Window,
    ) -> PyResult<(Values,)> {
        let bias = bias.as_ref().map(|bias| &bias.0);
        run(py, || {
            target.features(&self.tensor(&features)?.convolve_channelwise(
                &window.onto(target),
                &weights.0,
                bias,
            )?)
        })
    }

    fn pool(
        &self,
        py: Python<'_>,
        features: Values,
        target: &Self,
        window: Window,
        pooling: &str,
    ) -> PyResult<(Values,)> {
        run(py, || target.features(&self.tensor(&features)?.pool(&window.onto(target), pooling_of(pooling))?))
    }

    /// A row for each batch index up to the greatest.
    fn global_pool(&self, py: Python<'_>, features: Values, pooling: &str) -> PyResult<(Values,)> {
        run(py, || {
            Ok((Values(self.tensor(&features)?.global_pool(pooling_of(pooling))?.features().clone()),))
        })
    }

    fn instance_norm(&self, py: Python<'_>, features: Values, epsilon: f32) -> PyResult<(Values,)> {
        run(py, || self.features(&self.tensor(&features)?.instance_norm(epsilon)?))
    }

    fn interpolate(&self, py: Python<'_>, features: Values, coordinates: Values) -> PyResult<(Values,)> {
        run(py, || Ok((Values(self.tensor(&features)?.interpolate_at(&coordinates.0)?),)))
    }
}
