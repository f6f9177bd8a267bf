//! Stores a matt material for each map.

use std::collections::HashMap;
use std::io;

use serde_json::{Value, json};

use super::builder::Builder;
use crate::io::gltf::schema::{CLAMP_TO_EDGE, MIRRORED_REPEAT, NEAREST, REPEAT};
use crate::io::maps::Maps;
use crate::math::srgb;
use crate::{AlphaMode, PaddingMode};

/// What all faces of one material have in common.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Look {
    pub(super) map: Option<u32>,
    pub(super) is_single_sided: bool,
}

pub(super) struct Materials<'a> {
    maps: &'a Maps,
    /// The texture of each image that is stored already, as single-sided and double-sided faces may share one.
    textures: HashMap<u32, usize>,
}

impl<'a> Materials<'a> {
    pub(super) fn new(maps: &'a Maps) -> Self {
        Self { maps, textures: HashMap::new() }
    }

    /// Stores a material, and returns its index.
    pub(super) fn store(&mut self, look: Look, builder: &mut Builder) -> io::Result<usize> {
        let mut material =
            json!({ "pbrMetallicRoughness": { "metallicFactor": 0 }, "doubleSided": !look.is_single_sided });
        let Some(map) = look.map else { return Ok(builder.push("materials", material)) };

        let surface = &mut material["pbrMetallicRoughness"];
        if self.maps.is_image(map) {
            surface["baseColorTexture"] = json!({ "index": self.texture(map, builder)? });
        } else {
            let [red, green, blue] = to_factors(self.maps.color(map));
            surface["baseColorFactor"] = json!([red, green, blue, self.maps.opacity(map).clamp(0.0, 1.0)]);
        }

        match self.maps.list[map as usize].style.alpha {
            AlphaMode::Opaque => {}
            AlphaMode::Blend => material["alphaMode"] = "BLEND".into(),
            AlphaMode::Mask { cutoff } => {
                material["alphaMode"] = "MASK".into();
                material["alphaCutoff"] = cutoff.max(0.0).into();
            }
        }
        Ok(builder.push("materials", material))
    }

    fn texture(&mut self, map: u32, builder: &mut Builder) -> io::Result<usize> {
        if let Some(&texture) = self.textures.get(&map) {
            return Ok(texture);
        }
        let view = builder.view(self.maps.to_png(map)?, None);
        let image = builder.push("images", json!({ "bufferView": view, "mimeType": "image/png" }));
        let sampler = builder.push("samplers", self.sampler(map));
        let texture = builder.push("textures", json!({ "source": image, "sampler": sampler }));
        self.textures.insert(map, texture);
        Ok(texture)
    }

    fn sampler(&self, map: u32) -> Value {
        let style = self.maps.list[map as usize].style;
        let [wrap_s, wrap_t] = style.padding.map(|padding| match padding {
            PaddingMode::Repeat => REPEAT,
            PaddingMode::Reflection => MIRRORED_REPEAT,
            PaddingMode::Border | PaddingMode::Zeros => CLAMP_TO_EDGE,
        });
        let mut sampler = json!({ "wrapS": wrap_s, "wrapT": wrap_t });
        if style.is_nearest {
            sampler["magFilter"] = NEAREST.into();
        }
        sampler
    }
}

/// Converts an sRGB colour to the linear values from 0 to 1 that glTF has for factors and vertex colours.
pub(super) fn to_factors(color: [f32; 3]) -> [f32; 3] {
    color.map(|value| srgb::to_linear(value).clamp(0.0, 1.0))
}
