//! Exact search for the nearest points or faces. It is tuned by hand for each back end, and has no gradient.
//!
//! Both sides are sorted into trees of boxes: the targets to be pruned, and the queries so that those
//! which run side by side take the same path. Candidates are ordered by distance and then by index, and
//! each box knows its least index, so even a cloud of duplicates is pruned.

pub(super) mod cpu;
pub(super) mod gpu;
pub(super) mod triangle;

pub(super) use gpu::LEAF as GPU_LEAF;

use std::sync::{Arc, LazyLock, OnceLock};

use crate::Result;
use crate::array::{Array, DType, checked_len};
use crate::device::{Buffer, Device, host};
use crate::structures::Ragged;

/// A batch of points or of faces, all finite.
#[derive(Clone)]
pub(crate) struct Shapes {
    /// `[rows, D]`: the points, or the vertices of the faces.
    pub(crate) coordinates: Array,
    /// `[total, 3]` rows of `coordinates`, for faces.
    pub(crate) corners: Option<Array>,
    pub(crate) layout: Ragged,
    /// Built on first use, and shared by clones.
    trees: Arc<OnceLock<Trees>>,
}

enum Trees {
    Cpu(Vec<cpu::Tree>),
    Gpu(Box<gpu::Trees>),
}

/// What "nearest" means.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rule {
    /// The L1 distance in place of the squared L2 one. Only for points.
    pub(crate) manhattan: bool,
    /// Counts all targets within this squared radius as equally near, and the others as absent.
    pub(crate) ball: Option<f32>,
    pub(crate) min_triangle_area: f32,
}

/// For each packed query, its K nearest packed targets in order. Absent ones have index -1 and distance 0.
pub(crate) struct Found {
    pub(crate) indices: Array,
    pub(crate) distances: Array,
}

/// One search. Only one side may be faces, and a batch of one target serves all queries.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub(crate) queries: &'a Shapes,
    pub(crate) targets: &'a Shapes,
    pub(crate) k: usize,
    pub(crate) rule: Rule,
}

impl Shapes {
    pub(crate) fn new(coordinates: Array, corners: Option<Array>, layout: Ragged) -> Self {
        Self { coordinates, corners, layout, trees: Arc::default() }
    }

    pub(crate) fn device(&self) -> &Device {
        self.coordinates.device()
    }

    pub(crate) fn dims(&self) -> usize {
        self.coordinates.shape()[1]
    }

    /// Builds the trees that are missing, side by side.
    pub(crate) fn index(all: &[&Self]) -> Result<()> {
        let missing: Vec<&Self> = all.iter().copied().filter(|shapes| shapes.trees.get().is_none()).collect();
        let built = match all[0].device().gpu() {
            None => cpu::build(&missing).into_iter().map(Trees::Cpu).collect(),
            Some(gpu) => missing
                .iter()
                .map(|shapes| gpu::Trees::build(gpu, shapes).map(Box::new).map(Trees::Gpu))
                .collect::<Result<Vec<_>>>()?,
        };
        for (shapes, trees) in missing.into_iter().zip(built) {
            shapes.trees.get_or_init(|| trees);
        }
        Ok(())
    }

    fn cpu_trees(&self) -> &[cpu::Tree] {
        let Some(Trees::Cpu(trees)) = self.trees.get() else { unreachable!("indexed on the CPU") };
        trees
    }

    pub(super) fn gpu_trees(&self) -> &gpu::Trees {
        let Some(Trees::Gpu(trees)) = self.trees.get() else { unreachable!("indexed on a GPU") };
        trees
    }
}

impl Search<'_> {
    pub(crate) fn run(self) -> Result<Found> {
        let (device, shape) = (self.queries.device(), [self.queries.layout.total(), self.k]);
        let len = checked_len(&shape, device)?;
        if len == 0 || self.targets.layout.total() == 0 {
            return Ok(Found {
                indices: Array::from_slice(&host::generated(len, |_| -1)?, &shape, device)?,
                distances: Array::zeros(&shape, device)?,
            });
        }
        let uses_trees = self.uses_trees();
        if uses_trees {
            Shapes::index(&[self.queries, self.targets])?;
        }
        let (mut indices, mut distances) = (Buffer::new(device, len)?, Buffer::new(device, len)?);
        match device.gpu() {
            None => {
                cpu::search(pulp::Arch::new(), self, uses_trees, indices.host_mut(), distances.host_mut())
            }
            Some(gpu) => gpu::search(gpu, self, uses_trees, &indices, &distances)?,
        }
        Ok(Found {
            indices: Array::new(indices, &shape, DType::I32),
            distances: Array::new(distances, &shape, DType::F32),
        })
    }

    /// Boxes prune little in many dimensions, and few pairs are compared sooner than sorted.
    fn uses_trees(self) -> bool {
        let Self { queries, targets, .. } = self;
        // Tests set this, so that their small clouds reach the trees on a GPU too.
        static PREFERS_TREES: LazyLock<bool> = LazyLock::new(|| std::env::var_os("FERRO3D_TREES").is_some());
        let favors_pairs = queries.device().gpu().is_some() && !*PREFERS_TREES;
        let pairs = queries.layout.total() as u64 * targets.layout.max_len() as u64;
        // Each GPU thread walks all targets, so many of those are slow however few the queries.
        let is_small = targets.layout.max_len() <= 64
            || (favors_pairs && pairs <= 1 << 26 && targets.layout.max_len() <= 8192);
        queries.corners.is_some() || targets.corners.is_some() || (queries.dims() <= 3 && !is_small)
    }
}
