//! The search on wgpu and CUDA.
//!
//! With one layer and no blur, shapes are drawn straight into a depth buffer with atomics. Otherwise
//! shapes are counted per tile, the tiles' lists are filled, and a workgroup sorts each tile's shapes into its pixels'
//! layers. The total length of the lists is read back, or else is taken from a [`forecast`].
//!
//! The host code and the kernels use these terms:
//!
//! | Term | Meaning |
//! |---|---|
//! | Item | One shape in one image |
//! | Window | Whole images, or some rows of one, that fit the device's limits together |
//! | Phase | One pass of a kernel that makes several, such as counting and then filling |
//! | Share | One launch's portion of a phase that would otherwise outlast the driver's watchdog |
//! | Key | A depth and a shape's index, compared in that order |

mod forecast;
mod kernels;
mod walk;
mod window;

pub(super) use kernels::share_faces;
pub(super) use window::{Part, Viewport, ViewportArgs, for_each_part};

use super::Scene;
use crate::Result;
use crate::device::{Arg, Buffer, Gpu};
use forecast::{Kind, Lengths};
use kernels::{Kernels, reserve_params, search_params};
use walk::Queue;

/// The side of a tile, in pixels.
pub(super) const TILE: usize = 16;
/// The most entries in all lists. The top bit of a cursor marks a tile that has no list.
const MAX_ENTRIES: usize = i32::MAX as usize;
/// Up to this many layers of a pixel are kept on the chip: in shared memory on CUDA, and in registers on wgpu,
/// whose workgroups have too little.
const MAX_SHORT_LIST: usize = 8;
/// A wrong forecast may put at most this many launches' work into one. That takes the slowest GPU 1.6 s, and Windows
/// resets it after 2 s.
const MAX_OVERRUN: usize = 16;
/// About how many operations it takes to find a shape's depth at a pixel, with blur and the near clip.
pub(super) const DEPTH_OPERATIONS: usize = 200;

/// Fills `nearest`, of shape `[N, H, W, K]`, with the nearest shapes at each pixel.
pub(super) fn search(gpu: &dyn Gpu, scene: Scene<'_>, nearest: &Buffer) -> Result<()> {
    let is_sharp = scene.settings.layers == 1 && scene.settings.blur_radius == 0.0;
    for_each_part(gpu, scene, |part| {
        let nearest = Arg::write(nearest).window(part.words());
        if is_sharp { part.draw_depths(nearest) } else { part.draw_layers(nearest) }
    })
}

/// The items that touch each tile.
pub(super) struct TileLists {
    /// For each tile, its number of items and their end in `entries`.
    lists: Buffer,
    entries: Buffer,
    /// The number of items in the fullest tile, which may be a forecast.
    longest: usize,
    /// No tile has more items than this.
    pub(super) bound: usize,
}

impl TileLists {
    /// The bindings that the `tile` kernel file declares.
    pub(super) fn args(&self) -> [Arg<'_>; 2] {
        [Arg::read(&self.lists), Arg::read(&self.entries)]
    }

    /// About the number of pairs of an item and a pixel in one of its tiles.
    pub(super) fn visits(&self) -> usize {
        self.entries.words() * TILE * TILE
    }

    /// The number of shares that each list must be cut into, if a pixel spends `operations` on each item.
    pub(super) fn shares(&self, gpu: &dyn Gpu, operations: usize) -> usize {
        let shares = gpu.features().launches_for(self.visits() * operations, self.longest * operations);
        shares.min(self.longest.max(1))
    }
}

