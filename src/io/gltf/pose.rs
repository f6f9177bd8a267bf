//! Moves the vertices of a primitive into the world: by its morph targets, and then by its skin or else its node.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use glam::{DMat3, DMat4, Vec3};

use super::document::Document;
use super::nodes::{Hierarchy, Placement};
use super::primitive::Primitive;
use super::schema::get;
use crate::device::host;
use crate::io::Parsed;
use crate::io::context::ReadContext;
use crate::io::memory::OrNoMemory;
use crate::io::origin::from_file;
use crate::io::vectors::unit;

/// The most sets of four joints that a vertex may have. Any number of sets can name one accessor, and each is a copy.
const MAX_JOINT_SETS: usize = 16;

/// The positions of vertices, and their normals if they have any.
#[derive(Default)]
pub(super) struct Vertices {
    pub(super) positions: Vec<[f32; 3]>,
    pub(super) normals: Vec<[f32; 3]>,
}

/// Poses primitives, and keeps the joint matrices of each skin that it has met.
pub(super) struct Poser<'a> {
    document: &'a Document<'a>,
    hierarchy: Hierarchy<'a>,
    skins: HashMap<usize, Vec<DMat4>>,
}

impl<'a> Poser<'a> {
    pub(super) fn new(document: &'a Document<'a>) -> Self {
        Self { document, hierarchy: Hierarchy::new(&document.root.nodes), skins: HashMap::new() }
    }

    /// Appends the `stored` vertices of a primitive to `out`, as `placement` puts them. It returns whether they were
    /// mirrored.
    pub(super) fn pose(
        &mut self,
        primitive: &Primitive<'_>,
        stored: &Vertices,
        placement: &Placement<'_>,
        out: &mut Vertices,
        context: &ReadContext<'_>,
    ) -> Parsed<bool> {
        let positions = morphed(primitive, "POSITION", &stored.positions, placement.morph_weights)?;
        let normals = morphed(primitive, "NORMAL", &stored.normals, placement.morph_weights)?;
        let to_world = |transform: &DMat4, position: [f32; 3]| {
            from_file(transform.transform_point3(Vec3::from(position).as_dvec3()).to_array(), context.origin)
        };

        let Some(skin) = placement.skin.filter(|_| primitive.json.has("JOINTS_0")) else {
            let transform = &placement.to_world;
            let for_normals = normal_matrix(transform);
            out.positions.extend(positions.iter().map(|&position| to_world(transform, position)));
            out.normals.extend(normals.iter().map(|&normal| turned(&for_normals, normal)));
            return Ok(transform.determinant() < 0.0);
        };

        // A skinned mesh follows its joints alone, and the transform of its own node is ignored.
        let joints =
            self.joint_matrices(skin, context).map_err(|problem| format!("skin {skin}: {problem}"))?;
        let influences = influences(primitive)?;
        let mut mirrored_count = 0;
        for (vertex, &position) in positions.iter().enumerate() {
            let transform = blend(joints, &influences, vertex)?.unwrap_or(placement.to_world);
            out.positions.push(to_world(&transform, position));
            out.normals.extend(normals.get(vertex).map(|&normal| turned(&normal_matrix(&transform), normal)));
            mirrored_count += usize::from(DMat3::from_mat4(transform).determinant() < 0.0);
        }
        Ok(2 * mirrored_count > positions.len())
    }

    /// For each joint of a skin, the transform from the mesh as it is stored to the world.
    fn joint_matrices(&mut self, index: usize, context: &ReadContext<'_>) -> Parsed<&[DMat4]> {
        let slot = match self.skins.entry(index) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(slot) => slot,
        };
        let skin = get(&self.document.root.skins, "skin", index)?;
        let to_world = skin.joints.iter().map(|&joint| self.hierarchy.to_world(joint, context));
        let mut matrices = to_world.collect::<Parsed<Vec<_>>>()?;

