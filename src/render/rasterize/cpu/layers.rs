//! The depth buffer of one band, which holds the K nearest shapes found so far at each pixel (a k-buffer).
//!
//! Pixels are stored in blocks of 4 by 4, so that the pixels which SIMD lanes test together lie
//! side by side. Inserting takes only minima and maxima, so there is no branch to mispredict.

use pulp::Simd;

use crate::math::{Lanes, MAX_LANES, Real, Vector2, set_bits};

/// The side of a block, in pixels.
pub(super) const BLOCK: usize = 4;
/// The number of keys in a cache line.
const LINE: usize = 8;
/// The key of an empty layer. Its index reads as -1.
const EMPTY: Key = key(f32::INFINITY, u32::MAX);
/// Added to the bits of a depth, it keeps the key from being subnormal, which a program may have the CPU flush to
/// zero.
const DEPTH_BIAS: u32 = 1 << 20;
/// A quiet NaN. As a depth, it makes a key that is finite and greater than [`EMPTY`].
const MISSED: f32 = f32::from_bits(0x7fc0_0000);

/// The bits of a depth above those of a shape's index. The lesser key is the nearer shape, and ties go to the
/// lower index.
///
/// It is a float because AVX2 has no minimum of 64-bit integers, and positive floats order as their bits do.
pub(super) type Key = f64;
type Mask<S> = <Lanes<S> as Real>::Mask;

#[inline(always)]
const fn key(depth: f32, shape: u32) -> Key {
    Key::from_bits(((depth.to_bits() + DEPTH_BIAS) as u64) << 32 | shape as u64)
}

/// The depths, with [`MISSED`] in the lanes that miss, so that inserting those lanes changes nothing.
#[inline(always)]
fn depths_of_hits<S: Simd>(depths: Lanes<S>, hits: Mask<S>) -> [f32; MAX_LANES] {
    depths.keep_if(hits, MISSED).to_array()
}

/// The number of keys that are stored for each pixel. Several layers are padded to whole cache lines.
pub(super) fn keys_per_pixel(layers: usize) -> usize {
    if layers == 1 { 1 } else { layers.next_multiple_of(LINE) }
}

/// A pixel's *place*: its index in the blocked order of the buffer. Its row counts from the band's first.
#[inline(always)]
pub(super) fn place<S: Real>(pixel: Vector2<S>, width: usize) -> S {
    let side = BLOCK as f32;
    let block = Vector2::new((pixel.x * side.recip()).floor(), (pixel.y * side.recip()).floor());
    let within = pixel - block * pixel.x.constant(side);
    (block.y * width.div_ceil(BLOCK) as f32 + block.x) * (side * side) + within.y * side + within.x
}

/// The same as [`place`], in integers.
#[inline(always)]
pub(super) fn place_of(column: usize, row: usize, width: usize) -> usize {
    let block = row / BLOCK * width.div_ceil(BLOCK) + column / BLOCK;
    (block * BLOCK + row % BLOCK) * BLOCK + column % BLOCK
}

/// A depth buffer, with one layer or with several.
pub(super) trait Layers {
    /// Whether [`Self::hides`] is ever true.
    const CAN_HIDE: bool = false;

    /// Inserts each lane's own shape at its own place, if the lane is hit. Lanes that miss need valid places too.
    fn insert_each<S: Simd>(
        &mut self,
        places: Lanes<S>,
        depths: Lanes<S>,
        hits: Mask<S>,
        shapes: &[u32; MAX_LANES],
    );

    /// Inserts one shape at consecutive places, in the lanes that are hit.
    fn insert_run<S: Simd>(&mut self, first: usize, depths: Lanes<S>, hits: Mask<S>, shape: u32);

    /// Whether a shape that is no nearer than `depth` would change nothing in some consecutive `blocks`, from place
    /// `first` on.
    #[inline(always)]
    fn hides<S: Simd>(&self, _simd: S, _first: usize, _blocks: usize, _depth: f32) -> bool {
        false
    }

    /// Writes the shapes of every pixel in row-major order. A pixel's are nearest first, with -1 in empty layers.
    fn write(&self, shapes: &mut [u32], width: usize);
}

/// Extracts the shape index from each key.
#[inline(always)]
fn write_shapes(keys: &[Key], shapes: &mut [u32]) {
    shapes.iter_mut().zip(keys).for_each(|(shape, key)| *shape = key.to_bits() as u32);
}

/// Loads one SIMD register of keys from the start of `keys`.
#[inline(always)]
fn load<S: Simd>(keys: &[Key]) -> S::f64s {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&keys[..S::F64_LANES]))
}

#[inline(always)]
fn store<S: Simd>(lanes: S::f64s, keys: &mut [Key]) {
    keys[..S::F64_LANES].copy_from_slice(bytemuck::cast_slice(std::slice::from_ref(&lanes)));
}

/// A plain z-buffer, for K = 1.
pub(super) struct OneLayer<'a>(&'a mut [Key]);

impl<'a> OneLayer<'a> {
    pub(super) fn new(keys: &'a mut [Key]) -> Self {
        keys.fill(EMPTY);
        Self(keys)
    }
}

