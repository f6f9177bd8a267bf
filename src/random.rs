//! Seeded random numbers that are the same on every back end.

use crate::array::{Call, Data, checked_len};
use crate::formula::{Float, Int, Recorder, formula};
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
        self.bind(UNIFORM.call(device, checked_len(shape, device)?)).run(shape)
    }

    /// Values from the standard normal distribution.
    pub fn normal<A: Data>(&mut self, shape: &[usize], device: &Device) -> Result<A> {
        self.bind(NORMAL.call(device, checked_len(shape, device)?)).run(shape)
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

    /// Supplies a fresh key to a formula that calls [`uniforms`].
    pub(crate) fn bind<'a, A: Data>(&mut self, call: Call<'a, A>) -> Call<'a, A> {
        let key = self.next_key();
        call.int("key_low", key as u32 as usize).int("key_high", (key >> 32) as usize)
    }
}

/// This element's independent values from 0 up to 1.
pub(crate) fn uniforms<const N: usize>(f: &mut Recorder) -> [Float; N] {
    // The finalizer of MurmurHash3.
    let mix = |bits: Int| {
        let bits = (bits ^ (bits >> 16)).wrapping_mul(0x85eb_ca6b);
        let bits = (bits ^ (bits >> 13)).wrapping_mul(0xc2b2_ae35);
        bits ^ (bits >> 16)
    };
    let (mut state, high) = (mix(f.element() ^ f.uniform::<Int>("key_low")), f.uniform::<Int>("key_high"));
    std::array::from_fn(|_| {
        state = mix(state ^ high);
        (state >> 8).to_float() * 0.5f32.powi(24)
    })
}

formula! {
    static UNIFORM = forward_only("random_uniform", |f| {
        let value = uniforms::<1>(f);
        f.output("values", value);
    });
}

formula! {
    /// By the Box-Muller transform.
    static NORMAL = forward_only("random_normal", |f| {
        let [radius, turn] = uniforms(f);
        let radius = ((-radius + 1.0).ln() * -2.0).max(0.0.into()).sqrt();
        f.output("values", [radius * (turn * std::f32::consts::TAU).sin_cos().1]);
    });
}
