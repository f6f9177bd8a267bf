//! The hierarchy of nodes, which says where each primitive is placed and where the joints of skins are.

use glam::{DMat4, DQuat, DVec3, Vec3, Vec4};

use super::document::Document;
use super::schema::{Attributes, Node, Primitive, Root, Scene, get};
use crate::io::Parsed;
use crate::io::context::{ReadContext, ensure_within};

/// One placement of a primitive in the scene.
pub(super) struct Placement<'a> {
    pub(super) primitive: &'a Primitive,
    /// The index of the primitive's mesh, and its own index in that mesh.
    pub(super) id: (usize, usize),
    pub(super) to_world: DMat4,
    pub(super) skin: Option<usize>,
    pub(super) morph_weights: &'a [f32],
}

impl Placement<'_> {
    /// For `map_err`: puts the mesh's index in front of a problem.
    pub(super) fn in_context(&self) -> impl Fn(String) -> String + '_ {
        |problem| format!("mesh {}: {problem}", self.id.0)
    }
}

/// The scene that is read: the one that the file names, or else the first that has any nodes.
fn default_scene(root: &Root) -> Parsed<Option<&Scene>> {
    match root.scene {
        Some(index) => get(&root.scenes, "scene", index).map(Some),
        None => Ok(root.scenes.iter().find(|scene| !scene.nodes.is_empty())),
    }
}

pub(super) fn is_hidden(node: &Node) -> bool {
    node.extensions.visibility.as_ref().is_some_and(|visibility| visibility.visible == Some(false))
}

/// Lists the primitives of the default scene that have positions, by a depth-first walk of its nodes.
pub(super) fn placements<'a>(
    document: &'a Document<'a>,
    context: &ReadContext<'_>,
) -> Parsed<Vec<Placement<'a>>> {
    let root = &document.root;
    let mut walk = Walk { document, placements: Vec::new(), placed: 0, limit: context.options.max_instances };

    // A file without scenes is a library of meshes, each of which is taken once.
    let Some(scene) = default_scene(root)? else {
        for mesh in 0..root.meshes.len() {
            walk.place(mesh, None, DMat4::IDENTITY)?;
        }
        return Ok(walk.placements);
    };

    walk.count(scene.nodes.len())?;
    // Nodes go on the stack in reverse, so that they come off it in the file's order.
    let mut stack = Vec::from_iter(scene.nodes.iter().rev().map(|&node| (node, 1, DMat4::IDENTITY)));
    while let Some((index, depth, parent_to_world)) = stack.pop() {
        let in_node = |problem| format!("node {index}: {problem}");
        ensure_depth(depth, context).map_err(in_node)?;
        let node = get(&root.nodes, "node", index)?;
        if is_hidden(node) {
            continue;
        }

        let to_world = parent_to_world * to_parent(node);
        if let Some(mesh) = node.mesh {
            walk.place(mesh, Some(node), to_world).map_err(in_node)?;
        }
        walk.count(node.children.len())?;
        stack.extend(node.children.iter().rev().map(|&child| (child, depth + 1, to_world)));
    }
    Ok(walk.placements)
}

struct Walk<'a> {
    document: &'a Document<'a>,
    placements: Vec<Placement<'a>>,
    /// Nodes can share children, so a small file can place exponentially many. They are counted as they are met.
    placed: usize,
    limit: usize,
}

impl<'a> Walk<'a> {
    fn count(&mut self, more: usize) -> Parsed<()> {
        self.placed = self.placed.saturating_add(more);
        ensure_within("placed nodes and primitives", self.placed, "max_instances", self.limit)
    }

