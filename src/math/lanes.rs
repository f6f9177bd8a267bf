//! One SIMD register of `f32`, as wide as the CPU allows.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use glam::Vec4;
use pulp::Simd;

use super::{Real, Vector3, elementary};
use crate::simd::octets::{self, OCTET, Octet};
use crate::simd::{quad_at, transposed};

/// The most lanes that any instruction set has.
pub(crate) const MAX_LANES: usize = 16;

/// A SIMD register of floats, with the token that proves that the CPU has its instruction set.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd>(S, S::f32s);

/// One boolean for each lane, as comparisons of [`Lanes`] return.
#[derive(Clone, Copy)]
pub(crate) struct LaneMask<S: Simd>(S, S::m32s);

impl<S: Simd> Lanes<S> {
    pub(crate) const COUNT: usize = S::F32_LANES;

    #[inline(always)]
    pub(crate) fn splat(simd: S, value: f32) -> Self {
        Self(simd, simd.splat_f32s(value))
    }

    /// Loads the first `COUNT` values.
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

    /// Gathers the four values from each lane's start on, into a register for each. Values beyond the end are zeros.
    /// The first four starts must be valid even if there are fewer lanes.
    #[inline(always)]
    pub(crate) fn gather(simd: S, values: &[f32], starts: &[u32; MAX_LANES]) -> [Self; 4] {
        if Self::COUNT < OCTET {
            let quads = [0, 1, 2, 3].map(|lane| quad_at(values, starts[lane] as usize));
            return transposed(quads).map(|column| Self::load(simd, column.as_ref()));
        }
        let mut columns = [[[0; OCTET]; MAX_LANES / OCTET]; 4];
        for (octet, &starts) in starts[..Self::COUNT].as_chunks().0.iter().enumerate() {
            let gathered = octets::gather(simd, values, starts);
            for column in 0..4 {
                columns[column][octet] = gathered[column];
            }
        }
        let [x, y, z, w]: &[[f32; MAX_LANES]; 4] = bytemuck::cast_ref(&columns);
        [Self::load(simd, x), Self::load(simd, y), Self::load(simd, z), Self::load(simd, w)]
    }

    /// Overwrites the first `COUNT` rows of `N` values, with one of `columns` in each column.
    #[inline(always)]
    pub(crate) fn store_rows<const N: usize>(columns: [Self; N], rows: &mut [u32]) {
        let mut bits = [[[0; OCTET]; MAX_LANES / OCTET]; 4];
        for column in 0..N {
            bits[column] = bytemuck::cast::<_, [Octet; MAX_LANES / OCTET]>(columns[column].to_array());
        }
        if Self::COUNT < OCTET {
            (0..N * Self::COUNT).for_each(|at| rows[at] = bits[at % N][0][at / N]);
        }
        for octet in 0..Self::COUNT / OCTET {
            let quads = [bits[0][octet], bits[1][octet], bits[2][octet], bits[3][octet]];
            octets::store_rows::<S, N>(columns[0].0, quads, &mut rows[N * OCTET * octet..]);
        }
    }

    /// Overwrites the first `COUNT` values.
    #[inline(always)]
    pub(crate) fn store(self, values: &mut [f32]) {
        values[..Self::COUNT].copy_from_slice(&self.to_array()[..Self::COUNT]);
    }

    #[inline(always)]
    pub(crate) fn simd(self) -> S {
        self.0
    }

    /// Each lane's own index: 0, 1, 2 and so on.
    #[inline(always)]
    pub(crate) fn ramp(simd: S) -> Self {
        Self::load(simd, &[0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.])
    }

    /// A mask with `value` in every lane.
    #[inline(always)]
    pub(crate) fn mask(simd: S, value: bool) -> LaneMask<S> {
        // A comparison would also make this mask, but the compiler cannot fold one, and would keep dead code.
        let none = LaneMask(simd, bytemuck::Zeroable::zeroed());
        if value { !none } else { none }
    }

    /// The value in one lane. The index wraps around.
    #[inline(always)]
    pub(crate) fn lane(&self, index: usize) -> f32 {
        bytemuck::cast_slice(std::slice::from_ref(&self.1))[index % Self::COUNT]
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

    /// The sum of each of four registers. Adding them together shares the work of crossing lanes.
    #[inline(always)]
    pub(crate) fn four_sums(registers: &[Self; 4]) -> Vec4 {
        let mut quads = [Vec4::ZERO; 4];
        for (sum, register) in quads.iter_mut().zip(registers) {
            let values = register.to_array();
            *sum = Vec4::from_slice(&values);
            for quad in 1..Self::COUNT / 4 {
                *sum += Vec4::from_slice(&values[4 * quad..]);
            }
        }
        let [a, b, c, d] = transposed(quads);
        (a + b) + (c + d)
    }

    /// Two to this power, within 4e-6 of itself, for powers from -60 to 127. Lower ones count as -60, so that products stay
    /// clear of subnormal numbers. It takes half the time of [`Real::exp`].
    #[inline(always)]
    pub(crate) fn rough_exp2(self) -> Self {
        // Adding this rounds to a whole number, and leaves that in the low bits as a float's biased exponent.
        const SHIFT: f32 = ((3 << 22) + 127) as f32;

        let power = self.max(self.constant(-60.0));
        let mut whole_power = power + SHIFT;
        let rest = power - (whole_power - SHIFT);
        for bits in bytemuck::cast_slice_mut::<_, u32>(std::slice::from_mut(&mut whole_power.1)) {
            *bits <<= f32::MANTISSA_DIGITS - 1;
        }

        // This is the Taylor series of 2^rest, by Horner's method. Its kth factor is ln(2)^k / k!.
        let mut series = self.constant(0.001_333_355_8);
        for factor in [0.009_618_129, 0.055_504_11, 0.240_226_5, std::f32::consts::LN_2, 1.0] {
            series = series.mul_add(rest, self.constant(factor));
        }
        series * whole_power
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
    pub(crate) fn splat(simd: S, &[x, y, z]: &[f32; 3]) -> Self {
        Self::new(Lanes::splat(simd, x), Lanes::splat(simd, y), Lanes::splat(simd, z))
    }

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
        let mut words = [0; 8];
        bytemuck::bytes_of_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        match bytes.len() {
            // Without SIMD there is one lane, whose mask is a `bool`.
            1 => words[0],
            _ => octets::sign_bits(self.0, words).into(),
        }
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

    /// On a tie or a NaN, x86 returns its second operand. So the operands are swapped, to return `self` as [`Real`]
    /// asks.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        match octets::avx2(self.0) {
            Some(_) => Self(self.0, self.0.min_f32s(other.1, self.1)),
            None => Self::select(other.less(self), other, self),
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        match octets::avx2(self.0) {
            Some(_) => Self(self.0, self.0.max_f32s(other.1, self.1)),
            None => Self::select(self.less(other), other, self),
        }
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
