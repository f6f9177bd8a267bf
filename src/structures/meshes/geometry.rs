//! Lengths, areas, face normals and bounds. They depend on the vertices, so each call computes them afresh.

use super::Meshes;
use crate::Result;
use crate::array::{Data, argument_group, differentiable};
use crate::formula::{Float, Int, Outputs, Table};
use crate::math::Vector3;
use crate::structures::bounds::bounding_boxes;

/// The arguments of a formula with one element for each face.
#[apply(argument_group!)]
pub(super) struct Triangles {
    #[mirrored]
    pub(super) faces: [Int; 3],
    verts: Table<Float, 3>,
}

impl Triangles {
    /// The vector along this face's normal whose length is twice its area.
    pub(super) fn cross(self) -> Vector3<Float> {
        let [a, b, c] = self.faces.map(|corner| Vector3::from(self.verts.row(corner)));
        (b - a).cross(c - a)
    }
}

#[apply(differentiable!)]
fn face_areas(out: &mut Outputs, triangles: Triangles) {
    out.store("areas", [triangles.cross().length() * 0.5]);
}

#[apply(differentiable!)]
fn face_normals(out: &mut Outputs, triangles: Triangles) {
    out.store("normals", triangles.cross().normalized().to_array());
}

#[apply(differentiable!)]
fn edge_lengths(out: &mut Outputs, #[mirrored] edges: [Int; 2], verts: Table<Float, 3>) {
    let [a, b] = edges.map(|end| Vector3::from(verts.row(end)));
    out.store("lengths", [(b - a).length()]);
}

impl<A: Data> Meshes<A> {
    /// `[ΣE]`: the length of each edge of [`edges_packed`](Self::edges_packed).
    pub fn edges_lengths_packed(&self) -> Result<A> {
        let edges = self.topology.edges()?;
        let count = edges.layout.total();
        EdgeLengthsArgs { edges: &edges.ends, verts: self.checked_verts()? }
            .call(&self.device, count)
            .run(&[count])
    }

    /// `[ΣF]`: the area of each face.
    pub fn faces_areas_packed(&self) -> Result<A> {
        let count = self.topology.faces.total();
        FaceAreasArgs { triangles: self.triangles()? }.call(&self.device, count).run(&[count])
    }

    /// `[ΣF, 3]` unit normals, by the right-hand rule. A face without area has a zero normal.
    pub fn faces_normals_packed(&self) -> Result<A> {
        let count = self.topology.faces.total();
        FaceNormalsArgs { triangles: self.triangles()? }.call(&self.device, count).run(&[count, 3])
    }

    /// `[N, max F, 3]`: the unit normals of the faces, padded with 0.
    pub fn faces_normals_padded(&self) -> Result<A> {
        self.topology.faces.pad(&self.faces_normals_packed()?, &self.device)
    }

    /// The unit normals of the faces, as one `[F, 3]` array per mesh.
    pub fn faces_normals_list(&self) -> Result<Vec<A>> {
        self.topology.faces.split(&self.faces_normals_packed()?)
    }

    /// `[N, 3, 2]`: each mesh's least and greatest coordinate along each axis, or zeros if it is empty.
    pub fn bounding_boxes(&self) -> Result<A> {
        bounding_boxes(self.checked_verts()?, &self.topology.verts, &self.device)
    }

    pub(super) fn triangles(&self) -> Result<TrianglesArgs<'_, A>> {
        Ok(TrianglesArgs { faces: &self.topology.corners, verts: self.checked_verts()? })
    }
}
