//! Turns the [`Parts`] that a parser made into a [`Model`] on a device.

use std::mem::take;
use std::sync::Arc;

use glam::Vec3;

use super::context::ReadContext;
use super::parts::{NO_UV, Parts, is_normal};
use super::vectors::unit;
use super::{Geometry, Model, Uvs};
use crate::array::{Array, Element, checked_len};
use crate::device::host;
use crate::math::srgb;
use crate::structures::{LazySides, MapStyle, Ragged, Topology, TwinSearch};
use crate::{AlphaMode, Device, Meshes, Pointclouds, Result, Textures, TexturesUv, TexturesVertex};

/// The UV indices of a face that has none.
const NO_UVS: [u32; 3] = [NO_UV; 3];

impl Parts {
    /// Builds the public model on `device`, with the warnings and side files that `context` has collected.
    pub(super) fn upload(mut self, mut context: ReadContext<'_>, device: &Device) -> Result<Model> {
        let has_colors = !self.colors.is_empty();
        let uvs = upload_uvs(&self.uvs, &self.face_uvs, device)?;
        if self.vertex_normals.is_empty() {
            let normals = self.normals().map(|normals| host::collected(self.verts.len(), normals));
            self.vertex_normals = normals.transpose()?.unwrap_or_default();
        }
        let geometry = if self.faces.is_empty() {
            Geometry::Cloud(self.take_cloud(device)?)
        } else {
            Geometry::Mesh(self.take_mesh(&mut context, device)?)
        };

        let ReadContext { images, texture_files, side_files, warnings, .. } = context;
        Ok(Model {
            geometry,
            origin: self.origin.to_array(),
            uvs,
            vertex_properties: self.vertex_properties,
            face_properties: self.face_properties,
            has_colors,
            has_antialiased_gaussians: self.is_antialiased,
            textures: images.len(),
            texture_files,
            side_files: Vec::from_iter(side_files.into_inner()),
            warnings,
        })
    }

    fn take_cloud(&mut self, device: &Device) -> Result<Pointclouds> {
        let layout = Ragged::new("verts", [self.verts.len()])?;
        let mut cloud = Pointclouds::assemble(into_array(take(&mut self.verts), device)?, layout)?;
        if !self.vertex_normals.is_empty() {
            self.vertex_properties.retain(|property| !is_normal(&property.name));
            cloud = cloud.with_normals(&into_array(take(&mut self.vertex_normals), device)?)?;
        }
        if !self.colors.is_empty() {
            cloud = cloud.with_features(&into_array(take(&mut self.colors), device)?)?;
        }
        Ok(cloud)
    }

    fn take_mesh(&mut self, context: &mut ReadContext<'_>, device: &Device) -> Result<Meshes> {
        let textures = self.take_textures(context, device)?;
        let vert_layout = Ragged::new("verts", [self.verts.len()])?;
        let face_layout = Ragged::new("faces", [self.faces.len()])?;
        let topology = Arc::new(Topology::new(vert_layout, face_layout, take(&mut self.faces)));

        let host_verts = into_array(take(&mut self.verts), &Device::cpu())?;
        checked_len(host_verts.shape(), device)?;
        let mesh = Meshes::assemble(host_verts.to_device(device)?, topology, textures)?;
        let search = TwinSearch { verts: host_verts, polygons: take(&mut self.polygons) };
        let mesh = mesh.with_sides(LazySides::new(take(&mut self.sides), Some(search)));

        let corner_normals = take(&mut self.corner_normals).into_flattened();
        if let Some(normals) = unit_normals(corner_normals, || mesh.corner_normals_packed(), device)? {
            return mesh.with_corner_normals(&normals.view(&[normals.len() / 9, 3, 3]));
        }
        match unit_normals(take(&mut self.vertex_normals), || mesh.verts_normals_packed(), device)? {
            Some(normals) => mesh.with_verts_normals(&normals),
            None => Ok(mesh),
        }
    }

    /// Chooses among the ways in which a file can colour a mesh. Images are preferred to vertex colours, and vertex
    /// colours to the plain colours of materials.
    fn take_textures(&mut self, context: &mut ReadContext<'_>, device: &Device) -> Result<Option<Textures>> {
        let has_maps = !self.maps.of_faces.is_empty();
        let has_images = has_maps && !context.images.is_empty();
        if self.colors.is_empty() {
            return has_maps.then(|| self.take_maps(device).map(Textures::from)).transpose();
        }
        if !has_images && !self.is_transparent() {
            let mut colors = TexturesVertex::new(&into_array(take(&mut self.colors), device)?)?;
            colors.blends_in_linear_light = self.has_linear_colors;
            return Ok(Some(colors.into()));
        }

        if self.corner_tints.is_empty() && has_images {
            context.warn("the vertex colours were left out, as the faces have texture images".to_owned());
        } else if self.corner_tints.is_empty() {
            // Only maps have opacity, so the vertex colours become tints of white maps.
            self.maps.texels.fill([1.0; 3]);
            self.corner_tints = host::generated(self.faces.len(), |face| {
                self.faces[face].map(|vertex| {
                    let [red, green, blue] = self.colors[vertex as usize].map(srgb::to_linear);
                    [red, green, blue, 1.0]
                })
            })?;
        }
        Ok(Some(self.take_maps(device)?.into()))
    }

