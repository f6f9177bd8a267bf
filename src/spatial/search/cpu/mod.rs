//! The search on the CPU. A *packet* of neighbouring queries, one in each SIMD lane, walks a k-d tree together.
//!
//! The usual search, for a few nearest points, is first tried by [`screen`]. [`walk`] serves every kind.
//!
//! Throughout this module, the const parameter `ONE` is true if K is 1, which needs no lists.

mod best;
mod brute;
mod screen;
mod shortlist;
#[cfg(test)]
mod tests;
mod tree;
mod walk;

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use glam::Vec3A;
use pulp::{Arch, Simd, WithSimd};

pub(in crate::spatial) use tree::{Node, Span, Tree};

use super::{Search, Shapes};
use crate::device::parallel;
use crate::math::Lanes;
use best::{Best, Store};
use screen::Screen;
use shortlist::Cluster;
use tree::Item;

const QUERIES_PER_TASK: usize = 512;
const POINTS_PER_LEAF: usize = 16;
const FACES_PER_LEAF: usize = 8;
/// A packet that opens more leaves than this gains little from the tree, so the rest of its task uses
/// [`shortlist`].
const MAX_OPENED_LEAVES: usize = 256;
/// A task's shortlist is shortened again for each run of this many queries.
const QUERIES_PER_SHORTLIST: usize = 64;

/// Builds a tree for each element of each batch, all in parallel.
pub(super) fn build(all: &[&Shapes]) -> Vec<Vec<Tree>> {
    let elements = all.iter().flat_map(|shapes| shapes.layout.ranges().map(move |rows| (*shapes, rows)));
    let build = |(shapes, rows): (&Shapes, _)| {
        let leaf_len = if shapes.corners.is_some() { FACES_PER_LEAF } else { POINTS_PER_LEAF };
        Tree::build(shapes, rows, leaf_len)
    };
    let mut trees = parallel::map(elements, build).into_iter();
    all.iter().map(|shapes| trees.by_ref().take(shapes.layout.len()).collect()).collect()
}

/// Fills `indices` and `distances`, each `[queries, K]`. If `uses_trees`, both sides must have been indexed.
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
    parallel::map(tasks, |task| {
        let left_over =
            if task.can_be_screened() { arch.dispatch(Screened(&task)) } else { vec![task.queries.clone()] };
        for queries in left_over {
            match search.k {
                1 => arch.dispatch(Specialized::<true>(Task { queries, ..task })),
                _ => arch.dispatch(Specialized::<false>(Task { queries, ..task })),
            }
        }
    });
}

/// The outputs, which all tasks share. Queries are taken in the order of their tree, so each task writes
/// scattered rows.
#[derive(Clone, Copy)]
struct Results<'a> {
    indices: &'a [AtomicU32],
    distances: &'a [AtomicU32],
}

/// A range of the queries of one batch element, which one thread searches for.
struct Task<'a> {
    search: Search<'a>,
    uses_trees: bool,
    element: usize,
    /// Positions among the items of the element's tree, or among its rows if there is no tree.
    queries: Range<usize>,
    results: Results<'a>,
}

impl Task<'_> {
    /// The batch element of the targets. A batch of one target serves every element.
    fn target(&self) -> usize {
        self.element.min(self.search.targets.layout.len() - 1)
    }

    /// Whether the nearest points to points are wanted, by the L2 distance.
    fn is_plain(&self) -> bool {
        let Search { queries, targets, rule, .. } = self.search;
        queries.corners.is_none() && targets.corners.is_none() && !rule.manhattan && rule.ball.is_none()
    }

    fn can_be_screened(&self) -> bool {
        let targets = self.search.targets.layout.range(self.target()).len();
        self.uses_trees && self.is_plain() && self.search.k <= screen::MAX_K.min(targets)
    }
}

/// The SIMD job that tries a task by [`screen`]. It returns the ranges of queries that are left without results.
struct Screened<'t, 'a>(&'t Task<'a>);

