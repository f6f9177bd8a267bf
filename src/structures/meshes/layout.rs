//! The list, packed and padded forms of meshes, and the index maps between them.

use super::Meshes;
use crate::Result;
use crate::array::{Data, Mirrored, checked_len};
use crate::device::host;

impl<A: Data> Meshes<A> {
    /// `[ΣV, 3]`: the vertices of all meshes, one mesh after another.
    pub fn verts_packed(&self) -> &A {
        &self.verts
    }

    /// `[N, max V, 3]`, padded with 0.
    pub fn verts_padded(&self) -> Result<A> {
        self.topology.verts.pad(self.checked_verts()?, &self.device)
    }

    /// One `[V, 3]` array per mesh.
    pub fn verts_list(&self) -> Result<Vec<A>> {
        self.topology.verts.split(self.checked_verts()?)
    }

    /// `[ΣF, 3]` indices into the packed vertices.
    pub fn faces_packed(&self) -> Result<A> {
        self.export(&self.topology.corners)
    }

    /// `[N, max F, 3]` indices into each mesh's own vertices, padded with -1.
    pub fn faces_padded(&self) -> Result<A> {
        let width = self.topology.faces.max_len();
        let shape = [self.len(), width, 3];
        let rows = checked_len(&shape, &self.device)? / 3;

        // The padding has the bits of -1.
        let mut faces = host::generated(rows, |_| [u32::MAX; 3])?;
        for (mesh, padded) in faces.chunks_mut(width.max(1)).enumerate() {
            padded.iter_mut().zip(self.topology.local_faces([mesh])?).for_each(|(row, face)| *row = face);
        }
        self.export(&Mirrored::rows(faces))?.reshape(&shape)
    }

    /// One `[F, 3]` array per mesh, of indices into its own vertices.
    pub fn faces_list(&self) -> Result<Vec<A>> {
        (0..self.len())
            .map(|mesh| self.export(&Mirrored::rows(self.topology.local_faces([mesh])?.collect())))
            .collect()
    }

    /// `[ΣE, 2]`: each edge once, as packed vertex indices with the lower first, in ascending order.
    pub fn edges_packed(&self) -> Result<A> {
        self.export(&self.topology.edges()?.ends)
    }

    /// The number of vertices of each mesh.
    pub fn num_verts_per_mesh(&self) -> Vec<usize> {
        self.topology.verts.lens().collect()
    }

    /// The number of faces of each mesh.
    pub fn num_faces_per_mesh(&self) -> Vec<usize> {
        self.topology.faces.lens().collect()
    }

    /// The number of edges of each mesh.
    pub fn num_edges_per_mesh(&self) -> Result<Vec<usize>> {
        Ok(self.topology.edges()?.layout.lens().collect())
    }

    /// `[ΣV]`: the mesh of each packed vertex.
    pub fn verts_packed_to_mesh_idx(&self) -> Result<A> {
        self.export(self.topology.verts.owners()?)
    }

    /// `[ΣF]`: the mesh of each packed face.
    pub fn faces_packed_to_mesh_idx(&self) -> Result<A> {
        self.export(self.topology.faces.owners()?)
    }

    /// `[ΣE]`: the mesh of each packed edge.
    pub fn edges_packed_to_mesh_idx(&self) -> Result<A> {
        self.export(self.topology.edges()?.layout.owners()?)
    }

    /// `[N]`: the first packed vertex of each mesh.
    pub fn mesh_to_verts_packed_first_idx(&self) -> Result<A> {
        self.export(self.topology.verts.starts()?)
    }

    /// `[N]`: the first packed face of each mesh.
    pub fn mesh_to_faces_packed_first_idx(&self) -> Result<A> {
        self.export(self.topology.faces.starts()?)
    }

    /// `[N]`: the first packed edge of each mesh.
    pub fn mesh_to_edges_packed_first_idx(&self) -> Result<A> {
        self.export(self.topology.edges()?.layout.starts()?)
    }

    /// `[ΣV]`: the row of each packed vertex in the padded vertices, flattened to `[N * max V, 3]`.
    pub fn verts_padded_to_packed_idx(&self) -> Result<A> {
        self.export(self.topology.verts.padded_places()?)
    }

    /// `[ΣF, 3]`: the packed edge opposite each corner of each face.
    pub fn faces_packed_to_edges_packed(&self) -> Result<A> {
        self.export(&self.topology.edges()?.of_faces)
    }

    /// Returns host indices as data on the device of these meshes.
    fn export(&self, indices: &Mirrored) -> Result<A> {
        A::from_array(&indices.on(&self.device)?)
    }
}
