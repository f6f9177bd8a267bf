//! Draws the faces of one band. Small faces are drawn side by side, one in each SIMD lane; a large
//! face has all the lanes, each on a pixel of its own.

use pulp::{Arch, Simd, WithSimd};

use super::View;
use super::layers::{Layers, ManyLayers, OneLayer, key};
use crate::device::Buffer;
use crate::math::{Lanes, MAX_LANES, Real, Vector2, set_bits};
use crate::render::rasterize::face::{Bounds, FACE_LEN, Face};
use crate::render::rasterize::rules::Rules;
use crate::{Device, Result};

/// The most pixels in the bounds of a face that counts as small.
const SMALL: f32 = 12.0;

pub(super) fn draw(
    arch: Arch,
    view: View<'_>,
    band: usize,
    faces: &[u32],
    nearest: &mut [u32],
    device: &Device,
) -> Result<()> {
    if faces.is_empty() {
        nearest.fill(u32::MAX);
        return Ok(());
    }
    // One word is spare, to align the keys.
    let mut scratch = Buffer::new(device, 2 * nearest.len() + 1)?;
    let keys = &mut bytemuck::pod_align_to_mut::<_, u64>(scratch.host_mut()).1[..nearest.len()];
    let first_row = band << view.band_shift;
    match view.settings.layers {
        1 => Band { view, first_row, faces, layers: OneLayer::new(keys), nearest }.dispatch(arch),
        layers => {
            Band { view, first_row, faces, layers: ManyLayers::new(keys, layers), nearest }.dispatch(arch)
        }
    }
    Ok(())
}

struct Band<'a, L> {
    view: View<'a>,
    first_row: usize,
    faces: &'a [u32],
    layers: L,
    nearest: &'a mut [u32],
}

struct Specialized<'a, L, const CUTS: bool, const BLURS: bool>(Band<'a, L>);

impl<L: Layers, const CUTS: bool, const BLURS: bool> WithSimd for Specialized<'_, L, CUTS, BLURS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let rules = self.0.view.rules::<S, CUTS, BLURS>(simd);
        for group in self.0.faces.chunks(Lanes::<S>::COUNT) {
            self.0.draw_group(simd, group, &rules);
        }
        self.0.layers.write(self.0.nearest);
    }
}

impl<L: Layers> Band<'_, L> {
    fn dispatch(self, arch: Arch) {
        match (self.view.settings.z_clip.is_some(), self.view.settings.blur_radius > 0.0) {
            (false, false) => arch.dispatch(Specialized::<L, false, false>(self)),
            (false, true) => arch.dispatch(Specialized::<L, false, true>(self)),
            (true, false) => arch.dispatch(Specialized::<L, true, false>(self)),
            (true, true) => arch.dispatch(Specialized::<L, true, true>(self)),
        }
    }

    #[inline(always)]
    fn draw_group<S: Simd>(&mut self, simd: S, group: &[u32], rules: &Rules<Lanes<S>>) {
        let (mut ids, mut corners) = ([0; MAX_LANES], [[0; 3]; MAX_LANES]);
        for ((id, corners), &face) in ids.iter_mut().zip(&mut corners).zip(group) {
            (*id, *corners) = (face, self.view.corners[face as usize]);
        }
        let faces = self.view.load(simd, &corners[..group.len()], rules);
        let Bounds { mut first, mut last } = faces.bounds(rules);
        first.y = first.y.max(Lanes::splat(simd, self.first_row as f32));
        last.y = last.y.min(Lanes::splat(simd, (self.first_row + (1 << self.view.band_shift) - 1) as f32));
        let (is_seen, area) = (first.y.at_most(last.y), (last.x - first.x + 1.0) * (last.y - first.y + 1.0));
        let is_small = area.at_most(Lanes::splat(simd, SMALL));

        let (mut pixel, mut is_walking) = (first, is_seen & is_small);
        while is_walking.bits() != 0 {
            self.test(&faces, &ids, pixel, is_walking, rules);
            let wraps = last.x.at_most(pixel.x);
            pixel = Vector2::select(
                wraps,
                Vector2::new(first.x, pixel.y + 1.0),
                Vector2::new(pixel.x + 1.0, pixel.y),
            );
            is_walking = is_walking & pixel.y.at_most(last.y);
        }

        let large = (is_seen & !is_small).bits();
        if large != 0 {
            let mut values = [[0.0; MAX_LANES]; FACE_LEN];
            for (values, lanes) in values.iter_mut().zip(faces.to_array()) {
                *values = lanes.to_array();
            }
            let limits = [first.x.to_array(), first.y.to_array(), last.x.to_array(), last.y.to_array()];
            for lane in set_bits(large) {
                let face = Face::from_values(
                    #[inline(always)]
                    |at| Lanes::splat(simd, values[at][lane]),
                    rules,
                );
                let limits = [limits[0][lane], limits[1][lane], limits[2][lane], limits[3][lane]];
                self.draw_large(simd, &face, ids[lane], limits, rules);
            }
        }
    }

    /// Covers the bounds with blocks of pixels, four wide and as tall as the lanes allow.
    #[inline(always)]
    fn draw_large<S: Simd>(
        &mut self,
        simd: S,
        face: &Face<Lanes<S>>,
        id: u32,
        limits: [f32; 4],
        rules: &Rules<Lanes<S>>,
    ) {
        let [left, top, right, bottom] = limits;
        let width = Lanes::<S>::COUNT.min(4) as f32;
        let down = (Lanes::ramp(simd) * width.recip()).floor();
        let across = Lanes::ramp(simd) - down * width;
        let mut y = top;
        while y <= bottom {
            let mut x = left;
            while x <= right {
                let pixel = Vector2::new(across + x, down + y);
                let in_bounds =
                    pixel.x.at_most(Lanes::splat(simd, right)) & pixel.y.at_most(Lanes::splat(simd, bottom));
                self.test(face, &[id; MAX_LANES], pixel, in_bounds, rules);
                x += width;
            }
            y += Lanes::<S>::COUNT as f32 / width;
        }
    }

    /// Tests each active lane's face at its pixel.
    #[inline(always)]
    fn test<S: Simd>(
        &mut self,
        faces: &Face<Lanes<S>>,
        ids: &[u32; MAX_LANES],
        pixel: Vector2<Lanes<S>>,
        is_active: <Lanes<S> as Real>::Mask,
        rules: &Rules<Lanes<S>>,
    ) {
        let sample = faces.sample(rules.pixel_center(pixel.x, pixel.y), rules);
        let places =
            ((pixel.y - self.first_row as f32) * self.view.settings.width as f32 + pixel.x).to_indices();
        let depths = sample.depth.to_array();
        for lane in set_bits((sample.is_kept & is_active).bits()) {
            self.layers.insert(places[lane] as usize, key(depths[lane], ids[lane]));
        }
    }
}
