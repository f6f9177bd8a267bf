//! Kernel maps: which row of one set of voxels lies at each offset from each row of another.

use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::array::{Array, GatherTable};
use crate::device::cached;
use crate::primitives::sort;

/// The pairs of voxels `(c, c + offset)`, where `c` is among the centres and `c + offset` among the neighbours.
#[derive(Debug)]
pub(super) struct VoxelPairs {
    centers: Array,
    neighbors: Array,
    /// The kernel's offsets, flattened from `[K, 1 + D]`.
    pub(super) offsets: Vec<i32>,
    /// Whether one table serves both directions, with its columns reversed for the second. That holds if the centres
    /// are the neighbours, and offset `K - 1 - k` is minus offset `k`.
    is_symmetric: bool,
    /// The neighbours of each centre, and the centres of each neighbour. Each table is made at first use.
    tables: [OnceLock<Array>; 2],
}

/// A [`VoxelPairs`] with a direction: features flow from the neighbours to the centres or, if transposed, back.
#[derive(Clone, Debug)]
pub(super) struct KernelMap {
    map: Arc<VoxelPairs>,
    is_transposed: bool,
}

impl VoxelPairs {
    /// Without `centers`, the neighbours are the centres too.
    pub(super) fn new(centers: Option<&Array>, neighbors: &Array, offsets: Vec<i32>) -> Self {
        let rows = || offsets.chunks(neighbors.shape()[1]);
        let is_symmetric = centers.is_none()
            && rows().flatten().zip(rows().rev().flatten()).all(|(offset, mirrored)| *offset == -mirrored);
        let (centers, neighbors) = (centers.unwrap_or(neighbors).clone(), neighbors.clone());
        Self { centers, neighbors, offsets, is_symmetric, tables: Default::default() }
    }
}

impl KernelMap {
    /// The map from the neighbours to the centres.
    pub(super) fn new(map: Arc<VoxelPairs>) -> Self {
        Self { map, is_transposed: false }
    }

    pub(super) fn reversed(&self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self.clone() }
    }

    /// The number of offsets.
    pub(super) fn volume(&self) -> usize {
        self.map.offsets.len() / self.map.centers.shape()[1]
    }

    /// Returns `[results, K]` source rows for this direction, with -1 where there is no voxel at an offset.
    pub(super) fn table(&self) -> Result<GatherTable> {
        let VoxelPairs { centers, neighbors, offsets, is_symmetric, tables } = &*self.map;
        let needs_reverse_table = self.is_transposed && !is_symmetric;
        let sources = if needs_reverse_table {
            cached(&tables[1], || {
                let negated = Vec::from_iter(offsets.iter().map(|offset| -offset));
                sort::find(centers, neighbors, &negated)
            })?
        } else {
            cached(&tables[0], || sort::find(neighbors, centers, offsets))?
        };
        Ok(GatherTable { sources: sources.clone(), is_mirrored: self.is_transposed && *is_symmetric })
    }
}