impl WithSimd for Screened<'_, '_> {
    type Output = Vec<Range<usize>>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Task { search, element, ref queries, results, .. } = *self.0;
        let items = &search.queries.cpu_trees()[element].items;
        let targets = &search.targets.cpu_trees()[self.0.target()];
        let mut screen = Screen::new(search.k);

        let mut left_over = Vec::<Range<usize>>::new();
        for first in queries.clone().step_by(screen::packet_len::<S>()) {
            let packet = first..queries.end.min(first + screen::packet_len::<S>());
            if screen.search(simd, &items[packet.clone()], targets, results) {
                continue;
            }
            match left_over.last_mut() {
                // After two failures in a row, the other packets would probably fail too.
                Some(before) if before.end == first => {
                    before.end = queries.end;
                    break;
                }
                _ => left_over.push(packet),
            }
        }
        left_over
    }
}

/// The SIMD job that runs a task.
struct Specialized<'a, const ONE: bool>(Task<'a>);

impl<const ONE: bool> WithSimd for Specialized<'_, ONE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let target = self.0.target();
        let allows_shortlists = ONE && self.0.is_plain();
        let Task { search, uses_trees, element, queries, results } = self.0;
        let mut store = Store::new(simd, search.k.min(search.targets.layout.range(target).len()));
        let mut columns = Vec::new();

        for first in queries.clone().step_by(Lanes::<S>::COUNT) {
            let packet = first..queries.end.min(first + Lanes::<S>::COUNT);
            let mut best = Best::<S, ONE>::new(simd, &mut store, search.rule.ball);
            if !uses_trees {
                let start = search.queries.layout.range(element).start;
                let rows = start + packet.start..start + packet.end;
                brute::compare_all(simd, search, rows.clone(), target, &mut columns, &mut best);
                best.write(rows, search.k, results);
                continue;
            }

            let tree = &search.queries.cpu_trees()[element];
            let targets = &search.targets.cpu_trees()[target];
            let opened = walk::walk(simd, tree, packet.clone(), targets, search.rule, &mut best);
            let rows = tree.items[packet.clone()].iter().map(|item| item.index as usize);
            best.write(rows, search.k, results);

            if allows_shortlists && opened > MAX_OPENED_LEAVES && packet.end < queries.end {
                // The nearest target of this packet's first query is a good rival for the queries that follow.
                let nearest = results.indices[tree.items[first].index as usize].load(Ordering::Relaxed);
                let rival = position_of(search.targets, nearest as usize);
                let rest = packet.end..queries.end;
                let shortlist = Cluster::around(&tree.items[rest.clone()]).shortlist_tree(targets, rival);
                return finish_by_shortlists(simd, tree, rest, &shortlist, &mut store, results);
            }
        }
    }
}

/// Finds the nearest target in `shortlist` for each of `queries`, which are positions among the items of `tree`.
#[inline(always)]
fn finish_by_shortlists<S: Simd>(
    simd: S,
    tree: &Tree,
    queries: Range<usize>,
    shortlist: &[Item],
    store: &mut Store<S>,
    results: Results<'_>,
) {
    for start in queries.clone().step_by(QUERIES_PER_SHORTLIST) {
        let run = start..queries.end.min(start + QUERIES_PER_SHORTLIST);
        let shortlist = Cluster::around(&tree.items[run.clone()]).shortlist(shortlist);
        for first in run.clone().step_by(Lanes::<S>::COUNT) {
            let packet = first..run.end.min(first + Lanes::<S>::COUNT);
            let mut best = Best::<S, true>::new(simd, store, None);
            walk::compare_listed(simd, tree, packet.clone(), &shortlist, &mut best);
            best.write(tree.items[packet].iter().map(|item| item.index as usize), 1, results);
        }
    }
}

/// A point's first three coordinates, with zeros for those that it lacks.
fn position_of(points: &Shapes, row: usize) -> Vec3A {
    let coordinates = &points.coordinates.host::<f32>()[row * points.dims()..][..points.dims()];
    Vec3A::from([0, 1, 2].map(|axis| coordinates.get(axis).copied().unwrap_or(0.0)))
}
