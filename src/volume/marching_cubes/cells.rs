//! Finds the cells that a surface passes through. Only this step visits every point of the grid.
//!
//! Every grid point starts a cell. Beyond the grid, a cell's corners repeat the last points.

use crate::Result;
use crate::array::{Array, forward_only, pick_rows};
use crate::device::{host, parallel};
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::primitives::positive_places;

/// The index of a cell's first corner in the whole batch, and its case. Bit `c` of a case is set if corner `c` is below
/// the level, and bits 0, 1 and 2 of `c` are the corner's x, y and z.
pub(super) type Cell = (u32, u8);

/// Each cell's case, or 0 if all its corners are on one side. `size` is the width, height and depth.
#[apply(forward_only!)]
fn classify_cells(
    out: &mut Outputs,
    levels: Table<Float, 1>,
    values: Table<Float, 1>,
    #[uniform] size: [Int; 3],
) {
    // This splits the index into x, y, z and the number of the grid, which is left in `rest`. A step is the distance
    // in `values` to the next point along an axis, or 0 at the last point.
    let mut rest = element_index();
    let mut stride = Int::from(1);
    let steps = size.map(|len| {
        let (outer, place) = rest.div_rem(len);
        let step = (place + 1).less(len).select(stride, 0.into());
        rest = outer;
        stride = stride * len;
        step
    });
    let level = levels.at(rest);

    let mut case = Int::from(0);
    for corner in 0..8 {
        let mut at = element_index();
        for (axis, step) in steps.into_iter().enumerate() {
            if corner >> axis & 1 == 1 {
                at = at + step;
            }
        }
        case = case + values.at(at).less(level).select(Int::from(1 << corner), 0.into());
    }
    out.store("cases", [case.equals(255).select(0.into(), case)]);
}

/// The cells of `values [N, D, H, W]` that the surface crosses, in ascending order. `levels` has one level for all
/// grids, or one for each.
pub(super) fn crossed(values: &Array, levels: &Array) -> Result<Vec<Cell>> {
    let [batch, depth, height, width] = [0, 1, 2, 3].map(|axis| values.shape()[axis]);
    if values.device().gpu().is_none() {
        let level = |slice: usize| levels.host()[(slice / depth).min(levels.len() - 1)];
        let slices = parallel::map(0..batch * depth, |slice| {
            crossed_in_slice(values.host(), slice, [depth, height, width], level(slice))
        });
        let slices = slices.into_iter().collect::<Result<Vec<_>>>()?;
        return host::collected(slices.iter().map(Vec::len).sum(), slices.into_iter().flatten());
    }

    let args = ClassifyCellsArgs { levels, values, size: [width, height, depth] };
    let cases = args.call(values.device(), values.len()).run(&[values.len()])?;
    let places = positive_places(&cases)?;
    let cases = pick_rows(&cases, &places)?.to_vec::<i32>()?;
    let places = places.values::<i32>()?;
    host::collected(places.len(), places.iter().zip(cases).map(|(&place, case)| (place as u32, case as u8)))
}

/// The CPU search of one z slice, where slices are counted through the whole batch.
fn crossed_in_slice(
    values: &[f32],
    slice: usize,
    [depth, height, width]: [usize; 3],
    level: f32,
) -> Result<Vec<Cell>> {
    let mut cells = Vec::new();
    let mut sides = vec![0u8; width + 1];
    let mut cases = vec![0u8; width.next_multiple_of(8)];
    let next_slice = slice + usize::from(slice % depth + 1 < depth);
    for y in 0..height {
        let row = |slice: usize, y: usize| &values[(slice * height + y.min(height - 1)) * width..][..width];
        let rows = row(slice, y)
            .iter()
            .zip(row(slice, y + 1))
            .zip(row(next_slice, y).iter().zip(row(next_slice, y + 1)));
        // A side is the four corners at one x, which two neighbouring cells share. It is stored in the even bits of a
        // case, where the cell to its right needs it. The cell to its left shifts it to the odd bits.
        for (side, ((a, b), (c, d))) in sides.iter_mut().zip(rows) {
            *side = u8::from(*a < level)
                | u8::from(*b < level) << 2
                | u8::from(*c < level) << 4
                | u8::from(*d < level) << 6;
        }
        sides[width] = sides[width - 1];
        for (case, (left, right)) in cases.iter_mut().zip(sides.iter().zip(&sides[1..])) {
            let corners = left | right << 1;
            *case = if corners == 255 { 0 } else { corners };
        }

        // Most cells are not crossed, so they are passed over eight at a time.
        host::reserve(&mut cells, width)?;
        let starts = (((slice * height + y) * width) as u32..).step_by(8);
        for (eight, start) in cases.as_chunks::<8>().0.iter().zip(starts) {
            if *eight != [0; 8] {
                cells.extend((start..).zip(*eight).filter(|&(_, case)| case != 0));
            }
        }
    }
    Ok(cells)
}
