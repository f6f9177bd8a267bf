//! Kernel maps: which row of one set of voxels lies at each offset from each row of another.

use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::array::{Array, GatherTable};
use crate::device::cached;
use crate::primitives::sort;

/// The pairs `(c, c + offset)`, with `c` among the centres. Each direction's table is made at first use.
#[derive(Debug)]
pub(super) struct VoxelPairs {
    centers: Array,
    neighbors: Array,
    /// `[K, 1 + D]`.
    pub(super) offsets: Vec<i32>,
    /// Whether the one table serves both directions, with its columns reversed for the second.
    is_symmetric: bool,
    tables: [OnceLock<Array>; 2],
}

/// A [`VoxelPairs`], and the direction in which features cross it.
#[derive(Clone, Debug)]
pub(super) struct KernelMap {
    map: Arc<VoxelPairs>,
    is_transposed: bool,
}

impl VoxelPairs {
    /// Without `centers`, they are the neighbours themselves.
    pub(super) fn new(centers: Option<&Array>, neighbors: &Array, offsets: Vec<i32>) -> Self {
        let rows = || offsets.chunks(neighbors.shape()[1]);
        let is_symmetric = centers.is_none()
            && rows().flatten().zip(rows().rev().flatten()).all(|(offset, mirrored)| *offset == -mirrored);
        let (centers, neighbors) = (centers.unwrap_or(neighbors).clone(), neighbors.clone());
        Self { centers, neighbors, offsets, is_symmetric, tables: Default::default() }
    }
}

impl KernelMap {
    /// From the neighbours to the centres.
    pub(super) fn new(map: Arc<VoxelPairs>) -> Self {
        Self { map, is_transposed: false }
    }

    pub(super) fn reversed(&self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self.clone() }
    }

    pub(super) fn volume(&self) -> usize {
        self.map.offsets.len() / self.map.centers.shape()[1]
    }

    pub(super) fn table(&self) -> Result<GatherTable> {
        let VoxelPairs { centers, neighbors, offsets, is_symmetric, tables } = &*self.map;
        let looks_back = self.is_transposed && !is_symmetric;
        let sources = cached(&tables[usize::from(looks_back)], || match looks_back {
            true => sort::find(centers, neighbors, &Vec::from_iter(offsets.iter().map(|offset| -offset))),
            false => sort::find(neighbors, centers, offsets),
        })?;
        Ok(GatherTable { sources: sources.clone(), is_mirrored: self.is_transposed && *is_symmetric })
    }
}
