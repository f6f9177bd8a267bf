//! To and from dense grids `[N, C, ...]`.

use super::coordinates::ensure_dims;
use super::{Coordinates, PerAxis, SparseTensor, rows};
use crate::Result;
use crate::array::{Array, DType, Data, checked_len, greatest, positive_places};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Recorder, formula};
use crate::math::Real;

formula! {
    /// Takes one more axis into each voxel's index in the grid. It stays -1 once a voxel is outside.
    static ADVANCE_CELLS = forward_only("advance_cells", |f| {
        let [cell] = f.input::<Int, 1>("cells");
        let [width, column, low, step, len] = ["width", "column", "low", "step", "len"].map(|name| f.uniform::<Int>(name));
        let value = f.table::<Int, 1>("rows").at(f.element() * width + column);
        let place = value.less(low).select(len, (value - low) / step);
        let is_inside = !cell.less(0) & !place.less(0) & place.less(len);
        f.output("advanced", [is_inside.select(cell * len + is_inside.select(place, 0.into()), (-1).into())]);
    });
}

/// The index in the dense grid of this element of the features, and whether its voxel is in the grid.
fn dense_index(f: &mut Recorder) -> (Int, Bool) {
    let (channels, size) = (f.uniform::<Int>("channels"), f.uniform::<Int>("size"));
    let (row, channel) = f.element().div_rem(channels);
    let cell = f.table::<Int, 1>("cells").at(row);
    let (batch, within) = cell.less(0).select(0.into(), cell).div_rem(size);
    ((batch * channels + channel) * size + within, !cell.less(0))
}

formula! {
    static SCATTER = differentiable("scatter_to_dense", |f| {
        let ([value], (at, is_inside)) = (f.input::<Float, 1>("features"), dense_index(f));
        f.accumulate("dense", &[(at, [value.keep_if(is_inside, 0.0)])]);
    });
}

formula! {
    static GATHER = differentiable("gather_from_dense", |f| {
        let (at, _) = dense_index(f);
        let value: Float = f.table("dense").at(at);
        f.output("features", [value]);
    });
}

formula! {
    static MARK_NONZERO = forward_only("mark_nonzero", |f| {
        let [value] = f.input::<Float, 1>("values");
        f.output("marks", [Float::from(1.0).keep_if(!value.equals(0.0.into()), 0.0)]);
    });
}

formula! {
    static ROWS_OF_CELLS = forward_only("rows_of_cells", |f| {
        let (row, column) = f.element().div_rem(f.uniform("width"));
        let [len, inner] = f.table::<Int, 2>("axes").row(column);
        let cell = f.table::<Int, 1>("cells").at(row);
        f.output("rows", [(cell / inner).div_rem(len).1]);
    });
}

impl<A: Data> SparseTensor<A> {
    /// `[N, C, ...size]`, with zeros in empty voxels. Index `i` along an axis is the voxel at
    /// `origin + i * tensor_stride`, and voxels outside the grid are left out. [`Coordinates::bounds`]
    /// gives the smallest grid that has all of them.
    pub fn to_dense(&self, origin: impl Into<PerAxis<i32>>, size: impl Into<PerAxis>) -> Result<A> {
        let (own, channels) = (self.coordinates(), self.channels());
        let (origin, size) =
            (origin.into().expand("origin", own.dims())?, size.into().expand("size", own.dims())?);
        let shape = [&[own.batch_size(), channels], &size[..]].concat();
        checked_len(&shape, own.device())?;
        let mut cells = own.batch_indices()?;
        for (axis, &step) in own.tensor_stride().iter().enumerate() {
            ensure!(
                origin[axis] % step as i32 == 0,
                "origin",
                "{origin:?} is not on the tensor stride {step}"
            );
            let call = ADVANCE_CELLS
                .call(own.device(), own.len())
                .constant("cells", &cells)
                .constant("rows", own.rows());
            let call = call
                .int("width", 1 + own.dims())
                .int("column", 1 + axis)
                .int("step", step)
                .int("len", size[axis]);
            cells = call.int("low", origin[axis].cast_unsigned() as usize).run(&[own.len()])?;
        }
        let call = SCATTER
            .call(own.device(), own.len() * channels)
            .constant("cells", &cells)
            .int("channels", channels);
        call.int("size", size.iter().product())
            .data("features", self.checked_features()?)
            .run(&shape)?
            .cast(self.dtype())
    }

    /// The voxels of `dense [N, C, ...]` in which some channel is not 0, with their indices as coordinates.
    pub fn from_dense(dense: &A) -> Result<Self> {
        let (shape, values) = (dense.shape(), dense.as_array()?);
        ensure_dims("dense", shape.len().saturating_sub(2))?;
        ensure!(values.dtype() == DType::F32, "dense", "expected floats");
        let (device, batch, channels, dims) = (values.device(), shape[0], shape[1], shape.len() - 2);
        let size: usize = shape[2..].iter().product();

        let marks: Array = MARK_NONZERO
            .call(device, values.len())
            .constant("values", &values)
            .run(&[batch, channels, size])?;
        let cells = positive_places(&greatest(&marks, 1)?)?;
        let lens = [&[batch], &shape[2..]].concat();
        let axes: Vec<_> = (0..=dims)
            .map(|axis| [lens[axis], lens[axis + 1..].iter().product()].map(|len| len as i32))
            .collect();
        let rows_shape = [cells.len(), 1 + dims];
        let call = ROWS_OF_CELLS.call(device, checked_len(&rows_shape, device)?).int("width", 1 + dims);
        let occupied: Array = call
            .constant("axes", &Array::from_rows(&axes, device)?)
            .constant("cells", &cells)
            .run(&rows_shape)?;
        rows::ensure_valid("dense", &occupied, &vec![1; dims])?;

        let call =
            GATHER.call(device, cells.len() * channels).constant("cells", &cells).int("channels", channels);
        let features = call.int("size", size).data("dense", dense).run(&[cells.len(), channels])?;
        Self::on(
            &Coordinates::assemble(occupied, vec![1; dims], batch),
            &features.cast(dense.element_type())?,
        )
    }
}

impl Coordinates {
    /// The origin and the size of the smallest grid that holds every voxel. It reads the rows back.
    pub fn bounds(&self) -> Result<(Vec<i32>, Vec<usize>)> {
        let (values, width) = (self.rows().values::<i32>()?, 1 + self.dims());
        let along = |(axis, &step): (usize, &usize)| {
            let column = || values.iter().skip(1 + axis).step_by(width);
            let ends = column().min().zip(column().max());
            ends.map_or((0, 0), |(&low, &high)| (low, high.abs_diff(low) as usize / step + 1))
        };
        Ok(self.tensor_stride().iter().enumerate().map(along).unzip())
    }
}
