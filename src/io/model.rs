//! A model as a parser leaves it, before it goes to a device.

use super::{Geometry, Loaded};
use crate::array::Array;
use crate::{Device, Meshes, PaddingMode, Pointclouds, Result, TexturesUv, TexturesVertex};

/// Indices are in range, and positions finite.
#[derive(Default)]
pub(super) struct Model {
    pub(super) verts: Vec<[f32; 3]>,
    pub(super) faces: Vec<[u32; 3]>,
    /// From 0 to 1, for every vertex or for none.
    pub(super) colors: Vec<[f32; 3]>,
    /// These take the place of `colors`.
    pub(super) maps: Option<Maps>,
    pub(super) warnings: Vec<String>,
}

#[derive(Default)]
pub(super) struct Maps {
    pub(super) uvs: Vec<[f32; 2]>,
    pub(super) face_uvs: Vec<[u32; 3]>,
    pub(super) face_maps: Vec<u32>,
    texels: Vec<f32>,
    sizes: Vec<[usize; 2]>,
    paddings: Vec<PaddingMode>,
}

impl Maps {
    /// Adds a map of RGB values, and returns its index.
    pub(super) fn add(&mut self, size: [usize; 2], texels: &[f32], padding: PaddingMode) -> u32 {
        self.texels.extend_from_slice(texels);
        self.sizes.push(size);
        self.paddings.push(padding);
        self.sizes.len() as u32 - 1
    }
}

impl Model {
    pub(super) fn upload(self, device: &Device) -> Result<Loaded> {
        if self.faces.is_empty() {
            let mut cloud = Pointclouds::new(&Array::from_rows(&self.verts, device)?)?;
            if !self.colors.is_empty() {
                cloud = cloud.with_features(&Array::from_rows(&self.colors, device)?)?;
            }
            return Ok(Loaded { geometry: Geometry::Cloud(cloud), warnings: self.warnings });
        }
        let mut mesh = Meshes::single(&Array::from_rows(&self.verts, device)?, self.faces)?;
        if let Some(Maps { uvs, face_uvs, face_maps, texels, sizes, paddings }) = self.maps {
            let (texels, uvs) = (
                Array::from_slice(&texels, &[texels.len() / 3, 3], device)?,
                Array::from_rows(&uvs, device)?,
            );
            let textures = TexturesUv::assemble(texels, &sizes, uvs, &face_uvs, &face_maps)?;
            mesh = mesh.with_textures(textures.with_paddings(paddings.into_iter()))?;
        } else if !self.colors.is_empty() {
            mesh = mesh.with_textures(TexturesVertex::new(&Array::from_rows(&self.colors, device)?)?)?;
        }
        Ok(Loaded { geometry: Geometry::Mesh(mesh), warnings: self.warnings })
    }

    /// Files give colours from 0 to 1 or from 0 to 255, and do not say which.
    pub(super) fn normalize_colors(&mut self) {
        // Colours that were computed can overshoot 1 a little.
        if self.colors.as_flattened().iter().any(|&value| value >= 2.0) {
            self.colors.as_flattened_mut().iter_mut().for_each(|value| *value /= 255.0);
        }
    }
}
