//! Compositing on wgpu and CUDA, with one workgroup for each tile.
//!
//! An *entry* is one splat in one tile. The entries are taken in order of depth and cut into *rounds*, and each round is
//! blended onto the pixels that the one before it left. So no array and no launch grows beyond a GPU's limits, however
//! large the splats are. Most pictures take one round.

mod sort;

use std::array;

use super::blend::Blend;
use super::{CHANNELS, COLOR, Grid, Layout, PixelGradients, SPLAT_LEN};
use crate::Result;
use crate::array::{Array, Call, checked_len, differentiable, forward_only};
use crate::device::{Arg, Gpu, WINDOW_ALIGNMENT};
use crate::formula::{
    Entry, Float, Int, Outputs, Shared, Table, element_index, kernel, kernel_module, uniform_group,
};
use crate::math::Real;

const TILE_SIDE: usize = 16;
const TILE_PIXELS: usize = TILE_SIDE * TILE_SIDE;
/// The floats that the kernels keep for a pixel: its transmittance, the `behind` of the backward pass, and the sums of its
/// channels or their gradients.
const PIXEL_LEN: usize = 2 + CHANNELS;
/// The threads that share a tile in the backward pass.
const BACKWARD_THREADS: usize = 64;
/// About how many operations one splat takes at one pixel, in the backward pass.
const OPERATIONS: usize = 100;

/// `first_tile` is the launch's first tile, and `first_start` is that tile's place in the binding of `starts`. A launch
/// takes at most `share_len` entries of each tile, from its entry `first_entry` on.
#[apply(kernel_module!)]
fn composite_splats(
    shared: &mut Shared,
    columns: Int,
    rows: Int,
    first_tile: Int,
    first_start: Int,
    first_entry: Int,
    share_len: Int,
) {
    shared.int("TILE_SIDE", TILE_SIDE as i32);
    shared.int("TILE_PIXELS", TILE_PIXELS as i32);
    shared.int("PIXEL_LEN", PIXEL_LEN as i32);
    shared.int("SPLAT_LEN", SPLAT_LEN as i32);
    shared.int("CHANNELS", CHANNELS as i32);
    shared.int("COLOR", COLOR as i32);

    let blend = |shape: &[Float], pixel: &[Float], transmittance: Float| {
        let (dx, dy) = (shape[0] - pixel[0], shape[1] - pixel[1]);
        let falloff = (shape[2] * dx * dx + shape[4] * dy * dy) * 0.5 + shape[3] * dx * dy;
        Blend::new(shape[5] * (-falloff).exp(), Float::from(0.0).at_most(falloff), transmittance)
    };
    // `before` is the transmittance. The results are the weight and the new transmittance.
    shared.function(
        "blend_splat",
        [("shape", COLOR), ("pixel", 2), ("before", 1)],
        |[shape, pixel, before]| {
            let blend = blend(&shape, &pixel, before[0]);
            [blend.weight, blend.transmittance]
        },
    );
    // `before` is the transmittance, `behind` and the splat's influence. The results are the weight, the gradient of the
    // falloff, and the new transmittance and `behind`.
    shared.function(
        "differentiate_splat",
        [("shape", COLOR), ("pixel", 2), ("before", 3)],
        |[shape, pixel, before]| {
            let blend = blend(&shape, &pixel, before[0]);
            let (gradient, behind) = blend.falloff_gradient(before[2], before[1]);
            [blend.weight, gradient, blend.transmittance, behind]
        },
    );
}

kernel!(static BLEND_TILES = CompositeSplatsArgs, "blend_tiles", TILE_PIXELS, ["vote", "gaussians/tiles", "gaussians/forward"]);
kernel!(static SUM_MOMENTS = CompositeSplatsArgs, "sum_moments", BACKWARD_THREADS, ["vote", "gaussians/tiles", "gaussians/backward"]);

/// A [`Grid`], as formulas see it.
#[apply(uniform_group!)]
struct Tiling {
    width: Int,
    height: Int,
    columns: Int,
    rows: Int,
}

impl Grid {
    fn args(&self) -> TilingArgs {
        TilingArgs {
            width: self.size.width,
            height: self.size.height,
            columns: self.columns,
            rows: self.rows,
        }
    }
}

/// The state of each pixel before any splat, tile by tile. Pixels beyond the image get no transmittance, so that nothing
/// is drawn on them.
#[apply(forward_only!)]
fn start_tiles(
    out: &mut Outputs,
    #[optional] behind: Table<Float, 1>,
    #[optional] gradients: Table<Float, CHANNELS>,
    #[uniform] tiling: Tiling,
) {
    let (tile, within) = element_index().div_rem((TILE_PIXELS as i32).into());
    let (row_of_all, column) = tile.div_rem(tiling.columns);
    let (image, row) = row_of_all.div_rem(tiling.rows);
    let (y, x) = within.div_rem((TILE_SIDE as i32).into());
    let (x, y) = (column * TILE_SIDE as i32 + x, row * TILE_SIDE as i32 + y);

    let is_inside = x.less(tiling.width) & y.less(tiling.height);
    let pixel = (image * tiling.height + y) * tiling.width + x;
    let [red, green, blue, fourth] = gradients.row(pixel);
    let state = [1.0.into(), behind.at(pixel), red, green, blue, fourth];
    out.store("state", state.map(|value| value.keep_if(is_inside, 0.0)));
}

