//! Winding the faces of meshes alike.

use glam::DVec3;

use super::{triangle, vector_area};
use crate::device::host;
use crate::primitives::DisjointSets;
use crate::structures::{Edit, Topology};
use crate::{Array, Data, Device, EditedMeshes, MeshIndex, Meshes, Result};

/// A probe lies off its face by this share of the face's size.
const PROBE_HEIGHT: f64 = 1e-2;

/// Faces that are connected by edges with exactly two faces. Sums count a face negatively if it is wound against the
/// patch's first face.
#[derive(Clone, Copy, Default)]
struct Patch {
    is_open: bool,
    is_cavity: bool,
    /// Its sign tells which winding most of the area has.
    signed_area: f64,
    /// Three times the enclosed volume. It is positive if the first face points outward.
    signed_volume: f64,
    largest_face: usize,
    largest_area: f64,
}

impl Patch {
    /// Whether the first face must be turned over to agree with most of the area.
    fn opposes_majority(&self) -> bool {
        self.signed_area < 0.0
    }

    /// Whether the first face must be turned over.
    fn needs_flip(&self) -> bool {
        let is_solid = !self.is_open && !self.is_cavity && self.signed_volume != 0.0;
        if is_solid { self.signed_volume < 0.0 } else { self.opposes_majority() }
    }
}

impl<A: Data> Meshes<A> {
    /// Turns faces over so that neighbours are wound alike. It keeps every vertex and face, in order.
    ///
    /// A closed part ends up pointing outward. An open part keeps the winding that most of its area had, and so does a
    /// closed part inside another, which may be a cavity. The winding does not spread across an edge with more than two
    /// faces. A surface that has no consistent winding, such as a Möbius strip, is left with a seam.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    /// let mesh = Meshes::from_triangles(corners, &[[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]], &Device::cpu())?;
    /// assert!(!mesh.report()?[0].miswound_edges.is_empty());
    /// assert!(mesh.orient_faces()?.meshes.report()?[0].miswound_edges.is_empty());
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a vertex is not finite.
    pub fn orient_faces(&self) -> Result<EditedMeshes<A>> {
        let topology = self.topology();
        let mut patches = Patches::find(topology, self.host_verts()?)?;
        for mesh in 0..self.len() {
            patches.spare_cavities(mesh)?;
        }
        let corner_sources = host::generated(topology.faces.total(), |face| patches.corner_sources(face))?;
        self.edited(&Edit { corner_sources, ..Edit::of_faces(topology, 0..topology.faces.total())? })
    }
}

/// The patches of a batch of meshes, in the order of their first faces.
struct Patches<'a> {
    topology: &'a Topology,
    faces: &'a [[u32; 3]],
    verts: Vec<[f32; 3]>,
    list: Vec<Patch>,
    /// For each face, its patch, and whether it is wound against that patch's first face.
    of_faces: Vec<(usize, bool)>,
}

impl<'a> Patches<'a> {
    fn find(topology: &'a Topology, verts: Vec<[f32; 3]>) -> Result<Self> {
        let faces = topology.corners()?;
        let neighbors: &[[i32; 3]] = topology.neighbors()?.host();
        let mut sets = DisjointSets::new(faces.len())?;
        for (face, codes) in (0..).zip(neighbors) {
            for code in codes.iter().filter_map(|&code| u32::try_from(code).ok()) {
                sets.join(face, code / 2, code % 2 == 1);
            }
        }

        let mut list = Vec::new();
        let mut of_faces = Vec::<(usize, bool)>::new();
        host::reserve(&mut of_faces, faces.len())?;
        for face in 0..faces.len() {
            let member = sets.find(face as u32);
            let first_face = member.root as usize;
            if first_face == face {
                host::reserve(&mut list, 1)?;
                list.push(Patch::default());
            }
            let index = of_faces.get(first_face).map_or(list.len() - 1, |&(index, _)| index);
            of_faces.push((index, member.is_opposite));

            // Volumes are measured from a corner of the patch, which keeps their precision far from the origin.
            let corners = triangle(&verts, faces[face]);
            let apex = triangle(&verts, faces[first_face])[0];
            let normal = vector_area(corners);
            let sign = if member.is_opposite { -1.0 } else { 1.0 };
            let patch = &mut list[index];
            patch.is_open |= neighbors[face].contains(&-1);
            patch.signed_area += sign * normal.length();
            patch.signed_volume += sign * normal.dot(corners[0] - apex);
            if normal.length() > patch.largest_area {
                (patch.largest_face, patch.largest_area) = (face, normal.length());
            }
        }
        Ok(Self { topology, faces, verts, list, of_faces })
    }

    /// Marks the closed patches of a mesh that mostly point inward and lie inside the rest.
    fn spare_cavities(&mut self, mesh: usize) -> Result<()> {
        let faces = self.topology.faces.range(mesh);
        let indices = || self.of_faces[faces.clone()].iter().map(|&(index, _)| index);
        let Some((first, last)) = indices().min().zip(indices().max()) else { return Ok(()) };
        let is_inward = |&index: &usize| self.list[index].needs_flip() != self.list[index].opposes_majority();
        let inward = host::all_of((first..=last).filter(is_inward))?;
        if inward.is_empty() || first == last {
            return Ok(());
        }

        // With every closed patch pointing outward, only a nested one has the inside of the mesh in front of it.
        let cpu = &Device::cpu();
        let own_verts = self.topology.verts.range(mesh);
        let local_faces = faces.map(|face| self.vertices(face).map(|vertex| vertex - own_verts.start as u32));
        let outward = Meshes::single(
            &Array::from_rows(&self.verts[own_verts.clone()], cpu)?,
            host::all_of(local_faces)?,
        )?;
        let probe =
            |&index: &usize| in_front_of(triangle(&self.verts, self.vertices(self.list[index].largest_face)));
        let probes = Array::from_points(inward.iter().map(probe), cpu)?;
        for nested in MeshIndex::new(&outward)?.contains(&probes)?.nonzero_places()? {
            self.list[inward[nested]].is_cavity = true;
        }
        Ok(())
    }

    /// The old corners of a face, in their new order.
    fn corner_sources(&self, face: usize) -> [u32; 3] {
        let (index, is_opposite) = self.of_faces[face];
        if self.list[index].needs_flip() == is_opposite {
            Edit::corners_of(face)
        } else {
            Edit::flipped_corners_of(face)
        }
    }

    /// The packed vertices of a face, in their new order.
    fn vertices(&self, face: usize) -> [u32; 3] {
        self.corner_sources(face).map(|corner| self.faces.as_flattened()[corner as usize])
    }
}

/// A point just in front of the middle of a triangle that has area.
fn in_front_of(corners: [DVec3; 3]) -> [f32; 3] {
    let normal = vector_area(corners);
    let centroid = corners.iter().sum::<DVec3>() / 3.0;
    (centroid + normal * (PROBE_HEIGHT / normal.length().sqrt())).as_vec3().into()
}
