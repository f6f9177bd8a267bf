//! The images and plain colours of a model's faces.

use std::collections::HashMap;

use image::RgbImage;

use super::{Parsed, text};
use crate::PaddingMode;

#[derive(Debug, Default)]
pub(super) struct Maps {
    /// Every map, row by row from the top.
    pub(super) texels: Vec<[f32; 3]>,
    pub(super) list: Vec<Map>,
    /// The map of each face, or nothing if the faces have no colours of their own.
    pub(super) of_faces: Vec<u32>,
    plain: HashMap<[u32; 3], u32>,
}

#[derive(Debug)]
pub(super) struct Map {
    start: usize,
    pub(super) size: [usize; 2],
    pub(super) padding: PaddingMode,
}

impl Maps {
    /// Adds a map, and returns its index.
    pub(super) fn add(
        &mut self,
        size: [usize; 2],
        texels: impl Iterator<Item = [f32; 3]>,
        padding: PaddingMode,
    ) -> u32 {
        self.list.push(Map { start: self.texels.len(), size, padding });
        self.texels.extend(texels);
        self.list.len() as u32 - 1
    }

    pub(super) fn add_image(
        &mut self,
        image: &RgbImage,
        tint: [f32; 3],
        padding: PaddingMode,
    ) -> Parsed<u32> {
        self.texels.try_reserve(image.len() / 3).map_err(|_| text::no_memory())?;
        let texels = image
            .as_chunks::<3>()
            .0
            .iter()
            .map(|texel| [0, 1, 2].map(|at| f32::from(texel[at]) / 255.0 * tint[at]));
        Ok(self.add([image.width() as usize, image.height() as usize], texels, padding))
    }

    /// The map of one texel that has this colour.
    pub(super) fn plain(&mut self, color: [f32; 3]) -> u32 {
        if let Some(&map) = self.plain.get(&color.map(f32::to_bits)) {
            return map;
        }
        let map = self.add([1, 1], [color].into_iter(), PaddingMode::Border);
        *self.plain.entry(color.map(f32::to_bits)).or_insert(map)
    }

    pub(super) fn paint_faces(&mut self, colors: impl IntoIterator<Item = [f32; 3]>) {
        self.of_faces = colors.into_iter().map(|color| self.plain(color)).collect();
    }

    pub(super) fn is_image(&self, map: u32) -> bool {
        self.list[map as usize].size != [1, 1]
    }

    pub(super) fn has_images(&self) -> bool {
        self.list.iter().any(|map| map.size != [1, 1])
    }

    /// The colour of a map of one texel.
    pub(super) fn color(&self, map: u32) -> [f32; 3] {
        self.texels[self.list[map as usize].start]
    }

    /// The maps that some face uses, in order.
    pub(super) fn used(&self) -> Vec<u32> {
        let mut is_used = vec![false; self.list.len()];
        self.of_faces.iter().for_each(|&map| is_used[map as usize] = true);
        (0..self.list.len() as u32).filter(|&map| is_used[map as usize]).collect()
    }

    pub(super) fn to_png(&self, map: u32) -> std::io::Result<Vec<u8>> {
        let Map { start, size: [width, height], .. } = self.list[map as usize];
        let bytes =
            Vec::from_iter(self.texels[start..][..width * height].iter().flat_map(|&texel| to_bytes(texel)));
        let mut png = std::io::Cursor::new(Vec::new());
        image::write_buffer_with_format(
            &mut png,
            &bytes,
            width as u32,
            height as u32,
            image::ColorType::Rgb8,
            image::ImageFormat::Png,
        )
        .map_err(std::io::Error::other)?;
        Ok(png.into_inner())
    }
}

pub(super) fn to_bytes(color: [f32; 3]) -> [u8; 3] {
    color.map(|value| (value * 255.0 + 0.5) as u8)
}

/// Files give colours from 0 to 1 or from 0 to 255, and often do not say which.
pub(super) fn normalize(colors: &mut [[f32; 3]]) {
    // Colours that were computed can overshoot 1 a little.
    if colors.as_flattened().iter().any(|&value| value >= 2.0) {
        colors.as_flattened_mut().iter_mut().for_each(|value| *value /= 255.0);
    }
}

/// Normalizes colours that only some of `count` things were given. The others are missing from the end or
/// are NaN, and become white.
pub(super) fn complete(colors: &mut Vec<[f32; 3]>, count: usize) {
    if !colors.is_empty() {
        normalize(colors);
        colors.resize(count, [1.0; 3]);
        colors.iter_mut().filter(|color| color[0].is_nan()).for_each(|color| *color = [1.0; 3]);
    }
}
