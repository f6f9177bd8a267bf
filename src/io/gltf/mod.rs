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

use super::context::{ReadContext, within};
use super::origin::from_file;
use super::parts::{NO_UV, Parts};
use super::polygons::{fan, strip};
use super::{Parsed, text};
use document::Document;
use materials::{Images, Material};

/// A primitive where a node has put it.
struct Instance<'a> {
    primitive: &'a Primitive,
    mesh: usize,
    to_world: DMat4,
}

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let document = Document::parse(file, context)?;
    let mut instances = instances(&document, context)?;
    let is_surface = |instance: &Instance<'_>| {
        matches!(instance.primitive.mode, Valid(Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan))
    };
    let (all, has_surfaces) = (instances.len(), instances.iter().any(is_surface));
    instances.retain(|instance| {
        if has_surfaces { is_surface(instance) } else { instance.primitive.mode == Valid(Mode::Points) }
    });
    if instances.len() < all {
        context.warn(format!("{} primitives of lines or points were left out", all - instances.len()));
    }

    // A small file can place a mesh very many times, so everything is counted before anything is copied.
    let (mut verts, mut faces) = (0usize, 0usize);
    for instance in &instances {
        let count = |accessor: Option<_>| {
            accessor.map(|accessor| document.count(accessor)).transpose().map_err(instance.in_context())
        };
        let own = count(instance.attribute(Semantic::Positions))?.unwrap_or(0);
        let corners = count(instance.primitive.indices)?.unwrap_or(own) * usize::from(has_surfaces);
        verts = verts.saturating_add(own);
        faces = faces.saturating_add(if instance.primitive.mode == Valid(Mode::Triangles) {
            corners / 3
        } else {
            corners.saturating_sub(2)
        });
    }
    context.allow(verts, faces)?;

    let any = |has: fn(&Instance<'_>) -> bool| instances.iter().any(has);
    let (has_colors, has_materials) = (
        any(|own| own.attribute(Semantic::Colors(0)).is_some()),
        any(|own| own.primitive.material.is_some()),
    );
    let mut scene = Scene {
        document: &document,
        parts: Parts::default(),
        images: Images::default(),
        has_colors,
        has_materials,
    };
    // A small file can place its meshes many times, so room for all of them is asked for first.
    let has_uvs = any(|own| own.attribute(Semantic::TexCoords(0)).is_some());
    let parts = &mut scene.parts;
    text::reserve(&mut parts.verts, verts)?;
    text::reserve(&mut parts.faces, faces)?;
    text::reserve(&mut parts.colors, if has_colors { verts } else { 0 })?;
    text::reserve(&mut parts.maps.of_faces, if has_materials { faces } else { 0 })?;
    text::reserve(&mut parts.uvs, if has_uvs { verts } else { 0 })?;
    text::reserve(&mut parts.face_uvs, if has_uvs { faces } else { 0 })?;
    for instance in &instances {
        scene.add(instance, context).map_err(instance.in_context())?;
    }
    Ok(scene.parts)
}

fn instances<'a>(document: &'a Document<'_>, context: &ReadContext<'_>) -> Parsed<Vec<Instance<'a>>> {
    let (root, options, mut instances) = (&document.root, context.options, Vec::new());
    let scene = root.scene.map(|scene| document.get("scene", scene)).transpose()?.or(root.scenes.first());
    let mut placed = 0usize;
    let mut place = |count: usize| {
        placed += count;
        within("placed nodes and primitives", placed, "max_instances", options.max_instances)
    };
    let mut add = |mesh: Index<json::Mesh>, to_world: DMat4| {
        let primitives = &document.get("mesh", mesh)?.primitives;
        instances.extend(primitives.iter().map(|primitive| Instance {
            primitive,
            mesh: mesh.value(),
            to_world,
        }));
        Parsed::Ok(primitives.len())
    };
    let Some(scene) = scene else {
        (0..root.meshes.len() as u32).try_for_each(|mesh| place(add(Index::new(mesh), DMat4::IDENTITY)?))?;
        return Ok(instances);
    };
    place(scene.nodes.len())?;
    let mut pending = Vec::from_iter(scene.nodes.iter().rev().map(|&node| (node, 1, DMat4::IDENTITY)));
    while let Some((index, depth, parent)) = pending.pop() {
        let in_context = |problem| format!("node {}: {problem}", index.value());
        within("levels of nodes, which may be a cycle,", depth, "max_node_depth", options.max_node_depth)
            .map_err(in_context)?;
        let node = document.get("node", index)?;
        let (to_world, children) = (parent * to_parent(node), node.children.as_deref().unwrap_or_default());
        place(children.len() + node.mesh.map_or(Ok(0), |mesh| add(mesh, to_world)).map_err(in_context)?)?;
        pending.extend(children.iter().rev().map(|&child| (child, depth + 1, to_world)));
    }
    Ok(instances)
}

