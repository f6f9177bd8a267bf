//! The connectivity of a batch of meshes, which does not depend on where the vertices are.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::Ragged;
use crate::array::{DType, Data, Mirrored, ensure_shape};
use crate::error::ensure;
use crate::{Error, Result};

/// Lives on the host, and is uploaded piece by piece as ops need it.
#[derive(Debug)]
pub(crate) struct Topology {
    pub(crate) verts: Ragged,
    pub(crate) faces: Ragged,
    /// `[ΣF, 3]` packed vertex indices, all in range.
    pub(crate) corners: Mirrored,
    edges: OnceLock<Edges>,
    hinges: OnceLock<Hinges>,
    neighbors: OnceLock<Mirrored>,
}

#[derive(Debug)]
pub(crate) struct Edges {
    pub(crate) layout: Ragged,
    /// `[ΣE, 2]` packed vertex indices, the lower first, in ascending order.
    pub(crate) ends: Mirrored,
    /// `[ΣF, 3]`: the edge opposite each corner.
    pub(crate) of_faces: Mirrored,
    as_faces: OnceLock<Mirrored>,
}

impl Edges {
    /// `[ΣE, 3]`: each edge as a face with no area.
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

impl Topology {
    /// From faces whose indices are local to their mesh.
    pub(crate) fn from_local(verts: Ragged, faces: Ragged, mut corners: Vec<[u32; 3]>) -> Result<Self> {
        to_packed_indices("faces", "vertices", &mut corners, &faces, &verts)?;
        Ok(Self::new(verts, faces, corners))
    }

    pub(crate) fn new(verts: Ragged, faces: Ragged, corners: Vec<[u32; 3]>) -> Self {
        Self {
            verts,
            faces,
            corners: Mirrored::rows(corners),
            edges: OnceLock::new(),
            hinges: OnceLock::new(),
            neighbors: OnceLock::new(),
        }
    }

    pub(crate) fn corners(&self) -> &[[u32; 3]] {
        self.corners.host()
    }

    /// The faces of one mesh, with indices local to it.
    pub(crate) fn local_faces(&self, mesh: usize) -> impl Iterator<Item = [u32; 3]> + '_ {
        let first = self.verts.range(mesh).start as u32;
        self.corners()[self.faces.range(mesh)].iter().map(move |face| face.map(|vertex| vertex - first))
    }

    pub(crate) fn edges(&self) -> Result<&Edges> {
        // Not `get_or_init`: a thread that waits inside rayon may be handed a job that asks again.
        if let Some(edges) = self.edges.get() {
            return Ok(edges);
        }
        let edges = self.find_edges()?;
        Ok(self.edges.get_or_init(|| edges))
    }

    pub(crate) fn hinges(&self) -> Result<&Hinges> {
        if let Some(hinges) = self.hinges.get() {
            return Ok(hinges);
        }
        let edges = self.edges()?;
        let mut tips = vec![Vec::new(); edges.layout.total()];
        for (&edge, &tip) in edges.of_faces.host::<u32>().iter().zip(self.corners().as_flattened()) {
            tips[edge as usize].push(tip);
        }
        let pairs = |tips: &Vec<u32>| tips.len() * (tips.len() - 1) / 2;
        let layout =
            Ragged::new("meshes", edges.layout.ranges().map(|range| tips[range].iter().map(pairs).sum()))?;
        let mut verts = Vec::new();
        for (tips, &[start, end]) in tips.iter().zip(edges.ends.host::<[u32; 2]>()) {
            for (index, &first) in tips.iter().enumerate() {
                verts.extend(tips[index + 1..].iter().map(|&second| [start, end, first, second]));
            }
        }
        Ok(self.hinges.get_or_init(|| Hinges { layout, verts: Mirrored::rows(verts) }))
    }

