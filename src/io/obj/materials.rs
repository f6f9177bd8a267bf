//! Gives each face of an OBJ file the texture, the colour and the opacity of its material.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use bstr::{BStr, BString};
use glam::Vec4;
use image::imageops::{FilterType, resize};
use image::{Pixel, RgbaImage};

use super::Obj;
use super::mtl::{self, Material, Texture};
use crate::io::context::ReadContext;
use crate::io::maps::from_bytes;
use crate::io::parts::{NO_UV, Parts};
use crate::io::{Parsed, text};
use crate::structures::MapStyle;
use crate::{AlphaMode, PaddingMode};

/// Reads the material libraries that `obj` names, and returns its parts with a map for each face.
pub(super) fn apply(obj: Obj, context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let Obj { parts, mut libraries, mut groups, .. } = obj;
    // Some exporters name the library again before each object.
    let mut seen = HashSet::new();
    libraries.retain(|name| seen.insert(name.clone()));
    let materials: Vec<Material> = libraries.iter().flat_map(|name| read_library(name, context)).collect();

    if groups.is_empty()
        && let [only] = &materials[..]
    {
        // A lone material applies to every face, even without `usemtl`.
        groups.push((0, only.name.clone()));
    }
    if materials.is_empty() || groups.is_empty() {
        return Ok(parts);
    }

    let by_name = index_by_name(&materials);
    let mut runs = vec![(0, None)];
    for (first_face, name) in &groups {
        let material = text::spellings(name).find_map(|spelling| by_name.get(&spelling).copied());
        if material.is_none() {
            context.warn(format!("material {name:?} is not in the material library"));
        }
        runs.push((*first_face, material));
    }
    // Each material applies up to the first face of the next.
    let ends = runs.iter().skip(1).map(|&(first_face, _)| first_face).chain([parts.faces.len()]);
    let runs = runs.iter().zip(ends).filter(|&(&(start, _), end)| start < end);
    let runs = Vec::from_iter(runs.map(|(&(_, material), end)| (end, material)));

    let used = || runs.iter().map(|&(_, material)| material);
    let other_maps = BTreeSet::from_iter(used().flatten().flat_map(|material| &material.other_maps));
    if !other_maps.is_empty() {
        context.warn(format!(
            "the maps {:?} were left out, as only colour and opacity are read",
            Vec::from_iter(other_maps)
        ));
    }
    // Some exporters write `d` the other way round, and nobody means a whole model to be invisible.
    let ignores_dissolve =
        !runs.is_empty() && used().all(|material| material.is_some_and(|own| own.opacity() == 0.0));
    if ignores_dissolve {
        context.warn(
            "every material has `d 0`, which would make the model invisible, so it was read as `d 1`"
                .to_owned(),
        );
    }

    let mut painter = Painter { parts, images: HashMap::new(), ignores_dissolve, context };
    for (end, material) in runs {
        painter.paint(end, material.unwrap_or(&Material::default()))?;
    }
    Ok(painter.parts)
}

/// Lists each material under every spelling of its name, since an editor may have saved the OBJ file and the MTL file
/// in different encodings.
fn index_by_name(materials: &[Material]) -> HashMap<Vec<u8>, &Material> {
    let mut by_name = HashMap::new();
    for material in materials {
        by_name.extend(text::spellings(&material.name).map(|spelling| (spelling, material)));
    }
    // A name as it is written wins over another name's decoding.
    by_name.extend(materials.iter().map(|material| (material.name.to_vec(), material)));
    by_name
}

/// Reads the materials of one `mtllib` statement, which is either one name that may hold spaces, or several names. A
/// library that cannot be read is a warning.
fn read_library(statement: &[u8], context: &mut ReadContext<'_>) -> Vec<Material> {
    let is_file = |name: &[u8]| context.find(name, None).is_some();
    let is_several = !is_file(statement) && text::words(statement).any(is_file);
    let names = if is_several { text::words(statement).collect() } else { vec![statement] };

    let mut materials = Vec::new();
    for name in names.into_iter().map(BStr::new) {
        let Some(path) = context.find(name, None) else {
            context.warn(format!("material library {name:?} was not found"));
            continue;
        };
        match mtl::read(&path, context) {
            Ok(more) => materials.extend(more),
            Err(problem) => context.warn(format!("material library {name:?}: {problem}")),
        }
    }
    materials
}

/// Assigns maps to the faces of `parts`, from the first face to the last.
struct Painter<'a, 's> {
    parts: Parts,
    /// The map that has been made for each look, or `None` if its images could not be read.
    images: HashMap<ImageKey, Option<u32>>,
    ignores_dissolve: bool,
    context: &'a mut ReadContext<'s>,
}

/// All that decides the texels of a material's map, so that materials which look alike share one.
#[derive(PartialEq, Eq, Hash)]
struct ImageKey {
    /// The names and the paths of the colour image and of the mask.
    files: [Option<(BString, Option<PathBuf>)>; 2],
    mask_channel: Option<u8>,
    padding: PaddingMode,
    /// The bits of the plain colour, where it can show, and of the opacity.
    color: [u32; 4],
}

