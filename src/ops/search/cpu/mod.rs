//! The search on the CPU. A packet of neighbouring queries, one in each SIMD lane, walks a k-d tree together.

mod best;
mod brute;
#[cfg(test)]
mod tests;
mod tree;
mod walk;

use std::ops::Range;
use std::sync::atomic::AtomicU32;

use pulp::{Arch, Simd, WithSimd};

pub(in crate::ops) use tree::{Node, Tree};

use super::{Search, Shapes};
use crate::device::parallel;
use crate::math::Lanes;
use best::{Best, Store};

const QUERIES_PER_TASK: usize = 512;
const POINTS_PER_LEAF: usize = 16;
const FACES_PER_LEAF: usize = 4;

/// A tree for each element of each batch.
pub(super) fn build(all: &[&Shapes]) -> Vec<Vec<Tree>> {
    let elements = all.iter().flat_map(|shapes| shapes.layout.ranges().map(move |rows| (*shapes, rows)));
    let build = |(shapes, rows): (&Shapes, _)| {
        Tree::build(shapes, rows, if shapes.corners.is_some() { FACES_PER_LEAF } else { POINTS_PER_LEAF })
    };
    let mut trees = parallel::map(elements, build).into_iter();
    all.iter().map(|shapes| trees.by_ref().take(shapes.layout.len()).collect()).collect()
}

pub(super) fn search(
    arch: Arch,
    search: Search<'_>,
    uses_trees: bool,
    indices: &mut [u32],
    distances: &mut [u32],
) {
    let results = Results { indices: parallel::shared(indices), distances: parallel::shared(distances) };
    let tasks = search.queries.layout.lens().enumerate().flat_map(|(element, len)| {
        (0..len).step_by(QUERIES_PER_TASK).map(move |first| Task {
            search,
            uses_trees,
            element,
            queries: first..len.min(first + QUERIES_PER_TASK),
            results,
        })
    });
    parallel::map(tasks, |task| match search.k {
        1 => arch.dispatch(Specialized::<true>(task)),
        _ => arch.dispatch(Specialized::<false>(task)),
    });
}

/// Queries are taken in the order of their tree, so their results are scattered.
#[derive(Clone, Copy)]
struct Results<'a> {
    indices: &'a [AtomicU32],
    distances: &'a [AtomicU32],
}

/// Some queries of one batch element.
struct Task<'a> {
    search: Search<'a>,
    uses_trees: bool,
    element: usize,
    queries: Range<usize>,
    results: Results<'a>,
}

struct Specialized<'a, const ONE: bool>(Task<'a>);

impl<const ONE: bool> WithSimd for Specialized<'_, ONE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Task { search, uses_trees, element, queries, results } = self.0;
        let target = element.min(search.targets.layout.len() - 1);
        let mut store = Store::new(simd, search.k.min(search.targets.layout.range(target).len()));
        let mut columns = Vec::new();
        for first in queries.clone().step_by(Lanes::<S>::COUNT) {
            let packet = first..queries.end.min(first + Lanes::<S>::COUNT);
            let mut best = Best::<S, ONE>::new(simd, &mut store, search.rule.ball);
            if uses_trees {
                let (queries, targets) =
                    (&search.queries.cpu_trees()[element], &search.targets.cpu_trees()[target]);
                walk::walk(simd, queries, packet.clone(), targets, search.rule, &mut best);
                best.write(queries.items[packet].iter().map(|item| item.index as usize), search.k, results);
            } else {
                let start = search.queries.layout.range(element).start;
                let rows = start + packet.start..start + packet.end;
                brute::compare_all(simd, search, rows.clone(), target, &mut columns, &mut best);
                best.write(rows, search.k, results);
            }
        }
    }
}
