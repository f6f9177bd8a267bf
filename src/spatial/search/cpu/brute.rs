//! The brute-force search, which compares a packet of queries with every target in any number of dimensions.

use std::ops::Range;

use pulp::Simd;

use super::best::Best;
use crate::math::{Lanes, MAX_LANES, Real};
use crate::spatial::search::Search;

/// The number of targets that are measured together, so that their sums are independent chains of additions.
const TARGETS_PER_STEP: usize = 8;

/// Offers every target of one batch element to the packed queries `rows`. `columns` is reusable scratch memory.
#[inline(always)]
pub(super) fn compare_all<S: Simd, const ONE: bool>(
    simd: S,
    Search { queries, targets, rule, .. }: Search<'_>,
    rows: Range<usize>,
    element: usize,
    columns: &mut Vec<[f32; MAX_LANES]>,
    best: &mut Best<'_, S, ONE>,
) {
    let dims = queries.dims();
    let candidates = targets.layout.range(element);

    // Transpose the queries, so that each axis fills one SIMD register.
    columns.resize(dims, [0.0; MAX_LANES]);
    let packet = &queries.coordinates.host::<f32>()[rows.start * dims..rows.end * dims];
    for (lane, query) in packet.chunks(dims).enumerate() {
        columns.iter_mut().zip(query).for_each(|(column, value)| column[lane] = *value);
    }
    let columns = &columns[..dims];

    let points = targets.coordinates.host::<f32>();
    for first in candidates.clone().step_by(TARGETS_PER_STEP) {
        // The last group is padded with its last target, and the padding is not offered.
        let mut group = [&points[..dims]; TARGETS_PER_STEP];
        for (at, target) in group.iter_mut().enumerate() {
            *target = &points[(first + at).min(candidates.end - 1) * dims..][..dims];
        }
        let sums = match rule.manhattan {
            true => distances::<S, true>(simd, columns, group),
            false => distances::<S, false>(simd, columns, group),
        };
        for (sum, index) in sums.into_iter().zip(first..candidates.end) {
            best.offer(sum, index as u32);
        }
    }
}

/// The distance from each lane's query to each of `targets`.
#[inline(always)]
fn distances<S: Simd, const MANHATTAN: bool>(
    simd: S,
    columns: &[[f32; MAX_LANES]],
    targets: [&[f32]; TARGETS_PER_STEP],
) -> [Lanes<S>; TARGETS_PER_STEP] {
    let mut sums = [Lanes::splat(simd, 0.0); TARGETS_PER_STEP];
    for axis in 0..columns.len() {
        for at in 0..TARGETS_PER_STEP {
            let gap = Lanes::load(simd, &columns[axis]) - targets[at][axis];
            sums[at] = sums[at] + if MANHATTAN { gap.abs() } else { gap * gap };
        }
    }
    sums
}
