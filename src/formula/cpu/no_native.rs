//! Stands in for `native/` on CPUs that it has no code for.

use std::ops::Range;

use super::Register;
use super::step::Step;

pub(super) enum Native {}

impl Native {
    pub(super) fn compile(_: &[(Step, bool)], _: &Range<usize>) -> Option<Self> {
        None
    }

    pub(super) fn run(&self, _: &mut [Register]) {
        match *self {}
    }
}