    /// Builds the textures of a mesh whose faces each have an image or a plain colour.
    fn take_maps(&mut self, device: &Device) -> Result<TexturesUv> {
        let is_transparent = self.is_transparent();
        let maps = take(&mut self.maps);
        let face_count = maps.of_faces.len();

        // A face without texture coordinates has a map of one texel, so it can use any. It is given the first.
        let mut uvs = take(&mut self.uvs);
        let mut face_uvs = take(&mut self.face_uvs);
        uvs.resize(uvs.len().max(1), [0.0; 2]);
        let missing = face_count.saturating_sub(face_uvs.len());
        host::extend(&mut face_uvs, std::iter::repeat_n(NO_UVS, missing))?;
        face_uvs.iter_mut().filter(|face| **face == NO_UVS).for_each(|face| *face = [0; 3]);

        // A tint goes with a texture coordinate, so each tinted corner needs a coordinate of its own.
        let tints = take(&mut self.corner_tints).into_flattened();
        let is_tinted = tints.iter().any(|tint| *tint != [1.0; 4]);
        if is_tinted {
            uvs = host::generated(3 * face_count, |corner| uvs[face_uvs.as_flattened()[corner] as usize])?;
            face_uvs =
                host::generated(face_count, |face| [0, 1, 2].map(|corner| (3 * face + corner) as u32))?;
        }

        let texel_count = maps.texels.len();
        let sizes = Vec::from_iter(maps.list.iter().map(|map| map.size));
        let texels = into_array(maps.texels, device)?;
        let mut textures =
            TexturesUv::assemble(texels, &sizes, into_array(uvs, device)?, &face_uvs, &maps.of_faces)?;
        if is_tinted {
            textures = textures.with_tints(&into_array(tints, device)?)?;
        }
        if is_transparent {
            let opacities = maps.opacities.into_iter().chain(std::iter::repeat(1.0));
            let opacities = host::collected(texel_count, opacities.map(|opacity| [opacity]))?;
            textures = textures.with_opacities(&into_array(opacities, device)?, AlphaMode::Opaque)?;
        }

        let style_of = |map: usize, _| match maps.list[map].style {
            style if is_transparent => style,
            style => MapStyle { alpha: AlphaMode::Opaque, ..style },
        };
        // Every format puts UV 0 and 1 at the outer edges of a map, and not at the centres of its outer texels.
        Ok(textures.restyled(style_of).with_align_corners(false))
    }

    /// Whether any light passes a face. Files often give an alpha mode to materials that are wholly opaque.
    fn is_transparent(&self) -> bool {
        let modes = || self.maps.list.iter().map(|map| map.style.alpha);
        let cuts_everything = |mode| matches!(mode, AlphaMode::Mask { cutoff } if cutoff > 1.0);
        let has_clear_tints = || self.corner_tints.as_flattened().iter().any(|tint| tint[3] < 1.0);
        !self.maps.opacities.is_empty()
            || modes().any(cuts_everything)
            || (modes().any(|mode| mode != AlphaMode::Opaque) && has_clear_tints())
    }
}

/// Normalises a file's normals, and takes those that have no direction from `of_surface`. It returns `None` if none
/// has a direction.
fn unit_normals(
    mut normals: Vec<[f32; 3]>,
    of_surface: impl FnOnce() -> Result<Array>,
    device: &Device,
) -> Result<Option<Array>> {
    let mut unknown = 0;
    for normal in &mut normals {
        *normal = unit(Vec3::from(*normal).as_dvec3());
        unknown += usize::from(*normal == [0.0; 3]);
    }
    if unknown == normals.len() {
        return Ok(None);
    }
    if unknown > 0 {
        for (normal, computed) in normals.iter_mut().zip(of_surface()?.to_rows()?) {
            if *normal == [0.0; 3] {
                *normal = computed;
            }
        }
    }
    into_array(normals, device).map(Some)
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

/// Makes a `[len, W]` array. On the CPU it takes over the vector's memory without a copy.
fn into_array<T: Element, const W: usize>(rows: Vec<[T; W]>, device: &Device) -> Result<Array> {
    let shape = [rows.len(), W];
    checked_len(&shape, device)?;
    Array::from_vec(rows.into_flattened(), &shape).to_device(device)
}
