//! Lists the splats of each tile with two radix sorts: of the splats by depth, and then of their entries by tile.

use super::{OPERATIONS, Round, TILE_PIXELS, TILE_SIDE, Tiling};
use crate::array::{Array, forward_only};
use crate::device::Gpu;
use crate::formula::{Int, Outputs, Table, element_index};
use crate::primitives::{first_at_least, last_of, radix_sort, running_totals};
use crate::render::gaussians::composite::{Grid, Layout, SPLAT_LEN};
use crate::{Error, Result};

/// The most entries in a round. Its two largest arrays then take 200 MB each.
const MAX_ROUND_LEN: usize = 1 << 22;
/// The most entries in all rounds, which leaves their 32-bit count a margin.
const MAX_ENTRIES: usize = 2_000_000_000;

/// The tiles that a splat's box touches.
struct Footprint {
    left: Int,
    top: Int,
    columns: Int,
    len: Int,
}

impl Footprint {
    fn new(bounds: [Int; 4]) -> Self {
        let is_empty = bounds[2].less(bounds[0]);
        let [left, top, right, bottom] =
            bounds.map(|pixel| is_empty.select(0.into(), pixel) / TILE_SIDE as i32);
        let columns = right - left + 1;
        Self { left, top, columns, len: is_empty.select(0.into(), columns * (bottom - top + 1)) }
    }
}

/// The number of entries of each splat in `order`. Their total is also summed as a float, which cannot wrap around.
#[apply(forward_only!)]
fn count_entries(out: &mut Outputs, order: Int, bounds: Table<Int, 4>) {
    let len = Footprint::new(bounds.row(order)).len;
    out.store("counts", [len]);
    out.accumulate("total", &[(0.into(), [len.to_float()])]);
}

/// The tile and the splat of each entry from `first_entry` on. `ranks` has the place of each one's splat in `order`, and
/// `ends` has the running totals of [`count_entries`].
#[apply(forward_only!)]
fn list_entries(
    out: &mut Outputs,
    ranks: Int,
    order: Table<Int, 1>,
    ends: Table<Int, 1>,
    bounds: Table<Int, 4>,
    #[optional] images: Table<Int, 1>,
    #[uniform] first_entry: Int,
    #[uniform] tiling: Tiling,
) {
    let splat = order.at(ranks);
    let footprint = Footprint::new(bounds.row(splat));
    let within = first_entry + element_index() - (ends.at(ranks) - footprint.len);
    let (row, column) = within.div_rem(footprint.columns);
    let tile =
        (images.at(splat) * tiling.rows + footprint.top + row) * tiling.columns + footprint.left + column;
    out.store("tiles", [tile]);
    out.store("splats", [splat]);
}

/// Sorts the splats into rounds. It waits for the device, to learn the number of entries.
pub(super) fn rounds(gpu: &dyn Gpu, layout: &Layout<'_>, grid: Grid) -> Result<Vec<Round>> {
    let (device, count, bounds) = (layout.keys.device(), layout.keys.len(), &layout.bounds);
    if count == 0 {
        return Ok(Vec::new());
    }
    let features = gpu.features();
    if count > features.max_window {
        let problem = format_args!(
            "{count} splats in all images are more than the {} that it can sort",
            features.max_window
        );
        return Err(Error::out_of_memory(device, problem));
    }

    let (_, order) = &radix_sort(gpu, &layout.keys, None, u32::BITS)?;
    let [counts, rough_total]: [Array; 2] =
        CountEntriesArgs { order, bounds }.call(device, count).run_all([&[count], &[1]])?;
    let could_wrap = count.saturating_mul(grid.rows * grid.columns) > MAX_ENTRIES;
    if could_wrap && rough_total.item()? > MAX_ENTRIES as f32 {
        return Err(Error::out_of_memory(device, "the splats cover more than two billion tiles in all"));
    }
    let ends = &running_totals(gpu, &counts)?;
    let total = last_of(ends)?;

    let by_time = features.max_operations / (TILE_PIXELS * OPERATIONS);
    let round_len = MAX_ROUND_LEN.min(features.max_window / SPLAT_LEN).min(by_time).max(1);
    let tile_bits = usize::BITS - (grid.tiles() - 1).leading_zeros();
    // With one image, every splat's is 0, which is what an absent table reads as.
    let images = (layout.splats.len() > 1).then(|| layout.splats.owners_on(device)).transpose()?;
    let (images, tiling) = (images.as_ref(), grid.args());
    let round = |first_entry: usize| {
        let len = round_len.min(total - first_entry);
        let ranks = &first_at_least(ends, first_entry + 1, len)?;
        let args = ListEntriesArgs { ranks, order, ends, bounds, images, first_entry, tiling };
        let [tiles, splats]: [Array; 2] = args.call(device, len).run_all([&[len], &[len]])?;
        // The sort is stable, so each tile's entries stay in order of depth.
        let (tiles, splats) = radix_sort(gpu, &tiles, Some(&splats), tile_bits)?;
        Ok(Round { splats, starts: first_at_least(&tiles, 0, grid.tiles() + 1)? })
    };
    (0..total).step_by(round_len).map(round).collect()
}
