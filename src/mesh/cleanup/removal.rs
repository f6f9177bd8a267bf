//! Dropping vertices and faces.

use glam::DVec3;

use super::{triangle, vector_area};
use crate::array::{axes, ensure_shape};
use crate::device::{host, parallel};
use crate::structures::Edit;
use crate::{Data, EditedMeshes, Meshes, Result, WeldOptions};

/// What is kept stays in its order. A mesh may end up empty.
impl<A: Data> Meshes<A> {
    /// [Welds](Self::weld) the vertices, and then removes degenerate faces, repeated faces and unused vertices.
    ///
    /// ```
    /// use ferro3d::{Device, ico_sphere, join_meshes_as_scene};
    ///
    /// let icosahedron = ico_sphere(0, &Device::cpu())?;
    /// let doubled = join_meshes_as_scene(&[icosahedron.clone(), icosahedron])?;
    /// let cleaned = doubled.clean(0.0)?.meshes;
    /// assert_eq!((cleaned.num_verts_per_mesh(), cleaned.num_faces_per_mesh()), (vec![12], vec![20]));
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails as [`weld`](Self::weld) does.
    pub fn clean(&self, options: impl Into<WeldOptions>) -> Result<EditedMeshes<A>> {
        self.weld(options)?
            .then(Self::remove_degenerate_faces)?
            .then(Self::remove_repeated_faces)?
            .then(Self::remove_unused_verts)
    }

    /// Drops the vertices that no face uses.
    pub fn remove_unused_verts(&self) -> Result<EditedMeshes<A>> {
        self.keep_only(0..self.topology().faces.total())
    }

    /// Drops the faces that have no area at all, and keeps every vertex. If such a face had three distinct corners on a
    /// line, its neighbours no longer share their edges.
    ///
    /// # Errors
    ///
    /// Fails if a vertex is not finite.
    pub fn remove_degenerate_faces(&self) -> Result<EditedMeshes<A>> {
        let verts = self.host_verts()?;
        let faces = self.topology().corners()?;
        let has_area = |face: &usize| vector_area(triangle(&verts, faces[*face])) != DVec3::ZERO;
        self.edited(&Edit::of_faces(self.topology(), (0..faces.len()).filter(has_area))?)
    }

    /// Drops each face that has the vertices and the winding of an earlier one, and keeps every vertex. A face with the
    /// opposite winding is the back of a sheet, often with a material of its own, and stays.
    pub fn remove_repeated_faces(&self) -> Result<EditedMeshes<A>> {
        let faces = self.topology().corners()?;
        let mut keys = host::generated(faces.len(), |face| {
            let [a, b, c] = faces[face];
            let [a, b, c] = [a, b, c].min([b, c, a]).min([c, a, b]).map(u128::from);
            a << 96 | b << 64 | c << 32 | face as u128
        })?;
        parallel::sort(&mut keys);

        let mut firsts =
            host::all_of(keys.chunk_by(|a, b| a >> 32 == b >> 32).map(|copies| copies[0] as u32))?;
        parallel::sort(&mut firsts);
        self.edited(&Edit::of_faces(self.topology(), firsts.into_iter().map(|face| face as usize))?)
    }

    /// Keeps the packed faces at which `mask [ΣF]` is not 0, and the vertices that they use.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let sphere = ico_sphere(2, &Device::cpu())?;
    /// let looks_up = sphere.faces_normals_packed()?.narrow(1, 1, 1)?.greater(0.5)?;
    /// let cap = sphere.keep_faces(&looks_up.reshape(&[320])?)?.meshes;
    /// assert!(!cap.report()?[0].boundary_edges.is_empty());
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `mask` has another shape.
    pub fn keep_faces(&self, mask: &A) -> Result<EditedMeshes<A>> {
        ensure_shape("mask", mask, axes![self.topology().faces.total()])?;
        self.keep_only(mask.as_mask()?.nonzero_places()?.into_iter())
    }

    /// Keeps these packed faces, and the vertices that they use.
    pub(super) fn keep_only(&self, faces: impl Iterator<Item = usize>) -> Result<EditedMeshes<A>> {
        let topology = self.topology();
        self.edited(&Edit::of_faces(topology, faces)?.without_unused_vertices(topology)?)
    }
}
