//! Plain `f32` as a [`Real`], for searches that branch too much for SIMD.

use super::{Real, elementary};

/// Declares inlined methods of one expression each.
macro_rules! methods {
    ($(fn $name:ident($($argument:ident $(: $type:ty)?),+) -> $result:ty = $body:expr;)+) => {$(
        #[inline(always)]
        fn $name($($argument $(: $type)?),+) -> $result {
            $body
        }
    )+};
}

impl Real for f32 {
    type Mask = bool;

    methods! {
        fn constant(self, value: f32) -> f32 = value;
        fn select(mask: bool, yes: f32, no: f32) -> f32 = if mask { yes } else { no };
        fn less(self, other: f32) -> bool = self < other;
        fn at_most(self, other: f32) -> bool = self <= other;
        fn equals(self, other: f32) -> bool = self == other;
        fn abs(self) -> f32 = f32::abs(self);
        fn sqrt(self) -> f32 = f32::sqrt(self);
        fn floor(self) -> f32 = f32::floor(self);
        fn exp(self) -> f32 = elementary::exp(self);
        fn detach(self) -> f32 = self;
    }
}
