//! To and from dense grids `[N, C, ...]`.

use super::coordinates::ensure_dims;
use super::{Coordinates, PerAxis, SparseTensor, rows};
use crate::Result;
use crate::array::{Array, DType, Data, argument_group, checked_len, differentiable, forward_only, greatest};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::primitives::positive_places;

/// Folds one more axis, which is this `column` of `rows`, into each voxel's row-major index in the dense grid.
///
/// Along that axis the grid has `len` cells, which start at `low` and are `step` apart. The index becomes -1, and
/// stays so, once a voxel is outside the grid.
#[apply(forward_only!)]
fn advance_cells(
    out: &mut Outputs,
    cells: Int,
    rows: Table<Int, 1>,
    #[uniform] width: Int,
    #[uniform] column: Int,
    #[uniform] low: Int,
    #[uniform] step: Int,
    #[uniform] len: Int,
) {
    let coordinate = rows.at(element_index() * width + column);
    let place = coordinate.less(low).select(len, (coordinate - low) / step);
    let is_inside = !cells.less(0) & !place.less(0) & place.less(len);
    let advanced = cells * len + is_inside.select(place, 0.into());
    out.store("advanced", [is_inside.select(advanced, (-1).into())]);
}

/// Where voxels lie in a dense grid, for a formula with one element for each channel of each voxel.
#[apply(argument_group!)]
struct DenseCells {
    /// Each voxel's row-major index in `[N, ...size]`, or -1 if it is outside the grid.
    cells: Table<Int, 1>,
    #[uniform]
    channels: Int,
    /// The number of cells in one channel of one batch element.
    #[uniform]
    size: Int,
}

impl DenseCells {
    /// Returns this element's index in `[N, C, ...size]`, and whether its voxel is inside the grid.
    fn get(self) -> (Int, Bool) {
        let (row, channel) = element_index().div_rem(self.channels);
        let cell = self.cells.at(row);
        let (batch, within) = cell.less(0).select(0.into(), cell).div_rem(self.size);
        ((batch * self.channels + channel) * self.size + within, !cell.less(0))
    }
}

#[apply(differentiable!)]
fn scatter_to_dense(out: &mut Outputs, features: Float, cells: DenseCells) {
    let (index, is_inside) = cells.get();
    out.accumulate("dense", &[(index, [features.keep_if(is_inside, 0.0)])]);
}

#[apply(differentiable!)]
fn gather_from_dense(out: &mut Outputs, cells: DenseCells, dense: Table<Float, 1>) {
    out.store("features", dense.row(cells.get().0));
}

#[apply(forward_only!)]
fn mark_nonzero(out: &mut Outputs, values: Float) {
    out.store("marks", [Float::from(1.0).keep_if(!values.equals(0.0.into()), 0.0)]);
}

/// Unravels row-major indices into rows of coordinates, with one element for each value of the result. `axes` holds
/// each axis's length and its pitch, which is the difference in index between neighbours along it.
#[apply(forward_only!)]
fn rows_of_cells(out: &mut Outputs, axes: Table<Int, 2>, cells: Table<Int, 1>, #[uniform] width: Int) {
    let (row, column) = element_index().div_rem(width);
    let [len, pitch] = axes.row(column);
    out.store("rows", [(cells.at(row) / pitch).div_rem(len).1]);
}

