//! Sizes, strides and other values that each axis has.

use crate::Result;
use crate::error::ensure;

/// Bounds strides and offsets, so that adding one to a coordinate cannot overflow.
pub(super) const MAX_STEP: usize = 1 << 28;

/// One value for all axes, or one for each. Pass a number, an array or a slice.
#[derive(Clone, Debug, PartialEq)]
pub struct PerAxis<T = usize>(Vec<T>);

macro_rules! per_axis_from {
    ($($type:ty),+) => {$(
        impl From<$type> for PerAxis<$type> {
            fn from(value: $type) -> Self {
                Self(vec![value])
            }
        }

        impl<const D: usize> From<[$type; D]> for PerAxis<$type> {
            fn from(values: [$type; D]) -> Self {
                Self(values.to_vec())
            }
        }

        impl From<&[$type]> for PerAxis<$type> {
            fn from(values: &[$type]) -> Self {
                Self(values.to_vec())
            }
        }
    )+};
}

per_axis_from!(usize, f32, i32);

impl<T: Copy> PerAxis<T> {
    /// Returns one value for each of `dims` axes. `argument` names the values in an error.
    pub(super) fn expand(&self, argument: &str, dims: usize) -> Result<Vec<T>> {
        let len = self.0.len();
        ensure!(len == 1 || len == dims, argument, "has {len} values, but the coordinates have {dims} axes");
        Ok(self.0.iter().copied().cycle().take(dims).collect())
    }
}

impl PerAxis {
    /// As [`Self::expand`], for sizes, strides and dilations, which must be from 1 to [`MAX_STEP`].
    pub(super) fn steps(&self, argument: &str, dims: usize) -> Result<Vec<usize>> {
        let steps = self.expand(argument, dims)?;
        let is_valid = steps.iter().all(|step| (1..=MAX_STEP).contains(step));
        ensure!(is_valid, argument, "must be from 1 to {MAX_STEP}, got {steps:?}");
        Ok(steps)
    }
}
