//! Gives each face of an OBJ file the texture or the colour of its material.

use std::collections::HashMap;
use std::path::PathBuf;

use bstr::BStr;

use super::Obj;
use super::mtl::{self, Material, Texture};
use crate::PaddingMode;
use crate::io::context::ReadContext;
use crate::io::parts::{NO_UV, Parts};
use crate::io::{Parsed, text};

pub(super) fn apply(obj: Obj, context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let Obj { parts, mut libraries, mut groups, .. } = obj;
    // Some exporters name the library again before each object.
    let mut seen = std::collections::HashSet::new();
    libraries.retain(|name| seen.insert(name.clone()));
    let materials: Vec<Material> = libraries.iter().flat_map(|name| read_library(name, context)).collect();
    match (&groups[..], &materials[..]) {
        (_, []) | ([], [_, _, ..]) => return Ok(parts),
        ([], [only]) => groups.push((0, only.name.clone())),
        _ => {}
    }

    let by_name: HashMap<&[u8], &Material> =
        materials.iter().map(|material| (&material.name[..], material)).collect();
    let (mut painter, mut material) = (Painter { parts, images: HashMap::new(), context }, None);
    for (first_face, name) in &groups {
        painter.paint(*first_face, material)?;
        material = by_name.get(&name[..]).copied();
        if material.is_none() {
            painter.context.warn(format!("material {name:?} is not in the material library"));
        }
    }
    painter.paint(painter.parts.faces.len(), material)?;
    Ok(painter.parts)
}

/// One `mtllib` statement: a name that may hold spaces, or else several names.
fn read_library(statement: &[u8], context: &mut ReadContext<'_>) -> Vec<Material> {
    let names = match context.find(statement, None) {
        None if text::words(statement).any(|name| context.find(name, None).is_some()) => {
            text::words(statement).collect()
        }
        _ => vec![statement],
    };
    let mut read = |name: &[u8]| {
        let name = BStr::new(name);
        let path = context.find(name, None).ok_or_else(|| format!("material library {name:?} was not found"));
        let materials = path.and_then(|path| {
            mtl::read(&path, context).map_err(|problem| format!("material library {name:?}: {problem}"))
        });
        materials.map_err(|problem| context.warn(problem)).unwrap_or_default()
    };
    names.into_iter().flat_map(&mut read).collect()
}

struct Painter<'a, 's> {
    parts: Parts,
    /// The map of each image and padding, or `None` if the image could not be read.
    images: HashMap<(Option<PathBuf>, PaddingMode), Option<u32>>,
    context: &'a mut ReadContext<'s>,
}

impl Painter<'_, '_> {
    /// Gives `material` to the faces that are still unpainted, up to `end`.
    fn paint(&mut self, end: usize, material: Option<&Material>) -> Parsed<()> {
        let (texture, mut image) = (material.and_then(|material| material.texture.as_ref()), None);
        let (color, mut plain) = (material.and_then(|material| material.color).unwrap_or([1.0; 3]), None);
        for face in self.parts.maps.of_faces.len()..end {
            let texture =
                texture.filter(|_| self.parts.face_uvs.get(face).is_some_and(|uvs| uvs[0] != NO_UV));
            if let (Some(texture), None) = (texture, image) {
                image = Some(self.image(texture)?);
            }
            let map = match texture.zip(image.flatten()) {
                Some((texture, map)) => {
                    self.place(face, texture);
                    map
                }
                None => *plain.get_or_insert_with(|| self.parts.maps.plain(color)),
            };
            self.parts.maps.of_faces.push(map);
        }
        Ok(())
    }

    fn image(&mut self, Texture { name, path, padding, .. }: &Texture) -> Parsed<Option<u32>> {
        if let Some(&map) = self.images.get(&(path.clone(), *padding)).filter(|_| path.is_some()) {
            return Ok(map);
        }
        let map = self
            .context
            .image_file(name, path.as_deref())?
            .map(|image| self.parts.maps.add_image(&image, [1.0; 3], *padding))
            .transpose()?;
        Ok(*self.images.entry((path.clone(), *padding)).or_insert(map))
    }

    /// Applies a texture's scale and offset to new UVs, as other materials may share the old ones.
    fn place(&mut self, face: usize, Texture { scale, offset, .. }: &Texture) {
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
