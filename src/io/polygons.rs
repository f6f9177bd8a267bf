//! Triangulates polygons: as fans where that covers them, and otherwise by ear clipping.

use std::ops::Range;

use glam::DVec3;

use super::parts::Parts;
use super::{Parsed, memory};

/// The range of triangles that each polygon of more than three corners has become.
///
/// A polygon is first stored as a triangle fan, which needs no positions, since its vertices may come later in the
/// file. Once all are read, [`Self::finish`] replaces the fans that do not cover their polygons.
#[derive(Default)]
pub(super) struct Fans(Vec<Range<usize>>);

impl Fans {
    /// Appends a polygon to `faces` as a fan of triangles.
    pub(super) fn push(&mut self, corners: &[u32], faces: &mut Vec<[u32; 3]>) -> Parsed<()> {
        memory::reserve(faces, corners.len().saturating_sub(2))?;
        match *corners {
            [a, b, c] => faces.push([a, b, c]),
            [] | [_] | [_, _] => {
                return Err(format!("a face needs 3 corners, and this has {}", corners.len()));
            }
            _ => {
                memory::reserve(&mut self.0, 1)?;
                self.0.push(faces.len()..faces.len() + corners.len() - 2);
                faces.extend(fan(corners));
            }
        }
        Ok(())
    }

    /// Adds the polygons of a later piece of the file, whose faces come after `first` others.
    pub(super) fn append(&mut self, others: Self, first: usize) -> Parsed<()> {
        memory::reserve(&mut self.0, others.0.len())?;
        self.0.extend(others.0.into_iter().map(|range| first + range.start..first + range.end));
        Ok(())
    }

    /// Triangulates the concave polygons of `parts` again, in place, and records all polygons there. `face_normals` is
    /// empty, or has the indices of each face's normals.
    pub(super) fn finish(self, parts: &mut Parts, face_normals: &mut [[u32; 3]]) {
        let Parts { verts, faces, face_uvs, .. } = parts;
        let position = |vertex: u32| DVec3::from(verts[vertex as usize].map(f64::from));
        let mut points = Vec::new();
        for range in &self.0 {
            points.clear();
            points.extend(corners_of_fan(&faces[range.clone()]).map(position));
            let Some(triangles) = triangulate_if_concave(&points) else { continue };

            for indices in [&mut faces[..], &mut face_uvs[..], &mut face_normals[..]] {
                if let Some(fan) = indices.get_mut(range.clone()) {
                    replace_fan(fan, &triangles);
                }
            }
        }
        parts.polygons = self.0;
    }
}

/// The triangles of a fan around the first corner.
pub(super) fn fan(corners: &[u32]) -> impl Iterator<Item = [u32; 3]> + '_ {
    corners.get(1..).unwrap_or_default().windows(2).map(|pair| [corners[0], pair[0], pair[1]])
}

/// The triangles of a strip, all wound as the first one is.
pub(super) fn strip(corners: &[u32]) -> impl Iterator<Item = [u32; 3]> + '_ {
    corners
        .windows(3)
        .enumerate()
        .map(|(at, run)| if at % 2 == 0 { [run[0], run[1], run[2]] } else { [run[1], run[0], run[2]] })
}

/// Recovers a polygon's corners, in order, from its fan.
fn corners_of_fan(fan: &[[u32; 3]]) -> impl Iterator<Item = u32> + '_ {
    fan[0][..2].iter().copied().chain(fan.iter().map(|face| face[2]))
}

/// Overwrites a polygon's fan with `triangles`, whose indices count the polygon's own corners.
fn replace_fan(fan: &mut [[u32; 3]], triangles: &[[usize; 3]]) {
    let corners: Vec<u32> = corners_of_fan(fan).collect();
    // Collinear corners yield fewer triangles than the fan had. The spare faces become degenerate.
    fan.fill([corners[0]; 3]);
    for (face, triangle) in fan.iter_mut().zip(triangles) {
        *face = triangle.map(|corner| corners[corner]);
    }
}

/// Triangulates a polygon by ear clipping. It returns `None` if the fan is already right, or the polygon is degenerate.
fn triangulate_if_concave(points: &[DVec3]) -> Option<Vec<[usize; 3]>> {
    let area_vector = |[a, b, c]: [usize; 3]| (points[b] - points[a]).cross(points[c] - points[a]);
    let fan_areas = || (2..points.len()).map(|last| area_vector([0, last - 1, last]));
    let normal = fan_areas().sum::<DVec3>().try_normalize()?;
    // A fan covers its polygon unless one of its triangles faces backward.
    if fan_areas().all(|area| area.dot(normal) >= 0.0) {
        return None;
    }

    let (u, v) = normal.any_orthonormal_pair();
    let projected = points.iter().map(|point| [u, v].map(|axis| axis.dot(point - points[0])));
    let mut indices: Vec<u32> = Vec::new();
    earcut::Earcut::new().earcut(projected, &[], &mut indices);
    if indices.is_empty() {
        return None;
    }

    let wind_like_polygon = |triangle: &[u32; 3]| {
        let [a, b, c] = triangle.map(|corner| corner as usize);
        if area_vector([a, b, c]).dot(normal) < 0.0 { [a, c, b] } else { [a, b, c] }
    };
    Some(indices.as_chunks().0.iter().map(wind_like_polygon).collect())
}
