//! The overlap of boxes that are not parallelepipeds, such as frusta, on the host.
//!
//! One box is cut into tetrahedra, and each is clipped by the planes of the other. What a plane leaves of a tetrahedron
//! is again a few tetrahedra, so faces that share a plane need no special care.

use glam::{DVec3, Vec3};

use crate::Result;
use crate::device::{host, parallel};
use crate::error::ensure;

/// The corners of each face, in order around it.
pub(super) const QUADS: [[usize; 4]; 6] =
    [[0, 3, 2, 1], [4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]];
/// How far a corner may be off the plane of its face, or outside another, as a fraction of the box's diagonal.
const TOLERANCE: f64 = 1e-2;

type Tetrahedron = [DVec3; 4];

#[derive(Clone, Copy)]
struct Plane {
    point: DVec3,
    /// It points out of the box, and is zero for a face without area.
    normal: DVec3,
}

impl Plane {
    fn height_of(self, point: DVec3) -> f64 {
        (point - self.point).dot(self.normal)
    }
}

/// A convex solid with eight corners and six flat faces.
pub(super) struct Hexahedron {
    pieces: Vec<Tetrahedron>,
    planes: [Plane; 6],
    bounds: [DVec3; 2],
    volume: f64,
}

impl Hexahedron {
    /// Checks each of `boxes`. `argument` is their name in an error.
    pub(super) fn list(argument: &str, boxes: &[[[f32; 3]; 8]]) -> Result<Vec<Self>> {
        let checked = |(index, corners): (usize, &[[f32; 3]; 8])| {
            let corners = corners.map(|corner| Vec3::from(corner).as_dvec3());
            let solid = Self::new(corners);
            ensure!(
                solid.is_convex(corners),
                argument,
                "the corners of box {index} are not those of a box, in the order given in the docs"
            );
            Ok(solid)
        };
        boxes.iter().enumerate().map(checked).collect()
    }

    fn new(corners: [DVec3; 8]) -> Self {
        let center = corners.iter().sum::<DVec3>() / 8.0;
        let faces = QUADS.map(|quad| quad.map(|corner| corners[corner]));
        let planes = faces.map(|[a, b, c, d]| {
            let point = (a + b + c + d) / 4.0;
            let normal = (c - a).cross(d - b).normalize_or_zero();
            Plane { point, normal: normal * normal.dot(point - center).signum() }
        });
        let pieces =
            Vec::from_iter(faces.iter().flat_map(|&[a, b, c, d]| [[center, a, b, c], [center, a, c, d]]));
        let bounds = [DVec3::min, DVec3::max].map(|pick| corners.into_iter().fold(center, pick));
        Self { volume: pieces.iter().map(volume).sum(), pieces, planes, bounds }
    }

    fn is_convex(&self, corners: [DVec3; 8]) -> bool {
        let slack = TOLERANCE * self.bounds[0].distance(self.bounds[1]);
        QUADS.iter().zip(self.planes).all(|(quad, plane)| {
            let [a, b, c, d] = quad.map(|corner| corners[corner]);
            // The two halves of a face whose corners are out of order face opposite ways.
            let is_untwisted = (b - a).cross(c - a).dot((c - a).cross(d - a)) >= -slack.powi(4);
            let is_flat = [a, b, c, d].iter().all(|&corner| plane.height_of(corner).abs() <= slack);
            is_untwisted && is_flat && corners.iter().all(|&corner| plane.height_of(corner) <= slack)
        })
    }

    /// The volume of the intersection, and that over the volume of the union.
    fn overlap(&self, other: &Self) -> [f32; 2] {
        let are_apart =
            self.bounds[0].cmpgt(other.bounds[1]).any() || other.bounds[0].cmpgt(self.bounds[1]).any();
        if are_apart {
            return [0.0; 2];
        }
        let shared: f64 = self.pieces.iter().map(|&piece| volume_behind(piece, &other.planes)).sum();
        let shared = shared.min(other.volume);
        let union = self.volume + other.volume - shared;
        [shared as f32, if union > 0.0 { (shared / union) as f32 } else { 0.0 }]
    }
}

/// The intersection volume and the IoU of each pair, in row-major order.
pub(super) fn overlaps(first: &[Hexahedron], second: &[Hexahedron]) -> Result<Vec<[f32; 2]>> {
    let mut pairs = host::generated(first.len() * second.len(), |_| [0.0; 2])?;
    parallel::map(first.iter().zip(pairs.chunks_mut(second.len().max(1))), |(solid, row)| {
        for (pair, other) in row.iter_mut().zip(second) {
            *pair = solid.overlap(other);
        }
    });
    Ok(pairs)
}

fn volume([a, b, c, d]: &Tetrahedron) -> f64 {
    (b - a).cross(c - a).dot(d - a).abs() / 6.0
}

/// The volume of the part of a tetrahedron that is behind all of `planes`.
fn volume_behind(mut corners: Tetrahedron, planes: &[Plane]) -> f64 {
    let Some((&plane, rest)) = planes.split_first() else { return volume(&corners) };
    corners.sort_by(|&a, &b| plane.height_of(a).total_cmp(&plane.height_of(b)));
    let crossing = |inner: DVec3, outer: DVec3| {
        inner.lerp(outer, plane.height_of(inner) / (plane.height_of(inner) - plane.height_of(outer)))
    };
    let prism = |[a, b, c]: [DVec3; 3], [p, q, r]: [DVec3; 3]| {
        [[a, b, c, p], [b, c, p, q], [c, p, q, r]].map(|piece| volume_behind(piece, rest)).iter().sum()
    };

    let [a, b, c, d] = corners;
    match corners.iter().filter(|&&corner| plane.height_of(corner) <= 0.0).count() {
        0 => 0.0,
        1 => volume_behind([a, crossing(a, b), crossing(a, c), crossing(a, d)], rest),
        2 => prism([a, crossing(a, c), crossing(a, d)], [b, crossing(b, c), crossing(b, d)]),
        3 => prism([a, b, c], [crossing(a, d), crossing(b, d), crossing(c, d)]),
        _ => volume_behind(corners, rest),
    }
}