fn to_parent(node: &json::Node) -> DMat4 {
    let vector = |values: Option<[f32; 3]>, default: f64| {
        values.map_or(DVec3::splat(default), |values| values.map(f64::from).into())
    };
    let rotation =
        node.rotation.map_or(DQuat::IDENTITY, |rotation| DQuat::from_array(rotation.0.map(f64::from)));
    let composed = || {
        DMat4::from_scale_rotation_translation(
            vector(node.scale, 1.0),
            rotation,
            vector(node.translation, 0.0),
        )
    };
    node.matrix.map_or_else(composed, |matrix| DMat4::from_cols_array(&matrix.map(f64::from)))
}

impl Instance<'_> {
    fn attribute(&self, semantic: Semantic) -> Option<Index<json::Accessor>> {
        self.primitive.attributes.get(&Valid(semantic)).copied()
    }

    fn in_context(&self) -> impl Fn(String) -> String + '_ {
        |problem| format!("mesh {}: {problem}", self.mesh)
    }
}

struct Scene<'a> {
    document: &'a Document<'a>,
    parts: Parts,
    images: Images,
    has_colors: bool,
    has_materials: bool,
}

impl Scene<'_> {
    fn add(&mut self, instance: &Instance<'_>, context: &mut ReadContext<'_>) -> Parsed<()> {
        let Some(positions) = instance.attribute(Semantic::Positions) else { return Ok(()) };
        let (first_vertex, first_face) = (self.parts.verts.len(), self.parts.faces.len());
        let to_world = |point: [f32; 3]| {
            from_file(
                instance.to_world.transform_point3(point.map(f64::from).into()).to_array(),
                context.origin,
            )
        };
        self.parts
            .verts
            .extend(self.document.read(positions, |value| value as f32)?.into_iter().map(to_world));
        let (count, material) = (
            self.parts.verts.len() - first_vertex,
            Material::new(self.document, instance.primitive.material)?,
        );
        if self.has_colors {
            let colors = self
                .attribute(instance, Semantic::Colors(0), count)?
                .unwrap_or_else(|| vec![[1.0; 3]; count]);
            self.parts
                .colors
                .extend(colors.into_iter().map(|color| [0, 1, 2].map(|at| color[at] * material.color[at])));
        }

        let faces = self.triangles(instance, count)?;
        let from = |first: usize| faces.iter().map(move |face| face.map(|corner| corner + first as u32));
        self.parts.faces.extend(from(first_vertex));
        let ((set, placement), mut image) = (material.placement(), None);
        if let Some(uvs) =
            self.attribute(instance, Semantic::TexCoords(set), count)?.filter(|_| !faces.is_empty())
        {
            self.parts.face_uvs.resize(first_face, [NO_UV; 3]);
            self.parts.face_uvs.extend(from(self.parts.uvs.len()));
            // glTF counts v from the top of an image.
            self.parts.uvs.extend(
                uvs.into_iter()
                    .map(|uv| placement.transform_point2(Vec2::from(uv)))
                    .map(|uv| [uv.x, 1.0 - uv.y]),
            );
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

    /// With indices among the primitive's own `count` vertices.
    fn triangles(&self, instance: &Instance<'_>, count: usize) -> Parsed<Vec<[u32; 3]>> {
        let corners =
            match instance.primitive.indices.filter(|_| instance.primitive.mode != Valid(Mode::Points)) {
                Some(indices) => self
                    .document
                    .read(indices, |value| value as u32)?
                    .into_iter()
                    .map(|[index]| text::index(index.into(), count))
                    .collect::<Parsed<_>>()?,
                None => Vec::from_iter(0..count as u32),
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
        // A mirror image would otherwise be inside out.
        if instance.to_world.determinant() < 0.0 {
            faces.iter_mut().for_each(|face| face.swap(1, 2));
        }
        Ok(faces)
    }
}
