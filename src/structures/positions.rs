//! Moves and checks the packed positions of meshes and clouds.

use super::Ragged;
use crate::array::{Array, DType, Data, Param, Report, defer_finite_check, gather_rows};
use crate::error::ensure;
use crate::{Device, Error, Result};

impl Ragged {
    /// Multiplies each of the packed `points` by the factor of its element, or all by one factor.
    pub(crate) fn scale<A: Data>(&self, points: &A, factors: &Param<A>, device: &Device) -> Result<A> {
        factors.ensure_one_or_each("scale", self.len(), "batch elements")?;
        let count = factors.shape().iter().product();
        let mut factors = factors.on(device)?.reshape(&[count, 1])?;
        if count != 1 {
            // Unlike `spread`, this keeps its indices on the device, and so saves a launch in every later call.
            factors = gather_rows(&factors, &self.owners()?.on(device)?)?;
        }
        points.mul(&factors)
    }

    /// Adds to each of the packed `points` its own offset, or one offset to all.
    pub(crate) fn offset<A: Data>(&self, points: &A, offsets: &Param<A>, device: &Device) -> Result<A> {
        let count = offsets.batch_size("offsets", &[3])?;
        ensure!(
            count == 1 || count == self.total(),
            "offsets",
            "expected 1 or {} rows, got {count}",
            self.total()
        );
        points.add(&offsets.on(device)?)
    }

    /// Checks that packed positions are finite floats.
    pub(crate) fn ensure_finite(&self, argument: &str, points: &Array) -> Result<()> {
        self.check_finite(argument, points, Report::AtOnce)
    }

    /// As [`Self::ensure_finite`], with a choice of when a GPU reports a failure.
    pub(crate) fn check_finite(&self, argument: &str, points: &Array, report: Report) -> Result<()> {
        ensure!(points.dtype() == DType::F32, argument, "expected floats, got {:?}", points.dtype());
        if let (Some(gpu), Report::AtNextWait) = (points.device().gpu(), report) {
            let error =
                Error::invalid(argument, "some row was NaN or infinite, in an earlier call with gradients");
            return defer_finite_check(gpu, points, error);
        }
        let Some(at) = points.first_non_finite()? else { return Ok(()) };
        let (element, row) = self.locate(at / points.shape()[1]);
        Err(Error::invalid(argument, format_args!("row {row} of batch element {element} is NaN or infinite")))
    }
}
