//! The operators `+`, `-`, `*` and `/` of [`Array`], each of which gives a `Result`.
//!
//! An array on the left must be borrowed. If an owned one had the operators, then wherever `std::ops::Add` is in scope,
//! `a.add(&b)` would mean the operator and not [`Data::add`], and would move `a`.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Array, Data};
use crate::Result;

/// Implements an operator for one pair of types.
macro_rules! operator {
    ($Trait:ident::$method:ident($left:ident: $Left:ty, $right:ident: $Right:ty) = $body:expr) => {
        impl $Trait<$Right> for $Left {
            type Output = Result<Array>;

            fn $method(self, $right: $Right) -> Result<Array> {
                let $left = self;
                $body
            }
        }
    };
}

/// Implements operators between arrays and the results of other operators.
macro_rules! between_arrays {
    ($($Trait:ident::$method:ident),+) => {$(
        impl Array {
            #[doc = concat!("The same as [`Data::", stringify!($method), "`].")]
            // Without this method, the call would be ambiguous where the operator's trait is in scope.
            pub fn $method(&self, other: &Self) -> Result<Self> {
                Data::$method(self, other)
            }
        }

        operator!($Trait::$method(left: &Array, right: &Array) = Data::$method(left, right));
        operator!($Trait::$method(left: &Array, right: Array) = Data::$method(left, &right));
        operator!($Trait::$method(left: &Array, right: Result<Array>) = Data::$method(left, &right?));
        operator!($Trait::$method(left: Result<Array>, right: &Array) = Data::$method(&left?, right));
        operator!($Trait::$method(left: Result<Array>, right: Array) = Data::$method(&left?, &right));
        operator!($Trait::$method(number: f32, array: Array) = $Trait::$method(number, &array));
    )+};
}

between_arrays!(Add::add, Sub::sub, Mul::mul, Div::div);

operator!(Add::add(array: &Array, number: f32) = array.affine(1.0, number));
operator!(Sub::sub(array: &Array, number: f32) = array.affine(1.0, -number));
operator!(Mul::mul(array: &Array, number: f32) = array.affine(number, 0.0));
operator!(Div::div(array: &Array, number: f32) = array / beside(number, array));

operator!(Add::add(number: f32, array: &Array) = array.affine(1.0, number));
operator!(Sub::sub(number: f32, array: &Array) = array.affine(-1.0, number));
operator!(Mul::mul(number: f32, array: &Array) = array.affine(number, 0.0));
operator!(Div::div(number: f32, array: &Array) = beside(number, array) / array);

impl Neg for &Array {
    type Output = Result<Array>;

    fn neg(self) -> Result<Array> {
        self.affine(-1.0, 0.0)
    }
}

/// A number as an array on the device of `array`. A true division by it is exact where a product with its reciprocal
/// would round.
fn beside(number: f32, array: &Array) -> Result<Array> {
    Array::from_slice(&[number], &[], array.device())
}
