//! One SIMD register of `f32`, as wide as the CPU allows.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use pulp::Simd;

use super::{Real, Vector3, elementary};

/// The most lanes that any instruction set has.
pub(crate) const MAX_LANES: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd>(S, S::f32s);

#[derive(Clone, Copy)]
pub(crate) struct LaneMask<S: Simd>(S, S::m32s);

impl<S: Simd> Lanes<S> {
    pub(crate) const COUNT: usize = S::F32_LANES;

    #[inline(always)]
    pub(crate) fn splat(simd: S, value: f32) -> Self {
        Self(simd, simd.splat_f32s(value))
    }

    /// The first `COUNT` values.
    #[inline(always)]
    pub(crate) fn load(simd: S, values: &[f32]) -> Self {
        Self(simd, bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..Self::COUNT])))
    }

    /// As [`Self::load`], with zeros where the values end early.
    #[inline(always)]
    pub(crate) fn load_padded(simd: S, values: &[f32]) -> Self {
        if values.len() >= Self::COUNT {
            return Self::load(simd, values);
        }
        let mut padded = [0.0; MAX_LANES];
        padded[..values.len()].copy_from_slice(values);
        Self::load(simd, &padded)
    }

    /// Overwrites the first `COUNT` values.
    #[inline(always)]
    pub(crate) fn store(self, values: &mut [f32]) {
        values[..Self::COUNT].copy_from_slice(&self.to_array()[..Self::COUNT]);
    }

    /// 0, 1, 2 and so on.
    #[inline(always)]
    pub(crate) fn ramp(simd: S) -> Self {
        Self::load(simd, &[0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.])
    }

    #[inline(always)]
    pub(crate) fn mask(simd: S, value: bool) -> LaneMask<S> {
        // Not by comparing: the compiler cannot fold that, and would keep code that a constant turns off.
        let none = LaneMask(simd, bytemuck::Zeroable::zeroed());
        if value { !none } else { none }
    }

    /// The lanes, followed by zeros.
    #[inline(always)]
    pub(crate) fn to_array(self) -> [f32; MAX_LANES] {
        let mut values = [0.0; MAX_LANES];
        values[..Self::COUNT].copy_from_slice(bytemuck::cast_slice(std::slice::from_ref(&self.1)));
        values
    }

    /// `self * factor + term`, fused where the CPU can.
    #[inline(always)]
    pub(crate) fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(self.1, factor.1, term.1))
    }

    #[inline(always)]
    pub(crate) fn sum(self) -> f32 {
        self.0.reduce_sum_f32s(self.1)
    }

    /// As [`Self::to_array`], for whole numbers from 0 to 2^23.
    #[inline(always)]
    pub(crate) fn to_indices(self) -> [u32; MAX_LANES] {
        // Adding 2^23 leaves such a number in the mantissa, which is cheaper than a saturating cast.
        let mut indices: [u32; MAX_LANES] = bytemuck::cast((self + 8_388_608.0).to_array());
        indices.iter_mut().for_each(|bits| *bits &= (1 << 23) - 1);
        indices
    }
}

impl<S: Simd> Vector3<Lanes<S>> {
    #[inline(always)]
    pub(crate) fn load(simd: S, [x, y, z]: &[[f32; MAX_LANES]; 3]) -> Self {
        Self::new(Lanes::load(simd, x), Lanes::load(simd, y), Lanes::load(simd, z))
    }
}

impl<S: Simd> LaneMask<S> {
    /// Bit `i` is set if lane `i` is.
    #[inline(always)]
    pub(crate) fn bits(self) -> u32 {
        let bytes = bytemuck::bytes_of(&self.1);
        // AVX-512 has one bit per lane already; the others have a word.
        if let [low, high] = *bytes {
            return u16::from_le_bytes([low, high]).into();
        }
        let lanes = Lanes::splat(self.0, -1.0).keep_if(self, 1.0).to_array();
        let mut bits = 0;
        for (lane, value) in lanes.into_iter().enumerate().take(Lanes::<S>::COUNT) {
            bits |= (value.to_bits() >> 31) << lane;
        }
        bits
    }
}

macro_rules! operators {
    ($type:ident: $($trait:ident $method:ident $simd:ident),+) => {$(
        impl<S: Simd> $trait for $type<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$simd(self.1, other.1))
            }
        }
    )+};
}

macro_rules! operators_with_constants {
    ($($trait:ident $method:ident),+) => {$(
        impl<S: Simd> $trait<f32> for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(self.constant(other))
            }
        }
    )+};
}

operators!(Lanes: Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s);
operators!(LaneMask: BitAnd bitand and_m32s, BitOr bitor or_m32s);
operators_with_constants!(Add add, Sub sub, Mul mul);

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0, self.0.neg_f32s(self.1))
    }
}

impl<S: Simd> Not for LaneMask<S> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(self.0, self.0.not_m32s(self.1))
    }
}

impl<S: Simd> Real for Lanes<S> {
    type Mask = LaneMask<S>;

    #[inline(always)]
    fn constant(self, value: f32) -> Self {
        Self::splat(self.0, value)
    }

    #[inline(always)]
    fn select(mask: LaneMask<S>, yes: Self, no: Self) -> Self {
        Self(yes.0, yes.0.select_f32s(mask.1, yes.1, no.1))
    }

    #[inline(always)]
    fn less(self, other: Self) -> LaneMask<S> {
        LaneMask(self.0, self.0.less_than_f32s(self.1, other.1))
    }

    #[inline(always)]
    fn at_most(self, other: Self) -> LaneMask<S> {
        LaneMask(self.0, self.0.less_than_or_equal_f32s(self.1, other.1))
    }

    #[inline(always)]
    fn equals(self, other: Self) -> LaneMask<S> {
        LaneMask(self.0, self.0.equal_f32s(self.1, other.1))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0, self.0.abs_f32s(self.1))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f32s(self.1))
    }

    #[inline(always)]
    fn floor(mut self) -> Self {
        for lane in bytemuck::cast_slice_mut::<_, f32>(std::slice::from_mut(&mut self.1)) {
            *lane = lane.floor();
        }
        self
    }

    #[inline(always)]
    fn exp(mut self) -> Self {
        for lane in bytemuck::cast_slice_mut::<_, f32>(std::slice::from_mut(&mut self.1)) {
            *lane = elementary::exp(*lane);
        }
        self
    }

    #[inline(always)]
    fn detach(self) -> Self {
        self
    }
}

/// The positions of the bits that are set, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then_some(bits.trailing_zeros() as usize % MAX_LANES)?;
        bits &= bits - 1;
        Some(lane)
    })
}
