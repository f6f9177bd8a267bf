//! Arithmetic on rows of integers `[M, 1 + D]`: a batch index, and then a coordinate for each axis.

use crate::Result;
use crate::array::{Array, Data, Mirrored, checked_len, forward_only, pick_rows};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::primitives::positive_places;

/// Coordinates lie in `-REACH..REACH`, which leaves room to add an offset without overflow.
const REACH: i32 = 1 << 30;
/// The largest batch size. It is bounded because global pooling makes a row for every batch index, used or not.
pub(super) const MAX_BATCH: usize = 1 << 20;

/// The greatest multiple of `step` that is not above `value`.
fn round_down(value: Int, step: Int) -> Int {
    let is_negative = value.less(0);
    let multiple = is_negative.select(step - 1 - value, value) / step * step;
    is_negative.select(Int::from(0) - multiple, multiple)
}

// Each formula below has one element for each value of a set of rows, and a row has `width` values.

/// Counts the values that are out of range or off the grid. For each column, `limits` holds the least valid value,
/// the end of the valid range, and the step.
#[apply(forward_only!)]
fn count_invalid_cells(out: &mut Outputs, rows: Int, limits: Table<Int, 3>, #[uniform] width: Int) {
    let (_, column) = element_index().div_rem(width);
    let [low, high, step] = limits.row(column);
    let is_inside = !rows.less(low) & rows.less(high);
    let is_valid = is_inside & round_down(is_inside.select(rows, 0.into()), step).equals(rows);
    out.accumulate("total", &[(0.into(), [Float::from(1.0).keep_if(!is_valid, 0.0)])]);
}

#[apply(forward_only!)]
fn coarsen_cells(out: &mut Outputs, rows: Int, steps: Table<Int, 1>, #[uniform] width: Int) {
    let (_, column) = element_index().div_rem(width);
    out.store("coarse", [round_down(rows, steps.at(column))]);
}

/// Adds to each row's count the values that are multiples of their step.
#[apply(forward_only!)]
fn count_aligned_cells(out: &mut Outputs, rows: Int, steps: Table<Int, 1>, #[uniform] width: Int) {
    let (row, column) = element_index().div_rem(width);
    let is_aligned = round_down(rows, steps.at(column)).equals(rows);
    out.accumulate("counts", &[(row, [Float::from(1.0).keep_if(is_aligned, 0.0)])]);
}

#[apply(forward_only!)]
fn shift_cells(
    out: &mut Outputs,
    rows: Table<Int, 1>,
    offsets: Table<Int, 1>,
    #[uniform] width: Int,
    #[uniform] volume: Int,
) {
    let (pair, column) = element_index().div_rem(width);
    let (row, offset) = pair.div_rem(volume);
    out.store("shifted", [rows.at(row * width + column) + offsets.at(offset * width + column)]);
}

/// Stores each point's batch index and voxel. The clamp keeps a huge coordinate within `i32` but beyond [`REACH`],
/// so that [`ensure_valid`] rejects it.
#[apply(forward_only!)]
fn quantize_points(
    out: &mut Outputs,
    points: Table<Float, 1>,
    sizes: Table<Float, 1>,
    owners: Table<Int, 1>,
    #[uniform] width: Int,
) {
    let (row, column) = element_index().div_rem(width);
    let position = points.at(row * (width - 1) + column - 1);
    let cell = (position / sizes.at(column - 1)).clamp(-2e9, 2e9).to_int();
    out.store("rows", [column.equals(0).select(owners.at(row), cell)]);
}

/// The step of each column of a row: 1 for the batch index, and then the stride.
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
    let args = CountInvalidCellsArgs { rows, limits: &table, width: rows.shape()[1] };
    let invalid: Array = args.call(rows.device(), rows.len()).run(&[])?;
    if invalid.item()? == 0.0 {
        return Ok(());
    }

    // The device only counted the faults, so the host finds the first one for the message.
    let values = rows.values::<i32>()?;
    for (row, values) in values.chunks(limits.len()).enumerate() {
        for (column, (&value, &[low, high, step])) in values.iter().zip(&limits).enumerate() {
            let what = if column == 0 { "batch index" } else { "coordinate" };
            let last = high - 1;
            ensure!(
                (low..high).contains(&value),
                argument,
                "row {row} has a {what} outside the range of {low} to {last}"
            );
            ensure!(
                value % step == 0,
                argument,
                "row {row} has {value}, which is no multiple of the stride {step}"
            );
        }
    }
    Ok(())
}

/// Rounds each coordinate down to a multiple of its axis's stride.
pub(super) fn coarsen(rows: &Array, stride: &[usize]) -> Result<Array> {
    let steps = Mirrored::indices(with_batch_column(stride))?.on(rows.device())?;
    CoarsenCellsArgs { rows, steps: &steps, width: rows.shape()[1] }
        .call(rows.device(), rows.len())
        .run(rows.shape())
}

/// Keeps the rows whose coordinates are all multiples of their axis's stride.
pub(super) fn on_grid(rows: &Array, stride: &[usize]) -> Result<Array> {
    let [count, width] = [0, 1].map(|axis| rows.shape()[axis]);
    let steps = Mirrored::indices(with_batch_column(stride))?.on(rows.device())?;
    let counts: Array =
        CountAlignedCellsArgs { rows, steps: &steps, width }.call(rows.device(), rows.len()).run(&[count])?;
    pick_rows(rows, &positive_places(&counts.affine(1.0, 1.0 - width as f32)?)?)
}

/// `[M * K, 1 + D]`: each row plus each of `K` rows of offsets.
pub(super) fn shift(rows: &Array, offsets: &[i32]) -> Result<Array> {
    let width = rows.shape()[1];
    let offsets = Array::from_slice(offsets, &[offsets.len()], rows.device())?;
    let volume = offsets.len() / width;
    let shape = [rows.shape()[0] * volume, width];
    let count = checked_len(&shape, rows.device())?;
    ShiftCellsArgs { rows, offsets: &offsets, width, volume }.call(rows.device(), count).run(&shape)
}

/// Returns a row for each of `points [P, D]`: its batch index from `owners [P]`, and then `floor(point / sizes)`.
pub(super) fn quantize(points: &Array, owners: &Array, sizes: &[f32]) -> Result<Array> {
    let shape = [owners.len(), 1 + sizes.len()];
    let sizes = Array::from_slice(sizes, &[sizes.len()], points.device())?;
    let count = checked_len(&shape, points.device())?;
    QuantizePointsArgs { points, sizes: &sizes, owners, width: shape[1] }
        .call(points.device(), count)
        .run(&shape)
}

/// Returns the batch size that sorted rows imply, which is one more than the batch index of the last row.
pub(super) fn batch_size(sorted: &Array) -> Result<usize> {
    let Some(last) = sorted.shape()[0].checked_sub(1) else { return Ok(0) };
    Ok(sorted.narrow(0, last, 1)?.values::<i32>()?[0] as usize + 1)
}
