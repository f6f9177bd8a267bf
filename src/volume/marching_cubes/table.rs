//! The triangles of each of the 256 cases, derived from one rule for a cube's faces.
//!
//! On each face, a segment cuts off each run of corners that are below the level. That depends on the
//! face alone, so the cubes on its two sides agree, and the surface has no holes.

use std::sync::LazyLock;

use crate::Result;
use crate::error::ensure;

/// A table of the triangles that [`marching_cubes_by_cases`](crate::low_level::marching_cubes_by_cases) makes in a cell.
#[derive(Clone, Debug)]
pub struct CubeCases(pub(super) Vec<Vec<[Edge; 3]>>);

impl CubeCases {
    /// Takes the triangles of each of the 256 cases, where bit `c` of a case says that corner `c` is below the level.
    /// Bits 0, 1 and 2 of a corner are its x, y and z. A triangle is three edges of the cube, and an edge is two corners.
    ///
    /// # Errors
    ///
    /// Fails unless there are 256 cases, and each edge joins a corner below the level to a neighbour that is not.
    pub fn new(cases: &[Vec<[[u8; 2]; 3]>]) -> Result<Self> {
        ensure!(cases.len() == 256, "cases", "expected 256, got {}", cases.len());
        for (case, triangles) in cases.iter().enumerate() {
            for &[a, b] in triangles.as_flattened() {
                let is_crossed =
                    a.max(b) < 8 && (a ^ b).is_power_of_two() && (case >> a ^ case >> b) & 1 == 1;
                ensure!(is_crossed, "cases", "the surface of case {case} crosses no edge from {a} to {b}");
            }
        }
        let to_edges = |triangle: &[[u8; 2]; 3]| triangle.map(|[a, b]| Edge::between(a, b));
        Ok(Self(cases.iter().map(|triangles| triangles.iter().map(to_edges).collect()).collect()))
    }
}

/// An edge of the cube, from the corner with the lesser index. Bits 0, 1 and 2 of a corner are x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Edge {
    pub(super) corner: u8,
    pub(super) axis: u8,
}

/// The triangles of each case, where bit `c` of a case says that corner `c` is below the level. Their normals point to
/// the greater values.
pub(super) static TRIANGLES: LazyLock<[Vec<[Edge; 3]>; 256]> = LazyLock::new(|| {
    std::array::from_fn(|case| {
        loops(case as u8)
            .iter()
            .flat_map(|edges| triangulate(edges).expect("every loop can be triangulated"))
            .collect()
    })
});

impl Edge {
    /// The edge that joins two neighbouring corners.
    fn between(a: u8, b: u8) -> Self {
        Self { corner: a.min(b), axis: (a ^ b).trailing_zeros() as u8 }
    }

    fn shares_face_with(self, other: Self) -> bool {
        (0..3).any(|axis| {
            axis != self.axis && axis != other.axis && (self.corner ^ other.corner) >> axis & 1 == 0
        })
    }
}

/// The directed segments along which the surface meets the cube's six faces. Each runs from one crossed edge to
/// another.
fn segments(case: u8) -> Vec<[Edge; 2]> {
    let is_below = |corner: u8| case >> corner & 1 == 1;
    let mut segments = Vec::new();
    for (axis, side) in (0..3).flat_map(|axis| [(axis, 0), (axis, 1)]) {
        let (u, v) = (1 << ((axis + 1) % 3), 1 << ((axis + 2) % 3));
        // The ring is the face's corners, anticlockwise as seen from outside.
        let ring: [u8; 4] = if side == 1 { [0, u, u | v, v] } else { [0, v, u | v, u] };
        let ring = ring.map(|corner| corner | side << axis);
        let at = |place: usize| ring[place % 4];

        // A run of corners below the level begins just after `start`, and `end` is its last corner.
        for start in (0..4).filter(|&place| !is_below(at(place)) && is_below(at(place + 1))) {
            let end = start + 1 + (2..5).take_while(|step| is_below(at(start + step))).count();
            segments.push([Edge::between(at(start), at(start + 1)), Edge::between(at(end), at(end + 1))]);
        }
    }
    segments
}

/// Chains the segments of a case into closed loops of crossed edges.
fn loops(case: u8) -> Vec<Vec<Edge>> {
    let mut segments = segments(case);
    let mut loops = Vec::new();
    while let Some([first, mut next]) = segments.pop() {
        let mut edges = vec![first];
        while let Some(place) = segments.iter().position(|segment| segment[0] == next) {
            edges.push(next);
            next = segments.swap_remove(place)[1];
        }
        loops.push(edges);
    }
    loops
}

/// Triangulates a loop by backtracking, so that no diagonal lies in a face of the cube, where the neighbouring cube
/// might draw it too. Returns `None` if that is impossible.
fn triangulate(edges: &[Edge]) -> Option<Vec<[Edge; 3]>> {
    let last = edges.len() - 1;
    if last < 2 {
        return Some(Vec::new());
    }
    let can_join = |from: usize, to: usize| to == from + 1 || !edges[from].shares_face_with(edges[to]);
    (1..last).filter(|&apex| can_join(0, apex) && can_join(apex, last)).find_map(|apex| {
        let mut triangles = triangulate(&edges[..=apex])?;
        triangles.push([edges[0], edges[apex], edges[last]]);
        triangles.extend(triangulate(&edges[apex..])?);
        Some(triangles)
    })
}
