//! The base colours and textures of glTF materials.

use std::collections::HashMap;
use std::io::Cursor;

use glam::{Affine2, Vec2};
use gltf::json::texture::Info;
use gltf::json::texture::WrappingMode::{ClampToEdge, MirroredRepeat};
use gltf::json::validation::Checked::Valid;
use gltf::json::{self, Index};
use image::ImageReader;

use super::buffers::{Target, resolve};
use super::document::Document;
use crate::PaddingMode;
use crate::io::Parsed;
use crate::io::context::ReadContext;
use crate::io::maps::Maps;

pub(super) struct Material<'a> {
    pub(super) color: [f32; 3],
    texture: Option<&'a Info>,
}

impl<'a> Material<'a> {
    pub(super) fn new(document: &'a Document<'_>, index: Option<Index<json::Material>>) -> Parsed<Self> {
        let Some(material) = index.map(|index| document.get("material", index)).transpose()? else {
            return Ok(Self { color: [1.0; 3], texture: None });
        };
        let ([red, green, blue, _], texture) =
            match material.extensions.as_ref().and_then(|all| all.pbr_specular_glossiness.as_ref()) {
                Some(glossy) => (glossy.diffuse_factor.0, &glossy.diffuse_texture),
                None => (
                    material.pbr_metallic_roughness.base_color_factor.0,
                    &material.pbr_metallic_roughness.base_color_texture,
                ),
            };
        Ok(Self { color: [red, green, blue], texture: texture.as_ref() })
    }

    /// The set of texture coordinates that it uses, and how it moves them.
    pub(super) fn placement(&self) -> (u32, Affine2) {
        let set = self.texture.map_or(0, |texture| texture.tex_coord);
        match self.texture.and_then(|texture| texture.extensions.as_ref()?.texture_transform.as_ref()) {
            None => (set, Affine2::IDENTITY),
            // With v pointing down, a turn to the left in the image is a negative angle.
            Some(own) => (
                own.tex_coord.unwrap_or(set),
                Affine2::from_scale_angle_translation(
                    Vec2::from(own.scale.0),
                    -own.rotation.0,
                    own.offset.0.into(),
                ),
            ),
        }
    }
}

/// The map of each image, tint and padding, or `None` if the image could not be read.
#[derive(Default)]
pub(super) struct Images(HashMap<(usize, [u32; 3], PaddingMode), Option<u32>>);

impl Images {
    pub(super) fn map(
        &mut self,
        document: &Document<'_>,
        material: &Material<'_>,
        maps: &mut Maps,
        context: &mut ReadContext<'_>,
    ) -> Parsed<Option<u32>> {
        let Some(info) = material.texture else { return Ok(None) };
        let texture = document.get("texture", info.index)?;
        let sampler = texture.sampler.map(|sampler| document.get("sampler", sampler)).transpose()?;
        // A map has one mode for both axes. Coordinates seldom leave it along an axis that is clamped.
        let padding = match sampler.map(|sampler| [sampler.wrap_s, sampler.wrap_t]) {
            Some([Valid(ClampToEdge), Valid(ClampToEdge)]) => PaddingMode::Border,
            Some([Valid(MirroredRepeat), _] | [Valid(ClampToEdge), Valid(MirroredRepeat)]) => {
                PaddingMode::Reflection
            }
            _ => PaddingMode::Repeat,
        };
        let key = (texture.source.value(), material.color.map(f32::to_bits), padding);
        if let Some(&map) = self.0.get(&key) {
            return Ok(map);
        }
        let map = decode(document, texture.source, context)?
            .map(|image| maps.add_image(&image, material.color, padding))
            .transpose()?;
        Ok(*self.0.entry(key).or_insert(map))
    }
}

fn decode(
    document: &Document<'_>,
    index: Index<json::Image>,
    context: &mut ReadContext<'_>,
) -> Parsed<Option<image::RgbImage>> {
    let name = format!("image {}", index.value());
    let target = document.get("image", index).and_then(|image| match (&image.uri, image.buffer_view) {
        (Some(uri), _) => resolve(uri),
        (_, Some(view)) => document.view(view).map(|(bytes, _)| Target::Data(bytes.to_vec())),
        _ => Err("it has no data".to_owned()),
    });
    match target {
        Ok(Target::File(file)) => {
            context.image_file(file.as_bytes(), context.find(file.as_bytes(), None).as_deref())
        }
        Ok(Target::Data(bytes)) => context.image(&name, Ok(ImageReader::new(Cursor::new(bytes)))),
        Err(problem) => {
            context.warn(format!("texture {name} cannot be read: {problem}"));
            Ok(None)
        }
    }
}