impl Layers for OneLayer<'_> {
    const CAN_HIDE: bool = true;

    #[inline(always)]
    fn insert_each<S: Simd>(
        &mut self,
        places: Lanes<S>,
        depths: Lanes<S>,
        hits: Mask<S>,
        shapes: &[u32; MAX_LANES],
    ) {
        let places = places.to_indices();
        let depths = depths_of_hits(depths, hits);
        for lane in 0..Lanes::<S>::COUNT {
            let key = key(depths[lane], shapes[lane]);
            let nearest = &mut self.0[places[lane] as usize];
            // Unlike `f64::min`, this is one instruction.
            *nearest = if key < *nearest { key } else { *nearest };
        }
    }

    #[inline(always)]
    fn insert_run<S: Simd>(&mut self, first: usize, depths: Lanes<S>, hits: Mask<S>, shape: u32) {
        let simd = depths.simd();
        let nearest = &mut self.0[first..first + Lanes::<S>::COUNT];
        let mut keys = [0.0; MAX_LANES];
        keys.iter_mut().zip(depths_of_hits(depths, hits)).for_each(|(own, depth)| *own = key(depth, shape));
        for at in (0..Lanes::<S>::COUNT).step_by(S::F64_LANES) {
            store::<S>(simd.min_f64s(load::<S>(&keys[at..]), load::<S>(&nearest[at..])), &mut nearest[at..]);
        }
    }

    #[inline(always)]
    fn hides<S: Simd>(&self, simd: S, first: usize, blocks: usize, depth: f32) -> bool {
        let mut farthest = simd.splat_f64s(0.0);
        for block in self.0[first..].as_chunks::<{ BLOCK * BLOCK }>().0.iter().take(blocks) {
            for at in (0..block.len()).step_by(S::F64_LANES) {
                farthest = simd.max_f64s(farthest, load::<S>(&block[at..]));
            }
        }
        simd.reduce_max_f64s(farthest) < key(depth, 0)
    }

    #[inline(always)]
    fn write(&self, shapes: &mut [u32], width: usize) {
        for (row, shapes) in shapes.chunks_mut(width).enumerate() {
            let blocks = self.0[place_of(0, row - row % BLOCK, width)..].as_chunks::<{ BLOCK * BLOCK }>().0;
            let own_part = row % BLOCK * BLOCK..row % BLOCK * BLOCK + BLOCK;
            // With its length known, a whole run compiles to one shuffle.
            let (runs, rest) = shapes.as_chunks_mut::<BLOCK>();
            runs.iter_mut().zip(blocks).for_each(|(run, block)| write_shapes(&block[own_part.clone()], run));
            if !rest.is_empty() {
                write_shapes(&blocks[runs.len()][own_part], rest);
            }
        }
    }
}

/// A sorted list of keys for each pixel, padded to whole cache lines.
pub(super) struct ManyLayers<'a> {
    lines: &'a mut [[Key; LINE]],
    lines_per_pixel: usize,
    layers: usize,
}

impl<'a> ManyLayers<'a> {
    pub(super) fn new(keys: &'a mut [Key], layers: usize) -> Self {
        keys.fill(EMPTY);
        Self { lines: keys.as_chunks_mut().0, lines_per_pixel: layers.div_ceil(LINE), layers }
    }

    /// Inserts a key into a pixel's list. Each line passes its last key on to the next, until one was not full.
    #[inline(always)]
    fn insert<S: Simd>(&mut self, simd: S, place: usize, key: Key) {
        let mut before = 0.0;
        for line in &mut self.lines[place * self.lines_per_pixel..][..self.lines_per_pixel] {
            before = insert_in_line(simd, line, before, key);
            if before == EMPTY {
                break;
            }
        }
    }
}

/// Inserts `key` into a sorted line without branches: each entry becomes the median of itself, its predecessor
/// and `key`. `before` is the predecessor of the first entry. Returns the old last entry.
#[inline(always)]
fn insert_in_line<S: Simd>(simd: S, line: &mut [Key; LINE], before: Key, key: Key) -> Key {
    let old = *line;
    let [a, b, c, d, e, f, g, last] = old;
    let shifted = [before, a, b, c, d, e, f, g];
    let key = simd.splat_f64s(key);
    for at in (0..LINE).step_by(S::F64_LANES) {
        let nearer = simd.min_f64s(key, load::<S>(&old[at..]));
        store::<S>(simd.max_f64s(load::<S>(&shifted[at..]), nearer), &mut line[at..]);
    }
    last
}

impl Layers for ManyLayers<'_> {
    #[inline(always)]
    fn insert_each<S: Simd>(
        &mut self,
        places: Lanes<S>,
        depths: Lanes<S>,
        hits: Mask<S>,
        shapes: &[u32; MAX_LANES],
    ) {
        let simd = depths.simd();
        let places = places.to_indices();
        let depths = depths_of_hits(depths, hits);
        if self.lines_per_pixel == 1 {
            // With one line, inserting the misses too is cheaper than branching on them.
            for lane in 0..Lanes::<S>::COUNT {
                let line = &mut self.lines[places[lane] as usize];
                insert_in_line(simd, line, 0.0, key(depths[lane], shapes[lane]));
            }
        } else {
            for lane in set_bits(hits.bits()) {
                self.insert(simd, places[lane] as usize, key(depths[lane], shapes[lane]));
            }
        }
    }

    #[inline(always)]
    fn insert_run<S: Simd>(&mut self, first: usize, depths: Lanes<S>, hits: Mask<S>, shape: u32) {
        let simd = depths.simd();
        let depths = depths.to_array();
        for lane in set_bits(hits.bits()) {
            self.insert(simd, first + lane, key(depths[lane], shape));
        }
    }

    #[inline(always)]
    fn write(&self, shapes: &mut [u32], width: usize) {
        for (row, shapes) in shapes.chunks_mut(width * self.layers).enumerate() {
            for (column, shapes) in shapes.chunks_mut(self.layers).enumerate() {
                let place = place_of(column, row, width);
                let lines = &self.lines[place * self.lines_per_pixel..][..self.lines_per_pixel];
                let (whole, rest) = shapes.as_chunks_mut::<LINE>();
                whole.iter_mut().zip(lines).for_each(|(shapes, line)| write_shapes(line, shapes));
                write_shapes(&lines[lines.len() - 1], rest);
            }
        }
    }
}
