//! Compares a packet of queries with every target, in any number of dimensions.

use std::ops::Range;

use pulp::Simd;

use super::best::Best;
use crate::math::{Lanes, MAX_LANES, Real};
use crate::spatial::search::Search;

/// Targets are taken several at a time, so that their sums do not wait on each other.
const TOGETHER: usize = 8;

#[inline(always)]
pub(super) fn compare_all<S: Simd, const ONE: bool>(
    simd: S,
    Search { queries, targets, rule, .. }: Search<'_>,
    rows: Range<usize>,
    element: usize,
    columns: &mut Vec<[f32; MAX_LANES]>,
    best: &mut Best<'_, S, ONE>,
) {
    let (dims, candidates) = (queries.dims(), targets.layout.range(element));
    columns.resize(dims, [0.0; MAX_LANES]);
    for (lane, query) in
        queries.coordinates.host::<f32>()[rows.start * dims..rows.end * dims].chunks(dims).enumerate()
    {
        columns.iter_mut().zip(query).for_each(|(column, value)| column[lane] = *value);
    }
    let (columns, points) = (&columns[..dims], targets.coordinates.host::<f32>());
    for first in candidates.clone().step_by(TOGETHER) {
        let mut group = [&points[..dims]; TOGETHER];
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

#[inline(always)]
fn distances<S: Simd, const MANHATTAN: bool>(
    simd: S,
    columns: &[[f32; MAX_LANES]],
    targets: [&[f32]; TOGETHER],
) -> [Lanes<S>; TOGETHER] {
    let mut sums = [Lanes::splat(simd, 0.0); TOGETHER];
    for axis in 0..columns.len() {
        for at in 0..TOGETHER {
            let gap = Lanes::load(simd, &columns[axis]) - targets[at][axis];
            sums[at] = sums[at] + if MANHATTAN { gap.abs() } else { gap * gap };
        }
    }
    sums
}
