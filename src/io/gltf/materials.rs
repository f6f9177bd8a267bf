//! The base colours, textures, opacity and sides of glTF materials.

use std::collections::HashMap;
use std::io::Cursor;

use glam::{Affine2, Vec2};
use image::ImageReader;

use super::buffers::{Target, resolve};
use super::document::Document;
use super::schema::{CLAMP_TO_EDGE, MIRRORED_REPEAT, NEAREST, Sampler, Texture, TextureInfo, get};
use crate::io::Parsed;
use crate::io::context::ReadContext;
use crate::io::maps::Maps;
use crate::math::srgb;
use crate::structures::{MapStyle, Sides};
use crate::{AlphaMode, PaddingMode};

const DEFAULT_ALPHA_CUTOFF: f32 = 0.5;

/// What is drawn of a primitive's material.
pub(super) struct Material<'a> {
    /// The RGBA factor that multiplies the texture and the vertex colours.
    factor: Option<[f32; 4]>,
    /// Whether the factor and the vertex colours are linear, as glTF defines them, and not sRGB.
    is_linear: bool,
    texture: Option<&'a TextureInfo>,
    alpha: AlphaMode,
    pub(super) sides: Sides,
}

impl<'a> Material<'a> {
    /// Looks up a primitive's material. A primitive without one is white, opaque and single-sided.
    pub(super) fn new(document: &'a Document<'_>, index: Option<usize>) -> Parsed<Self> {
        let is_linear = !document.root.asset.is_by_first_release();
        let Some(index) = index else {
            let sides = if is_linear { Sides::Front } else { Sides::Both };
            return Ok(Self { factor: None, is_linear, texture: None, alpha: AlphaMode::Opaque, sides });
        };

        let json = get(&document.root.materials, "material", index)?;
        let alpha = match json.alpha_mode.as_deref() {
            None | Some("OPAQUE") => AlphaMode::Opaque,
            Some("MASK") => AlphaMode::Mask { cutoff: json.alpha_cutoff.unwrap_or(DEFAULT_ALPHA_CUTOFF) },
            Some("BLEND") => AlphaMode::Blend,
            Some(other) => return Err(format!("the alpha mode {other:?} of material {index} is unknown")),
        };
        Ok(Self {
            factor: json.surface().base_color_factor,
            is_linear,
            texture: json.surface().base_color_texture.as_ref(),
            alpha,
            sides: if json.double_sided { Sides::Both } else { Sides::Front },
        })
    }

    /// Whether the material says nothing about colour.
    pub(super) fn is_blank(&self) -> bool {
        self.factor.is_none() && !self.needs_map()
    }

    pub(super) fn has_texture(&self) -> bool {
        self.texture.is_some()
    }

    /// Whether the material has something that vertex colours alone cannot show.
    pub(super) fn needs_map(&self) -> bool {
        self.has_texture() || self.alpha != AlphaMode::Opaque
    }

    fn factor(&self) -> [f32; 4] {
        self.factor.unwrap_or([1.0; 4])
    }

    /// The sRGB colour of a vertex that has this `COLOR_0`, leaving out the texture.
    pub(super) fn vertex_color(&self, stored: [f32; 4]) -> [f32; 3] {
        let product = [0, 1, 2].map(|channel| stored[channel] * self.factor()[channel]);
        if self.is_linear { product.map(srgb::from_linear) } else { product }
    }

    /// Returns the map of the factor alone, and adds it to `maps` if it is new.
    pub(super) fn plain_map(&self, maps: &mut Maps) -> u32 {
        let [red, green, blue] = self.vertex_color([1.0; 4]);
        maps.plain_with_alpha([red, green, blue, self.factor()[3]], self.alpha)
    }

    /// For each channel and each byte of an image, its value once the factor has multiplied it.
    fn texel_tables(&self) -> [[f32; 256]; 4] {
        std::array::from_fn(|channel| {
            let factor = self.factor()[channel];
            std::array::from_fn(|byte| match byte as f32 / 255.0 {
                // Alpha is linear already, and a factor of 1 must leave texels exactly as they are.
                value if channel == 3 || factor == 1.0 => value * factor,
                value => srgb::from_linear(srgb::to_linear(value) * factor),
            })
        })
    }

