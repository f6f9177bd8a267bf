//! Joins the placed primitives into one model in world space.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use glam::Vec2;

use super::document::Document;
use super::materials::{Images, Material};
use super::nodes::Placement;
use super::pose::{Poser, Vertices};
use super::primitive::{Counts, Primitive};
use crate::io::context::ReadContext;
use crate::io::parts::{NO_UV, Parts};
use crate::io::{Parsed, memory};

const WHITE: [f32; 4] = [1.0; 4];

pub(super) fn join<'a>(
    document: &'a Document<'a>,
    placements: &[Placement<'a>],
    context: &mut ReadContext<'_>,
) -> Parsed<Parts> {
    let (mut sources, total) = open_all(document, placements, context)?;
    let mut scene = Scene::with_room_for(total, placements, document)?;
    for placement in placements {
        let source = sources.get_mut(&placement.id).expect("it is kept until its last placement");
        scene.add(source, placement, context).map_err(placement.in_context())?;

        source.placements_left -= 1;
        if source.placements_left == 0 {
            sources.remove(&placement.id);
        }
    }
    Ok(scene.finish())
}

/// A primitive that is read once, however often it is placed.
struct Source<'a> {
    primitive: Primitive<'a>,
    contents: Option<Contents>,
    placements_left: usize,
}

type Sources<'a> = HashMap<(usize, usize), Source<'a>>;

/// Opens each primitive, and counts the whole scene.
///
/// A small file can place a mesh very many times, so the limits are checked before anything is decoded or copied.
fn open_all<'a>(
    document: &'a Document<'a>,
    placements: &[Placement<'a>],
    context: &ReadContext<'_>,
) -> Parsed<(Sources<'a>, Counts)> {
    let mut declared = Counts::default();
    for placement in placements {
        declared.add(Counts::declared(document, placement.primitive).map_err(placement.in_context())?);
    }
    context.ensure_within_limits(declared.vertices, declared.faces)?;

    // Draco data may hold more than is declared, so the true counts are checked too.
    let mut sources = Sources::new();
    let mut total = Counts::default();
    for placement in placements {
        let source = match sources.entry(placement.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                let room = Counts {
                    vertices: context.options.max_vertices - total.vertices,
                    faces: context.options.max_faces - total.faces,
                };
                let primitive =
                    Primitive::open(document, placement.primitive, room).map_err(placement.in_context())?;
                slot.insert(Source { primitive, contents: None, placements_left: 0 })
            }
        };
        source.placements_left += 1;
        total.add(source.primitive.counts);
        context.ensure_within_limits(total.vertices, total.faces)?;
    }
    Ok((sources, total))
}

/// What a primitive holds before it is placed. A list is empty if it has no such values.
struct Contents {
    vertices: Vertices,
    faces: Vec<[u32; 3]>,
    /// RGBA, as the file has them.
    colors: Vec<[f32; 4]>,
    /// The coordinates in the image of its base colour, with v upward.
    uvs: Vec<[f32; 2]>,
}

impl Contents {
    fn read(primitive: &Primitive<'_>, material: &Material<'_>) -> Parsed<Self> {
        let positions = primitive.attribute("POSITION")?.unwrap_or_default();
        let normals = primitive.attribute("NORMAL")?.unwrap_or_default();
        let faces = primitive.faces()?;
        let colors = primitive.colors()?;

        let (set, transform) = material.uv_set_and_transform();
        let mut uvs = primitive.attribute(&format!("TEXCOORD_{set}"))?.unwrap_or_default();
        for uv in &mut uvs {
            let moved = transform.transform_point2(Vec2::from(*uv));
            // glTF counts v from the top of an image.
            *uv = [moved.x, 1.0 - moved.y];
        }
        Ok(Self { vertices: Vertices { positions, normals }, faces, colors, uvs })
    }
}

/// The model so far.
struct Scene<'a> {
    document: &'a Document<'a>,
    poser: Poser<'a>,
    images: Images,
    vertices: Vertices,
    parts: Parts,
    // If any primitive has one of these, all are given it.
    has_normals: bool,
    has_colors: bool,
    has_maps: bool,
    has_tints: bool,
}