    /// `[ΣF, 3]`: twice the face across the edge opposite each corner, plus 1 if the two are wound
    /// against each other. It is -1 unless exactly two faces share the edge.
    pub(crate) fn neighbors(&self) -> &Mirrored {
        if let Some(neighbors) = self.neighbors.get() {
            return neighbors;
        }
        let start = |side: u32| self.corners()[side as usize / 3][(side as usize + 1) % 3];
        let mut links = vec![[u32::MAX; 3]; self.faces.total()];
        for run in self.sorted_sides().chunk_by(|a, b| a.0 == b.0) {
            if let [(_, a), (_, b)] = *run {
                for (own, other) in [(a, b), (b, a)] {
                    links.as_flattened_mut()[own as usize] = other / 3 * 2 + u32::from(start(a) == start(b));
                }
            }
        }
        self.neighbors.get_or_init(|| Mirrored::rows(links))
    }

    /// The faces of one mesh, each split in four at the midpoints of its edges. The midpoints follow
    /// the mesh's vertices in edge order, and indices are local.
    pub(crate) fn split_faces(&self, mesh: usize) -> Result<Vec<[u32; 3]>> {
        let edges = self.edges()?;
        let (verts, first_edge) =
            (self.verts.range(mesh).len() as u32, edges.layout.range(mesh).start as u32);
        let opposite = &edges.of_faces.host::<[u32; 3]>()[self.faces.range(mesh)];
        let midpoints = || opposite.iter().map(|edges| edges.map(|edge| edge - first_edge + verts));
        Ok(split_in_four(&Vec::from_iter(self.local_faces(mesh).zip(midpoints()))))
    }

    /// The side opposite each corner, as its two vertices and that corner's place, with equal ones together.
    fn sorted_sides(&self) -> Vec<(u64, u32)> {
        let side = |index: usize| {
            let face = self.corners()[index / 3];
            let (a, b) = (face[(index + 1) % 3], face[(index + 2) % 3]);
            (u64::from(a.min(b)) << 32 | u64::from(a.max(b)), index as u32)
        };
        let mut sides: Vec<(u64, u32)> = (0..3 * self.faces.total()).into_par_iter().map(side).collect();
        sides.par_sort_unstable_by_key(|side| side.0);
        sides
    }

    fn find_edges(&self) -> Result<Edges> {
        let (mut ends, mut of_faces) = (Vec::new(), vec![[0; 3]; self.faces.total()]);
        for run in self.sorted_sides().chunk_by(|a, b| a.0 == b.0) {
            for &(_, index) in run {
                of_faces.as_flattened_mut()[index as usize] = ends.len() as u32;
            }
            ends.push([(run[0].0 >> 32) as u32, run[0].0 as u32]);
        }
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

/// From each face and the midpoints opposite its corners: all first tips, then the second and the
/// third, and then all middles.
pub(crate) fn split_in_four(faces: &[([u32; 3], [u32; 3])]) -> Vec<[u32; 3]> {
    let tips = |corner: usize| {
        faces.iter().map(move |(face, mid)| [face[corner], mid[(corner + 2) % 3], mid[(corner + 1) % 3]])
    };
    (0..3).flat_map(tips).chain(faces.iter().map(|(_, mid)| *mid)).collect()
}

/// Checks indices that are local to each batch element, and makes them indices into packed `targets`.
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
            let (face, index, count) = (at / 3, indices[at].cast_signed(), targets.len());
            let problem =
                format_args!("face {face} of mesh {mesh} has index {index}, out of range for {count} {noun}");
            return Err(Error::invalid(argument, problem));
        }
        indices.iter_mut().for_each(|index| *index += targets.start as u32);
    }
    Ok(())
}

/// Reads `[F, 3]` indices to the host. Negative ones become too large, and fail the range check.
pub(super) fn read_corners(argument: &str, faces: &impl Data) -> Result<Vec<[u32; 3]>> {
    ensure_shape(argument, faces, ["F", "3"])?;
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
