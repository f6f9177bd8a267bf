//! Seeded random numbers that are the same on every back end.

use crate::array::{Data, checked_len, forward_only};
use crate::formula::{Float, Int, Outputs, Params, Recorder, Uniform, element_index};
use crate::math::Real;
use crate::{Device, Result};

/// A seeded source of random numbers. It is not for cryptography.
///
/// It is counter-based: each call takes a fresh key, and each value is a hash of that key and the value's index. So
/// values are made on the device, and do not depend on the back end or on the number of threads.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let draw = |seed| Rng::new(seed).uniform::<Array>(&[4], &Device::cpu())?.to_vec::<f32>();
/// assert_eq!(draw(7)?, draw(7)?);
/// assert!(draw(7)?.iter().all(|value| (0.0..1.0).contains(value)));
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    /// Starts the sequence that this seed determines.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// Draws values uniformly from 0 up to, but not including, 1.
    ///
    /// # Errors
    ///
    /// Fails if the shape is too large for the device.
    pub fn uniform<A: Data>(&mut self, shape: &[usize], device: &Device) -> Result<A> {
        let count = checked_len(shape, device)?;
        RandomUniformArgs { key: self.next_key() }.call(device, count).run(shape)
    }

    /// Draws values from the standard normal distribution.
    ///
    /// # Errors
    ///
    /// Fails if the shape is too large for the device.
    pub fn normal<A: Data>(&mut self, shape: &[usize], device: &Device) -> Result<A> {
        let count = checked_len(shape, device)?;
        RandomNormalArgs { key: self.next_key() }.call(device, count).run(shape)
    }

    /// The numbers below `len`, in random order.
    pub fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..len).collect();
        order.sort_by_cached_key(|_| self.next_key());
        order
    }

    /// Returns the next 64 bits of SplitMix64 (Steele, Lea and Flood, 2014).
    pub(crate) fn next_key(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}

/// The 64-bit key from which a formula derives its random numbers.
#[derive(Clone, Copy)]
pub(crate) struct RandomKey {
    low: Int,
    high: Int,
}

impl Uniform for RandomKey {
    type Given = u64;

    fn declare(recorder: &mut Recorder, name: &str) -> Self {
        let [low, high] = Uniform::declare(recorder, name);
        Self { low, high }
    }

    fn supply(key: u64, params: &mut Params) {
        <[Int; 2]>::supply([key as u32 as usize, (key >> 32) as usize], params);
    }
}

impl RandomKey {
    /// Returns `N` independent values for this element, uniform from 0 up to 1.
    pub(crate) fn uniforms<const N: usize>(self) -> [Float; N] {
        let mut state = mix(element_index() ^ self.low);
        std::array::from_fn(|_| {
            state = mix(state ^ self.high);
            // The top 24 bits fill a float's significand exactly, so no value rounds up to 1.
            (state >> 8).to_float() * 0.5f32.powi(24)
        })
    }
}

/// The finalizer of MurmurHash3.
fn mix(bits: Int) -> Int {
    let bits = (bits ^ (bits >> 16)).wrapping_mul(0x85eb_ca6b);
    let bits = (bits ^ (bits >> 13)).wrapping_mul(0xc2b2_ae35);
    bits ^ (bits >> 16)
}

#[apply(forward_only!)]
fn random_uniform(out: &mut Outputs, #[uniform] key: RandomKey) {
    out.store("values", key.uniforms::<1>());
}

/// Stores standard normal values, by the Box-Muller transform.
#[apply(forward_only!)]
fn random_normal(out: &mut Outputs, #[uniform] key: RandomKey) {
    let [tail, turn] = key.uniforms();
    let radius = ((-tail + 1.0).ln() * -2.0).max(0.0.into()).sqrt();
    out.store("values", [radius * (turn * std::f32::consts::TAU).sin_cos().1]);
}
