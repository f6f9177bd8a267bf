//! The nearest shapes found so far at each pixel of a band.
//!
//! Pixels are stored in blocks of 4 by 4, so that the pixels which SIMD lanes test together lie
//! side by side.

use pulp::Simd;

use crate::math::{Lanes, Real, Vector2, set_bits};

pub(super) const BLOCK: usize = 4;

/// The place of a pixel, whose row counts from the band's first.
#[inline(always)]
pub(super) fn place<S: Real>(pixel: Vector2<S>, width: usize) -> S {
    let side = BLOCK as f32;
    let block = Vector2::new((pixel.x * side.recip()).floor(), (pixel.y * side.recip()).floor());
    let within = pixel - block * pixel.x.constant(side);
    (block.y * width.div_ceil(BLOCK) as f32 + block.x) * (side * side) + within.y * side + within.x
}

/// Depth above shape index, so that the lesser key is the nearer shape, or the first at one depth.
#[inline(always)]
pub(super) const fn key(depth: f32, shape: u32) -> u64 {
    (depth.to_bits() as u64) << 32 | shape as u64
}

const NO_SHAPE: u32 = u32::MAX;

pub(super) trait Layers {
    fn insert(&mut self, place: usize, key: u64);

    /// Inserts one shape at consecutive places, in the lanes that are hit.
    #[inline(always)]
    fn insert_run<S: Simd>(
        &mut self,
        first: usize,
        depths: Lanes<S>,
        hits: <Lanes<S> as Real>::Mask,
        shape: u32,
    ) {
        let depths = depths.to_array();
        for lane in set_bits(hits.bits()) {
            self.insert(first + lane, key(depths[lane], shape));
        }
    }

    /// Writes the shapes of consecutive places, nearest first, and -1 in empty layers.
    fn write_run(&self, first: usize, shapes: &mut [u32]);

    /// Writes every pixel, row by row.
    #[inline(always)]
    fn write(&self, shapes: &mut [u32], width: usize) {
        let layers = self.count();
        for (row, shapes) in shapes.chunks_mut(width * layers).enumerate() {
            let mut first = (row / BLOCK * width.next_multiple_of(BLOCK) + row % BLOCK) * BLOCK;
            let mut runs = shapes.chunks_exact_mut(BLOCK * layers);
            for run in &mut runs {
                self.write_run(first, run);
                first += BLOCK * BLOCK;
            }
            self.write_run(first, runs.into_remainder());
        }
    }

    /// The number of layers, as a constant where it can be one.
    fn count(&self) -> usize;
}

pub(super) struct OneLayer<'a>(&'a mut [u64]);

impl<'a> OneLayer<'a> {
    pub(super) fn new(keys: &'a mut [u64]) -> Self {
        keys.fill(key(f32::INFINITY, NO_SHAPE));
        Self(keys)
    }
}

impl Layers for OneLayer<'_> {
    #[inline(always)]
    fn insert(&mut self, place: usize, key: u64) {
        self.0[place] = self.0[place].min(key);
    }

    #[inline(always)]
    fn insert_run<S: Simd>(
        &mut self,
        first: usize,
        depths: Lanes<S>,
        hits: <Lanes<S> as Real>::Mask,
        shape: u32,
    ) {
        // The bits of NaN are above those of infinity, so a miss changes nothing and needs no branch.
        let depths = depths.keep_if(hits, f32::NAN).to_array();
        for (nearest, depth) in self.0[first..][..Lanes::<S>::COUNT].iter_mut().zip(depths) {
            *nearest = key(depth, shape).min(*nearest);
        }
    }

    #[inline(always)]
    fn write_run(&self, first: usize, shapes: &mut [u32]) {
        if let Some(keys) = self.0.get(first..first + shapes.len()) {
            shapes.iter_mut().zip(keys).for_each(|(shape, key)| *shape = *key as u32);
        }
    }

    #[inline(always)]
    fn count(&self) -> usize {
        1
    }
}

/// A sorted list for each pixel. Only the part of it that is filled is ever touched.
pub(super) struct ManyLayers<'a> {
    keys: &'a mut [u64],
    lens: Vec<u32>,
    layers: usize,
}

impl<'a> ManyLayers<'a> {
    pub(super) fn new(keys: &'a mut [u64], layers: usize) -> Self {
        Self { lens: vec![0; keys.len() / layers], keys, layers }
    }
}

impl Layers for ManyLayers<'_> {
    #[inline(always)]
    fn insert(&mut self, place: usize, key: u64) {
        let (keys, len) = (&mut self.keys[place * self.layers..][..self.layers], self.lens[place] as usize);
        if len == keys.len() && keys[len - 1] < key {
            return;
        }
        let mut layer = len.min(keys.len() - 1);
        self.lens[place] = layer as u32 + 1;
        while layer > 0 && keys[layer - 1] > key {
            keys[layer] = keys[layer - 1];
            layer -= 1;
        }
        keys[layer] = key;
    }

    #[inline(always)]
    fn write_run(&self, first: usize, shapes: &mut [u32]) {
        shapes.fill(NO_SHAPE);
        for (shapes, place) in shapes.chunks_mut(self.layers).zip(first..) {
            let keys = &self.keys[place * self.layers..][..self.lens[place] as usize];
            shapes.iter_mut().zip(keys).for_each(|(shape, key)| *shape = *key as u32);
        }
    }

    #[inline(always)]
    fn count(&self) -> usize {
        self.layers
    }
}
