//! The normals that shade meshes: those that were given, or else those of the surface.

use std::sync::Arc;

use super::Meshes;
use super::geometry::Triangles;
use crate::Result;
use crate::array::{Data, Mirrored, axes, differentiable, ensure_shape, ensure_unresized, gather_rows};
use crate::device::host;
use crate::formula::{Bool, Float, Outputs};
use crate::math::{Real, Vector3};
use crate::structures::{Ragged, Topology};

/// Normals of a batch of meshes.
#[derive(Debug)]
pub(crate) enum Normals<A> {
    /// `[ΣV, 3]`: one at each vertex.
    AtVertices(A),
    /// `[ΣF, 3, 3]`: one at each corner of each face, so that an edge can be sharp.
    AtCorners(A),
}

impl<A: Data> Normals<A> {
    pub(crate) fn values(&self) -> &A {
        let (Self::AtVertices(values) | Self::AtCorners(values)) = self;
        values
    }

    /// Normals of the same kind, with other values.
    pub(super) fn with_values<B>(&self, values: B) -> Normals<B> {
        match self {
            Self::AtVertices(_) => Normals::AtVertices(values),
            Self::AtCorners(_) => Normals::AtCorners(values),
        }
    }

    /// Picks whichever of two things goes with the rows of these normals.
    pub(super) fn pick<T>(&self, for_vertices: T, for_faces: T) -> T {
        if matches!(self, Self::AtVertices(_)) { for_vertices } else { for_faces }
    }

    /// Checks that a tensor has not been resized since it was given.
    pub(super) fn ensure_fit(&self, meshes: &Meshes<A>) -> Result<()> {
        let Topology { verts, faces, .. } = &*meshes.topology;
        let shape = self.pick(vec![verts.total(), 3], vec![faces.total(), 3, 3]);
        ensure_unresized("normals", self.values(), &shape, &meshes.device)
    }
}

impl<A: Data> Clone for Normals<A> {
    fn clone(&self) -> Self {
        self.with_values(self.values().share())
    }
}

/// Adds each face's normal to its three vertices. The normal is not normalised, so it is weighted by the face's
/// area.
#[apply(differentiable!)]
fn sum_face_normals(
    out: &mut Outputs,
    triangles: Triangles,
    #[optional]
    #[mirrored]
    weights: Float,
    #[uniform] is_weighted: Bool,
) {
    let cross = (triangles.cross() * weights.keep_if(is_weighted, 1.0)).to_array();
    out.accumulate("sums", &triangles.faces.map(|corner| (corner, cross)));
}

/// Negates the three normals of each face on which they point, taken together, to its back.
#[apply(differentiable!)]
fn face_forward(out: &mut Outputs, triangles: Triangles, normals: [Float; 9]) {
    let sum = Vector3::from([0, 1, 2].map(|axis| normals[axis] + normals[3 + axis] + normals[6 + axis]));
    let points_back = (-sum.dot(triangles.cross())).is_positive();
    out.store("turned", normals.map(|value| points_back.select(-value, value)));
}

impl<A: Data> Meshes<A> {
    /// The same meshes with `normals [ΣV, 3]` at their vertices, as PyTorch3D's `verts_normals=` gives them. They are
    /// used as they are, for shading and by [`verts_normals_packed`](Self::verts_normals_packed), and have gradients.
    ///
    /// They stay through selecting, joining, scaling and a common offset. Whatever else moves the vertices drops them.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let sphere = ico_sphere(0, &Device::cpu())?;
    /// let exact = sphere.with_verts_normals(sphere.verts_packed())?;
    /// assert_eq!(exact.verts_normals_packed()?.to_vec::<f32>()?, sphere.verts_packed().to_vec::<f32>()?);
    /// assert!(!exact.with_verts(sphere.verts_packed())?.has_normals());
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `normals` have another shape, or are on another device.
    pub fn with_verts_normals(&self, normals: &A) -> Result<Self> {
        ensure_shape("normals", normals, axes![self.topology.verts.total(), 3])?;
        normals.ensure_on("normals", &self.device)?;
        Ok(Self { normals: Some(Normals::AtVertices(normals.share())), ..self.clone() })
    }

    /// As [`with_verts_normals`](Self::with_verts_normals), with `normals [ΣF, 3, 3]` at the three corners of each
    /// face. Faces that share a vertex can then meet in a sharp edge, as they do in OBJ files.
    ///
    /// # Errors
    ///
    /// Fails if `normals` have another shape, or are on another device.
    pub fn with_corner_normals(&self, normals: &A) -> Result<Self> {
        ensure_shape("normals", normals, axes![self.topology.faces.total(), 3, 3])?;
        normals.ensure_on("normals", &self.device)?;
        Ok(Self { normals: Some(Normals::AtCorners(normals.share())), ..self.clone() })
    }

