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

/// The base colour of a primitive: a factor, and perhaps a texture that it multiplies.
pub(super) struct Material<'a> {
    pub(super) color: [f32; 3],
    texture: Option<&'a Info>,
}

impl<'a> Material<'a> {
    /// Looks up a primitive's material. A primitive without one is white.
    pub(super) fn new(document: &'a Document<'_>, index: Option<Index<json::Material>>) -> Parsed<Self> {
        let Some(index) = index else { return Ok(Self { color: [1.0; 3], texture: None }) };
        let material = document.get("material", index)?;

        // The older specular-glossiness model takes precedence where a material has it.
        let metallic = &material.pbr_metallic_roughness;
        let glossy = material.extensions.as_ref().and_then(|all| all.pbr_specular_glossiness.as_ref());
        let ([red, green, blue, _], texture) = match glossy {
            Some(glossy) => (glossy.diffuse_factor.0, &glossy.diffuse_texture),
            None => (metallic.base_color_factor.0, &metallic.base_color_texture),
        };
        Ok(Self { color: [red, green, blue], texture: texture.as_ref() })
    }

    /// The number of the set of texture coordinates that the material uses, and its `KHR_texture_transform` of them.
    pub(super) fn uv_set_and_transform(&self) -> (u32, Affine2) {
        let Some(texture) = self.texture else { return (0, Affine2::IDENTITY) };
        let Some(transform) = texture.extensions.as_ref().and_then(|all| all.texture_transform.as_ref())
        else {
            return (texture.tex_coord, Affine2::IDENTITY);
        };
        // The rotation is anticlockwise in the image, which is a negative angle since v points down.
        let angle = -transform.rotation.0;
        let affine = Affine2::from_scale_angle_translation(
            Vec2::from(transform.scale.0),
            angle,
            transform.offset.0.into(),
        );
        (transform.tex_coord.unwrap_or(texture.tex_coord), affine)
    }
}

/// A cache of the map made for each image, tint and padding, which is `None` if the image could not be read.
#[derive(Default)]
pub(super) struct Images(HashMap<(usize, [u32; 3], PaddingMode), Option<u32>>);

impl Images {
    /// Returns the map of a material's texture, and adds it to `maps` if it is new. It returns `None` if the material
    /// has no texture or its image cannot be read.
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

        // A map has one padding for both axes. An axis that wraps decides it, since coordinates seldom leave the image
        // along one that is clamped.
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
        let map = match decode(document, texture.source, context)? {
            Some(image) => Some(maps.add_image(&image, material.color, padding)?),
            None => None,
        };
        self.0.insert(key, map);
        Ok(map)
    }
}

/// Decodes an image from a side file, a data URI or a buffer view. If that fails, it warns and returns `None`.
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