impl<A: Data> SparseTensor<A> {
    /// Returns a dense grid `[N, C, ...size]`, with zeros in empty voxels.
    ///
    /// Index `i` along an axis is the voxel at `origin + i * tensor_stride`, and voxels outside the grid are left
    /// out. [`Coordinates::bounds`] gives the smallest grid that has all of them.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    /// use ferro3d::sparse::SparseTensor;
    ///
    /// let device = Device::cpu();
    /// let cells = Array::from_rows(&[[0, 1], [0, 3]], &device)?;
    /// let x = SparseTensor::new(&cells, &Array::from_rows(&[[5.0], [7.0]], &device)?)?;
    /// assert_eq!(x.to_dense(0, 4)?.to_vec::<f32>()?, [0.0, 5.0, 0.0, 7.0]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `origin` or `size` has neither one value nor one for each axis, if `origin` is not a multiple of the
    /// tensor stride, or if the grid is too large for the device.
    pub fn to_dense(&self, origin: impl Into<PerAxis<i32>>, size: impl Into<PerAxis>) -> Result<A> {
        let own = self.coordinates();
        let channels = self.channels();
        let origin = origin.into().expand("origin", own.dims())?;
        let size = size.into().expand("size", own.dims())?;
        let shape = [&[own.batch_size(), channels], &size[..]].concat();
        checked_len(&shape, own.device())?;

        // Build each voxel's index in the grid, one axis at a time.
        let mut cells = own.batch_indices()?;
        for (axis, &step) in own.tensor_stride().iter().enumerate() {
            ensure!(
                origin[axis] % step as i32 == 0,
                "origin",
                "{origin:?} is not on the tensor stride {step}"
            );
            let args = AdvanceCellsArgs {
                cells: &cells,
                rows: own.rows(),
                width: 1 + own.dims(),
                column: 1 + axis,
                low: origin[axis].cast_unsigned() as usize,
                step,
                len: size[axis],
            };
            cells = args.call(own.device(), own.len()).run(&[own.len()])?;
        }

        let cells = DenseCellsArgs { cells: &cells, channels, size: size.iter().product() };
        let args = ScatterToDenseArgs { features: self.checked_features()?, cells };
        args.call(own.device(), own.len() * channels).run(&shape)?.cast(self.dtype())
    }

    /// Makes a sparse tensor of the voxels of `dense [N, C, ...]` in which some channel is not 0. Their indices
    /// become their coordinates.
    ///
    /// # Errors
    ///
    /// Fails if `dense` holds integers, or does not have 1 to 15 spatial axes.
    pub fn from_dense(dense: &A) -> Result<Self> {
        let shape = dense.shape();
        let values = dense.as_array()?;
        ensure_dims("dense", shape.len().saturating_sub(2))?;
        ensure!(values.dtype() == DType::F32, "dense", "expected floats");
        let device = values.device();
        let (batch, channels) = (shape[0], shape[1]);
        let dims = shape.len() - 2;
        let size: usize = shape[2..].iter().product();

        // Find the row-major index, in `[N, ...size]`, of each voxel that has a value other than 0.
        let marks =
            MarkNonzeroArgs { values: &values }.call(device, values.len()).run(&[batch, channels, size])?;
        let cells = positive_places(&greatest(&marks, 1)?)?;

        // Unravel those indices into rows of coordinates, which come out sorted.
        let lens = [&[batch], &shape[2..]].concat();
        let axes: Vec<_> = (0..=dims)
            .map(|axis| [lens[axis], lens[axis + 1..].iter().product()].map(|len| len as i32))
            .collect();
        let rows_shape = [cells.len(), 1 + dims];
        let args =
            RowsOfCellsArgs { axes: &Array::from_rows(&axes, device)?, cells: &cells, width: 1 + dims };
        let occupied: Array = args.call(device, checked_len(&rows_shape, device)?).run(&rows_shape)?;
        rows::ensure_valid("dense", &occupied, &vec![1; dims])?;

        let args = GatherFromDenseArgs { cells: DenseCellsArgs { cells: &cells, channels, size }, dense };
        let features = args.call(device, cells.len() * channels).run(&[cells.len(), channels])?;
        let coordinates = Coordinates::assemble(occupied, vec![1; dims], batch);
        Self::on(&coordinates, &features.cast(dense.element_type())?)
    }
}

impl Coordinates {
    /// Returns the origin and the size of the smallest grid that holds every voxel. It reads the rows back from the
    /// device.
    pub fn bounds(&self) -> Result<(Vec<i32>, Vec<usize>)> {
        let values = self.rows().values::<i32>()?;
        let width = 1 + self.dims();
        let mut origin = vec![0; self.dims()];
        let mut size = vec![0; self.dims()];
        for (axis, &step) in self.tensor_stride().iter().enumerate() {
            let column = || values.iter().skip(1 + axis).step_by(width);
            if let (Some(&low), Some(&high)) = (column().min(), column().max()) {
                origin[axis] = low;
                size[axis] = high.abs_diff(low) as usize / step + 1;
            }
        }
        Ok((origin, size))
    }
}
