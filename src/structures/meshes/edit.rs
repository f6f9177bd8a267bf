//! Changing which vertices and faces meshes have. Textures, normals, sides and gradients follow.

use std::sync::Arc;

use super::{Meshes, Normals};
use crate::array::{Array, Data, Mirrored, gather_rows};
use crate::device::host;
use crate::structures::{LazySides, Topology, TwinSearch, chain_maps};
use crate::{Device, Result};

/// The index of a vertex or a face that is dropped, which reads as -1.
const DROPPED: u32 = u32::MAX;

/// Meshes after a clean-up, and how they relate to those before it. All indices are packed.
///
/// To carry values of your own across, [`gather`](Data::gather) them by the sources.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0]];
/// let welded = Meshes::from_triangles(corners, &[[0, 1, 2], [3, 4, 5]], &device)?.weld(0.0)?;
/// assert_eq!(welded.vertex_map.to_vec::<i32>()?, [0, 1, 2, 2, 1, 3]);
///
/// let labels = Array::from_slice(&[7, 8, 9, 9, 8, 6], &[6], &device)?;
/// assert_eq!(labels.gather(&welded.vertex_sources)?.to_vec::<i32>()?, [7, 8, 9, 6]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EditedMeshes<A: Data = Array> {
    /// The new meshes. Their vertices and textures have gradients to the old ones.
    pub meshes: Meshes<A>,
    /// `[old ΣV]`: for each old vertex, the new one that it became, or -1 if it was dropped.
    pub vertex_map: A,
    /// `[old ΣF]`: for each old face, the new one that it became, or -1 if it was dropped.
    pub face_map: A,
    /// `[new ΣV]`: for each new vertex, the old one that it was. Of several that merged, it is the one whose colour is
    /// kept.
    pub vertex_sources: A,
    /// `[new ΣF]`: for each new face, the old one that it was.
    pub face_sources: A,
}

/// New meshes, described by the packed vertices and corners of the old. A corner's index is `3 * face + position`.
#[derive(Default)]
pub(crate) struct Edit {
    /// For each old vertex, the old vertex that stands for it, or [`DROPPED`]. A vertex that is kept stands for itself.
    pub(crate) representatives: Vec<u32>,
    /// For each new face, the old one that it was, in ascending order.
    pub(crate) face_sources: Vec<u32>,
    /// For each new face, the old corners whose vertices, UVs and normals it takes. Their faces have its material.
    pub(crate) corner_sources: Vec<[u32; 3]>,
}

impl Edit {
    /// Keeps every vertex, and these packed faces.
    pub(crate) fn of_faces(topology: &Topology, faces: impl Iterator<Item = usize>) -> Result<Self> {
        let face_sources = host::all_of(faces.map(|face| face as u32))?;
        Ok(Self {
            representatives: host::generated(topology.verts.total(), |vertex| vertex as u32)?,
            corner_sources: host::generated(face_sources.len(), |face| {
                Self::corners_of(face_sources[face] as usize)
            })?,
            face_sources,
        })
    }

    /// The corner sources that leave a face as it is.
    pub(crate) fn corners_of(face: usize) -> [u32; 3] {
        [0, 1, 2].map(|position| (3 * face + position) as u32)
    }

    /// The corner sources that turn a face over.
    pub(crate) fn flipped_corners_of(face: usize) -> [u32; 3] {
        let [a, b, c] = Self::corners_of(face);
        [b, a, c]
    }

    pub(crate) fn is_flip(sources: &[u32; 3]) -> bool {
        *sources == Self::flipped_corners_of(sources[0] as usize / 3)
    }

    /// Also drops the vertices that no new face uses.
    pub(crate) fn without_unused_vertices(mut self, topology: &Topology) -> Result<Self> {
        let mut is_used = host::zeros::<u8>(self.representatives.len())?;
        for &corner in self.corner_sources.as_flattened() {
            let vertex = topology.corners()?.as_flattened()[corner as usize];
            is_used[self.representatives[vertex as usize] as usize] = 1;
        }
        for representative in &mut self.representatives {
            if is_used.get(*representative as usize) != Some(&1) {
                *representative = DROPPED;
            }
        }
        Ok(self)
    }
}

impl<A: Data> EditedMeshes<A> {
    /// Applies another clean-up to the new meshes, and joins the maps of the two.
    ///
    /// # Errors
    ///
    /// Fails if `next` does.
    pub fn then(&self, next: impl FnOnce(&Meshes<A>) -> Result<Self>) -> Result<Self> {
        let next = next(&self.meshes)?;
        Ok(Self {
            vertex_map: chain_maps(&self.vertex_map, &next.vertex_map)?,
            face_map: chain_maps(&self.face_map, &next.face_map)?,
            vertex_sources: chain_maps(&next.vertex_sources, &self.vertex_sources)?,
            face_sources: chain_maps(&next.face_sources, &self.face_sources)?,
            meshes: next.meshes,
        })
    }
}

