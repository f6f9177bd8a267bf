//! Branch-free arithmetic that runs on SIMD lanes or is recorded as a formula.
//!
//! Everything here is `#[inline(always)]` and avoids closures: SIMD instructions are only available
//! to code that is inlined into the function that pulp dispatched.

mod angles;
pub(crate) mod elementary;
mod lanes;
mod scalar;
pub(crate) mod srgb;
mod vector;

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

pub(crate) use angles::atan2;
pub(crate) use lanes::{Lanes, MAX_LANES, set_bits};
pub(crate) use vector::{Vector2, Vector3};

/// A number that offers `select` in place of branches. Code that is generic over it runs on an `f32` or on SIMD
/// [`Lanes`], and can be recorded as a formula.
pub(crate) trait Real:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Add<f32, Output = Self>
    + Sub<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    /// The result of a comparison.
    type Mask: Copy + BitAnd<Output = Self::Mask> + BitOr<Output = Self::Mask> + Not<Output = Self::Mask>;

    /// `value` as a number of the same kind as `self`.
    fn constant(self, value: f32) -> Self;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    fn less(self, other: Self) -> Self::Mask;
    fn at_most(self, other: Self) -> Self::Mask;
    fn equals(self, other: Self) -> Self::Mask;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn exp(self) -> Self;
    /// The same value, with no gradient.
    fn detach(self) -> Self;

    /// The lesser value. It returns `self` on a tie, and if either is NaN.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::select(other.less(self), other, self)
    }

    /// The greater value. It returns `self` on a tie, and if either is NaN.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(self.less(other), other, self)
    }

    #[inline(always)]
    fn is_positive(self) -> Self::Mask {
        self.constant(0.0).less(self)
    }

    /// `self` where `mask` holds, and `otherwise` elsewhere.
    #[inline(always)]
    fn keep_if(self, mask: Self::Mask, otherwise: f32) -> Self {
        Self::select(mask, self, self.constant(otherwise))
    }

    #[inline(always)]
    fn clamp(self, low: f32, high: f32) -> Self {
        self.max(self.constant(low)).min(self.constant(high))
    }

    #[inline(always)]
    fn recip(self) -> Self {
        self.constant(1.0) / self
    }

    /// Divides, or returns 0 if the divisor is within [`TINY`] of zero. A divisor of NaN gives NaN.
    ///
    /// Unlike a division followed by a `select`, this has a finite gradient at a divisor of zero.
    #[inline(always)]
    fn div_or_zero(self, divisor: Self) -> Self {
        (self / divisor).keep_if(!divisor.abs().at_most(self.constant(TINY)), 0.0)
    }
}

/// A divisor no larger than this counts as zero. It only keeps quotients in range, and is not a geometric tolerance.
pub(crate) const TINY: f32 = 1e-32;
