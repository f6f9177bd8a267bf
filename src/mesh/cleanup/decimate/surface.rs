//! The connectivity of a mesh while its edges collapse.

use crate::Result;
use crate::device::host;

/// Ends a list of corners, and is the vertex of each corner of a face that has collapsed.
const NONE: u32 = u32::MAX;

/// Faces whose corners are linked into a list for each vertex. A corner's index is `3 * face + position`.
pub(super) struct Surface {
    /// The vertex at each corner.
    vertices: Vec<u32>,
    /// The wedge at each corner.
    wedges: Vec<u32>,
    /// For each corner, the next one at its vertex. Those of collapsed faces are unlinked when they are next met.
    next_corners: Vec<u32>,
    first_corners: Vec<u32>,
    /// The number of faces at each vertex.
    valences: Vec<u32>,
    pub(super) face_count: usize,
}

/// One face, as seen from one of its vertices.
#[derive(Clone, Copy)]
pub(super) struct Blade {
    /// The corner at that vertex.
    corner: u32,
    /// The face's other two vertices, in the order of its winding.
    pub(super) ends: [u32; 2],
}

/// An edge that is on the boundary or on a seam.
#[derive(Clone, Copy)]
pub(super) struct Feature {
    /// The vertex at its other end.
    pub(super) end: u32,
    /// One of its faces.
    pub(super) blade: Blade,
}

/// The faces around one vertex.
#[derive(Default)]
pub(super) struct Fan {
    pub(super) blades: Vec<Blade>,
    pub(super) boundaries: Vec<Feature>,
    pub(super) seams: Vec<Feature>,
    /// Whether the faces form one strip or one ring, and are wound alike.
    pub(super) is_manifold: bool,
}

/// The corner that is `steps` further around the same face.
fn turned(corner: u32, steps: u32) -> usize {
    (corner - corner % 3 + (corner + steps) % 3) as usize
}

impl Surface {
    /// `vertices` and `wedges` have an entry for each corner. No face may repeat a vertex.
    pub(super) fn new(vertices: Vec<u32>, wedges: Vec<u32>, vertex_count: usize) -> Result<Self> {
        let mut next_corners = host::zeros(vertices.len())?;
        let mut first_corners = host::generated(vertex_count, |_| NONE)?;
        let mut valences = host::zeros(vertex_count)?;
        for (corner, &vertex) in vertices.iter().enumerate() {
            next_corners[corner] = std::mem::replace(&mut first_corners[vertex as usize], corner as u32);
            valences[vertex as usize] += 1;
        }
        Ok(Self { face_count: vertices.len() / 3, vertices, wedges, next_corners, first_corners, valences })
    }

    pub(super) fn valence(&self, vertex: u32) -> usize {
        self.valences[vertex as usize] as usize
    }