    /// The same meshes without the normals that were given or loaded, so that those of the surface shade them.
    pub fn without_normals(&self) -> Self {
        Self { normals: None, ..self.clone() }
    }

    /// Whether normals were given or loaded, at the vertices or at the corners.
    pub fn has_normals(&self) -> bool {
        self.normals.is_some()
    }

    /// `[ΣV, 3]`: the normals that were given for the vertices. Without any, it is the unit vector along the
    /// area-weighted mean of the normals of each vertex's faces, and zero for a vertex without faces.
    pub fn verts_normals_packed(&self) -> Result<A> {
        let triangles = self.triangles()?;
        if let Some(Normals::AtVertices(normals)) = &self.normals {
            return Ok(normals.share());
        }
        let count = self.topology.verts.total();
        let weights = self.sides()?.and_then(|sides| sides.normal_weights.as_ref());
        let args = SumFaceNormalsArgs { triangles, weights, is_weighted: weights.is_some() };
        let sums: A = args.call(&self.device, self.topology.faces.total()).run(&[count, 3])?;
        sums.normalize()
    }

    /// `[N, max V, 3]`: the normals of the vertices, padded with 0.
    pub fn verts_normals_padded(&self) -> Result<A> {
        self.topology.verts.pad(&self.verts_normals_packed()?, &self.device)
    }

    /// The normals of the vertices, as one `[V, 3]` array per mesh.
    pub fn verts_normals_list(&self) -> Result<Vec<A>> {
        self.topology.verts.split(&self.verts_normals_packed()?)
    }

    /// `[ΣF, 3, 3]`: the normal that shades each corner of each face. It is the one given for the corner, or else that
    /// of its vertex.
    pub fn corner_normals_packed(&self) -> Result<A> {
        self.at_corners(&self.shading_normals(false)?)
    }

    /// The normals that were given or loaded.
    pub(crate) fn given_normals(&self) -> Option<&Normals<A>> {
        self.normals.as_ref()
    }

    /// The normals to shade with. `two_sided` says that the lighting will negate them on the backs of faces.
    pub(crate) fn shading_normals(&self, two_sided: bool) -> Result<Normals<A>> {
        let triangles = self.triangles()?;
        let normals = match &self.normals {
            Some(normals) => normals.clone(),
            None => Normals::AtVertices(self.verts_normals_packed()?),
        };

        // Twins share their vertices' normals, which can be right for only one of them. And files often have normals
        // that disagree with the winding, which two-sided lighting would turn away from the viewer.
        let has_twins = self.sides()?.is_some_and(|sides| sides.normal_weights.is_some());
        if !(has_twins || (two_sided && self.has_normals())) {
            return Ok(normals);
        }
        let count = self.topology.faces.total();
        let args = FaceForwardArgs { triangles, normals: &self.at_corners(&normals)? };
        args.call(&self.device, count).run(&[count, 3, 3]).map(Normals::AtCorners)
    }

    /// `[ΣF, 3, 3]`: `normals` at each corner of each face.
    pub(crate) fn at_corners(&self, normals: &Normals<A>) -> Result<A> {
        match normals {
            Normals::AtVertices(normals) => gather_rows(normals, &self.topology.corners.on(&self.device)?),
            Normals::AtCorners(normals) => Ok(normals.share()),
        }
    }

    /// The same faces with three vertices of their own each, so that the values at corners are those at vertices.
    pub(crate) fn unwelded(&self) -> Result<Self> {
        let faces = &self.topology.faces;
        let verts = Ragged::new("meshes", faces.lens().map(|faces| 3 * faces))?;
        let corners =
            host::generated(faces.total(), |face| [0, 1, 2].map(|corner| (3 * face + corner) as u32))?;
        let vert_rows = self.topology.corners.on(&self.device)?.view(&[verts.total()]);
        let face_rows = Mirrored::indices(0..faces.total())?;
        let textures = self.textures.as_ref().map(|textures| textures.subset(&vert_rows, &face_rows));
        let topology = Arc::new(Topology::new(verts, faces.clone(), corners));
        Self::assemble(gather_rows(self.checked_verts()?, &vert_rows)?, topology, textures.transpose()?)
    }
}