/// Each method returns false or `None` if the window is too large, and [`for_each_part`] then halves it.
impl Part<'_> {
    /// Draws one layer without blur, through an atomic depth buffer of two words for each pixel.
    fn draw_depths(&self, nearest: Arg<'_>) -> Result<bool> {
        let Kernels { depth, resolve_depth, .. } = Kernels::of(self.scene.shapes);
        let pixels = self.words().len();
        if !self.fits(2 * pixels) {
            return Ok(false);
        }

        let keys = Buffer::zeroed(&self.scene.views.device, 2 * pixels)?;
        let queue = Queue::first_walk(self, &depth, &[Arg::write(&keys)])?;
        // Without 64-bit atomics, the first walk finds each pixel's depth and the second finds its shape.
        if !self.gpu.features().wide_atomics {
            queue.second_walk(&[Arg::write(&keys)])?;
        }

        let params = search_params(self.scene, self.viewport());
        resolve_depth.launch(self.gpu, pixels, &[Arg::read(&keys), nearest], &params)?;
        Ok(true)
    }

    /// Draws any number of layers, tile by tile.
    fn draw_layers(&self, nearest: Arg<'_>) -> Result<bool> {
        let draw_tiles = Kernels::of(self.scene.shapes).draw_tiles;
        let layers = self.scene.settings.layers;
        let threads = self.tiles() * TILE * TILE;

        // Each pixel has a key for each layer, and one more that holds their number between shares.
        let key_words = 2 * threads * (layers + 1);
        // At worst, inserting a shape moves every key of a pixel.
        let operations = |items: usize| DEPTH_OPERATIONS + 8 * layers.min(items);
        let Some(tiles) = self.bin(key_words, operations(self.scene.layout().max_len()))? else {
            return Ok(false);
        };
        let shares = tiles.shares(self.gpu, operations(tiles.longest));

        // Short lists need memory only to last from one share to the next.
        let is_short = layers <= MAX_SHORT_LIST && shares == 1;
        let keys = Buffer::new(&self.scene.views.device, if is_short { 2 } else { key_words })?;
        let args = [&tiles.args()[..], &[Arg::write(&keys), nearest]].concat();
        for viewport in self.viewports(0, shares) {
            self.launch(draw_tiles, threads, &args, &search_params(self.scene, viewport))?;
        }
        Ok(true)
    }

    /// Whether the host may go on without reading the lists' lengths back, if a pixel spends `operations` on each item.
    /// That must be safe in the worst case, in which every item touches every tile of its image.
    fn can_risk_forecast(&self, operations: usize) -> bool {
        let entries = self.items().len() * self.cells_per_image(TILE);
        let in_all = entries.saturating_mul(TILE * TILE).saturating_mul(operations);
        let in_one_pixel = self.scene.layout().max_len().saturating_mul(operations);

        // Only the host could tell that the total had overflowed.
        entries <= MAX_ENTRIES && self.gpu.features().launches_for(in_all, in_one_pixel) <= MAX_OVERRUN
    }

    /// Bins the items into tiles, provided that the caller's own buffer of `words` also fits one binding. The caller's
    /// kernels spend at most `operations` on one item at one pixel.
    pub(super) fn bin(&self, words: usize, operations: usize) -> Result<Option<TileLists>> {
        if !self.fits(words) {
            return Ok(None);
        }
        let Kernels { bin, reserve_lists, .. } = Kernels::of(self.scene.shapes);
        let device = &self.scene.views.device;

        let kind = Kind {
            items: self.items().len(),
            tiles: self.tiles(),
            first_pixel: self.pixels().start,
            blur_radius: self.scene.settings.blur_radius,
        };
        let is_usable = |lengths: &Lengths| {
            self.can_risk_forecast(operations) && lengths.total <= MAX_ENTRIES && self.fits(lengths.total)
        };
        let expected = forecast::generous_lengths(kind).filter(is_usable);

        // Count each tile's items, and reserve a range of entries for them.
        let lists = Buffer::zeroed(device, 2 * self.tiles())?;
        let totals = Buffer::zeroed(device, 2)?;
        let counters = [Arg::write(&lists), Arg::write(&totals)];
        let queue = Queue::first_walk(self, &bin, &counters)?;
        let capacity = expected.map_or(MAX_ENTRIES, |lengths| lengths.total);
        let params = reserve_params(self.scene, self.viewport(), capacity);
        reserve_lists.launch(self.gpu, self.tiles(), &counters, &params)?;

        let (Lengths { total, longest }, bound) = match expected {
            Some(lengths) => (lengths, self.scene.layout().max_len()),
            None => {
                // If the total overflowed, the kernel has set every bit of `longest`.
                let [total, longest] = totals.read_first(self.gpu)?.map(|word| word as usize);
                if total.max(longest) > MAX_ENTRIES || !self.fits(total) {
                    return Ok(None);
                }
                forecast::record(kind, Lengths { total, longest });
                (Lengths { total, longest }, longest)
            }
        };

        // Fill the lists.
        let entries = Buffer::new(device, total)?;
        queue.second_walk(&[Arg::write(&lists), Arg::write(&entries)])?;
        Ok(Some(TileLists { lists, entries, longest, bound }))
    }
}
