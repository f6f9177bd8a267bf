//! Checks the values of an array. A GPU checks them itself, and they are read back only to describe a failure.

use super::{Array, DType, Data, ops};
use crate::device::host;
use crate::error::ensure;
use crate::{Error, Result};

/// When a check on a GPU reports a bad value. The CPU always does so at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Report {
    AtOnce,
    /// When the host next waits for the device. The error cannot say which value was bad.
    AtNextWait,
}

impl Report {
    /// A call that records gradients is part of a training step, which should not wait for the device.
    pub(crate) fn for_inputs<A: Data>(inputs: &[&A]) -> Self {
        if inputs.iter().any(|input| input.needs_gradient()) { Self::AtNextWait } else { Self::AtOnce }
    }
}

impl Array {
    /// Checks that every value is -1 or an index below `len`.
    pub(crate) fn ensure_indices(&self, argument: &str, len: usize) -> Result<()> {
        ensure!(self.dtype == DType::I32, argument, "expected integers, got {:?}", self.dtype);
        if self.device().gpu().is_some() && !ops::any_outside(self, len)? {
            return Ok(());
        }

        let values = self.values::<i32>()?;
        match values.iter().position(|&index| index < -1 || i64::from(index) >= len as i64) {
            None => Ok(()),
            Some(at) => Err(Error::invalid(
                argument,
                format_args!("value {at} is {}, and there are {len} to index", values[at]),
            )),
        }
    }

    /// The position of the first value that is NaN or infinite.
    pub(crate) fn first_non_finite(&self) -> Result<Option<usize>> {
        if self.device().gpu().is_some() && !ops::any_non_finite(self)? {
            return Ok(None);
        }
        Ok(host::first_non_finite(&self.values()?))
    }
}