        if let Some(accessor) = skin.inverse_bind_matrices {
            let inverse_binds = self.document.floats::<16>(accessor, self.document.count(accessor)?)?;
            if inverse_binds.len() < matrices.len() {
                let counts = format!("{} joints and {}", matrices.len(), inverse_binds.len());
                return Err(format!("it has {counts} inverse bind matrices"));
            }
            for (matrix, inverse_bind) in matrices.iter_mut().zip(inverse_binds) {
                *matrix *= DMat4::from_cols_array(&inverse_bind.map(f64::from));
            }
        }
        Ok(slot.insert(matrices))
    }
}

/// Adds to the values of the attribute `name` the displacements of each morph target, times its weight.
fn morphed<'a>(
    primitive: &Primitive<'_>,
    name: &str,
    stored: &'a [[f32; 3]],
    weights: &[f32],
) -> Parsed<Cow<'a, [[f32; 3]]>> {
    let mut values = Cow::Borrowed(stored);
    for (target, &weight) in primitive.json.targets.iter().zip(weights) {
        let Some(&accessor) = target.get(name).filter(|_| weight != 0.0) else { continue };
        if let Cow::Borrowed(stored) = values {
            values = host::copied(stored).or_no_memory()?.into();
        }
        for (value, displacement) in values.to_mut().iter_mut().zip(primitive.per_vertex::<3>(accessor)?) {
            *value = (Vec3::from(*value) + weight * Vec3::from(displacement)).to_array();
        }
    }
    Ok(values)
}

/// One set of four joints for each vertex, and the weight of each of those.
struct Influences {
    joints: Vec<[f32; 4]>,
    weights: Vec<[f32; 4]>,
}

/// Reads `JOINTS_0` with `WEIGHTS_0`, and every further set.
fn influences(primitive: &Primitive<'_>) -> Parsed<Vec<Influences>> {
    let mut sets = Vec::new();
    loop {
        let set = sets.len();
        let Some(joints) = primitive.attribute(&format!("JOINTS_{set}"))? else { return Ok(sets) };
        if set == MAX_JOINT_SETS {
            return Err(format!(
                "it has JOINTS_{set}, and at most {MAX_JOINT_SETS} sets of joints can be read"
            ));
        }
        let weights = primitive.attribute(&format!("WEIGHTS_{set}"))?;
        let weights = weights.ok_or_else(|| format!("it has JOINTS_{set} and no WEIGHTS_{set}"))?;
        sets.push(Influences { joints, weights });
    }
}

/// The weighted mean of the matrices of a vertex's joints, or `None` if no joint moves it.
fn blend(matrices: &[DMat4], influences: &[Influences], vertex: usize) -> Parsed<Option<DMat4>> {
    let mut sum = DMat4::ZERO;
    let mut total_weight = 0.0;
    let pairs = influences.iter().flat_map(|set| set.joints[vertex].into_iter().zip(set.weights[vertex]));
    // Exporters leave any index beside a weight of zero.
    for (joint, weight) in pairs.filter(|&(_, weight)| weight != 0.0) {
        sum += *get(matrices, "joint", joint as usize)? * f64::from(weight);
        total_weight += f64::from(weight);
    }
    // Quantized weights do not quite sum to 1, which would pull the vertex toward the origin.
    Ok((total_weight != 0.0).then(|| sum * total_weight.recip()))
}

/// The inverse transpose of a transform, up to a positive factor. It exists even if the transform flattens the mesh.
fn normal_matrix(transform: &DMat4) -> DMat3 {
    let linear = DMat3::from_mat4(*transform);
    let DMat3 { x_axis, y_axis, z_axis } = linear;
    let cofactors = DMat3::from_cols(y_axis.cross(z_axis), z_axis.cross(x_axis), x_axis.cross(y_axis));
    if linear.determinant() < 0.0 { -cofactors } else { cofactors }
}

fn turned(normal_matrix: &DMat3, normal: [f32; 3]) -> [f32; 3] {
    unit(*normal_matrix * Vec3::from(normal).as_dvec3())
}