impl<A: Data> Meshes<A> {
    /// The positions of the vertices on the host, after checking that they are finite.
    pub(crate) fn host_verts(&self) -> Result<Vec<[f32; 3]>> {
        let verts = self.checked_verts()?.as_array()?;
        self.topology.verts.ensure_finite("meshes", &verts)?;
        verts.to_rows()
    }

    pub(crate) fn edited(&self, edit: &Edit) -> Result<EditedMeshes<A>> {
        let Edit { representatives, face_sources, corner_sources } = edit;
        let is_kept = |vertex: &usize| representatives[*vertex] as usize == *vertex;
        let vertex_sources = Mirrored::indices((0..representatives.len()).filter(is_kept))?;
        let face_sources = Mirrored::indices(face_sources.iter().map(|&face| face as usize))?;

        let new_indices = inverse(&vertex_sources, representatives.len())?;
        let new_vertex =
            |old: usize| new_indices.get(representatives[old] as usize).copied().unwrap_or(DROPPED);
        let vertex_map = host::generated(representatives.len(), new_vertex)?;
        let old_corners = self.topology.corners()?.as_flattened();
        let corners = host::generated(corner_sources.len(), |face| {
            corner_sources[face].map(|corner| vertex_map[old_corners[corner as usize] as usize])
        })?;
        let topology = Topology::new(
            self.topology.verts.of_subset(&vertex_sources)?,
            self.topology.faces.of_subset(&face_sources)?,
            corners,
        );

        let vert_rows = vertex_sources.on(&self.device)?;
        let verts = gather_rows(self.checked_verts()?, &vert_rows)?;
        let textures =
            self.textures.as_ref().map(|textures| textures.edited(&vert_rows, &face_sources, edit));
        let mut meshes = Self::assemble(verts, Arc::new(topology), textures.transpose()?)?;
        self.carry_normals(edit, &vert_rows, &mut meshes)?;
        self.carry_sides(edit, &face_sources, &mut meshes)?;

        let export = |indices: &[u32]| {
            A::from_array(&Array::from_slice::<i32>(
                bytemuck::cast_slice(indices),
                &[indices.len()],
                &self.device,
            )?)
        };
        Ok(EditedMeshes {
            meshes,
            vertex_map: export(&vertex_map)?,
            face_map: export(&inverse(&face_sources, self.topology.faces.total())?)?,
            vertex_sources: export(vertex_sources.host())?,
            face_sources: export(face_sources.host())?,
        })
    }

    /// Gives `edited` the normals that these meshes were given. Where vertices with different normals are merged, the
    /// normals move to the corners, so that a sharp edge stays sharp.
    fn carry_normals(&self, edit: &Edit, vert_rows: &Array, edited: &mut Self) -> Result<()> {
        let Some(normals) = &self.normals else { return Ok(()) };
        let has_flips = edit.corner_sources.iter().any(Edit::is_flip);
        if let Normals::AtVertices(values) = normals
            && !has_flips
        {
            let rows = values.as_array()?.to_rows::<f32, 3>()?;
            let agrees =
                |(own, &kept): (&[f32; 3], &u32)| rows.get(kept as usize).is_none_or(|kept| kept == own);
            if rows.iter().zip(&edit.representatives).all(agrees) {
                edited.normals = Some(Normals::AtVertices(gather_rows(values, vert_rows)?));
                return Ok(());
            }
        }

        let at_corners = self.at_corners(normals)?.reshape(&[3 * self.topology.faces.total(), 3])?;
        let corner_rows = Mirrored::rows(host::copied(&edit.corner_sources)?).on(&self.device)?;
        edited.normals = Some(Normals::AtCorners(gather_rows(&at_corners, &corner_rows)?));
        if has_flips {
            // This turns each face's normals to its new front.
            edited.normals = Some(edited.shading_normals(true)?);
        }
        Ok(())
    }

    /// Gives each face of `edited` the sides of its source.
    fn carry_sides(&self, edit: &Edit, face_sources: &Mirrored, edited: &mut Self) -> Result<()> {
        let Some(sides) = self.sides()? else { return Ok(()) };
        let list = host::all_of(face_sources.host::<u32>().iter().map(|&face| sides.list[face as usize]))?;

        // Merging can make twins share their vertices, where their normals would cancel unless they are found.
        let merges =
            edit.representatives.iter().zip(0..).any(|(&kept, vertex)| kept != vertex && kept != DROPPED);
        let mut search = None;
        if merges {
            let verts = edited.verts.as_array()?.copy_to(&Device::cpu())?;
            search = Some(TwinSearch { verts, polygons: Vec::new() });
        }
        edited.sides = Some(LazySides::new(list, search));
        Ok(())
    }
}

/// For each of `len` old rows, the new row whose source it is, or [`DROPPED`].
fn inverse(sources: &Mirrored, len: usize) -> Result<Vec<u32>> {
    let mut map = host::generated(len, |_| DROPPED)?;
    for (new, &old) in sources.host::<u32>().iter().enumerate() {
        map[old as usize] = new as u32;
    }
    Ok(map)
}
