//! Arithmetic on rows of integers `[M, 1 + D]`: a batch index, and then a coordinate for each axis.

use crate::array::{Array, Call, Data, Mirrored, checked_len};
use crate::formula::{Float, Formula, Int, Recorder, formula};
use crate::math::Real;
use crate::{Error, Result};

/// Coordinates are at least minus this, and below it.
const REACH: i32 = 1 << 30;
/// Global pooling gives a row for each batch index, whether it has voxels or not.
pub(super) const MAX_BATCH: usize = 1 << 20;

/// The row and the column of this element.
fn place(f: &mut Recorder) -> (Int, Int, Int) {
    let width = f.uniform("width");
    let (row, column) = f.element().div_rem(width);
    (row, column, width)
}

/// The greatest multiple of `step` that is not above `value`.
fn round_down(value: Int, step: Int) -> Int {
    let is_negative = value.less(0);
    let multiple = is_negative.select(step - 1 - value, value) / step * step;
    is_negative.select(Int::from(0) - multiple, multiple)
}

formula! {
    static COUNT_INVALID = forward_only("count_invalid_cells", |f| {
        let ([value], (_, column, _)) = (f.input::<Int, 1>("rows"), place(f));
        let [low, high, step] = f.table::<Int, 3>("limits").row(column);
        let is_inside = !value.less(low) & value.less(high);
        let is_valid = is_inside & round_down(is_inside.select(value, 0.into()), step).equals(value);
        f.accumulate("total", &[(0.into(), [Float::from(1.0).keep_if(!is_valid, 0.0)])]);
    });
}

formula! {
    static COARSEN = forward_only("coarsen_cells", |f| {
        let ([value], (_, column, _)) = (f.input::<Int, 1>("rows"), place(f));
        let step = f.table("steps").at(column);
        f.output("coarse", [round_down(value, step)]);
    });
}

formula! {
    static SHIFT = forward_only("shift_cells", |f| {
        let (pair, column, width) = place(f);
        let (row, offset) = pair.div_rem(f.uniform("volume"));
        let (rows, offsets) = (f.table::<Int, 1>("rows"), f.table::<Int, 1>("offsets"));
        f.output("shifted", [rows.at(row * width + column) + offsets.at(offset * width + column)]);
    });
}

formula! {
    static QUANTIZE = forward_only("quantize_points", |f| {
        let (row, column, width) = place(f);
        let position = f.table::<Float, 1>("points").at(row * (width - 1) + column - 1);
        let cell = (position / f.table::<Float, 1>("sizes").at(column - 1)).clamp(-2e9, 2e9).to_int();
        let batch = f.table("owners").at(row);
        f.output("rows", [column.equals(0).select(batch, cell)]);
    });
}

/// A call with one element for each value of a result of this shape.
fn per_value<'a>(formula: &'static Formula, like: &Array, shape: &[usize]) -> Result<Call<'a, Array>> {
    let width = shape[1..].iter().product();
    Ok(formula.call(like.device(), checked_len(shape, like.device())?).int("width", width))
}

fn with_batch_column(stride: &[usize]) -> impl Iterator<Item = usize> {
    [1].into_iter().chain(stride.iter().copied())
}

/// Checks that batch indices and coordinates are in range, and on a grid of this stride.
pub(super) fn ensure_valid(argument: &str, rows: &Array, stride: &[usize]) -> Result<()> {
    let limits = with_batch_column(stride).enumerate().map(|(column, step)| match column {
        0 => [0, MAX_BATCH as i32, 1],
        _ => [-REACH, REACH, step as i32],
    });
    let limits: Vec<_> = limits.collect();
    let table = Array::from_rows(&limits, rows.device())?;
    let call =
        per_value(&COUNT_INVALID, rows, rows.shape())?.constant("rows", rows).constant("limits", &table);
    if call.run(&[])?.item()? == 0.0 {
        return Ok(());
    }
    let values = rows.values::<i32>()?;
    let problem = |(at, (&value, &[low, high, step])): (usize, (&i32, &[i32; 3]))| {
        let (row, what) =
            (at / limits.len(), if at % limits.len() == 0 { "batch index" } else { "coordinate" });
        if !(low..high).contains(&value) {
            return Some(format!("row {row} has a {what} outside the range of {low} to {}", high - 1));
        }
        (value % step != 0)
            .then(|| format!("row {row} has {value}, which is no multiple of the stride {step}"))
    };
    let first = values.iter().zip(limits.iter().cycle()).enumerate().find_map(problem);
    first.map_or(Ok(()), |problem| Err(Error::invalid(argument, problem)))
}

/// Each coordinate, rounded down to a multiple of its stride.
pub(super) fn coarsen(rows: &Array, stride: &[usize]) -> Result<Array> {
    let steps = Mirrored::indices(with_batch_column(stride))?.on(rows.device())?;
    per_value(&COARSEN, rows, rows.shape())?
        .constant("rows", rows)
        .constant("steps", &steps)
        .run(rows.shape())
}

/// `[M * K, 1 + D]`: each row plus each of `K` rows of offsets.
pub(super) fn shift(rows: &Array, offsets: &[i32]) -> Result<Array> {
    let (width, offsets) = (rows.shape()[1], Array::from_slice(offsets, &[offsets.len()], rows.device())?);
    let volume = offsets.len() / width;
    let shape = [rows.shape()[0] * volume, width];
    let call = per_value(&SHIFT, rows, &shape)?.int("volume", volume);
    call.constant("rows", rows).constant("offsets", &offsets).run(&shape)
}

/// The cell of each of `points [P, D]`, after its batch index from `owners [P]`.
pub(super) fn quantize(points: &Array, owners: &Array, sizes: &[f32]) -> Result<Array> {
    let shape = [owners.len(), 1 + sizes.len()];
    let sizes = Array::from_slice(sizes, &[sizes.len()], points.device())?;
    let call = per_value(&QUANTIZE, points, &shape)?.constant("sizes", &sizes);
    call.constant("points", points).constant("owners", owners).run(&shape)
}

/// One more than the batch index of the last row.
pub(super) fn batch_size(sorted: &Array) -> Result<usize> {
    let Some(last) = sorted.shape()[0].checked_sub(1) else { return Ok(0) };
    Ok(sorted.narrow(0, last, 1)?.values::<i32>()?[0] as usize + 1)
}
