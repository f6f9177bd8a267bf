//! The places, sizes and styles of a set of maps.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::style::{AlphaMode, MapStyle, PaddingMode};
use crate::Result;
use crate::array::Mirrored;
use crate::device::cached;
use crate::structures::Ragged;
use crate::structures::textures::Pyramid;

/// Describes maps whose texels follow one another in one array.
#[derive(Debug)]
pub(crate) struct MapTable {
    pub(crate) styles: Vec<MapStyle>,
    /// For each map, its first texel, its width, its height and its [`MapStyle::sampler_code`].
    pub(crate) rows: Mirrored,
    /// For each map, its [`AlphaMode::code`].
    pub(crate) alpha_codes: Mirrored,
    /// The number of texels in all maps.
    pub(super) texel_count: usize,
    pyramid: OnceLock<Pyramid>,
}

impl MapTable {
    /// Takes the `[width, height]` and the style of each map.
    pub(super) fn new(sizes: &[[usize; 2]], styles: Vec<MapStyle>) -> Result<Arc<Self>> {
        let layout = Ragged::new("maps", sizes.iter().map(|[width, height]| width * height))?;
        Ok(Self::at(layout.ranges().map(|texels| texels.start).zip(sizes.iter().copied()), styles))
    }

    /// Takes the first texel and the size of each map, and its style.
    fn at(places: impl Iterator<Item = (usize, [usize; 2])>, styles: Vec<MapStyle>) -> Arc<Self> {
        let mut rows = Vec::with_capacity(styles.len());
        let mut texel_count = 0;
        for ((start, [width, height]), style) in places.zip(&styles) {
            rows.push([start as u32, width as u32, height as u32, style.sampler_code()]);
            texel_count = start + width * height;
        }
        let alpha_codes = Vec::from_iter(styles.iter().map(|style| style.alpha.code()));
        Arc::new(Self {
            rows: Mirrored::rows(rows),
            alpha_codes: Mirrored::new(alpha_codes, &[styles.len()]),
            styles,
            texel_count,
            pyramid: OnceLock::new(),
        })
    }

    /// The same maps, after `change` has been applied to the index and the style of each.
    pub(super) fn restyled(&self, change: impl Fn(usize, MapStyle) -> MapStyle) -> Arc<Self> {
        let styles = self.styles.iter().enumerate().map(|(map, &style)| change(map, style)).collect();
        Self::at((0..self.len()).map(|map| (self.texels(map).start, self.size(map))), styles)
    }

    pub(crate) fn len(&self) -> usize {
        self.styles.len()
    }

    /// The width and the height of a map.
    pub(crate) fn size(&self, map: usize) -> [usize; 2] {
        let [_, width, height, _] = self.rows.host::<[u32; 4]>()[map];
        [width as usize, height as usize]
    }

    pub(super) fn sizes(&self) -> impl Iterator<Item = [usize; 2]> + '_ {
        (0..self.len()).map(|map| self.size(map))
    }

    /// The rows of the texels that belong to a map.
    pub(crate) fn texels(&self, map: usize) -> Range<usize> {
        let [start, width, height, _] = self.rows.host::<[u32; 4]>()[map].map(|value| value as usize);
        start..start + width * height
    }

    /// The layout of the mipmaps.
    pub(crate) fn pyramid(&self) -> Result<&Pyramid> {
        cached(&self.pyramid, || Pyramid::new(self.rows.host(), self.texel_count))
    }

    /// Whether any map has this padding along either axis.
    pub(crate) fn uses(&self, padding: PaddingMode) -> bool {
        self.styles.iter().any(|style| style.padding.contains(&padding))
    }

    /// Whether any map has an alpha mode that passes `test`.
    pub(crate) fn has_alpha(&self, test: impl Fn(AlphaMode) -> bool) -> bool {
        self.styles.iter().any(|style| test(style.alpha))
    }
}
