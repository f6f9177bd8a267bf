//! Copies meshes and clouds from any device into [`Parts`], which the writers take.

use super::maps::Maps;
use super::parts::{NO_UV, Parts, is_normal};
use super::{Geometry, Model, Property};
use crate::array::{Array, Data};
use crate::device::host;
use crate::error::ensure;
use crate::structures::{MapStyle, Normals};
use crate::texture::face_colors;
use crate::{Error, Meshes, Pointclouds, Result, SamplingMode, Textures};
use glam::Vec3;

/// What can be saved: [`Meshes`], [`Pointclouds`] or [`Gaussians`](crate::Gaussians) with a batch size of 1, or a [`Model`].
pub trait Savable: Export {}

/// The methods of [`Savable`]. Users cannot name this trait, which seals that one.
pub trait Export {
    /// Copies the model to the host.
    fn gather(&self) -> Result<Parts>;

    /// Copies the model to the host, and checks that it can be saved.
    fn export(&self) -> Result<Parts> {
        let parts = self.gather()?;
        ensure!(!parts.verts.is_empty(), "model", "has no vertices");
        parts.ensure_finite().map_err(|problem| Error::invalid("model", problem))?;
        Ok(parts)
    }
}

impl<A: Data> Savable for Meshes<A> {}
impl<A: Data> Savable for Pointclouds<A> {}
impl Savable for Model {}

pub(super) fn ensure_single(len: usize) -> Result<()> {
    ensure!(
        len == 1,
        "model",
        "is a batch of {len}, and a file holds one; save each, or join them as a scene"
    );
    Ok(())
}

impl<A: Data> Export for Meshes<A> {
    fn gather(&self) -> Result<Parts> {
        ensure_single(self.len())?;
        let mut parts = Parts {
            verts: self.checked_verts()?.as_array()?.to_rows()?,
            faces: self.topology().corners()?.to_vec(),
            ..Parts::default()
        };
        if let Some(sides) = self.sides()? {
            parts.sides = host::copied(&sides.list)?;
        }
        match self.given_normals() {
            Some(Normals::AtVertices(normals)) => parts.vertex_normals = normals.as_array()?.to_rows()?,
            Some(Normals::AtCorners(normals)) => {
                parts.corner_normals = host::copied(normals.as_array()?.to_rows::<f32, 3>()?.as_chunks().0)?
            }
            None => {}
        }
        match self.textures() {
            None => {}
            Some(Textures::Vertex(textures)) => {
                parts.has_linear_colors = textures.blends_in_linear_light;
                add_features(&mut parts, &textures.verts_features_packed().as_array()?)?
            }
            Some(textures) if textures.channels() != 3 => {
                parts.lost.push(format!("textures of {} channels", textures.channels()))
            }
            Some(textures @ Textures::Uv(_)) => {
                // The textures are a single layer, to which every face belongs.
                add_maps(&mut parts, std::slice::from_ref(textures), |_| 0, &[])?
            }
            Some(Textures::Mixed(mixed)) => {
                let colors = face_colors(self)?.as_array()?.to_rows()?;
                add_maps(&mut parts, mixed.layers(), |face| mixed.owners()[face] as usize, &colors)?;
                if !mixed.layers().iter().all(|layer| matches!(layer, Textures::Uv(_))) {
                    parts.lost.push("the detail within each face that has no texture image".to_owned());
                }
            }
            Some(Textures::Atlas(textures)) => {
                // No format has atlases, so each face gets the mean colour of its texels.
                let texels = textures.resolution().pow(2);
                let sums = textures.atlas_packed().as_array()?.sum_axis(1)?.sum_axis(1)?;
                parts.maps.paint_faces(sums.affine((texels as f32).recip(), 0.0)?.to_rows()?);
                if texels > 1 {
                    parts.lost.push("the atlas's detail within each face".to_owned());
                }
            }
        }
        Ok(parts)
    }
}

impl<A: Data> Export for Pointclouds<A> {
    fn gather(&self) -> Result<Parts> {
        ensure_single(self.len())?;
        let mut parts = Parts { verts: self.checked_points()?.as_array()?.to_rows()?, ..Parts::default() };
        if let Some(normals) = self.normals_packed() {
            parts.add_normals(&normals.as_array()?.to_rows()?);
        }
        if let Some(features) = self.features_packed() {
            add_features(&mut parts, &features.as_array()?)?;
        }
        Ok(parts)
    }
}

impl Export for Model {
    fn gather(&self) -> Result<Parts> {
        let mut parts = match &self.geometry {
            Geometry::Mesh(mesh) => mesh.gather()?,
            Geometry::Cloud(cloud) => cloud.gather()?,
        };
        parts.origin = self.origin.into();
        parts.is_antialiased = self.has_antialiased_gaussians;
        ensure!(parts.origin.is_finite(), "origin", "must be finite");

        // A mesh with images has brought its own texture coordinates.
        if let Some(uvs) = &self.uvs
            && !parts.maps.has_images()
            && !parts.faces.is_empty()
        {
            parts.uvs = uvs.verts_uvs.to_rows()?;
            // The cast turns -1 into `NO_UV`.
            parts.face_uvs = bytemuck::cast_vec(uvs.faces_uvs.to_rows::<i32, 3>()?);
            let fits = |face: &[u32; 3]| {
                *face == [NO_UV; 3] || face.iter().all(|&index| (index as usize) < parts.uvs.len())
            };
            ensure!(
                parts.face_uvs.len() == parts.faces.len() && parts.face_uvs.iter().all(fits),
                "uvs",
                "do not fit the mesh's faces"
            );
        }

        ensure_lengths(&self.vertex_properties, parts.verts.len(), "vertices")?;
        ensure_lengths(&self.face_properties, parts.faces.len(), "faces")?;
        parts.vertex_properties.extend_from_slice(&self.vertex_properties);
        parts.face_properties.extend_from_slice(&self.face_properties);
        if has_outdated_normals(&parts) {
            parts.vertex_properties.retain(|property| !is_normal(&property.name));
        }
        Ok(parts)
    }
}

