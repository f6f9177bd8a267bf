//! Sums solid angles for packets of neighbouring points, one in each SIMD lane, down the k-d tree of the faces.
//!
//! Each lane decides by itself which clusters are far, so a point's result does not depend on its packet.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use pulp::{Arch, Simd, WithSimd};

use crate::Result;
use crate::device::{host, parallel};
use crate::math::{Lanes, MAX_LANES, Real, Vector3};
use crate::spatial::mesh_index::WindingSearch;
use crate::spatial::mesh_index::solid_angle::{self, Ball, DIPOLE_LEN, Dipole};
use crate::spatial::search::Shapes;
use crate::spatial::search::cpu::{Span, Tree};

const POINTS_PER_TASK: usize = 512;

/// The faces under one node of a tree, as they look from afar.
#[derive(Clone, Copy)]
pub(in crate::spatial::mesh_index) struct Cluster {
    ball: Ball<f32>,
    dipole: Dipole<f32>,
}

impl Cluster {
    /// A cluster for each node of each mesh's tree, which must have been built.
    pub(in crate::spatial::mesh_index) fn of_each(faces: &Shapes) -> Result<Vec<Vec<Self>>> {
        let of_tree = |tree: &Tree| {
            let empty = tree.nodes.iter().map(|node| Self {
                ball: Ball::around(node.low.into(), node.high.into()),
                dipole: Dipole::from_array([0.0; DIPOLE_LEN]),
            });
            let mut clusters = host::collected(tree.nodes.len(), empty)?;
            if !clusters.is_empty() {
                fill_subtree(&mut clusters, tree, tree.root());
            }
            Ok(clusters)
        };
        parallel::map(faces.cpu_trees(), of_tree).into_iter().collect()
    }
}

/// Sums the dipoles of a subtree, from the leaves up.
fn fill_subtree(clusters: &mut [Cluster], tree: &Tree, span: Span) {
    let Cluster { ball, mut dipole } = clusters[span.node];
    if span.leaves == 1 {
        for face in tree.faces_of(span) {
            dipole = dipole.plus_face(ball, face.map(Vector3::from));
        }
    } else {
        for child in span.children() {
            fill_subtree(clusters, tree, child);
            dipole = dipole.plus(ball, clusters[child.node].dipole, clusters[child.node].ball);
        }
    }
    clusters[span.node].dipole = dipole;
}

/// Stores each point's winding number. The points and the faces must have been indexed.
pub(in crate::spatial::mesh_index) fn wind(
    arch: Arch,
    search: WindingSearch<'_>,
    clusters: &[Vec<Cluster>],
    numbers: &mut [u32],
) {
    let numbers = parallel::shared(numbers);
    let mut tasks = Vec::new();
    for (mesh, len) in search.points.layout.lens().enumerate() {
        tasks.extend((0..len).step_by(POINTS_PER_TASK).map(|first| Task {
            faces: &search.faces.cpu_trees()[mesh],
            clusters: &clusters[mesh],
            points: &search.points.cpu_trees()[mesh],
            positions: first..len.min(first + POINTS_PER_TASK),
            opening_angle: search.opening_angle,
            numbers,
        }));
    }
    parallel::map(tasks, |task| arch.dispatch(task));
}

/// Some points of one batch element, which one thread sums for.
struct Task<'a> {
    faces: &'a Tree,
    clusters: &'a [Cluster],
    points: &'a Tree,
    /// Positions among the items of `points`.
    positions: Range<usize>,
    opening_angle: f32,
    numbers: &'a [AtomicU32],
}

impl WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for items in self.points.items[self.positions.clone()].chunks(Lanes::<S>::COUNT) {
            // Spare lanes repeat the last point.
            let mut columns = [[0.0; MAX_LANES]; 3];
            for lane in 0..Lanes::<S>::COUNT {
                [columns[0][lane], columns[1][lane], columns[2][lane]] =
                    items[lane.min(items.len() - 1)].position;
            }

            let sums = self.sum(simd, Vector3::load(simd, &columns)).to_array();
            for (item, sum) in items.iter().zip(sums) {
                self.numbers[item.index as usize].store(sum.to_bits(), Ordering::Relaxed);
            }
        }
    }
}

impl Task<'_> {
    #[inline(always)]
    fn sum<S: Simd>(&self, simd: S, points: Vector3<Lanes<S>>) -> Lanes<S> {
        let opening_angle = Lanes::splat(simd, self.opening_angle);
        let mut sums = Lanes::splat(simd, 0.0);

        // Each entry is a subtree, and the lanes that have not yet summed it as part of a far cluster.
        let mut stack = [(self.faces.root(), Lanes::mask(simd, true)); u32::BITS as usize];
        let mut depth = usize::from(!self.clusters.is_empty());
        while depth > 0 {
            depth -= 1;
            let (span, is_open) = stack[depth];
            let Cluster { ball, dipole } = &self.clusters[span.node];
            let toward = Vector3::splat(simd, &ball.center.to_array()) - points;
            let radius = Lanes::splat(simd, ball.radius);

            let is_far = solid_angle::is_far(toward, radius, opening_angle);
            if (is_open & is_far).bits() != 0 {
                sums = sums + dipole.splat(simd).solid_angle(toward, radius).keep_if(is_open & is_far, 0.0);
            }

            let is_near = is_open & !is_far;
            if is_near.bits() == 0 {
                continue;
            }
            if span.leaves > 1 {
                let [left, right] = span.children();
                stack[depth] = (right, is_near);
                stack[depth + 1] = (left, is_near);
                depth += 2;
                continue;
            }
            for [a, b, c] in self.faces.faces_of(span) {
                let corners = [
                    Vector3::splat(simd, a) - points,
                    Vector3::splat(simd, b) - points,
                    Vector3::splat(simd, c) - points,
                ];
                sums = sums + solid_angle::of_face(corners).keep_if(is_near, 0.0);
            }
        }
        sums
    }
}
