//! Launches the kernels of `shaders/rasterize/walk.wgsl`, which visit every cell in the bounds of every item.

use super::kernels::{Walk, search_params};
use super::{Part, ViewportArgs};
use crate::Result;
use crate::device::{Arg, Buffer};

/// The most cells of an item that one workgroup walks.
pub(super) const MEDIUM: usize = 4096;
/// The workgroups that share a large shape, and the most such teams that are launched.
pub(super) const SLICES: usize = 64;
const MAX_TEAMS: usize = 32;
/// This many launches, even if they find nothing to do, cost less than waiting for a read-back.
const MAX_BLIND_SHARES: usize = 4;

/// The items that are too large for one thread.
pub(super) struct Queue<'a> {
    part: &'a Part<'a>,
    walk: &'a Walk,
    /// The numbers of medium and of large items, and room for every item.
    items: Buffer,
    shares: usize,
}

impl<'a> Queue<'a> {
    /// Runs phase 0, which also fills the queue.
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

    /// It looks at the queue only if there are so many items that it would take long if all filled the window.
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
        part.viewports(phase, self.shares).try_for_each(|viewport| {
            part.launch(walk.queued, threads, &args, &search_params(part.scene, viewport))
        })
    }
}