/// Whether the properties hold the normals of a file, and the mesh has since been given others.
fn has_outdated_normals(parts: &Parts) -> bool {
    let Some(of_file) = parts.normals() else { return false };
    let differs = |(of_file, of_mesh): ([f32; 3], &[f32; 3])| {
        Vec3::from(of_file).try_normalize().is_some_and(|unit| !unit.abs_diff_eq(Vec3::from(*of_mesh), 1e-5))
    };
    !parts.corner_normals.is_empty() || of_file.zip(&parts.vertex_normals).any(differs)
}

/// Checks that each property has a value for every one of `count` vertices or faces.
pub(super) fn ensure_lengths(properties: &[Property], count: usize, noun: &str) -> Result<()> {
    for Property { name, values, .. } in properties {
        ensure!(
            values.len() == count,
            format_args!("property {name:?}"),
            "has {} values, for {count} {noun}",
            values.len()
        );
    }
    Ok(())
}

/// Adds `[V, C]` features: as colours if they have three channels, and otherwise as a property for each channel.
fn add_features(parts: &mut Parts, features: &Array) -> Result<()> {
    let channels = features.shape()[1];
    let values = features.values::<f32>()?;
    if channels == 3 {
        parts.colors = values.as_chunks().0.to_vec();
        return Ok(());
    }
    for channel in 0..channels {
        let column = values.iter().skip(channel).step_by(channels).map(|&value| value.into()).collect();
        parts.vertex_properties.push(Property::new(format!("feature_{channel}"), column));
    }
    Ok(())
}

/// Gives each face a map from the layer of textures that `layer_of` assigns it to. A face in a layer without UV maps
/// gets its plain colour from `colors`.
fn add_maps<A: Data>(
    parts: &mut Parts,
    layers: &[Textures<A>],
    layer_of: impl Fn(usize) -> usize,
    colors: &[[f32; 3]],
) -> Result<()> {
    let mut face_uvs = vec![[NO_UV; 3]; parts.faces.len()];
    let mut maps = Maps::default();
    maps.of_faces = vec![0; parts.faces.len()];

    for (index, layer) in layers.iter().enumerate() {
        let faces = (0..parts.faces.len()).filter(|&face| layer_of(face) == index);
        let Textures::Uv(textures) = layer else {
            for face in faces {
                maps.of_faces[face] = maps.plain(colors[face]);
            }
            continue;
        };

        let first_uv = parts.uvs.len() as u32;
        let array = textures.texels().as_array()?;
        let texels = array.values::<f32>()?;
        let opacities =
            textures.opacities().map(|opacities| opacities.as_array()?.to_vec::<f32>()).transpose()?;
        let tints = textures.tints().map(|tints| tints.as_array()?.to_rows::<f32, 4>()).transpose()?;
        let copy_map = |maps: &mut Maps, map: usize| {
            let rgba = |texel: usize| {
                let [red, green, blue] = texels.as_chunks().0[texel];
                [red, green, blue, opacities.as_ref().map_or(1.0, |opacities| opacities[texel])]
            };
            let style = textures.maps.styles[map];
            let is_nearest = style.is_nearest || textures.sampling == SamplingMode::Nearest;
            let added = maps.add(
                textures.maps.size(map),
                textures.maps.texels(map).map(rgba),
                MapStyle { is_nearest, ..style },
            );
            added.map_err(|problem| Error::out_of_memory("cpu", problem))
        };

        // A mesh taken from a batch still holds the maps of the whole batch, so only those that it uses are copied.
        let mut copied_maps = vec![None; textures.maps.len()];
        for face in faces {
            let [a, b, c, map] = textures.faces.host::<[u32; 4]>()[face];
            maps.of_faces[face] = match copied_maps[map as usize] {
                Some(copy) => copy,
                None => *copied_maps[map as usize].insert(copy_map(&mut maps, map as usize)?),
            };
            face_uvs[face] = [a, b, c].map(|corner| first_uv + corner);
            if let Some(tints) = &tints {
                parts.corner_tints.resize(parts.faces.len(), [[1.0; 4]; 3]);
                parts.corner_tints[face] = [a, b, c].map(|corner| tints[corner as usize]);
            }
        }
        parts.uvs.extend(textures.verts_uvs().as_array()?.to_rows::<f32, 2>()?);
    }

    // Plain colours need no texture coordinates.
    if maps.has_images() {
        parts.face_uvs = face_uvs;
    } else {
        parts.uvs.clear();
    }
    parts.maps = maps;
    Ok(())
}
