//! The nearest faces found so far at each pixel of a band.

/// Depth above face index, so that the lesser key is the nearer face, or the first at one depth.
#[inline(always)]
pub(super) fn key(depth: f32, face: u32) -> u64 {
    u64::from(depth.to_bits()) << 32 | u64::from(face)
}

/// Its face index reads as -1.
const EMPTY: u64 = u64::MAX;

pub(super) trait Layers {
    fn insert(&mut self, pixel: usize, key: u64);

    /// Writes each pixel's faces, nearest first, and -1 in empty layers.
    fn write(&self, faces: &mut [u32]);
}

pub(super) struct OneLayer<'a>(&'a mut [u64]);

impl<'a> OneLayer<'a> {
    pub(super) fn new(keys: &'a mut [u64]) -> Self {
        keys.fill(EMPTY);
        Self(keys)
    }
}

impl Layers for OneLayer<'_> {
    #[inline(always)]
    fn insert(&mut self, pixel: usize, key: u64) {
        self.0[pixel] = self.0[pixel].min(key);
    }

    #[inline(always)]
    fn write(&self, faces: &mut [u32]) {
        faces.iter_mut().zip(&*self.0).for_each(|(face, key)| *face = *key as u32);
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
    fn insert(&mut self, pixel: usize, key: u64) {
        let (keys, len) = (&mut self.keys[pixel * self.layers..][..self.layers], self.lens[pixel] as usize);
        if len == keys.len() && keys[len - 1] < key {
            return;
        }
        let mut place = len.min(keys.len() - 1);
        self.lens[pixel] = place as u32 + 1;
        while place > 0 && keys[place - 1] > key {
            keys[place] = keys[place - 1];
            place -= 1;
        }
        keys[place] = key;
    }

    #[inline(always)]
    fn write(&self, faces: &mut [u32]) {
        faces.fill(EMPTY as u32);
        for ((faces, keys), &len) in
            faces.chunks_mut(self.layers).zip(self.keys.chunks(self.layers)).zip(&self.lens)
        {
            faces.iter_mut().zip(&keys[..len as usize]).for_each(|(face, key)| *face = *key as u32);
        }
    }
}
