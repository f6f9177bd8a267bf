//! Seeded random numbers that are the same on every back end.

use crate::array::{Data, checked_len, forward_only};
use crate::formula::{Float, Int, Outputs, element_index, uniform_group};
use crate::math::Real;
use crate::{Device, Result};

/// A seeded source of randomness. It is not for cryptography.
///
/// Each use takes a key from it, and each value is a hash of that key and the value's position. So
/// values are made on the device, and do not depend on the back end or the number of threads.
#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    /// The stream of this seed.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// Values from 0 up to, but not including, 1.
    pub fn uniform<A: Data>(&mut self, shape: &[usize], device: &Device) -> Result<A> {
        let count = checked_len(shape, device)?;
        RandomUniformArgs { key: self.key() }.call(device, count).run(shape)
    }

    /// Values from the standard normal distribution.
    pub fn normal<A: Data>(&mut self, shape: &[usize], device: &Device) -> Result<A> {
        let count = checked_len(shape, device)?;
        RandomNormalArgs { key: self.key() }.call(device, count).run(shape)
    }

    /// The numbers below `len`, in random order.
    pub fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..len).collect();
        order.sort_by_cached_key(|_| self.next_key());
        order
    }

    /// SplitMix64 (Steele, Lea and Flood, 2014).
    pub(crate) fn next_key(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// A fresh key for a formula.
    pub(crate) fn key(&mut self) -> RandomKeyArgs {
        let key = self.next_key();
        RandomKeyArgs { key_low: key as u32 as usize, key_high: (key >> 32) as usize }
    }
}

/// What a formula draws its random numbers from.
#[apply(uniform_group!)]
pub(crate) struct RandomKey {
    key_low: Int,
    key_high: Int,
}

impl RandomKey {
    /// This element's independent values from 0 up to 1.
    pub(crate) fn uniforms<const N: usize>(self) -> [Float; N] {
        let mut state = mix(element_index() ^ self.key_low);
        std::array::from_fn(|_| {
            state = mix(state ^ self.key_high);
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

/// By the Box-Muller transform.
#[apply(forward_only!)]
fn random_normal(out: &mut Outputs, #[uniform] key: RandomKey) {
    let [tail, turn] = key.uniforms();
    let radius = ((-tail + 1.0).ln() * -2.0).max(0.0.into()).sqrt();
    out.store("values", [radius * (turn * std::f32::consts::TAU).sin_cos().1]);
}
