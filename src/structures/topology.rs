//! The connectivity of a batch of meshes, which does not depend on where the vertices are.

use std::sync::OnceLock;

use super::Ragged;
use crate::array::{DType, Data, Mirrored, axes, ensure_shape};
use crate::device::{cached, host, parallel};
use crate::error::ensure;
use crate::{Error, Result};

/// The faces of a batch of meshes, with the edges and the adjacency that are derived from them at first use. It
/// lives on the host, and each part is uploaded when an op first needs it. Only faces that were given on a GPU, during
/// training, begin there.
#[derive(Debug)]
pub(crate) struct Topology {
    /// The packed vertices of each mesh.
    pub(crate) verts: Ragged,
    /// The packed faces of each mesh.
    pub(crate) faces: Ragged,
    /// `[ΣF, 3]` packed vertex indices, all in range.
    pub(crate) corners: Mirrored,
    edges: OnceLock<Edges>,
    hinges: OnceLock<Hinges>,
    neighbors: OnceLock<Mirrored>,
}

/// The distinct edges of a batch of meshes.
#[derive(Debug)]
pub(crate) struct Edges {
    /// The packed edges of each mesh.
    pub(crate) layout: Ragged,
    /// `[ΣE, 2]` packed vertex indices, the lower first, in ascending order.
    pub(crate) ends: Mirrored,
    /// `[ΣF, 3]`: the edge opposite each corner.
    pub(crate) of_faces: Mirrored,
    as_faces: OnceLock<Mirrored>,
}

impl Edges {
    /// `[ΣE, 3]`: each edge as a degenerate face `[a, b, b]`, so that searches among faces serve edges too.
    pub(crate) fn as_faces(&self) -> &Mirrored {
        self.as_faces.get_or_init(|| {
            Mirrored::rows(self.ends.host().iter().map(|&[a, b]: &[u32; 2]| [a, b, b]).collect())
        })
    }
}

/// Every pair of faces that share an edge.
#[derive(Debug)]
pub(crate) struct Hinges {
    pub(crate) layout: Ragged,
    /// `[ΣH, 4]`: the edge's two vertices, and the third vertex of each face.
    pub(crate) verts: Mirrored,
}

/// An undirected half-edge: one side of one face. It holds the side's two vertices in ascending order, and the index
/// `3 * face + corner` of the corner opposite it.
#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Side {
    low: u32,
    high: u32,
    corner: u32,
}

impl Side {
    fn has_same_ends(&self, other: &Self) -> bool {
        (self.low, self.high) == (other.low, other.high)
    }

    /// Packs the fields into one number, which compares without branches and so sorts far faster than three.
    fn key(&self) -> u128 {
        u128::from(self.low) << 64 | u128::from(self.high) << 32 | u128::from(self.corner)
    }
}

impl Ord for Side {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Side {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Topology {
    /// Makes the topology from faces whose indices are local to their mesh, and checks that those are in range.
    pub(crate) fn from_local(verts: Ragged, faces: Ragged, mut corners: Vec<[u32; 3]>) -> Result<Self> {
        to_packed_indices("faces", "vertices", &mut corners, &faces, &verts)?;
        Ok(Self::new(verts, faces, corners))
    }

    /// Makes the topology from faces whose indices are packed, and are known to be in range.
    pub(crate) fn new(verts: Ragged, faces: Ragged, corners: Vec<[u32; 3]>) -> Self {
        Self::of_corners(verts, faces, Mirrored::rows(corners))
    }

    /// As [`Self::new`], for `[ΣF, 3]` indices that may be on a GPU.
    pub(super) fn of_corners(verts: Ragged, faces: Ragged, corners: Mirrored) -> Self {
        Self {
            verts,
            faces,
            corners,
            edges: OnceLock::new(),
            hinges: OnceLock::new(),
            neighbors: OnceLock::new(),
        }
    }

    /// The faces on the host.
    pub(crate) fn corners(&self) -> Result<&[[u32; 3]]> {
        Ok(self.corners.fetched()?.host())
    }

