//! [`Parts`], the form of a model on the host that every parser produces and every writer takes.

use std::sync::Arc;

use glam::DVec3;

use super::columns::Scalar;
use super::context::ReadContext;
use super::maps::Maps;
use super::{Geometry, Model, Parsed, Property, Uvs};
use crate::array::{Array, Element, checked_len};
use crate::device::host;
use crate::device::host::first_non_finite;
use crate::structures::{Ragged, Topology};
use crate::{Device, Meshes, Pointclouds, Result, Textures, TexturesUv, TexturesVertex};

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
    /// The colour of each vertex, from 0 to 1.
    pub(super) colors: Vec<[f32; 3]>,
    pub(super) uvs: Vec<[f32; 2]>,
    /// The indices into `uvs` of each face's corners, or three times [`NO_UV`].
    pub(super) face_uvs: Vec<[u32; 3]>,
    pub(super) maps: Maps,
    /// The other values of each vertex. Normals are kept here, under the names in [`NORMALS`].
    pub(super) vertex_properties: Vec<Property>,
    pub(super) face_properties: Vec<Property>,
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
        ];
        for (noun, values, width) in lists {
            if let Some(at) = first_non_finite(values) {
                return Err(format!("{noun} {} is NaN or infinite", at / width));
            }
        }
        Ok(())
    }

    /// Builds the public model on `device`, with the warnings and side files that `context` has collected.
    pub(super) fn upload(mut self, context: ReadContext<'_>, device: &Device) -> Result<Model> {
        let is_cloud = self.faces.is_empty();
        let has_colors = !self.colors.is_empty();
        // A mesh computes its own normals, so its stored ones stay among the properties.
        let cloud_normals = match self.normals() {
            Some(normals) if is_cloud => Some(host::collected(self.verts.len(), normals)?),
            _ => None,
        };

        let layout = Ragged::new("verts", [self.verts.len()])?;
        let verts = into_array(self.verts, device)?;
        let colors = if has_colors { Some(into_array(self.colors, device)?) } else { None };
        let uvs = upload_uvs(&self.uvs, &self.face_uvs, device)?;

        let geometry = if is_cloud {
            let mut cloud = Pointclouds::assemble(verts, layout)?;
            if let Some(normals) = cloud_normals {
                cloud = cloud.with_normals(&into_array(normals, device)?)?;
                self.vertex_properties
                    .retain(|property| !NORMALS.contains(&&*property.name.to_ascii_lowercase()));
            }
            if let Some(colors) = &colors {
                cloud = cloud.with_features(colors)?;
            }
            Geometry::Cloud(cloud)
        } else {
            // Images are preferred to vertex colours, and vertex colours to the plain colours of materials.
            let uses_maps = !self.maps.of_faces.is_empty() && (self.maps.has_images() || !has_colors);
            let textures: Option<Textures> = if uses_maps {
                Some(uv_textures(self.maps, self.uvs, self.face_uvs, device)?.into())
            } else if let Some(colors) = &colors {
                Some(TexturesVertex::new(colors)?.into())
            } else {
                None
            };
            let topology = Topology::new(layout, Ragged::new("faces", [self.faces.len()])?, self.faces);
            Geometry::Mesh(Meshes::assemble(verts, Arc::new(topology), textures)?)
        };

        let ReadContext { images, texture_files, side_files, warnings, .. } = context;
        Ok(Model {
            geometry,
            origin: self.origin.to_array(),
            uvs,
            vertex_properties: self.vertex_properties,
            face_properties: self.face_properties,
            has_colors,
            textures: images.len(),
            texture_files,
            side_files: Vec::from_iter(side_files.into_inner()),
            warnings,
        })
    }
}

/// Copies the texture coordinates to `device`, if any face has some.
fn upload_uvs(uvs: &[[f32; 2]], face_uvs: &[[u32; 3]], device: &Device) -> Result<Option<Uvs>> {
    if face_uvs.iter().all(|face| face[0] == NO_UV) {
        return Ok(None);
    }
    // The cast turns `NO_UV` into -1.
    let faces_uvs = Array::from_rows::<i32, 3>(bytemuck::cast_slice(face_uvs), device)?;
    Ok(Some(Uvs { verts_uvs: Array::from_rows(uvs, device)?, faces_uvs }))
}

/// Builds the textures of a mesh whose faces each have an image or a plain colour.
fn uv_textures(
    maps: Maps,
    mut uvs: Vec<[f32; 2]>,
    mut face_uvs: Vec<[u32; 3]>,
    device: &Device,
) -> Result<TexturesUv> {
    // A face without texture coordinates has a map of one texel, so it can use any. It is given the first.
    uvs.resize(uvs.len().max(1), [0.0; 2]);
    let missing = maps.of_faces.len().saturating_sub(face_uvs.len());
    host::reserve(&mut face_uvs, missing)?;
    face_uvs.resize(maps.of_faces.len(), [0; 3]);
    face_uvs.iter_mut().filter(|face| face[0] == NO_UV).for_each(|face| *face = [0; 3]);

    let sizes = Vec::from_iter(maps.list.iter().map(|map| map.size));
    let textures = TexturesUv::assemble(
        into_array(maps.texels, device)?,
        &sizes,
        into_array(uvs, device)?,
        &face_uvs,
        &maps.of_faces,
    )?;
    Ok(textures.with_paddings(maps.list.iter().map(|map| map.padding)))
}

/// Makes a `[len, W]` array. On the CPU it takes over the vector's memory without a copy.
fn into_array<T: Element, const W: usize>(rows: Vec<[T; W]>, device: &Device) -> Result<Array> {
    let shape = [rows.len(), W];
    checked_len(&shape, device)?;
    Array::from_vec(rows.into_flattened(), &shape).to_device(device)
}
