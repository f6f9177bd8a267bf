//! Gives each face of an OBJ file the texture or the colour of its material.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{NO_UV, Obj};
use crate::PaddingMode;
use crate::io::model::{Maps, Model};
use crate::io::mtl::{self, Material, Texture};
use crate::io::{images, side_files};

pub(super) fn apply(obj: Obj, path: &Path) -> Model {
    let Obj { mut model, uvs, mut face_uvs, libraries, mut groups, .. } = obj;
    let materials: Vec<Material> =
        libraries.iter().flat_map(|name| read_library(path, name, &mut model.warnings)).collect();
    match (&groups[..], &materials[..]) {
        (_, []) => return model,
        ([], [only]) => groups.push((0, only.name.clone())),
        _ => {}
    }

    let by_name: HashMap<&str, &Material> =
        materials.iter().map(|material| (&material.name[..], material)).collect();
    face_uvs.resize(model.faces.len(), [NO_UV; 3]);
    let mut maps = Maps::default();
    (maps.uvs, maps.face_uvs) = (uvs, face_uvs);
    let mut painter =
        Painter { maps, images: HashMap::new(), colors: HashMap::new(), warnings: &mut model.warnings };
    let mut material = None;
    for (first_face, name) in &groups {
        painter.paint(*first_face, material);
        material = by_name.get(&name[..]).copied();
        if material.is_none() {
            painter.warn(format!("material {name:?} is not in the material library"));
        }
    }
    painter.paint(model.faces.len(), material);

    // Colours at the vertices say more than plain materials, and less than images.
    if painter.images.values().any(Option::is_some) || model.colors.is_empty() {
        model.maps = Some(painter.maps);
    }
    model
}

/// One `mtllib` statement: a name that may hold spaces, or else several names.
fn read_library(obj: &Path, statement: &str, warnings: &mut Vec<String>) -> Vec<Material> {
    let paths: Vec<PathBuf> = match side_files::find(obj, statement) {
        Some(path) => vec![path],
        None => statement.split_whitespace().filter_map(|name| side_files::find(obj, name)).collect(),
    };
    if paths.is_empty() {
        warnings.push(format!("material library {statement:?} was not found"));
    }
    let read = |path: &PathBuf| {
        mtl::read(path).map_err(|problem| warnings.push(format!("{}: {problem}", path.display())))
    };
    paths.iter().map(read).filter_map(Result::ok).flatten().collect()
}

struct Painter<'a> {
    maps: Maps,
    /// The map of each image and padding, or `None` if the image could not be read.
    images: HashMap<(PathBuf, bool), Option<u32>>,
    /// Plain colours are maps of one texel.
    colors: HashMap<[u32; 3], u32>,
    warnings: &'a mut Vec<String>,
}

impl Painter<'_> {
    /// Gives `material` to the faces that are still unpainted, up to `end`.
    fn paint(&mut self, end: usize, material: Option<&Material>) {
        let faces = self.maps.face_maps.len()..end;
        if faces.is_empty() {
            return;
        }
        let texture = material.and_then(|material| material.texture.as_ref());
        let image = texture.and_then(|texture| Some((self.image(texture)?, texture)));
        let color = material.and_then(|material| material.color).unwrap_or([1.0; 3]);
        for face in faces {
            let map = match image.filter(|_| self.maps.face_uvs[face][0] != NO_UV) {
                Some((map, texture)) => {
                    self.place(face, texture);
                    map
                }
                None => self.plain(face, color),
            };
            self.maps.face_maps.push(map);
        }
    }

    fn image(&mut self, texture: &Texture) -> Option<u32> {
        let Some(path) = &texture.path else {
            self.warn(format!("texture {:?} was not found", texture.name));
            return None;
        };
        let load = || match images::decode(path).map(image::DynamicImage::into_rgb32f) {
            Ok(image) => Some(self.maps.add(
                [image.width() as usize, image.height() as usize],
                &image,
                texture.padding,
            )),
            Err(error) => {
                self.warnings.push(error.to_string());
                None
            }
        };
        *self.images.entry((path.clone(), texture.padding == PaddingMode::Repeat)).or_insert_with(load)
    }

    /// Applies a texture's scale and offset to new UVs, as other materials may share the old ones.
    fn place(&mut self, face: usize, Texture { scale, offset, .. }: &Texture) {
        if (*scale, *offset) != ([1.0; 2], [0.0; 2]) {
            for corner in &mut self.maps.face_uvs[face] {
                let uv = self.maps.uvs[*corner as usize];
                *corner = self.maps.uvs.len() as u32;
                self.maps.uvs.push([0, 1].map(|axis| uv[axis] * scale[axis] + offset[axis]));
            }
        }
    }

    fn plain(&mut self, face: usize, color: [f32; 3]) -> u32 {
        if self.maps.face_uvs[face][0] == NO_UV {
            // Any coordinates will do for one texel.
            self.maps.uvs.resize(self.maps.uvs.len().max(1), [0.0; 2]);
            self.maps.face_uvs[face] = [0; 3];
        }
        *self
            .colors
            .entry(color.map(f32::to_bits))
            .or_insert_with(|| self.maps.add([1, 1], &color, PaddingMode::Border))
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
