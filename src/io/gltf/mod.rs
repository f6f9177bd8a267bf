//! glTF 2: the whole default scene in world space, as one mesh or one cloud.

mod buffers;
mod document;
mod materials;
mod write;

use glam::{DMat4, DQuat, DVec3, Vec2};
use gltf::json::mesh::{Mode, Primitive, Semantic};
use gltf::json::validation::Checked::Valid;
use gltf::json::{self, Index};

pub(super) use write::write;

use super::context::{ReadContext, ensure_within};
use super::origin::from_file;
use super::parts::{NO_UV, Parts};
use super::polygons::{fan, strip};
use super::{Parsed, text};
use document::Document;
use materials::{Images, Material};

/// One placement of a primitive in the scene.
struct Instance<'a> {
    primitive: &'a Primitive,
    /// The index of the primitive's mesh, for error messages.
    mesh: usize,
    to_world: DMat4,
}

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let document = Document::parse(file, context)?;
    let mut instances = instances(&document, context)?;

    // The result is a mesh of the surfaces if there are any, and otherwise a cloud of the points.
    let all = instances.len();
    if instances.iter().any(Instance::is_surface) {
        instances.retain(Instance::is_surface);
    } else {
        instances.retain(|instance| instance.primitive.mode == Valid(Mode::Points));
    }
    if instances.len() < all {
        context.warn(format!("{} primitives of lines or points were left out", all - instances.len()));
    }

    let mut scene = Scene::with_room_for(&instances, &document, context)?;
    for instance in &instances {
        scene.add(instance, context).map_err(instance.in_context())?;
    }
    Ok(scene.parts)
}

/// Lists the primitives of the default scene, by a depth-first walk of its nodes.
fn instances<'a>(document: &'a Document<'_>, context: &ReadContext<'_>) -> Parsed<Vec<Instance<'a>>> {
    let root = &document.root;
    let options = context.options;
    let scene = match root.scene {
        Some(index) => Some(document.get("scene", index)?),
        None => root.scenes.first(),
    };

    // Nodes can share children, so a small file can place exponentially many. They are counted as they are met.
    let mut placed = 0usize;
    let mut count_placed = |count: usize| {
        placed += count;
        ensure_within("placed nodes and primitives", placed, "max_instances", options.max_instances)
    };
    let mut instances = Vec::new();
    // This adds the primitives of a mesh, and returns their number.
    let mut add_mesh = |mesh: Index<json::Mesh>, to_world: DMat4| {
        let primitives = &document.get("mesh", mesh)?.primitives;
        instances.extend(primitives.iter().map(|primitive| Instance {
            primitive,
            mesh: mesh.value(),
            to_world,
        }));
        Parsed::Ok(primitives.len())
    };

    // A file without scenes is a library of meshes, each of which is taken once.
    let Some(scene) = scene else {
        for mesh in 0..root.meshes.len() as u32 {
            count_placed(add_mesh(Index::new(mesh), DMat4::IDENTITY)?)?;
        }
        return Ok(instances);
    };

    count_placed(scene.nodes.len())?;
    // Nodes go on the stack in reverse, so that they come off it in the file's order.
    let mut stack = Vec::from_iter(scene.nodes.iter().rev().map(|&node| (node, 1, DMat4::IDENTITY)));
    while let Some((index, depth, parent_to_world)) = stack.pop() {
        let in_node = |problem| format!("node {}: {problem}", index.value());
        ensure_within(
            "levels of nodes, which may be a cycle,",
            depth,
            "max_node_depth",
            options.max_node_depth,
        )
        .map_err(in_node)?;

        let node = document.get("node", index)?;
        let to_world = parent_to_world * to_parent(node);
        let primitive_count = match node.mesh {
            Some(mesh) => add_mesh(mesh, to_world).map_err(in_node)?,
            None => 0,
        };
        let children = node.children.as_deref().unwrap_or_default();
        count_placed(children.len() + primitive_count)?;
        stack.extend(children.iter().rev().map(|&child| (child, depth + 1, to_world)));
    }
    Ok(instances)
}

