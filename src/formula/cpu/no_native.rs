//! Replaces `native/` on CPUs other than x86-64. It compiles nothing, so every step is interpreted.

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
