//! The steps at which a strategy acts.

use std::ops::Range;

use crate::Result;
use crate::error::ensure;

/// When a strategy changes the splats: after each step within `steps` whose number is a multiple of `every`.
/// Steps are numbered from 0, so a fit of a round number of steps does not end on a change that is still untrained.
#[derive(Clone, Debug)]
pub(super) struct Schedule {
    pub(super) steps: Range<usize>,
    pub(super) every: usize,
}

impl Schedule {
    pub(super) fn is_due(&self, step: usize) -> bool {
        step > 0 && self.steps.contains(&step) && step.is_multiple_of(self.every)
    }

    pub(super) fn ensure_valid(&self) -> Result<()> {
        ensure!(self.every > 0, "every", "must be above 0");
        Ok(())
    }
}