/// A node's local transform, which the file gives as a matrix or as a scale, a rotation and a translation.
fn to_parent(node: &json::Node) -> DMat4 {
    if let Some(matrix) = node.matrix {
        return DMat4::from_cols_array(&matrix.map(f64::from));
    }
    let to_vector = |values: [f32; 3]| DVec3::from(values.map(f64::from));
    let scale = node.scale.map_or(DVec3::ONE, to_vector);
    let rotation =
        node.rotation.map_or(DQuat::IDENTITY, |rotation| DQuat::from_array(rotation.0.map(f64::from)));
    let translation = node.translation.map_or(DVec3::ZERO, to_vector);
    DMat4::from_scale_rotation_translation(scale, rotation, translation)
}

impl Instance<'_> {
    fn is_surface(&self) -> bool {
        matches!(self.primitive.mode, Valid(Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan))
    }

    /// The numbers of its vertices and of its triangles.
    fn counts(&self, document: &Document<'_>) -> Parsed<(usize, usize)> {
        let verts = match self.attribute(Semantic::Positions) {
            Some(positions) => document.count(positions)?,
            None => 0,
        };
        let corners = match self.primitive.indices {
            Some(indices) => document.count(indices)?,
            None => verts,
        };
        let faces = match self.primitive.mode {
            Valid(Mode::Triangles) => corners / 3,
            Valid(Mode::TriangleStrip | Mode::TriangleFan) => corners.saturating_sub(2),
            _ => 0,
        };
        Ok((verts, faces))
    }

    fn attribute(&self, semantic: Semantic) -> Option<Index<json::Accessor>> {
        self.primitive.attributes.get(&Valid(semantic)).copied()
    }

    /// For `map_err`: puts the mesh's index in front of a problem.
    fn in_context(&self) -> impl Fn(String) -> String + '_ {
        |problem| format!("mesh {}: {problem}", self.mesh)
    }
}

/// Joins instances into one model in world space.
struct Scene<'a> {
    document: &'a Document<'a>,
    parts: Parts,
    images: Images,
    /// Whether any instance has vertex colours, in which case all are given some.
    has_colors: bool,
    /// Whether any instance has a material, in which case every face is given a map.
    has_materials: bool,
}

