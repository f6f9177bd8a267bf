//! The layout of mipmaps. Their texels are computed whenever they are sampled, since the maps may be under
//! optimisation.

use crate::Result;
use crate::array::Mirrored;
use crate::structures::Ragged;

/// The mipmap levels of a set of maps. Each level halves the width and the height of every map, until all are one
/// texel.
#[derive(Debug)]
pub(crate) struct Pyramid {
    /// Each map's first texel, width, height and sampler code, level after level. Texels are numbered as if all
    /// levels were one array.
    pub(crate) maps: Mirrored,
    /// For each level after the first, the texels that belong to each map.
    pub(crate) levels: Vec<Ragged>,
}

impl Pyramid {
    /// Lays out the levels below `first`, the full-size maps, which have `texels` texels in all.
    pub(in crate::structures) fn new(first: &[[u32; 4]], texels: usize) -> Result<Self> {
        let mut maps = first.to_vec();
        let mut levels = Vec::new();
        let mut level_start = texels;

        let mut current = first.to_vec();
        while current.iter().any(|&[_, width, height, _]| width * height != 1) {
            for [_, width, height, _] in &mut current {
                *width = (*width / 2).max(1);
                *height = (*height / 2).max(1);
            }
            let level =
                Ragged::new("maps", current.iter().map(|&[_, width, height, _]| (width * height) as usize))?;
            for ([start, ..], range) in current.iter_mut().zip(level.ranges()) {
                *start = (level_start + range.start) as u32;
            }

            maps.extend_from_slice(&current);
            level_start += level.total();
            levels.push(level);
        }
        Ok(Self { maps: Mirrored::rows(maps), levels })
    }

    /// Whether some map has an odd width or height above 1 at a level that is not the last.
    pub(crate) fn has_odd_sides(&self, level: usize) -> bool {
        let count = self.levels[level].len();
        let is_odd = |side: u32| side > 1 && side % 2 == 1;
        let maps = &self.maps.host::<[u32; 4]>()[level * count..][..count];
        maps.iter().any(|&[_, width, height, _]| is_odd(width) || is_odd(height))
    }
}
