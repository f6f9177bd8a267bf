//! [`Parts`], the form of a model on the host that every parser produces and every writer takes.

use std::ops::Range;

use glam::{DVec3, Vec3};

use super::columns::Scalar;
use super::context::ReadContext;
use super::maps::Maps;
use super::vectors::unit;
use super::{Parsed, Property};
use crate::device::host;
use crate::device::host::first_non_finite;
use crate::structures::{LazySides, Sides};
use crate::{Array, Device, Meshes, Result};

/// The UV index of a corner that has none.
pub(super) const NO_UV: u32 = u32::MAX;
/// The names of the vertex properties that hold a normal.
pub(super) const NORMALS: [&str; 3] = ["nx", "ny", "nz"];

/// A mesh, or a cloud if it has no faces.
///
/// All indices are in range. A list of values per vertex or per face is either complete, or empty if the model has no
/// such values.
#[derive(Debug, Default)]
pub struct Parts {
    /// The point of the file from which `verts` are measured.
    pub(super) origin: DVec3,
    pub(super) verts: Vec<[f32; 3]>,
    pub(super) faces: Vec<[u32; 3]>,
    /// The faces that each polygon of more than three corners has become.
    pub(super) polygons: Vec<Range<usize>>,
    pub(super) sides: Vec<Sides>,
    /// Normals of any length. A zero one stands for that of the surface.
    pub(super) vertex_normals: Vec<[f32; 3]>,
    /// Normals for each face's corners, in place of `vertex_normals`.
    pub(super) corner_normals: Vec<[[f32; 3]; 3]>,
    /// The sRGB colour of each vertex, from 0 to 1.
    pub(super) colors: Vec<[f32; 3]>,
    /// Whether `colors` are interpolated as linear light.
    pub(super) has_linear_colors: bool,
    /// Linear RGBA factors at each face's corners, which multiply its map.
    pub(super) corner_tints: Vec<[[f32; 4]; 3]>,
    pub(super) uvs: Vec<[f32; 2]>,
    /// The indices into `uvs` of each face's corners, or three times [`NO_UV`].
    pub(super) face_uvs: Vec<[u32; 3]>,
    pub(super) maps: Maps,
    /// The other values of each vertex. Formats made of columns keep normals here, under the names in [`NORMALS`].
    pub(super) vertex_properties: Vec<Property>,
    pub(super) face_properties: Vec<Property>,
    /// Whether the vertices are Gaussian splats that were trained in the antialiased mode.
    pub(super) is_antialiased: bool,
    /// What had to be dropped in making these parts for saving, whatever the format.
    pub(super) lost: Vec<String>,
}

impl Parts {
    /// The normal of each vertex, if the properties hold all three of its components.
    pub(super) fn normals(&self) -> Option<impl Iterator<Item = [f32; 3]> + '_> {
        let find =
            |name| self.vertex_properties.iter().find(|property| property.name.eq_ignore_ascii_case(name));
        let axes = [find(NORMALS[0])?, find(NORMALS[1])?, find(NORMALS[2])?];
        Some((0..self.verts.len()).map(move |vertex| axes.map(|axis| axis.values[vertex] as f32)))
    }

    /// Whether the padding mode of images matters, because some texture coordinate is clearly outside 0 to 1.
    pub(super) fn shows_padding(&self) -> bool {
        self.uvs.as_flattened().iter().any(|value| !(-1e-3..=1.001).contains(value))
    }

    pub(super) fn add_normals(&mut self, normals: &[[f32; 3]]) {
        for (axis, name) in NORMALS.into_iter().enumerate() {
            let values = normals.iter().map(|normal| normal[axis].into()).collect();
            self.vertex_properties.push(Property { name: name.to_owned(), values, kind: Scalar::F32 });
        }
    }

    /// Makes the checks that are the same for every format.
    pub(super) fn check(&self, context: &ReadContext<'_>) -> Parsed<()> {
        context.ensure_within_limits(self.verts.len(), self.faces.len())?;
        if self.verts.is_empty() {
            return Err("the file has no vertices".to_owned());
        }
        self.ensure_finite()
    }

    pub(super) fn ensure_finite(&self) -> Parsed<()> {
        let lists = [
            ("vertex", self.verts.as_flattened(), 3),
            ("the colour of vertex", self.colors.as_flattened(), 3),
            ("texture coordinate", self.uvs.as_flattened(), 2),
            ("the colour of texel or face", self.maps.texels.as_flattened(), 3),
            ("the opacity of texel or face", &self.maps.opacities[..], 1),
            ("a vertex colour of face", self.corner_tints.as_flattened().as_flattened(), 12),
        ];
        for (noun, values, width) in lists {
            if let Some(at) = first_non_finite(values) {
                return Err(format!("{noun} {} is NaN or infinite", at / width));
            }
        }
        Ok(())
    }

    /// A unit normal for each corner of each face: the one that is stored, or else that of the smooth surface.
    pub(super) fn shading_normals(&self) -> Result<Vec<[[f32; 3]; 3]>> {
        let device = &Device::cpu();
        let mut mesh = Meshes::single(&Array::from_rows(&self.verts, device)?, host::copied(&self.faces)?)?;
        mesh = mesh.with_sides(LazySides::new(host::copied(&self.sides)?, None));
        if !self.corner_normals.is_empty() {
            let values = self.corner_normals.as_flattened().as_flattened();
            mesh =
                mesh.with_corner_normals(&Array::from_slice(values, &[self.faces.len(), 3, 3], device)?)?;
        } else if !self.vertex_normals.is_empty() {
            mesh = mesh.with_verts_normals(&Array::from_rows(&self.vertex_normals, device)?)?;
        }

        let (of_corners, of_faces) = (mesh.corner_normals_packed()?, mesh.faces_normals_packed()?);
        let (of_corners, of_faces): (&[[[f32; 3]; 3]], &[[f32; 3]]) = (of_corners.host(), of_faces.host());
        host::generated(self.faces.len(), |face| {
            // Normals can cancel at a vertex, and a face without area has no direction at all.
            let fallback = Vec3::from(of_faces[face]).normalize_or(Vec3::Z);
            of_corners[face].map(|normal| Vec3::from(normal).normalize_or(fallback).to_array())
        })
    }

    /// The normals of a cloud at unit length, if it has normals and each of them has a direction.
    pub(super) fn unit_point_normals(&self) -> Option<Vec<[f32; 3]>> {
        let units = self.normals()?.map(|normal| unit(Vec3::from(normal).as_dvec3()));
        units.map(|normal| (normal != [0.0; 3]).then_some(normal)).collect()
    }

    pub(super) fn has_mesh_normals(&self) -> bool {
        !self.vertex_normals.is_empty() || !self.corner_normals.is_empty()
    }
}

/// Whether a property of this name, in any letter case, is a component of a normal.
pub(super) fn is_normal(name: &str) -> bool {
    NORMALS.iter().any(|normal| name.eq_ignore_ascii_case(normal))
}
