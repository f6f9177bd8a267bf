//! Building blocks that several operators share: scans, compaction, sorting, segment sums and disjoint sets.

mod compaction;
mod disjoint_sets;
mod radix_sort;
mod running;
mod scan;
mod segment_sums;
pub(crate) mod sort;

pub(crate) use compaction::{first_at_least, positive_places};
pub(crate) use disjoint_sets::DisjointSets;
pub(crate) use radix_sort::radix_sort;
pub(crate) use running::{Running, running};
pub(crate) use scan::{last_of, running_totals};
pub(crate) use segment_sums::{FAN_IN, SegmentTree};
