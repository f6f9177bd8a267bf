//! What keeps a mesh from being one closed surface.

use glam::DVec3;

use super::components::label_faces;
use super::{repeats_a_vertex, triangle, vector_area};
use crate::device::host;
use crate::{Data, Meshes, Result};

/// The connectivity of one mesh. Indices are local to it, and each edge is its two vertices, the lower first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MeshReport {
    /// The number of [connected components](Meshes::connected_components).
    pub components: usize,
    /// The edges that have one face.
    pub boundary_edges: Vec<[u32; 2]>,
    /// The edges that have more than two faces.
    pub non_manifold_edges: Vec<[u32; 2]>,
    /// The edges whose two faces are wound against each other.
    pub miswound_edges: Vec<[u32; 2]>,
    /// The faces that have no area. One that repeats a vertex is left out of the counts of each edge's faces.
    pub degenerate_faces: Vec<u32>,
    /// The vertices that no face uses.
    pub unused_verts: Vec<u32>,
    /// Whether there is a surface, and each of its edges has exactly two faces. It may still cross itself.
    pub is_watertight: bool,
}

impl<A: Data> Meshes<A> {
    /// Reports the boundaries and the faults of each mesh. Faces are connected only through the vertices that they share,
    /// so [weld](Self::weld) a mesh from an STL or glTF file first.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let report = &ico_sphere(1, &Device::cpu())?.report()?[0];
    /// assert!(report.is_watertight && report.components == 1);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a vertex is not finite.
    pub fn report(&self) -> Result<Vec<MeshReport>> {
        let topology = self.topology();
        let verts = self.host_verts()?;
        let faces = topology.corners()?;
        let edges = topology.edges()?;

        // For each edge, count the faces that run down it and those that run up it.
        let mut uses = host::zeros::<[u32; 2]>(edges.layout.total())?;
        let mut is_used = host::zeros::<u8>(verts.len())?;
        for (&face, opposite_edges) in faces.iter().zip(edges.of_faces.host::<[u32; 3]>()) {
            for corner in 0..3 {
                is_used[face[corner] as usize] = 1;
                let runs_up = face[(corner + 1) % 3] < face[(corner + 2) % 3];
                uses[opposite_edges[corner] as usize][usize::from(runs_up)] +=
                    u32::from(!repeats_a_vertex(face));
            }
        }

        let (_, component_counts) = label_faces(topology)?;
        let of_mesh = |(mesh, components): (usize, usize)| {
            let (own_verts, own_faces) = (topology.verts.range(mesh), topology.faces.range(mesh));
            let local =
                |edge: usize| edges.ends.host::<[u32; 2]>()[edge].map(|end| end - own_verts.start as u32);
            let edges_where = |test: fn([u32; 2]) -> bool| {
                host::all_of(edges.layout.range(mesh).filter(|&edge| test(uses[edge])).map(local))
            };
            let boundary_edges = edges_where(|[down, up]| down + up == 1)?;
            let non_manifold_edges = edges_where(|[down, up]| down + up > 2)?;
            let has_surface = uses[edges.layout.range(mesh)].iter().any(|&counts| counts != [0, 0]);

            let is_degenerate =
                |&(_, face): &(u32, &[u32; 3])| vector_area(triangle(&verts, *face)) == DVec3::ZERO;
            let degenerate = (0..).zip(&faces[own_faces]).filter(is_degenerate);
            let unused = (0..).zip(&is_used[own_verts.clone()]).filter(|&(_, &is_used)| is_used == 0);
            Ok(MeshReport {
                components,
                is_watertight: has_surface && boundary_edges.is_empty() && non_manifold_edges.is_empty(),
                boundary_edges,
                non_manifold_edges,
                miswound_edges: edges_where(|counts| matches!(counts, [2, 0] | [0, 2]))?,
                degenerate_faces: host::all_of(degenerate.map(|(face, _)| face))?,
                unused_verts: host::all_of(unused.map(|(vertex, _)| vertex))?,
            })
        };
        component_counts.into_iter().enumerate().map(of_mesh).collect()
    }
}