    /// The index, the vertices and the wedges of each face that is left.
    pub(super) fn faces(&self) -> impl Iterator<Item = (usize, [u32; 3], [u32; 3])> + '_ {
        let corners = self.vertices.as_chunks::<3>().0.iter().zip(self.wedges.as_chunks::<3>().0);
        corners
            .enumerate()
            .filter(|(_, (vertices, _))| vertices[0] != NONE)
            .map(|(face, (vertices, wedges))| (face, *vertices, *wedges))
    }

    /// Calls `visit` with each face at `vertex`, until that returns true. It returns whether one did.
    fn any_blade(&mut self, vertex: u32, mut visit: impl FnMut(Blade) -> bool) -> bool {
        let mut previous = NONE;
        let mut corner = self.first_corners[vertex as usize];
        while corner != NONE {
            let next = self.next_corners[corner as usize];
            if self.vertices[corner as usize] != NONE {
                if visit(Blade { corner, ends: [1, 2].map(|steps| self.vertices[turned(corner, steps)]) }) {
                    return true;
                }
                previous = corner;
            } else if previous == NONE {
                self.first_corners[vertex as usize] = next;
            } else {
                self.next_corners[previous as usize] = next;
            }
            corner = next;
        }
        false
    }

    /// Lists the faces at `vertex` in `fan`, and leaves the rest of it as it was.
    pub(super) fn list_blades(&mut self, vertex: u32, fan: &mut Fan) {
        fan.blades.clear();
        self.any_blade(vertex, |blade| {
            fan.blades.push(blade);
            false
        });
    }

    /// Puts the listed blades of `fan` in order around their vertex, and finds its boundaries and seams. The time
    /// grows as the square of the valence.
    pub(super) fn find_features(&self, fan: &mut Fan) {
        let Fan { blades, boundaries, seams, is_manifold } = fan;
        boundaries.clear();
        seams.clear();
        *is_manifold = false;

        // An open strip must be followed from its first blade, which no other leads to.
        let follows_none = |blade: &Blade| blades.iter().all(|other| other.ends[1] != blade.ends[0]);
        if let Some(first) = blades.iter().position(follows_none) {
            blades.swap(0, first);
        }
        for place in 1..blades.len() {
            let shared = blades[place - 1].ends[1];
            let Some(next) = (place..blades.len()).find(|&next| blades[next].ends[0] == shared) else {
                return;
            };
            blades.swap(place, next);
            // A strip that passes a neighbour twice has an edge with more than two faces.
            if blades[..place].iter().any(|blade| blade.ends[0] == shared) {
                return;
            }
        }
        let (Some(&first), Some(&last)) = (blades.first(), blades.last()) else { return };
        *is_manifold = blades[1..].iter().all(|blade| blade.ends[0] != last.ends[1]);

        for (&blade, &next) in blades.iter().zip(blades[1..].iter().chain([&first])) {
            if blade.ends[1] != next.ends[0] {
                boundaries.extend([
                    Feature { end: blade.ends[1], blade },
                    Feature { end: next.ends[0], blade: next },
                ]);
            } else if self.wedges_along(blade, 1) != self.wedges_along(next, 0) {
                seams.push(Feature { end: blade.ends[1], blade });
            }
        }
    }

    /// A blade's wedges at its own vertex, and at the one of its ends that `side` names.
    fn wedges_along(&self, blade: Blade, side: usize) -> [u32; 2] {
        [self.wedges[blade.corner as usize], self.wedges[turned(blade.corner, 1 + side as u32)]]
    }

    /// For each face on the edge from the fan's vertex to `target`, the wedges at the two ends. If there is only one face,
    /// it is given twice.
    fn wedge_map(&self, fan: &Fan, target: u32) -> [[u32; 2]; 2] {
        let on_side = |side: usize| {
            fan.blades
                .iter()
                .find(|blade| blade.ends[side] == target)
                .map(|&blade| self.wedges_along(blade, side))
        };
        let (left, right) = (on_side(0), on_side(1));
        [left.or(right), right.or(left)].map(|wedges| wedges.expect("the target is a neighbour"))
    }

    /// Whether merging the vertex of a manifold `fan` into its neighbour `target` keeps the topology and the wedges.
    pub(super) fn can_collapse(&mut self, fan: &Fan, target: u32) -> bool {
        if self.would_vanish(fan, target) {
            return false;
        }
        let [left, right] = self.wedge_map(fan, target);
        let has_one_wedge = |blade: &Blade| [left[0], right[0]].contains(&self.wedges[blade.corner as usize]);
        if (left[0] == right[0] && left[1] != right[1]) || !fan.blades.iter().all(has_one_wedge) {
            return false;
        }

        // The link condition (Dey et al., 1999): the ends of the edge may share only the tips of its own faces.
        let is_tip = |vertex: u32| {
            fan.blades.iter().any(|blade| blade.ends == [target, vertex] || blade.ends == [vertex, target])
        };
        let mut others = fan.neighbors().filter(|&neighbor| neighbor != target && !is_tip(neighbor));
        others.all(|neighbor| !self.any_blade_on_edge(neighbor, target, |_| true))
    }

    /// Whether the collapse would take away a lone triangle, a fin on a non-manifold edge or two faces that are back to
    /// back, or would flatten a tetrahedron.
    fn would_vanish(&mut self, fan: &Fan, target: u32) -> bool {
        match fan.blades[..] {
            [Blade { ends: [a, b], .. }] => {
                let mut faces_on_edge = 0;
                self.any_blade_on_edge(a, b, |_| {
                    faces_on_edge += 1;
                    faces_on_edge > 2
                });
                faces_on_edge != 2
            }
            [_, _] => fan.boundaries.is_empty(),
            [_, _, _] if fan.boundaries.is_empty() => {
                let opposite = fan.blades.iter().find(|blade| !blade.ends.contains(&target));
                opposite.is_some_and(|&Blade { ends: [a, b], .. }| {
                    self.any_blade_on_edge(a, b, |blade| blade.ends.contains(&target))
                })
            }
            _ => false,
        }
    }

    /// Whether any face on the edge from `a` to `b` passes `test`. It searches from the end that has fewer faces.
    fn any_blade_on_edge(&mut self, a: u32, b: u32, mut test: impl FnMut(Blade) -> bool) -> bool {
        let (searched, other) = if self.valence(a) <= self.valence(b) { (a, b) } else { (b, a) };
        self.any_blade(searched, |blade| blade.ends.contains(&other) && test(blade))
    }

    /// Merges `vertex`, whose `fan` this is, into `target`.
    pub(super) fn collapse(&mut self, vertex: u32, fan: &Fan, target: u32) {
        let [left, right] = self.wedge_map(fan, target);
        for blade in &fan.blades {
            let corner = blade.corner as usize;
            if blade.ends.contains(&target) {
                self.vertices[corner - corner % 3..][..3].fill(NONE);
                blade.ends.into_iter().for_each(|end| self.valences[end as usize] -= 1);
                self.face_count -= 1;
                continue;
            }
            self.vertices[corner] = target;
            self.wedges[corner] = if self.wedges[corner] == left[0] { left[1] } else { right[1] };
            self.next_corners[corner] =
                std::mem::replace(&mut self.first_corners[target as usize], blade.corner);
            self.valences[target as usize] += 1;
        }
        self.first_corners[vertex as usize] = NONE;
        self.valences[vertex as usize] = 0;
    }
}

impl Fan {
    /// Each neighbour of a manifold fan, once.
    pub(super) fn neighbors(&self) -> impl Iterator<Item = u32> + '_ {
        let last = self.boundaries.first().map(|boundary| boundary.end);
        self.blades.iter().map(|blade| blade.ends[0]).chain(last)
    }
}