impl<'a> Scene<'a> {
    fn with_room_for(
        total: Counts,
        placements: &[Placement<'_>],
        document: &'a Document<'a>,
    ) -> Parsed<Self> {
        let any_has = |attribute: &str| placements.iter().any(|placement| placement.primitive.has(attribute));
        let has_normals = any_has("NORMAL");
        let has_colors = any_has("COLOR_0");
        let has_uvs = any_has("TEXCOORD_0");

        let mut has_maps = false;
        let mut has_tints = false;
        for placement in placements.iter().filter(|placement| placement.primitive.material.is_some()) {
            let material =
                Material::new(document, placement.primitive.material).map_err(placement.in_context())?;
            // We give even a mesh without textures a material, since glTF's default one is metal.
            has_maps |= !(material.is_blank() && document.root.asset.is_by_ferro3d());
            has_tints |= has_colors && material.needs_map();
        }

        let mut vertices = Vertices::default();
        let mut parts =
            Parts { has_linear_colors: !document.root.asset.is_by_first_release(), ..Parts::default() };
        memory::reserve(&mut vertices.positions, total.vertices)?;
        memory::reserve(&mut vertices.normals, if has_normals { total.vertices } else { 0 })?;
        memory::reserve(&mut parts.faces, total.faces)?;
        memory::reserve(&mut parts.colors, if has_colors { total.vertices } else { 0 })?;
        memory::reserve(&mut parts.maps.of_faces, if has_maps { total.faces } else { 0 })?;
        memory::reserve(&mut parts.corner_tints, if has_tints { total.faces } else { 0 })?;
        memory::reserve(&mut parts.sides, total.faces)?;
        memory::reserve(&mut parts.uvs, if has_uvs { total.vertices } else { 0 })?;
        memory::reserve(&mut parts.face_uvs, if has_uvs { total.faces } else { 0 })?;

        let poser = Poser::new(document);
        let images = Images::default();
        Ok(Self { document, poser, images, vertices, parts, has_normals, has_colors, has_maps, has_tints })
    }

    /// Appends one placement's vertices, colours, faces, texture coordinates and map.
    fn add(
        &mut self,
        source: &mut Source<'_>,
        placement: &Placement<'_>,
        context: &mut ReadContext<'_>,
    ) -> Parsed<()> {
        let material = Material::new(self.document, placement.primitive.material)?;
        let contents = match &mut source.contents {
            Some(contents) => contents,
            unread => unread.insert(Contents::read(&source.primitive, &material)?),
        };

        let first_vertex = self.vertices.positions.len();
        let first_face = self.parts.faces.len();
        let is_mirrored =
            self.poser.pose(&source.primitive, &contents.vertices, placement, &mut self.vertices, context)?;
        let vertex_count = self.vertices.positions.len();
        if self.has_normals {
            // A normal of zero is computed from the faces.
            self.vertices.normals.resize(vertex_count, [0.0; 3]);
        }
        if self.has_colors {
            self.parts.colors.extend(contents.colors.iter().map(|&color| material.vertex_color(color)));
            self.parts.colors.resize(vertex_count, material.vertex_color(WHITE));
        }

        // A mirroring transform reverses the winding, so it is reversed again to keep the faces pointing outward.
        let order = if is_mirrored { [0, 2, 1] } else { [0, 1, 2] };
        let faces_offset_by = |first: usize| {
            contents.faces.iter().map(move |face| order.map(|corner| face[corner] + first as u32))
        };
        self.parts.faces.extend(faces_offset_by(first_vertex));
        self.parts.sides.resize(self.parts.faces.len(), material.sides);
        if self.has_tints {
            let tint = |vertex: u32| contents.colors.get(vertex as usize).copied().unwrap_or(WHITE);
            self.parts.corner_tints.extend(faces_offset_by(0).map(|face| face.map(tint)));
        }

        let wants_texture = material.has_texture() && context.options.reads_textures;
        if wants_texture && contents.uvs.is_empty() && !contents.faces.is_empty() {
            let (set, _) = material.uv_set_and_transform();
            context.warn(format!("a texture was left out, as its faces have no TEXCOORD_{set}"));
        }

        let mut image = None;
        if !contents.uvs.is_empty() && !contents.faces.is_empty() {
            self.parts.face_uvs.resize(first_face, [NO_UV; 3]);
            self.parts.face_uvs.extend(faces_offset_by(self.parts.uvs.len()));
            self.parts.uvs.extend_from_slice(&contents.uvs);
            image = self.images.map(self.document, &material, &mut self.parts.maps, context)?;
        } else if !self.parts.face_uvs.is_empty() {
            self.parts.face_uvs.resize(self.parts.faces.len(), [NO_UV; 3]);
        }

        if self.has_maps {
            let map = image.unwrap_or_else(|| material.plain_map(&mut self.parts.maps));
            self.parts.maps.of_faces.resize(self.parts.faces.len(), map);
        }
        Ok(())
    }

    fn finish(mut self) -> Parts {
        self.parts.verts = self.vertices.positions;
        self.parts.vertex_normals = self.vertices.normals;
        self.parts
    }
}
