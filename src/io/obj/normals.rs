//! Attaches the `vn` normals of an OBJ file to its vertices, or to its corners where edges are sharp.

use crate::device::host;
use crate::io::Parsed;
use crate::io::context::ReadContext;
use crate::io::memory::{self, OrNoMemory};
use crate::io::parts::Parts;

/// The normal index of a corner that has none.
pub(super) const NO_NORMAL: u32 = u32::MAX;

/// Gives `parts` the `normals` that `face_normals` names for each corner. A corner without one gets a zero normal,
/// which stands for that of the surface.
pub(super) fn attach(
    parts: &mut Parts,
    normals: &[[f32; 3]],
    face_normals: &[[u32; 3]],
    context: &mut ReadContext<'_>,
) -> Parsed<()> {
    // Tools that strip the `vn` lines often leave their indices behind.
    if normals.is_empty() || face_normals.is_empty() {
        return Ok(());
    }
    let indices = face_normals.as_flattened();
    if let Some(index) = indices.iter().find(|&&index| index != NO_NORMAL && index as usize >= normals.len())
    {
        let (index, count) = (index + 1, normals.len());
        context
            .warn(format!("the normals were left out, as index {index} is out of range for {count} of them"));
        return Ok(());
    }
    let normal_at = |index: u32| normals.get(index as usize).copied().unwrap_or_default();

    let mut index_of_vertex = Vec::new();
    memory::pad(&mut index_of_vertex, parts.verts.len(), None, 0)?;
    let is_smooth = parts.faces.as_flattened().iter().zip(indices).all(|(&vertex, &index)| {
        let first = *index_of_vertex[vertex as usize].get_or_insert(index);
        first == index || normal_at(first) == normal_at(index)
    });

    if is_smooth {
        let normal_of = |vertex: usize| normal_at(index_of_vertex[vertex].unwrap_or(NO_NORMAL));
        parts.vertex_normals = host::generated(parts.verts.len(), normal_of).or_no_memory()?;
    } else {
        let normals_of = |face: usize| face_normals[face].map(normal_at);
        parts.corner_normals = host::generated(face_normals.len(), normals_of).or_no_memory()?;
    }
    Ok(())
}