impl<'a> Scene<'a> {
    /// Makes an empty scene with room for all `instances`.
    ///
    /// A small file can place a mesh very many times, so limits and memory are checked before anything is copied.
    fn with_room_for(
        instances: &[Instance<'_>],
        document: &'a Document<'a>,
        context: &ReadContext<'_>,
    ) -> Parsed<Self> {
        let mut verts = 0usize;
        let mut faces = 0usize;
        for instance in instances {
            let (own_verts, own_faces) = instance.counts(document).map_err(instance.in_context())?;
            verts = verts.saturating_add(own_verts);
            faces = faces.saturating_add(own_faces);
        }
        context.ensure_within_limits(verts, faces)?;

        let has_colors = instances.iter().any(|instance| instance.attribute(Semantic::Colors(0)).is_some());
        let has_uvs = instances.iter().any(|instance| instance.attribute(Semantic::TexCoords(0)).is_some());
        let has_materials = instances.iter().any(|instance| instance.primitive.material.is_some());

        let mut parts = Parts::default();
        text::reserve(&mut parts.verts, verts)?;
        text::reserve(&mut parts.faces, faces)?;
        text::reserve(&mut parts.colors, if has_colors { verts } else { 0 })?;
        text::reserve(&mut parts.maps.of_faces, if has_materials { faces } else { 0 })?;
        text::reserve(&mut parts.uvs, if has_uvs { verts } else { 0 })?;
        text::reserve(&mut parts.face_uvs, if has_uvs { faces } else { 0 })?;
        Ok(Self { document, parts, images: Images::default(), has_colors, has_materials })
    }

    /// Appends one instance's vertices, colours, faces, texture coordinates and map.
    fn add(&mut self, instance: &Instance<'_>, context: &mut ReadContext<'_>) -> Parsed<()> {
        let Some(positions) = instance.attribute(Semantic::Positions) else { return Ok(()) };
        let first_vertex = self.parts.verts.len();
        let first_face = self.parts.faces.len();

        let to_world = |point: [f32; 3]| {
            let world = instance.to_world.transform_point3(point.map(f64::from).into());
            from_file(world.to_array(), context.origin)
        };
        let positions = self.document.read(positions, |value| value as f32)?;
        let count = positions.len();
        self.parts.verts.extend(positions.into_iter().map(to_world));

        let material = Material::new(self.document, instance.primitive.material)?;
        if self.has_colors {
            let colors = self.attribute(instance, Semantic::Colors(0), count)?;
            let colors = colors.unwrap_or_else(|| vec![[1.0; 3]; count]);
            let tinted = |color: [f32; 3]| [0, 1, 2].map(|channel| color[channel] * material.color[channel]);
            self.parts.colors.extend(colors.into_iter().map(tinted));
        }

        let faces = self.triangles(instance, count)?;
        let faces_offset_by =
            |first: usize| faces.iter().map(move |face| face.map(|corner| corner + first as u32));
        self.parts.faces.extend(faces_offset_by(first_vertex));

        let (uv_set, uv_transform) = material.uv_set_and_transform();
        let mut image = None;
        if let Some(uvs) = self.attribute(instance, Semantic::TexCoords(uv_set), count)?
            && !faces.is_empty()
        {
            self.parts.face_uvs.resize(first_face, [NO_UV; 3]);
            self.parts.face_uvs.extend(faces_offset_by(self.parts.uvs.len()));
            let transformed = uvs.into_iter().map(|uv| uv_transform.transform_point2(Vec2::from(uv)));
            // glTF counts v from the top of an image.
            self.parts.uvs.extend(transformed.map(|uv| [uv.x, 1.0 - uv.y]));
            image = self.images.map(self.document, &material, &mut self.parts.maps, context)?;
        } else if !self.parts.face_uvs.is_empty() {
            self.parts.face_uvs.resize(self.parts.faces.len(), [NO_UV; 3]);
        }

        if self.has_materials {
            let map = image.unwrap_or_else(|| self.parts.maps.plain(material.color));
            self.parts.maps.of_faces.resize(self.parts.faces.len(), map);
        }
        Ok(())
    }

    /// Reads a vertex attribute, if the primitive has it. It must have a row for each of `count` vertices.
    fn attribute<const W: usize>(
        &self,
        instance: &Instance<'_>,
        semantic: Semantic,
        count: usize,
    ) -> Parsed<Option<Vec<[f32; W]>>> {
        let Some(accessor) = instance.attribute(semantic) else { return Ok(None) };
        match self.document.count(accessor)? {
            own if own == count => self.document.read(accessor, |value| value as f32).map(Some),
            own => Err(format!("accessor {} has {own} rows, for {count} vertices", accessor.value())),
        }
    }

    /// The triangles of a primitive, as indices among its own `count` vertices. Points have none.
    fn triangles(&self, instance: &Instance<'_>, count: usize) -> Parsed<Vec<[u32; 3]>> {
        let corners = match instance.primitive.indices {
            Some(indices) if instance.primitive.mode != Valid(Mode::Points) => {
                let indices = self.document.read(indices, |value| value as u32)?;
                indices.into_iter().map(|[index]| text::index(index.into(), count)).collect::<Parsed<_>>()?
            }
            _ => Vec::from_iter(0..count as u32),
        };
        let mut faces = match instance.primitive.mode {
            Valid(Mode::Triangles) if corners.len() % 3 != 0 => {
                return Err(format!("{} corners do not make whole triangles", corners.len()));
            }
            Valid(Mode::Triangles) => corners.as_chunks().0.to_vec(),
            Valid(Mode::TriangleStrip) => strip(&corners).collect(),
            Valid(Mode::TriangleFan) => fan(&corners).collect(),
            _ => Vec::new(),
        };

        // A mirroring transform reverses the winding, so it is reversed again to keep the faces pointing outward.
        if instance.to_world.determinant() < 0.0 {
            faces.iter_mut().for_each(|face| face.swap(1, 2));
        }
        Ok(faces)
    }
}
