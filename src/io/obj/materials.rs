//! Gives each face of an OBJ file the texture or the colour of its material.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use bstr::BStr;

use super::Obj;
use super::mtl::{self, Material, Texture};
use crate::PaddingMode;
use crate::io::context::ReadContext;
use crate::io::parts::{NO_UV, Parts};
use crate::io::{Parsed, text};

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
    let mut painter = Painter { parts, images: HashMap::new(), context };
    let mut material = None;
    for (first_face, name) in &groups {
        // The faces before this group belong to the previous material.
        painter.paint(*first_face, material)?;
        material = text::spellings(name).find_map(|spelling| by_name.get(&spelling).copied());
        if material.is_none() {
            painter.context.warn(format!("material {name:?} is not in the material library"));
        }
    }
    painter.paint(painter.parts.faces.len(), material)?;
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
    /// The map of each image and padding, or `None` if the image could not be read.
    images: HashMap<(Option<PathBuf>, PaddingMode), Option<u32>>,
    context: &'a mut ReadContext<'s>,
}

impl Painter<'_, '_> {
    /// Gives `material` to the faces that are still unpainted, up to `end`.
    fn paint(&mut self, end: usize, material: Option<&Material>) -> Parsed<()> {
        let texture = material.and_then(|material| material.texture.as_ref());
        let color = material.and_then(|material| material.color).unwrap_or([1.0; 3]);
        // Each map is made when the first face needs it, so that an image which no face shows is never read.
        let mut image_map: Option<Option<u32>> = None;
        let mut plain_map: Option<u32> = None;

        for face in self.parts.maps.of_faces.len()..end {
            let has_uvs = self.parts.face_uvs.get(face).is_some_and(|uvs| uvs[0] != NO_UV);
            let texture = texture.filter(|_| has_uvs);
            if let Some(texture) = texture
                && image_map.is_none()
            {
                image_map = Some(self.image_map(texture)?);
            }
            let map = match (texture, image_map.flatten()) {
                (Some(texture), Some(map)) => {
                    self.transform_uvs(face, texture);
                    map
                }
                _ => *plain_map.get_or_insert_with(|| self.parts.maps.plain(color)),
            };
            self.parts.maps.of_faces.push(map);
        }
        Ok(())
    }

    /// Returns the map of a texture, reading its image if it is new, or `None` if the image cannot be read.
    fn image_map(&mut self, Texture { name, path, padding, .. }: &Texture) -> Parsed<Option<u32>> {
        let key = (path.clone(), *padding);
        // Missing files all have the same key, and each needs a warning of its own.
        if path.is_some()
            && let Some(&map) = self.images.get(&key)
        {
            return Ok(map);
        }
        let map = match self.context.image_file(name, path.as_deref())? {
            Some(image) => Some(self.parts.maps.add_image(&image, [1.0; 3], *padding)?),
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