    /// The faces of some meshes, each with indices local to its mesh.
    pub(crate) fn local_faces(
        &self,
        meshes: impl IntoIterator<Item = usize>,
    ) -> Result<impl Iterator<Item = [u32; 3]>> {
        let corners = self.corners()?;
        Ok(meshes.into_iter().flat_map(move |mesh| {
            let first = self.verts.range(mesh).start as u32;
            corners[self.faces.range(mesh)].iter().map(move |face| face.map(|vertex| vertex - first))
        }))
    }

    pub(crate) fn edges(&self) -> Result<&Edges> {
        cached(&self.edges, || self.find_edges())
    }

    pub(crate) fn hinges(&self) -> Result<&Hinges> {
        cached(&self.hinges, || self.find_hinges())
    }

    fn find_hinges(&self) -> Result<Hinges> {
        let edges = self.edges()?;
        let sides = self.sorted_sides()?;

        // There is a run of sides for each edge, in the order of the edges.
        let runs = || sides.chunk_by(Side::has_same_ends);
        let mut pair_counts = runs().map(|run| run.len() * (run.len() - 1) / 2);
        let pairs_per_mesh = edges.layout.lens().map(|len| pair_counts.by_ref().take(len).sum());
        let layout = Ragged::new("the pairs of faces that share an edge", pairs_per_mesh)?;

        let corners = self.corners()?.as_flattened();
        let tip = |side: &Side| corners[side.corner as usize];
        let mut verts = Vec::new();
        host::reserve(&mut verts, layout.total())?;
        for run in runs() {
            for (index, first) in run.iter().enumerate() {
                let hinge = |second| [first.low, first.high, tip(first), tip(second)];
                verts.extend(run[index + 1..].iter().map(hinge));
            }
        }
        Ok(Hinges { layout, verts: Mirrored::rows(verts) })
    }

    /// `[ΣF, 3]`: the face across the edge opposite each corner, encoded as `2 * face + flipped`. `flipped` is 1 if
    /// the two faces are wound inconsistently. An entry is -1 unless exactly two faces share the edge.
    pub(crate) fn neighbors(&self) -> Result<&Mirrored> {
        cached(&self.neighbors, || self.find_neighbors())
    }

    fn find_neighbors(&self) -> Result<Mirrored> {
        let corners = self.corners()?;
        // The vertex at which the side opposite a corner starts, in the order of its face's winding.
        let start = |corner: u32| corners[corner as usize / 3][(corner as usize + 1) % 3];

        let mut neighbors = host::generated(self.faces.total(), |_| [u32::MAX; 3])?;
        for run in self.sorted_sides()?.chunk_by(Side::has_same_ends) {
            if let [Side { corner: a, .. }, Side { corner: b, .. }] = *run {
                // Faces that are wound consistently run along their shared edge in opposite directions.
                let flipped = u32::from(start(a) == start(b));
                for (own, other) in [(a, b), (b, a)] {
                    neighbors.as_flattened_mut()[own as usize] = other / 3 * 2 + flipped;
                }
            }
        }
        Ok(Mirrored::rows(neighbors))
    }

    /// The faces of one mesh, each split in four at the midpoints of its edges. The midpoints follow
    /// the mesh's vertices in edge order, and indices are local.
    pub(crate) fn split_faces(&self, mesh: usize) -> Result<Vec<[u32; 3]>> {
        let edges = self.edges()?;
        let vert_count = self.verts.range(mesh).len() as u32;
        let first_edge = edges.layout.range(mesh).start as u32;
        let opposite = &edges.of_faces.host::<[u32; 3]>()[self.faces.range(mesh)];
        let midpoints = opposite.iter().map(|edges| edges.map(|edge| edge - first_edge + vert_count));
        split_in_four(&host::collected(opposite.len(), self.local_faces([mesh])?.zip(midpoints))?)
    }