    /// Places the primitives of a mesh once, or once for each of the node's GPU instances.
    fn place(&mut self, index: usize, node: Option<&'a Node>, to_world: DMat4) -> Parsed<()> {
        let mesh = get(&self.document.root.meshes, "mesh", index)?;
        let skin = node.and_then(|node| node.skin);
        let morph_weights = node.and_then(|node| node.weights.as_ref()).unwrap_or(&mesh.weights);

        let no_attributes = Attributes::new();
        let instancing = node.and_then(|node| node.extensions.instancing.as_ref());
        let attributes = instancing.map_or(&no_attributes, |instancing| &instancing.attributes);
        let copies = attributes.values().next().map_or(Ok(1), |&accessor| self.document.count(accessor))?;
        self.count(copies.saturating_mul(mesh.primitives.len().max(1)))?;

        for to_node in instance_transforms(self.document, attributes, copies)? {
            // The specification says to skip a primitive that has no positions.
            let drawn = mesh.primitives.iter().enumerate().filter(|(_, primitive)| primitive.has("POSITION"));
            self.placements.extend(drawn.map(|(number, primitive)| Placement {
                primitive,
                id: (index, number),
                to_world: to_world * to_node,
                skin,
                morph_weights,
            }));
        }
        Ok(())
    }
}

/// The transform of each of `count` instances, from the attributes of `EXT_mesh_gpu_instancing`.
fn instance_transforms(
    document: &Document<'_>,
    attributes: &Attributes,
    count: usize,
) -> Parsed<impl Iterator<Item = DMat4>> {
    let vectors =
        |name: &str| attributes.get(name).map(|&index| document.floats::<3>(index, count)).transpose();
    let translations = vectors("TRANSLATION")?;
    let scales = vectors("SCALE")?;
    let rotations =
        attributes.get("ROTATION").map(|&index| document.floats::<4>(index, count)).transpose()?;

    Ok((0..count).map(move |at| {
        let scale = scales.as_ref().map_or(Vec3::ONE, |all| all[at].into());
        let translation = translations.as_ref().map_or(Vec3::ZERO, |all| all[at].into());
        let rotation = rotations.as_ref().map_or(Vec4::W, |all| all[at].into());
        compose(scale.as_dvec3(), rotation.as_dvec4().to_array(), translation.as_dvec3())
    }))
}

/// A node's local transform, which the file gives as a matrix or as a scale, a rotation and a translation.
fn to_parent(node: &Node) -> DMat4 {
    if let Some(matrix) = &node.matrix {
        return DMat4::from_cols_array(matrix);
    }
    let scale = node.scale.map_or(DVec3::ONE, DVec3::from);
    let translation = node.translation.map_or(DVec3::ZERO, DVec3::from);
    compose(scale, node.rotation.unwrap_or(DQuat::IDENTITY.to_array()), translation)
}

fn compose(scale: DVec3, quaternion: [f64; 4], translation: DVec3) -> DMat4 {
    // A rounded or quantized quaternion is not quite of unit length, and would also distort.
    let unit = glam::DVec4::from(quaternion).try_normalize();
    DMat4::from_scale_rotation_translation(scale, unit.map_or(DQuat::IDENTITY, DQuat::from_vec4), translation)
}

fn ensure_depth(depth: usize, context: &ReadContext<'_>) -> Parsed<()> {
    ensure_within(
        "levels of nodes, which may be a cycle,",
        depth,
        "max_node_depth",
        context.options.max_node_depth,
    )
}

/// Finds the world transform of any node, such as a joint, which need not be in the scene.
pub(super) struct Hierarchy<'a> {
    nodes: &'a [Node],
    parents: Vec<Option<usize>>,
}

impl<'a> Hierarchy<'a> {
    pub(super) fn new(nodes: &'a [Node]) -> Self {
        let mut parents = vec![None; nodes.len()];
        for (index, node) in nodes.iter().enumerate() {
            for &child in node.children.iter().filter(|&&child| child < nodes.len()) {
                parents[child] = Some(index);
            }
        }
        Self { nodes, parents }
    }

    pub(super) fn to_world(&self, index: usize, context: &ReadContext<'_>) -> Parsed<DMat4> {
        let mut to_world = to_parent(get(self.nodes, "node", index)?);
        let ancestors = std::iter::successors(self.parents[index], |&node| self.parents[node]);
        for (depth, ancestor) in (2..).zip(ancestors) {
            ensure_depth(depth, context)?;
            to_world = to_parent(&self.nodes[ancestor]) * to_world;
        }
        Ok(to_world)
    }
}
