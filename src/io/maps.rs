//! The images and plain colours of a model's faces.

use std::collections::HashMap;

use image::RgbImage;

use super::{Parsed, text};
use crate::PaddingMode;

/// The texture maps of a model. A plain colour is a map of one texel, so that faces of both kinds are handled alike.
#[derive(Debug, Default)]
pub(super) struct Maps {
    /// The texels of all maps, one map after another, each row by row from the top.
    pub(super) texels: Vec<[f32; 3]>,
    pub(super) list: Vec<Map>,
    /// The index in `list` of each face's map. It is empty if the faces have no colours of their own.
    pub(super) of_faces: Vec<u32>,
    /// The map of each plain colour added so far, by the colour's bits.
    plain: HashMap<[u32; 3], u32>,
}

#[derive(Debug)]
pub(super) struct Map {
    /// The index of its first texel in [`Maps::texels`].
    start: usize,
    /// The width and the height.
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

    /// Adds an image, multiplied by `tint`, and returns the index of its map.
    pub(super) fn add_image(
        &mut self,
        image: &RgbImage,
        tint: [f32; 3],
        padding: PaddingMode,
    ) -> Parsed<u32> {
        self.texels.try_reserve(image.len() / 3).map_err(|_| text::no_memory())?;
        let tinted =
            |texel: &[u8; 3]| [0, 1, 2].map(|channel| f32::from(texel[channel]) / 255.0 * tint[channel]);
        let texels = image.as_chunks::<3>().0.iter().map(tinted);
        Ok(self.add([image.width() as usize, image.height() as usize], texels, padding))
    }

    /// Returns the one-texel map of this colour, and adds it if it is new.
    pub(super) fn plain(&mut self, color: [f32; 3]) -> u32 {
        let bits = color.map(f32::to_bits);
        if let Some(&map) = self.plain.get(&bits) {
            return map;
        }
        let map = self.add([1, 1], [color].into_iter(), PaddingMode::Border);
        self.plain.insert(bits, map);
        map
    }

    /// Gives each face a plain colour.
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
        for &map in &self.of_faces {
            is_used[map as usize] = true;
        }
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

/// Rounds a colour to 8 bits. The cast clamps values outside 0 to 1.
pub(super) fn to_bytes(color: [f32; 3]) -> [u8; 3] {
    color.map(|value| (value * 255.0 + 0.5) as u8)
}

/// Scales colours to run from 0 to 1 if they appear to run to 255. Files use either range, and often do not say which.
pub(super) fn normalize(colors: &mut [[f32; 3]]) {
    // The threshold is 2, because computed colours can overshoot 1 a little.
    if colors.as_flattened().iter().any(|&value| value >= 2.0) {
        colors.as_flattened_mut().iter_mut().for_each(|value| *value /= 255.0);
    }
}

/// Normalizes the colours of `count` vertices or faces, and makes those that the file gave no colour white.
///
/// A colour that was not given is NaN, or is missing from the end. An empty list stays empty.
pub(super) fn complete(colors: &mut Vec<[f32; 3]>, count: usize) {
    if !colors.is_empty() {
        normalize(colors);
        colors.resize(count, [1.0; 3]);
        colors.iter_mut().filter(|color| color[0].is_nan()).for_each(|color| *color = [1.0; 3]);
    }
}
