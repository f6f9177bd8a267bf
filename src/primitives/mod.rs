//! Parallel building blocks that several operators share: scans, compaction, sorting and segment sums.

mod compaction;
mod running;
mod scan;
mod segment_sums;
pub(crate) mod sort;

pub(crate) use compaction::{first_at_least, positive_places};
pub(crate) use running::{Running, running};
pub(crate) use segment_sums::{FAN_IN, SegmentTree};
