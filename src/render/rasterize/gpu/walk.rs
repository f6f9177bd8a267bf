//! Launches the kernels of `shaders/rasterize/walk.wgsl`, which visit every cell in the bounds of every item.

use super::kernels::{MEDIUM, SLICES, Walk, search_params};
use super::{Part, ViewportArgs};
use crate::Result;
use crate::device::{Arg, Buffer};

/// The most teams that one launch has.
const MAX_TEAMS: usize = 32;
/// Up to this many launches, even if they find nothing to do, cost less than reading the queue's length back.
const MAX_BLIND_SHARES: usize = 4;

/// The queue of the items that are too large for one thread. Phase 0 fills it, and phase 1 reuses it.
pub(super) struct Queue<'a> {
    part: &'a Part<'a>,
    walk: &'a Walk,
    /// The numbers of medium and of large items, followed by one slot for each item.
    items: Buffer,
    /// The number of launches that the queued items are divided among.
    shares: usize,
}

impl<'a> Queue<'a> {
    /// Runs phase 0, which also fills the queue. `targets` are the bindings that the visits write.
    pub(super) fn first_walk(part: &'a Part<'a>, walk: &'a Walk, targets: &[Arg<'_>]) -> Result<Self> {
        let items = Buffer::new(&part.scene.views.device, 2 + part.items().len())?;
        part.gpu.clear(items.memory(), 2)?;
        let mut queue = Self { part, walk, items, shares: 0 };
        queue.walk_small(0, targets)?;
        queue.shares = queue.count_shares()?;
        queue.walk_queued(0, targets)?;
        Ok(queue)
    }

    /// Runs phase 1.
    pub(super) fn second_walk(&self, targets: &[Arg<'_>]) -> Result<()> {
        self.walk_small(1, targets)?;
        self.walk_queued(1, targets)
    }

    /// Chooses the number of launches for the queued items. It reads the queue's length back only if the worst
    /// case, in which every item fills the window, would need many.
    fn count_shares(&self) -> Result<usize> {
        let Self { part, walk, .. } = self;
        let cells = part.cells_per_image(walk.cell);
        let shares_for = |visits: usize| part.gpu.features().launches_for(visits * walk.visit_operations, 0);
        let at_worst = shares_for(part.items().len() * cells);
        if at_worst <= MAX_BLIND_SHARES {
            return Ok(at_worst);
        }
        let [medium, large] = self.items.read_first(part.gpu)?.map(|count| count as usize);
        Ok(shares_for(medium * MEDIUM.min(cells) + large * cells).min(medium + large))
    }

    fn walk_small(&self, phase: usize, targets: &[Arg<'_>]) -> Result<()> {
        let Self { part, walk, .. } = self;
        let args = [&[Arg::write(&self.items)], targets].concat();
        let params = search_params(part.scene, ViewportArgs { phase, ..part.viewport() });
        part.launch(walk.small, part.items().len(), &args, &params)
    }

    fn walk_queued(&self, phase: usize, targets: &[Arg<'_>]) -> Result<()> {
        let Self { part, walk, .. } = self;
        let args = [&[Arg::write(&self.items)], targets].concat();
        let threads = part.items().len().min(MAX_TEAMS) * SLICES * walk.queued.group_size;
        for viewport in part.viewports(phase, self.shares) {
            part.launch(walk.queued, threads, &args, &search_params(part.scene, viewport))?;
        }
        Ok(())
    }
}
