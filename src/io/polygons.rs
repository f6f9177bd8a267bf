//! Turns polygons into triangles.

use glam::DVec3;

use super::{Parsed, text};

/// Polygons are stored as fans while a file is read, since their vertices may come later in it.
/// Those that prove concave are then cut again.
#[derive(Default)]
pub(super) struct Fans(Vec<std::ops::Range<usize>>);

impl Fans {
    pub(super) fn push(&mut self, corners: &[u32], faces: &mut Vec<[u32; 3]>) -> Parsed<()> {
        text::reserve(faces, corners.len().saturating_sub(2))?;
        match *corners {
            [a, b, c] => faces.push([a, b, c]),
            [] | [_] | [_, _] => {
                return Err(format!("a face needs 3 corners, and this has {}", corners.len()));
            }
            _ => {
                text::reserve(&mut self.0, 1)?;
                self.0.push(faces.len()..faces.len() + corners.len() - 2);
                faces.extend(fan(corners));
            }
        }
        Ok(())
    }

    /// Adds polygons whose faces come after `first` others.
    pub(super) fn append(&mut self, others: Self, first: usize) -> Parsed<()> {
        text::reserve(&mut self.0, others.0.len())?;
        self.0.extend(others.0.into_iter().map(|range| first + range.start..first + range.end));
        Ok(())
    }

    /// Cuts concave polygons properly, into as many triangles as their fans had. `face_uvs` is
    /// empty, or runs alongside `faces`.
    pub(super) fn mend(self, verts: &[[f32; 3]], faces: &mut [[u32; 3]], face_uvs: &mut [[u32; 3]]) {
        let mut points = Vec::new();
        for range in self.0 {
            points.clear();
            points.extend(
                corners(&faces[range.clone()])
                    .map(|corner| DVec3::from(verts[corner as usize].map(f64::from))),
            );
            let Some(triangles) = cut_if_concave(&points) else { continue };
            for fan in [faces.get_mut(range.clone()), face_uvs.get_mut(range)].into_iter().flatten() {
                let corners: Vec<u32> = corners(fan).collect();
                // Corners in a straight line leave fewer triangles, and the rest get no area.
                fan.fill([corners[0]; 3]);
                for (face, triangle) in fan.iter_mut().zip(&triangles) {
                    *face = triangle.map(|corner| corners[corner]);
                }
            }
        }
    }
}

pub(super) fn fan(corners: &[u32]) -> impl Iterator<Item = [u32; 3]> + '_ {
    corners.get(1..).unwrap_or_default().windows(2).map(|pair| [corners[0], pair[0], pair[1]])
}

/// The triangles of a strip, all wound as its first.
pub(super) fn strip(corners: &[u32]) -> impl Iterator<Item = [u32; 3]> + '_ {
    corners
        .windows(3)
        .enumerate()
        .map(|(at, run)| if at % 2 == 0 { [run[0], run[1], run[2]] } else { [run[1], run[0], run[2]] })
}

fn corners(fan: &[[u32; 3]]) -> impl Iterator<Item = u32> + '_ {
    fan[0][..2].iter().copied().chain(fan.iter().map(|face| face[2]))
}

fn cut_if_concave(points: &[DVec3]) -> Option<Vec<[usize; 3]>> {
    let area = |[a, b, c]: [usize; 3]| (points[b] - points[a]).cross(points[c] - points[a]);
    let fan = || (2..points.len()).map(|last| area([0, last - 1, last]));
    let normal = fan().sum::<DVec3>().try_normalize()?;
    if fan().all(|area| area.dot(normal) >= 0.0) {
        return None;
    }
    let (u, v) = normal.any_orthonormal_pair();
    let flat = points.iter().map(|point| [u, v].map(|axis| axis.dot(point - points[0])));
    let mut indices: Vec<u32> = Vec::new();
    earcut::Earcut::new().earcut(flat, &[], &mut indices);
    let wound = |triangle: &[u32; 3]| {
        let [a, b, c] = triangle.map(|corner| corner as usize);
        if area([a, b, c]).dot(normal) < 0.0 { [a, c, b] } else { [a, b, c] }
    };
    (!indices.is_empty()).then(|| indices.as_chunks().0.iter().map(wound).collect())
}
