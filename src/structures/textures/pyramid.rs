//! The layout of mipmaps. Their values are made when they are sampled, since texels may be being fitted.

use crate::Result;
use crate::array::Mirrored;
use crate::structures::Ragged;

/// Each level halves every map of the one before, until all are one texel.
#[derive(Debug)]
pub(crate) struct Pyramid {
    /// The rows of [`TexturesUv::maps`](super::TexturesUv), level after level, with the texels of
    /// all levels counted as one array.
    pub(crate) maps: Mirrored,
    /// For each level but the first, the texels of each map.
    pub(crate) levels: Vec<Ragged>,
}

impl Pyramid {
    pub(super) fn new(first: &[[u32; 4]], texels: usize) -> Result<Self> {
        let (mut maps, mut levels, mut end) = (first.to_vec(), Vec::new(), texels);
        loop {
            let previous = maps[maps.len() - first.len()..].to_vec();
            if previous.iter().all(|&[_, width, height, _]| width * height == 1) {
                return Ok(Self { maps: Mirrored::rows(maps), levels });
            }
            let halved = previous
                .iter()
                .map(|&[_, width, height, mode]| [(width / 2).max(1), (height / 2).max(1), mode]);
            let level =
                Ragged::new("maps", halved.clone().map(|[width, height, _]| (width * height) as usize))?;
            maps.extend(
                halved
                    .zip(level.ranges())
                    .map(|([width, height, mode], own)| [(end + own.start) as u32, width, height, mode]),
            );
            end += level.total();
            levels.push(level);
        }
    }
}
