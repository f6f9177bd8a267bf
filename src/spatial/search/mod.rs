//! Exact search for the nearest points or faces. It is tuned by hand for each back end, and has no gradient.
//!
//! Both sides are sorted into bounding volume hierarchies: the targets so that they can be pruned, and the
//! queries so that those which run side by side take the same path. Candidates are ordered by a *key*, which is
//! their distance and then their index. Each box knows its least index, so even a cloud of duplicates is pruned.

pub(super) mod cpu;
pub(super) mod gpu;
pub(super) mod triangle;

pub(super) use gpu::LEAF as GPU_LEAF;

use std::sync::{Arc, LazyLock, OnceLock};

use crate::Result;
use crate::array::{Array, DType, checked_len};
use crate::device::{Buffer, Device, host};
use crate::structures::Ragged;

/// The number of axes that the boxes of a tree have.
pub(super) const TREE_DIMS: usize = 3;
/// Up to this many targets in an element, brute force beats a tree on any device.
const MAX_BRUTE_TARGETS: usize = 64;
/// On a GPU, brute force also wins up to this many pairs of a query and a target.
const MAX_GPU_BRUTE_PAIRS: u64 = 1 << 26;
/// Each GPU thread visits every target, so with more targets than this it is slow however few the queries are.
const MAX_GPU_BRUTE_TARGETS: usize = 8192;

/// A batch of points or of faces.
///
/// They are finite on the CPU. On a GPU their check may be deferred, so a search must stay inside its arrays whatever
/// they hold. The kernels' `comes_before` therefore orders positions by their bits, NaN included, so that the ranks of
/// a sort are always a permutation.
#[derive(Clone)]
pub(crate) struct Shapes {
    /// `[rows, D]`: the points, or the vertices of the faces.
    pub(crate) coordinates: Array,
    /// For faces, the `[total, 3]` indices of their corners in `coordinates`.
    pub(crate) corners: Option<Array>,
    pub(crate) layout: Ragged,
    /// The trees are built on first use, and shared by clones.
    trees: Arc<OnceLock<Trees>>,
}

enum Trees {
    Cpu(Vec<cpu::Tree>),
    Gpu(Box<gpu::Trees>),
}

/// What "nearest" means.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rule {
    /// Whether to use the L1 distance in place of the squared L2 one. It applies only to points.
    pub(crate) manhattan: bool,
    /// Counts all targets within this squared radius as equally near, and the others as absent.
    pub(crate) ball: Option<f32>,
    /// Faces with less area than this count as their three edges.
    pub(crate) min_triangle_area: f32,
}

/// For each packed query, its K nearest packed targets in order. Absent neighbours have index -1 and distance 0.
pub(crate) struct Found {
    pub(crate) indices: Array,
    pub(crate) distances: Array,
}

/// One search. At most one side may be faces. Targets with a batch size of one serve every element of the queries.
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

    /// Builds the trees of those batches that have none yet. The CPU builds them all in parallel.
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

    /// The tree of each element. [`Self::index`] must have run on the CPU.
    pub(super) fn cpu_trees(&self) -> &[cpu::Tree] {
        let Some(Trees::Cpu(trees)) = self.trees.get() else { unreachable!("indexed on the CPU") };
        trees
    }

    /// The batch's trees. [`Self::index`] must have run on a GPU.
    pub(super) fn gpu_trees(&self) -> &gpu::Trees {
        let Some(Trees::Gpu(trees)) = self.trees.get() else { unreachable!("indexed on a GPU") };
        trees
    }
}

impl Search<'_> {
    pub(crate) fn run(self) -> Result<Found> {
        let device = self.queries.device();
        let shape = [self.queries.layout.total(), self.k];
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

        let mut indices = Buffer::new(device, len)?;
        let mut distances = Buffer::new(device, len)?;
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

    /// Chooses between trees and brute force. Boxes prune little in many dimensions, and for small clouds
    /// comparing all pairs is quicker than sorting. Faces always use trees.
    fn uses_trees(self) -> bool {
        // Tests set this, so that their small clouds reach the trees on a GPU too.
        static PREFERS_TREES: LazyLock<bool> = LazyLock::new(|| std::env::var_os("FERRO3D_TREES").is_some());

        let Self { queries, targets, .. } = self;
        let most_targets = targets.layout.max_len();
        let pairs = queries.layout.total() as u64 * most_targets as u64;
        let favors_pairs = queries.device().gpu().is_some() && !*PREFERS_TREES;
        let is_small = most_targets <= MAX_BRUTE_TARGETS
            || (favors_pairs && pairs <= MAX_GPU_BRUTE_PAIRS && most_targets <= MAX_GPU_BRUTE_TARGETS);

        let has_faces = queries.corners.is_some() || targets.corners.is_some();
        has_faces || (queries.dims() <= TREE_DIMS && !is_small)
    }
}