/// The sums and the transmittance of each pixel, row by row, from the state of the tiles.
#[apply(forward_only!)]
fn finish_tiles(out: &mut Outputs, state: Table<Float, PIXEL_LEN>, #[uniform] tiling: Tiling) {
    let side = Int::from(TILE_SIDE as i32);
    let (row_of_all, x) = element_index().div_rem(tiling.width);
    let (image, y) = row_of_all.div_rem(tiling.height);
    let ((column, x), (row, y)) = (x.div_rem(side), y.div_rem(side));
    let tile = (image * tiling.rows + row) * tiling.columns + column;

    let state = state.row((tile * side + y) * side + x);
    out.store::<_, CHANNELS>("sums", array::from_fn(|channel| state[2 + channel]));
    out.store("transmittance", [state[0].abs()]);
}

/// The row of each entry's splat. Its backward pass adds the entries' moments to their splats, which are the only atomics.
#[apply(differentiable!)]
fn gather_splats(out: &mut Outputs, splats: Int, rows: Table<Float, SPLAT_LEN>) {
    out.store("gathered", rows.row(splats));
}

/// Some entries, by tile and then from front to back.
struct Round {
    /// The splat of each entry.
    splats: Array,
    /// The first entry of each tile, and after those the number of entries.
    starts: Array,
}

/// The splats of each tile, from front to back.
pub(super) struct Lists {
    grid: Grid,
    rounds: Vec<Round>,
    /// The most splats that any image has, which no tile's list can exceed.
    max_splats: usize,
}

impl Lists {
    pub(super) fn new(gpu: &dyn Gpu, layout: &Layout<'_>) -> Result<Self> {
        let grid = Grid::new(layout, TILE_SIDE);
        Ok(Self { grid, rounds: sort::rounds(gpu, layout, grid)?, max_splats: layout.splats.max_len() })
    }

    /// The sums of the colours in `rows`, and the transmittance.
    pub(super) fn blend(&self, rows: &Array) -> Result<[Array; 2]> {
        let state = self.first_state(rows, None)?;
        for round in &self.rounds {
            self.launch(&BLEND_TILES, round, &round.gather(rows).run(&round.shape())?, &state, None)?;
        }
        let (sums_shape, shape) = self.grid.shapes();
        let args = FinishTilesArgs { state: &state, tiling: self.grid.args() };
        args.call(rows.device(), shape.iter().product()).run_all([&sums_shape, &shape])
    }

    /// `[M, 12]`: the moments of each splat.
    pub(super) fn moments(&self, rows: &Array, pixels: &PixelGradients<'_>) -> Result<Array> {
        let state = self.first_state(rows, Some(pixels))?;
        let mut totals: Option<Array> = None;
        for round in &self.rounds {
            // A tile stops once its pixels have, so the moments of the splats that it does not reach must start as zeros.
            let of_entries = Array::zeros(&round.shape(), rows.device())?;
            self.launch(
                &SUM_MOMENTS,
                round,
                &round.gather(rows).run(&round.shape())?,
                &state,
                Some(&of_entries),
            )?;
            totals = match (totals, round.gather(rows).pull_back(&of_entries)?) {
                (Some(earlier), Some(own)) => Some(earlier.add(&own)?),
                (earlier, own) => earlier.or(own),
            };
        }
        totals.map_or_else(|| Array::zeros(rows.shape(), rows.device()), Ok)
    }

    fn first_state(&self, rows: &Array, pixels: Option<&PixelGradients<'_>>) -> Result<Array> {
        let shape = [self.grid.tiles(), TILE_PIXELS, PIXEL_LEN];
        let count = checked_len(&shape, rows.device())? / PIXEL_LEN;
        let (behind, gradients) = pixels.map(|pixels| (pixels.behind, pixels.sums)).unzip();
        StartTilesArgs { behind, gradients, tiling: self.grid.args() }.call(rows.device(), count).run(&shape)
    }

    /// Runs a kernel over all entries of a round, whose splats' rows are `entries`.
    fn launch(
        &self,
        kernel: &Entry,
        round: &Round,
        entries: &Array,
        state: &Array,
        moments: Option<&Array>,
    ) -> Result<()> {
        let gpu = state.device().gpu().expect("the lists are on a GPU");
        let (features, Grid { columns, rows, .. }) = (gpu.features(), self.grid);
        let tile_words = TILE_PIXELS * PIXEL_LEN;
        let band_len = features.max_window / tile_words;
        // One workgroup takes a tile's entries one after another, so a long list is shared among launches.
        let share_len =
            (features.operations_per_thread(1) / (OPERATIONS * TILE_PIXELS / kernel.group_size)).max(1);
        let longest = self.max_splats.min(round.splats.len());

        for first_tile in (0..self.grid.tiles()).step_by(band_len) {
            let end = self.grid.tiles().min(first_tile + band_len);
            let mut args = vec![
                Arg::read(entries.buffer()),
                Arg::read(round.starts.buffer()).window(first_tile..end + 1),
                Arg::write(state.buffer()).rows(&(first_tile..end), tile_words),
            ];
            args.extend(moments.map(|moments| Arg::write(moments.buffer())));
            let first_start = first_tile % WINDOW_ALIGNMENT;
            for first_entry in (0..longest).step_by(share_len) {
                let params =
                    CompositeSplatsArgs { columns, rows, first_tile, first_start, first_entry, share_len }
                        .params();
                kernel.launch(gpu, (end - first_tile) * kernel.group_size, &args, &params)?;
            }
        }
        Ok(())
    }
}

impl Round {
    /// The shape of the entries' rows.
    fn shape(&self) -> [usize; 2] {
        [self.splats.len(), SPLAT_LEN]
    }

    fn gather<'a>(&'a self, rows: &'a Array) -> Call<'a, Array> {
        GatherSplatsArgs { splats: &self.splats, rows }.call(rows.device(), self.splats.len())
    }
}
