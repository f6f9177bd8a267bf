//! Divides a model into primitives, each of which has one material and one index for each corner.

use std::io;

use glam::Vec3;
use serde_json::{Value, json};

use super::builder::Builder;
use super::materials::{Look, Materials, to_factors};
use crate::device::{host, parallel};
use crate::io::gltf::schema::POINTS;
use crate::io::parts::{NO_UV, Parts};

/// Stores the whole model, and returns the JSON of its primitives.
pub(super) fn store(parts: &Parts, builder: &mut Builder) -> io::Result<Vec<Value>> {
    let mut materials = Materials::new(&parts.maps);
    if parts.faces.is_empty() {
        let mut attributes = whole_attributes(parts, builder);
        if let Some(normals) = parts.unit_point_normals() {
            attributes["NORMAL"] = builder.attribute(normals.into_iter()).into();
        }
        let material = materials.store(Look::default(), builder)?;
        return Ok(vec![json!({ "attributes": attributes, "mode": POINTS, "material": material })]);
    }

    let mesh = Mesh { parts, normals: parts.shading_normals().map_err(io::Error::other)? };
    let mut faces = Vec::from_iter(0..parts.faces.len());
    faces.sort_by_key(|&face| mesh.look(face));

    let mut primitives = Vec::new();
    for group in faces.chunk_by(|&a, &b| mesh.look(a) == mesh.look(b)) {
        let mut primitive = match (group.len() == faces.len()).then(|| mesh.shared_normals()).flatten() {
            Some(normals) => mesh.store_whole(normals, builder),
            None => mesh.store_split(group, builder).map_err(io::Error::other)?,
        };
        primitive["material"] = materials.store(mesh.look(group[0]), builder)?.into();
        primitives.push(primitive);
    }
    Ok(primitives)
}

/// Stores the positions and colours of all vertices, in their order.
fn whole_attributes(parts: &Parts, builder: &mut Builder) -> Value {
    let mut attributes = json!({ "POSITION": builder.positions(parts.verts.iter().copied()) });
    if !parts.colors.is_empty() {
        attributes["COLOR_0"] = builder.attribute(parts.colors.iter().copied().map(to_factors)).into();
    }
    attributes
}

/// A vertex as glTF has it: one of the model's, with the values that it has at some of its corners. Those are held as
/// their bits, so that corners can be sorted and compared by value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct SplitVertex {
    vertex: u32,
    uv: [u32; 2],
    normal: [u32; 3],
    tint: [u32; 4],
}

struct Mesh<'a> {
    parts: &'a Parts,
    /// The unit normal at each corner of each face.
    normals: Vec<[[f32; 3]; 3]>,
}

impl Mesh<'_> {
    fn look(&self, face: usize) -> Look {
        Look {
            map: self.parts.maps.of_faces.get(face).copied(),
            is_single_sided: self.parts.sides.get(face).is_some_and(|sides| sides.is_single()),
        }
    }

    /// The normal of each vertex, if no vertex has to be split.
    fn shared_normals(&self) -> Option<Vec<[f32; 3]>> {
        if !self.parts.face_uvs.is_empty() || !self.parts.corner_tints.is_empty() {
            return None;
        }
        let corners = || self.parts.faces.as_flattened().iter().zip(self.normals.as_flattened());
        // An unused vertex keeps this direction, since glTF allows no normal of zero length.
        let mut shared = vec![Vec3::Z.to_array(); self.parts.verts.len()];
        for (&vertex, &normal) in corners() {
            shared[vertex as usize] = normal;
        }
        corners().all(|(&vertex, &normal)| shared[vertex as usize] == normal).then_some(shared)
    }

    /// Stores the mesh as one primitive, with its vertices and faces as they are.
    fn store_whole(&self, normals: Vec<[f32; 3]>, builder: &mut Builder) -> Value {
        let mut attributes = whole_attributes(self.parts, builder);
        attributes["NORMAL"] = builder.attribute(normals.into_iter()).into();
        json!({ "attributes": attributes, "indices": builder.indices(&self.parts.faces) })
    }

    /// Stores some faces as a primitive, in which a vertex is repeated wherever its corners differ.
    fn store_split(&self, faces: &[usize], builder: &mut Builder) -> crate::Result<Value> {
        let parts = self.parts;
        let corners =
            host::generated(faces.len(), |at| [0, 1, 2].map(|corner| self.corner(faces[at], corner)))?;
        let mut verts = host::copied(corners.as_flattened())?;
        parallel::sort(&mut verts);
        verts.dedup();
        let index_of = |corner: SplitVertex| verts.partition_point(|other| *other < corner) as u32;
        let triangles = host::generated(faces.len(), |at| corners[at].map(index_of))?;

        let positions = verts.iter().map(|split| parts.verts[split.vertex as usize]);
        let normals = verts.iter().map(|split| split.normal.map(f32::from_bits));
        let mut attributes =
            json!({ "POSITION": builder.positions(positions), "NORMAL": builder.attribute(normals) });
        if verts.iter().any(|split| split.tint != to_bits([1.0; 4])) {
            let tints = verts.iter().map(|split| split.tint.map(|bits| f32::from_bits(bits).clamp(0.0, 1.0)));
            attributes["COLOR_0"] = builder.attribute(tints).into();
        } else if !parts.colors.is_empty() {
            let colors = verts.iter().map(|split| to_factors(parts.colors[split.vertex as usize]));
            attributes["COLOR_0"] = builder.attribute(colors).into();
        }
        if faces.iter().any(|&face| parts.face_uvs.get(face).is_some_and(|uvs| uvs[0] != NO_UV)) {
            attributes["TEXCOORD_0"] =
                builder.attribute(verts.iter().map(|split| split.uv.map(f32::from_bits))).into();
        }
        Ok(json!({ "attributes": attributes, "indices": builder.indices(&triangles) }))
    }

    fn corner(&self, face: usize, corner: usize) -> SplitVertex {
        let parts = self.parts;
        let uv_index = parts.face_uvs.get(face).map_or(NO_UV, |uvs| uvs[corner]);
        let [u, v] = parts.uvs.get(uv_index as usize).copied().unwrap_or_default();
        SplitVertex {
            vertex: parts.faces[face][corner],
            // glTF counts v from the top of an image.
            uv: to_bits([u, 1.0 - v]),
            normal: to_bits(self.normals[face][corner]),
            tint: to_bits(parts.corner_tints.get(face).map_or([1.0; 4], |tints| tints[corner])),
        }
    }
}

/// The bits of floats. Adding zero first gives 0 and -0 the same bits.
fn to_bits<const N: usize>(values: [f32; N]) -> [u32; N] {
    values.map(|value| (value + 0.0).to_bits())
}