impl Painter<'_, '_> {
    /// Gives `material` to the faces that are still unpainted, up to `end`.
    fn paint(&mut self, end: usize, material: &Material) -> Parsed<()> {
        let [red, green, blue] = material.color.unwrap_or([1.0; 3]);
        let color = [red, green, blue, if self.ignores_dissolve { 1.0 } else { material.opacity() }];
        // The options of the colour image also place the mask, as a face has one set of coordinates.
        let placement = material.texture.as_ref().or(material.mask.as_ref());
        // Each map is made when the first face needs it, so that an image which no face shows is never read.
        let mut image_map: Option<Option<u32>> = None;
        let mut plain_map: Option<u32> = None;

        for face in self.parts.maps.of_faces.len()..end {
            let has_uvs = self.parts.face_uvs.get(face).is_some_and(|uvs| uvs[0] != NO_UV);
            let placement = placement.filter(|_| has_uvs);
            if let Some(placement) = placement
                && image_map.is_none()
            {
                image_map = Some(self.image_map(material, color, placement.padding)?);
            }
            let map = match (placement, image_map.flatten()) {
                (Some(placement), Some(map)) => {
                    self.transform_uvs(face, placement);
                    map
                }
                _ => *plain_map
                    .get_or_insert_with(|| self.parts.maps.plain_with_alpha(color, mode_for(color[3] < 1.0))),
            };
            self.parts.maps.of_faces.push(map);
        }
        Ok(())
    }

    /// Returns the map of a material's images, reading them if they are new, or `None` if none can be read.
    fn image_map(
        &mut self,
        material: &Material,
        color: [f32; 4],
        padding: PaddingMode,
    ) -> Parsed<Option<u32>> {
        // A file is known by its path. A missing one is known by its name, since each needs a warning of its own.
        let file = |Texture { name, path, .. }: &Texture| {
            (if path.is_some() { BString::default() } else { name.clone() }, path.clone())
        };
        let has_image = material.texture.as_ref().is_some_and(|texture| texture.path.is_some());
        let key = ImageKey {
            files: [material.texture.as_ref().map(file), material.mask.as_ref().map(file)],
            mask_channel: material.mask.as_ref().and_then(|mask| mask.channel),
            padding,
            color: if has_image { [1.0, 1.0, 1.0, color[3]] } else { color }.map(f32::to_bits),
        };
        if let Some(&map) = self.images.get(&key) {
            return Ok(map);
        }

        let image = match &material.texture {
            Some(Texture { name, path, .. }) => self.context.image_file(name, path.as_deref())?,
            None => None,
        };
        let mask = match &material.mask {
            Some(Texture { name, path, .. }) => self.context.mask_file(name, path.as_deref())?,
            None => None,
        };
        let style =
            MapStyle { alpha: mode_for(mask.is_some() || color[3] < 1.0), ..MapStyle::padded(padding) };
        // An image replaces `Kd`, which exporters leave at some grey.
        let factors = if image.is_some() { [1.0, 1.0, 1.0, color[3]] } else { color };
        let convert = |texel| (Vec4::from(from_bytes(texel)) * Vec4::from(factors)).to_array();

        let map = match masked(image, mask, key.mask_channel) {
            Some(image) => Some(self.parts.maps.add_image(&image, convert, style)?),
            None => None,
        };
        self.images.insert(key, map);
        Ok(map)
    }

    /// Applies a texture's scale and offset to one face. The face gets new UVs, as other materials may share the old
    /// ones.
    fn transform_uvs(&mut self, face: usize, Texture { scale, offset, .. }: &Texture) {
        let Parts { uvs, face_uvs, .. } = &mut self.parts;
        if (*scale, *offset) != ([1.0; 2], [0.0; 2]) {
            for corner in &mut face_uvs[face] {
                let uv = uvs[*corner as usize];
                *corner = uvs.len() as u32;
                uvs.push([0, 1].map(|axis| uv[axis] * scale[axis] + offset[axis]));
            }
        }
    }
}

fn mode_for(is_translucent: bool) -> AlphaMode {
    if is_translucent { AlphaMode::Blend } else { AlphaMode::Opaque }
}

/// Joins the colours of `image`, or white, with the opacities of `mask`, at the size of the larger of the two.
/// `channel` is the letter that says what to take from the mask.
fn masked(image: Option<RgbaImage>, mask: Option<RgbaImage>, channel: Option<u8>) -> Option<RgbaImage> {
    let Some(mut mask) = mask else {
        // The alpha of a colour image means nothing unless `map_d` names that image too.
        let mut image = image?;
        image.pixels_mut().for_each(|pixel| pixel[3] = u8::MAX);
        return Some(image);
    };

    // Without `-imfchan`, a mask is its alpha if it has any, and otherwise its luminance.
    let has_alpha = mask.pixels().any(|pixel| pixel[3] < u8::MAX);
    for pixel in mask.pixels_mut() {
        let opacity = match channel {
            Some(b'r') => pixel[0],
            Some(b'g') => pixel[1],
            Some(b'b') => pixel[2],
            Some(b'm') | None if has_alpha => pixel[3],
            _ => pixel.to_luma()[0],
        };
        *pixel = [u8::MAX, u8::MAX, u8::MAX, opacity].into();
    }

    let Some(mut image) = image else { return Some(mask) };
    if image.len() < mask.len() {
        image = resize(&image, mask.width(), mask.height(), FilterType::Triangle);
    } else if image.dimensions() != mask.dimensions() {
        mask = resize(&mask, image.width(), image.height(), FilterType::Triangle);
    }
    image.pixels_mut().zip(mask.pixels()).for_each(|(pixel, mask)| pixel[3] = mask[3]);
    Some(image)
}
