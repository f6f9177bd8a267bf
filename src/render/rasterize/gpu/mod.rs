//! The search on wgpu and CUDA.
//!
//! With one layer and no blur, shapes are drawn straight into a depth buffer with atomics, and nothing
//! is read back. Otherwise shapes are counted per tile, the one total is read back, the tiles' lists
//! are filled, and a workgroup sorts each tile's shapes into its pixels' layers. No list has a capacity.

mod kernels;
mod window;

pub(super) use kernels::{declare_faces, declare_window, shader};
pub(super) use window::{Part, for_each_part};

use super::Scene;
use crate::Result;
use crate::device::{Arg, Buffer, Gpu};
use kernels::{Kernels, RESERVE_LISTS, RESOLVE_DEPTH, Walk};

/// The side of a tile, in pixels.
pub(super) const TILE: usize = 16;
/// The workgroups that share a large shape, and the most such teams that are launched.
const SLICES: usize = 64;
const MAX_TEAMS: usize = 32;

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
    pub(super) lists: Buffer,
    pub(super) entries: Buffer,
}

/// Each method gives false or `None` if the window needs more than its room.
impl Part<'_> {
    fn draw_depths(&self, nearest: Arg<'_>) -> Result<bool> {
        let (kernels, pixels) = (Kernels::of(self.scene.shapes), self.words().len());
        if !self.fits((2 * pixels).max(self.items().len())) {
            return Ok(false);
        }
        let (keys, queue) = (Buffer::zeroed(&self.scene.views.device, 2 * pixels)?, self.queue()?);
        // Without 64-bit atomics, one phase finds each pixel's depth and the next finds its shape.
        for phase in 0..if self.gpu.features().wide_atomics { 1 } else { 2 } {
            self.walk(&kernels.depth, phase, &queue, &[Arg::write(&keys)])?;
        }
        let params = self.params(kernels.module);
        kernels.module.launch(self.gpu, RESOLVE_DEPTH, pixels, &[Arg::read(&keys), nearest], &params)?;
        Ok(true)
    }

    fn draw_layers(&self, nearest: Arg<'_>) -> Result<bool> {
        let (Kernels { module, tiles, .. }, threads) =
            (Kernels::of(self.scene.shapes), self.tiles() * TILE * TILE);
        let key_words = 2 * threads * self.scene.settings.layers;
        let Some(TileLists { lists, entries }) = self.bin(key_words)? else { return Ok(false) };
        let keys = Buffer::new(&self.scene.views.device, key_words)?;
        let args = [Arg::read(&lists), Arg::read(&entries), Arg::write(&keys), nearest];
        self.launch(module, *tiles, threads, &args, &self.params(module))?;
        Ok(true)
    }

    /// Sorts the items into tiles, if there is also room for `words` in one binding.
    pub(super) fn bin(&self, words: usize) -> Result<Option<TileLists>> {
        let (device, Kernels { module, bin, .. }) =
            (&self.scene.views.device, Kernels::of(self.scene.shapes));
        if !self.fits(words.max(self.items().len())) {
            return Ok(None);
        }
        let (lists, totals, queue) =
            (Buffer::zeroed(device, 2 * self.tiles())?, Buffer::zeroed(device, 2)?, self.queue()?);
        let counters = [Arg::write(&lists), Arg::write(&totals)];
        self.walk(bin, 0, &queue, &counters)?;
        module.launch(self.gpu, RESERVE_LISTS, self.tiles(), &counters, &self.params(module))?;
        let mut counted = [0; 2];
        totals.read_into(&mut counted)?;
        let [entries, overflowed] = counted.map(|word| word as usize);
        if overflowed != 0 || entries > i32::MAX as usize || !self.fits(entries) {
            return Ok(None);
        }
        let entries = Buffer::new(device, entries)?;
        self.walk(bin, 1, &queue, &[Arg::write(&lists), Arg::write(&entries)])?;
        Ok(Some(TileLists { lists, entries }))
    }

    fn walk(&self, walk: &Walk, phase: usize, queue: &Buffer, targets: &[Arg<'_>]) -> Result<()> {
        let (module, items) = (Kernels::of(self.scene.shapes).module, self.items().len());
        let (args, params) =
            ([&[Arg::write(queue)], targets].concat(), self.params(module).int("phase", phase));
        self.launch(module, walk.small, items, &args, &params)?;
        self.launch(
            module,
            walk.queued,
            items.min(MAX_TEAMS) * SLICES * walk.queued.group_size,
            &args,
            &params,
        )
    }

    /// Room for two counts and every item. Only the counts need to start as zero.
    fn queue(&self) -> Result<Buffer> {
        let queue = Buffer::new(&self.scene.views.device, 2 + self.items().len())?;
        self.gpu.clear(queue.memory(), 2)?;
        Ok(queue)
    }
}
