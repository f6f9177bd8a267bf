//! Normals, areas and bounds. They depend on the vertices, so each call computes them afresh.

use super::Meshes;
use crate::Result;
use crate::array::{Call, Data};
use crate::formula::{Float, Formula, Int, Recorder, formula};
use crate::math::Vector3;
use crate::structures::bounds::bounding_boxes;

/// This face's corners, and the vector along its normal whose length is twice its area.
fn face_cross(f: &mut Recorder) -> ([Int; 3], Vector3<Float>) {
    let (corners, verts) = (f.input("faces"), f.table("verts"));
    let [a, b, c] = corners.map(|corner| Vector3::from(verts.row(corner)));
    (corners, (b - a).cross(c - a))
}

formula! {
    static FACE_AREAS = differentiable("face_areas", |f| {
        let (_, cross) = face_cross(f);
        f.output("areas", [cross.length() * 0.5]);
    });
}

formula! {
    static FACE_NORMALS = differentiable("face_normals", |f| {
        let (_, cross) = face_cross(f);
        f.output("normals", cross.normalized().to_array());
    });
}

formula! {
    static SUM_FACE_NORMALS = differentiable("sum_face_normals", |f| {
        let (corners, cross) = face_cross(f);
        f.accumulate("sums", &corners.map(|corner| (corner, cross.to_array())));
    });
}

formula! {
    static EDGE_LENGTHS = differentiable("edge_lengths", |f| {
        let (ends, verts) = (f.input::<Int, 2>("edges"), f.table("verts"));
        let [a, b] = ends.map(|end| Vector3::<Float>::from(verts.row(end)));
        f.output("lengths", [(b - a).length()]);
    });
}

formula! {
    static NORMALIZE = differentiable("normalize", |f| {
        let vector = Vector3::<Float>::from(f.input("vectors"));
        f.output("unit_vectors", vector.normalized().to_array());
    });
}

impl<A: Data> Meshes<A> {
    /// `[ΣE]`.
    pub fn edges_lengths_packed(&self) -> Result<A> {
        self.over_edges(&EDGE_LENGTHS)?.run(&[self.topology.edges()?.layout.total()])
    }

    /// `[ΣF]`.
    pub fn faces_areas_packed(&self) -> Result<A> {
        self.over_faces(&FACE_AREAS)?.run(&[self.topology.faces.total()])
    }

    /// `[ΣF, 3]` unit normals, by the right-hand rule. A face without area has a zero normal.
    pub fn faces_normals_packed(&self) -> Result<A> {
        self.over_faces(&FACE_NORMALS)?.run(&[self.topology.faces.total(), 3])
    }

    /// `[N, max F, 3]`, padded with 0.
    pub fn faces_normals_padded(&self) -> Result<A> {
        self.topology.faces.pad(&self.faces_normals_packed()?, &self.device)
    }

    /// One `[F, 3]` array per mesh.
    pub fn faces_normals_list(&self) -> Result<Vec<A>> {
        self.topology.faces.split(&self.faces_normals_packed()?)
    }

    /// `[ΣV, 3]` unit normals: the mean of the faces around each vertex, weighted by area. A vertex
    /// without faces has a zero normal.
    pub fn verts_normals_packed(&self) -> Result<A> {
        let count = self.topology.verts.total();
        let sums = self.over_faces(&SUM_FACE_NORMALS)?.run(&[count, 3])?;
        NORMALIZE.call(&self.device, count).data("vectors", &sums).run(&[count, 3])
    }

    /// `[N, max V, 3]`, padded with 0.
    pub fn verts_normals_padded(&self) -> Result<A> {
        self.topology.verts.pad(&self.verts_normals_packed()?, &self.device)
    }

    /// One `[V, 3]` array per mesh.
    pub fn verts_normals_list(&self) -> Result<Vec<A>> {
        self.topology.verts.split(&self.verts_normals_packed()?)
    }

    /// `[N, 3, 2]`: each mesh's least and greatest coordinate along each axis, or zeros if it is empty.
    pub fn bounding_boxes(&self) -> Result<A> {
        bounding_boxes(self.checked_verts()?, &self.topology.verts, &self.device)
    }

    /// Starts a formula that has one element per edge, and reads `edges` and `verts`.
    pub(crate) fn over_edges(&self, formula: &'static Formula) -> Result<Call<'_, A>> {
        let edges = self.topology.edges()?;
        let call = formula.call(&self.device, edges.layout.total());
        Ok(call.constant("edges", &edges.ends.on(&self.device)?).data("verts", self.checked_verts()?))
    }

    /// Starts a formula that has one element per face, and reads `faces` and `verts`.
    pub(crate) fn over_faces(&self, formula: &'static Formula) -> Result<Call<'_, A>> {
        let call = formula.call(&self.device, self.topology.faces.total());
        Ok(call
            .constant("faces", &self.topology.corners.on(&self.device)?)
            .data("verts", self.checked_verts()?))
    }
}