    /// The number of the set of texture coordinates that the material uses, and its `KHR_texture_transform` of them.
    pub(super) fn uv_set_and_transform(&self) -> (usize, Affine2) {
        let Some(texture) = self.texture else { return (0, Affine2::IDENTITY) };
        let Some(transform) = &texture.extensions.transform else {
            return (texture.tex_coord, Affine2::IDENTITY);
        };
        let scale = transform.scale.map_or(Vec2::ONE, Vec2::from);
        // The rotation is anticlockwise in the image, which is a negative angle since v points down.
        let affine =
            Affine2::from_scale_angle_translation(scale, -transform.rotation, transform.offset.into());
        (transform.tex_coord.unwrap_or(texture.tex_coord), affine)
    }
}

/// Everything that decides the contents and the style of a map. Floats are held as their bits.
#[derive(PartialEq, Eq, Hash)]
struct MapKey {
    image: usize,
    factor: [u32; 4],
    padding: [PaddingMode; 2],
    is_nearest: bool,
    alpha: u32,
}

/// The maps that were made from images, which are `None` where the image could not be read.
#[derive(Default)]
pub(super) struct Images(HashMap<MapKey, Option<u32>>);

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
        let root = &document.root;
        let texture = get(&root.textures, "texture", info.index)?;
        let sampler = texture.sampler.map(|sampler| get(&root.samplers, "sampler", sampler)).transpose()?;
        let Some(source) = source(texture, context) else { return Ok(None) };

        let style = style_of(sampler.unwrap_or(&Sampler::default()), material.alpha);
        let key = MapKey {
            image: source,
            factor: material.factor().map(f32::to_bits),
            padding: style.padding,
            is_nearest: style.is_nearest,
            alpha: style.alpha.code().to_bits(),
        };
        if let Some(&map) = self.0.get(&key) {
            return Ok(map);
        }

        let tables = material.texel_tables();
        let convert =
            |texel: [u8; 4]| std::array::from_fn(|channel| tables[channel][usize::from(texel[channel])]);
        let image = decode(document, source, context)?;
        let map = image.map(|image| maps.add_image(&image, convert, style)).transpose()?;
        self.0.insert(key, map);
        Ok(map)
    }
}

fn style_of(sampler: &Sampler, alpha: AlphaMode) -> MapStyle {
    let padding = [sampler.wrap_s, sampler.wrap_t].map(|wrap| match wrap {
        Some(CLAMP_TO_EDGE) => PaddingMode::Border,
        Some(MIRRORED_REPEAT) => PaddingMode::Reflection,
        _ => PaddingMode::Repeat,
    });
    MapStyle { padding, is_nearest: sampler.mag_filter == Some(NEAREST), alpha }
}

/// The index of a texture's image. If it has none in a format that can be decoded, this warns and returns `None`.
fn source(texture: &Texture, context: &mut ReadContext<'_>) -> Option<usize> {
    let webp = texture.extensions.get("EXT_texture_webp").and_then(|webp| webp["source"].as_u64());
    let source = webp.map(|index| index as usize).or(texture.source);
    if source.is_none() {
        context.warn(match texture.extensions.keys().next().map(String::as_str) {
            Some(name @ "KHR_texture_basisu") => format!("textures in KTX2 ({name}) cannot be decoded"),
            Some(name) => format!("textures in the format of {} cannot be decoded", name.escape_debug()),
            None => "a texture has no image".to_owned(),
        });
    }
    source
}

/// Decodes an image from a side file, a data URI or a buffer view. If that fails, it warns and returns `None`.
fn decode(
    document: &Document<'_>,
    index: usize,
    context: &mut ReadContext<'_>,
) -> Parsed<Option<image::RgbaImage>> {
    let name = format!("image {index}");
    let image = get(&document.root.images, "image", index);
    let target = image.and_then(|image| match (&image.uri, image.buffer_view) {
        (Some(uri), _) => resolve(uri),
        (_, Some(view)) => document.view(view).map(|bytes| Target::Data(bytes.to_vec())),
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
