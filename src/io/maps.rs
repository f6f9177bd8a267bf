//! The images and plain colours of a model's faces.

use std::collections::HashMap;

use image::RgbaImage;

use super::{Parsed, memory};
use crate::AlphaMode;
use crate::structures::MapStyle;

/// The texture maps of a model. A plain colour is a map of one texel, so that faces of both kinds are handled alike.
#[derive(Debug, Default)]
pub(super) struct Maps {
    /// The texels of all maps, one map after another, each row by row from the top.
    pub(super) texels: Vec<[f32; 3]>,
    /// The opacity of each texel, as far as the last one that is not 1.
    pub(super) opacities: Vec<f32>,
    pub(super) list: Vec<Map>,
    /// The index in `list` of each face's map. It is empty if the faces have no colours of their own.
    pub(super) of_faces: Vec<u32>,
    /// The map of each plain colour added so far, by the bits of its RGBA and of its alpha mode.
    plain: HashMap<([u32; 4], u32), u32>,
}

#[derive(Debug)]
pub(super) struct Map {
    /// The index of its first texel in [`Maps::texels`].
    start: usize,
    /// The width and the height.
    pub(super) size: [usize; 2],
    pub(super) style: MapStyle,
}

impl Maps {
    /// Adds a map of RGBA texels, and returns its index.
    pub(super) fn add(
        &mut self,
        size: [usize; 2],
        texels: impl Iterator<Item = [f32; 4]>,
        style: MapStyle,
    ) -> Parsed<u32> {
        let start = self.texels.len();
        let end = start + size[0] * size[1];
        memory::reserve(&mut self.texels, end - start)?;
        for [red, green, blue, alpha] in texels {
            if alpha != 1.0 && style.alpha != AlphaMode::Opaque {
                let unread = end - self.texels.len();
                memory::pad(&mut self.opacities, self.texels.len(), 1.0, unread)?;
                self.opacities.push(alpha);
            }
            self.texels.push([red, green, blue]);
        }
        self.list.push(Map { start, size, style });
        Ok(self.list.len() as u32 - 1)
    }

    /// Adds an image, and returns the index of its map. `convert` gives the colour and the opacity of a texel.
    pub(super) fn add_image(
        &mut self,
        image: &RgbaImage,
        convert: impl Fn([u8; 4]) -> [f32; 4],
        style: MapStyle,
    ) -> Parsed<u32> {
        let texels = image.as_chunks::<4>().0.iter().copied().map(convert);
        self.add([image.width() as usize, image.height() as usize], texels, style)
    }

    /// Returns the one-texel map of this opaque colour, and adds it if it is new.
    pub(super) fn plain(&mut self, [red, green, blue]: [f32; 3]) -> u32 {
        self.plain_with_alpha([red, green, blue, 1.0], AlphaMode::Opaque)
    }

    /// As [`Self::plain`], for a colour with an opacity.
    pub(super) fn plain_with_alpha(&mut self, color: [f32; 4], alpha: AlphaMode) -> u32 {
        *self.plain.entry((color.map(f32::to_bits), alpha.code().to_bits())).or_insert_with(|| {
            let [red, green, blue, opacity] = color;
            let start = self.texels.len();
            if opacity != 1.0 && alpha != AlphaMode::Opaque {
                self.opacities.resize(start, 1.0);
                self.opacities.push(opacity);
            }
            self.texels.push([red, green, blue]);
            self.list.push(Map { start, size: [1, 1], style: MapStyle { alpha, ..MapStyle::default() } });
            self.list.len() as u32 - 1
        })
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

    /// The opacity of a map of one texel.
    pub(super) fn opacity(&self, map: u32) -> f32 {
        self.texel_opacity(self.list[map as usize].start)
    }

    /// The opacity of each texel of a map.
    pub(super) fn opacities_of(&self, map: u32) -> impl Iterator<Item = f32> + '_ {
        let Map { start, size: [width, height], .. } = self.list[map as usize];
        (start..start + width * height).map(|texel| self.texel_opacity(texel))
    }

    fn texel_opacity(&self, texel: usize) -> f32 {
        self.opacities.get(texel).copied().unwrap_or(1.0)
    }

    /// The maps that some face uses, in order.
    pub(super) fn used(&self) -> Vec<u32> {
        let mut is_used = vec![false; self.list.len()];
        for &map in &self.of_faces {
            is_used[map as usize] = true;
        }
        (0..self.list.len() as u32).filter(|&map| is_used[map as usize]).collect()
    }

    /// Encodes a map as a PNG file, with alpha unless the map is opaque.
    pub(super) fn to_png(&self, map: u32) -> std::io::Result<Vec<u8>> {
        let Map { start, size: [width, height], style } = self.list[map as usize];
        let kind =
            if style.alpha == AlphaMode::Opaque { image::ColorType::Rgb8 } else { image::ColorType::Rgba8 };
        let mut bytes = Vec::new();
        for (&texel, opacity) in self.texels[start..].iter().zip(self.opacities_of(map)) {
            bytes.extend(to_bytes(texel));
            if kind.has_alpha() {
                bytes.extend(to_bytes([opacity]));
            }
        }
        let mut png = std::io::Cursor::new(Vec::new());
        image::write_buffer_with_format(
            &mut png,
            &bytes,
            width as u32,
            height as u32,
            kind,
            image::ImageFormat::Png,
        )
        .map_err(std::io::Error::other)?;
        Ok(png.into_inner())
    }
}

/// Rounds a colour to 8 bits. The cast clamps values outside 0 to 1.
pub(super) fn to_bytes<const N: usize>(color: [f32; N]) -> [u8; N] {
    color.map(|value| (value * 255.0 + 0.5) as u8)
}

/// Scales an 8-bit texel to run from 0 to 1.
pub(super) fn from_bytes(texel: [u8; 4]) -> [f32; 4] {
    texel.map(|value| f32::from(value) / 255.0)
}

/// The least value that shows colours to run to 255. It is not 1, because computed colours can overshoot a little.
const LEAST_OF_8_BITS: f32 = 2.0;
/// The least value that shows colours to run to 65,535, with the same room to overshoot.
pub(super) const LEAST_OF_16_BITS: f32 = LEAST_OF_8_BITS * 255.0;

/// Scales colours to run from 0 to 1 if they appear to run to 255 or to 65,535. Files often do not say which.
pub(super) fn normalize(colors: &mut [[f32; 3]]) {
    let values = colors.as_flattened_mut();
    let finite = || values.iter().copied().filter(|value| value.is_finite());
    let greatest = finite().fold(0.0, f32::max);
    if greatest < LEAST_OF_8_BITS {
        return;
    }

    // Colours of high dynamic range can be as great as those of 16 bits, but they are not whole numbers.
    let has_16_bits =
        (LEAST_OF_16_BITS..=65_535.0).contains(&greatest) && finite().all(|value| value.fract() == 0.0);
    let full_scale = if has_16_bits { 65_535.0 } else { 255.0 };
    values.iter_mut().for_each(|value| *value /= full_scale);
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