    /// Lists the side opposite each corner, sorted so that the sides of one edge are adjacent.
    fn sorted_sides(&self) -> Result<Vec<Side>> {
        let faces = self.corners()?;
        let mut sides = host::generated(3 * self.faces.total(), |corner| {
            let face = faces[corner / 3];
            let (a, b) = (face[(corner + 1) % 3], face[(corner + 2) % 3]);
            Side { low: a.min(b), high: a.max(b), corner: corner as u32 }
        })?;
        parallel::sort(&mut sides);
        Ok(sides)
    }

    fn find_edges(&self) -> Result<Edges> {
        let mut ends = Vec::new();
        let mut of_faces = host::zeros::<[u32; 3]>(self.faces.total())?;
        for run in self.sorted_sides()?.chunk_by(Side::has_same_ends) {
            for side in run {
                of_faces.as_flattened_mut()[side.corner as usize] = ends.len() as u32;
            }
            host::reserve(&mut ends, 1)?;
            ends.push([run[0].low, run[0].high]);
        }

        // Edges are sorted by their lower vertex, so each mesh's edges are consecutive.
        let below = |vertex: usize| ends.partition_point(|edge| (edge[0] as usize) < vertex);
        let layout =
            Ragged::new("edges", self.verts.ranges().map(|verts| below(verts.end) - below(verts.start)))?;
        Ok(Edges {
            layout,
            ends: Mirrored::rows(ends),
            of_faces: Mirrored::rows(of_faces),
            as_faces: OnceLock::new(),
        })
    }
}

/// Splits faces in four. Each is given as its corners and the midpoints opposite them.
///
/// The result has four runs, in PyTorch3D's order: the tips at the first, the second and the third corners, and then
/// the middle faces.
pub(crate) fn split_in_four(faces: &[([u32; 3], [u32; 3])]) -> Result<Vec<[u32; 3]>> {
    let tips = |corner: usize| {
        faces.iter().map(move |(face, mid)| [face[corner], mid[(corner + 2) % 3], mid[(corner + 1) % 3]])
    };
    host::collected(4 * faces.len(), (0..3).flat_map(tips).chain(faces.iter().map(|(_, mid)| *mid)))
}

/// Checks indices that are local to each batch element, and turns them into indices of the packed `targets`. `noun`
/// says in an error what the targets are.
pub(super) fn to_packed_indices(
    argument: &str,
    noun: &str,
    corners: &mut [[u32; 3]],
    faces: &Ragged,
    targets: &Ragged,
) -> Result<()> {
    for (mesh, (faces, targets)) in faces.ranges().zip(targets.ranges()).enumerate() {
        let indices = corners[faces].as_flattened_mut();
        if let Some(at) = indices.iter().position(|&index| index as usize >= targets.len()) {
            let face = at / 3;
            let index = indices[at].cast_signed();
            let count = targets.len();
            let problem =
                format_args!("face {face} of mesh {mesh} has index {index}, out of range for {count} {noun}");
            return Err(Error::invalid(argument, problem));
        }
        indices.iter_mut().for_each(|index| *index += targets.start as u32);
    }
    Ok(())
}

/// Reads `[F, 3]` indices to the host. A negative index wraps to a large one, which [`to_packed_indices`] rejects.
pub(super) fn read_corners(argument: &str, faces: &impl Data) -> Result<Vec<[u32; 3]>> {
    ensure_shape(argument, faces, axes!["F", 3])?;
    let faces = faces.as_array()?;
    ensure!(faces.dtype() == DType::I32, argument, "expected integers, got {:?}", faces.dtype());
    Ok(bytemuck::cast_vec(faces.to_rows::<i32, 3>()?))
}

/// Reads a list of `[F, 3]` indices to the host.
pub(super) fn read_corner_list(argument: &str, list: &[impl Data]) -> Result<(Ragged, Vec<[u32; 3]>)> {
    let read = |(index, faces)| read_corners(&format!("{argument}[{index}]"), faces);
    let list = list.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
    Ok((Ragged::new(argument, list.iter().map(Vec::len))?, list.concat()))
}
