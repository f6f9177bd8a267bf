//! Making new batches out of old ones. Textures, normals, sides and gradients follow the meshes.

use std::sync::Arc;

use super::{Meshes, Normals};
use crate::array::{Data, Mirrored, gather_rows};
use crate::device::host;
use crate::error::ensure;
use crate::structures::{LazySides, Ragged, Textures, Topology};
use crate::{Error, Result};

impl<A: Data> Meshes<A> {
    /// One mesh of the batch, as a batch of one.
    pub fn get(&self, index: usize) -> Result<Self> {
        self.select(&[index])
    }

    /// The meshes at `indices`, in that order. An index may repeat.
    ///
    /// # Errors
    ///
    /// Fails if an index is outside the batch.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        let (verts, vert_rows) = self.topology.verts.select(indices)?;
        let (faces, face_rows) = self.topology.faces.select(indices)?;
        let corners = self.topology.local_faces(indices.iter().copied())?;
        let corners = host::collected(faces.total(), corners)?;
        self.subset(Topology::from_local(verts, faces, corners)?, &vert_rows, &face_rows)
    }

    /// A batch in which each mesh is repeated `times` times in a row. Rendering one mesh from many cameras does not
    /// need this.
    ///
    /// # Errors
    ///
    /// Fails if the copies would have more vertices or faces than can be indexed.
    pub fn extend(&self, times: usize) -> Result<Self> {
        // Both layouts give the same indices, but each checks its own number of rows.
        self.topology.faces.repeated(times)?;
        self.select(&self.topology.verts.repeated(times)?)
    }

    /// Cuts the batch into consecutive batches of these sizes.
    ///
    /// # Errors
    ///
    /// Fails if the sizes do not add up to the number of meshes.
    pub fn split(&self, sizes: &[usize]) -> Result<Vec<Self>> {
        let vert_layouts = self.topology.verts.groups(sizes)?;
        let face_layouts = self.topology.faces.groups(sizes)?;
        let vert_counts = Vec::from_iter(vert_layouts.iter().map(Ragged::total));
        let face_counts = Vec::from_iter(face_layouts.iter().map(Ragged::total));

        let verts = self.checked_verts()?.parted(&vert_counts)?;
        let textures = match &self.textures {
            Some(textures) => textures.parted(&vert_counts, &face_counts)?,
            None => Vec::new(),
        };

        let mut normals = Vec::new();
        if let Some(own) = &self.normals {
            let parts = own.values().parted(own.pick(&vert_counts, &face_counts))?;
            normals.extend(parts.into_iter().map(|part| own.with_values(part)));
        }

        // Each batch takes its faces, and any textures and normals, from the front of these.
        let mut normals = normals.into_iter();
        let mut face_rows = 0..self.topology.faces.total();
        let mut all_corners = self.topology.local_faces(0..self.len())?;
        let mut textures = textures.into_iter();
        let mut batches = Vec::with_capacity(sizes.len());
        for ((verts, vert_layout), face_layout) in verts.into_iter().zip(vert_layouts).zip(face_layouts) {
            let corners = host::collected(face_layout.total(), &mut all_corners)?;
            let topology = Topology::from_local(vert_layout, face_layout, corners)?;
            let batch = Self::assemble(verts, Arc::new(topology), textures.next())?;
            batches.push(Self { normals: normals.next(), ..batch.with_sides_of(self, &mut face_rows)? });
        }
        Ok(batches)
    }

    /// A batch of parts of these meshes. `face_indices[m]` lists the parts to cut from mesh `m`, each
    /// as indices into that mesh's faces. A part keeps the vertices it uses, in their old order.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let sphere = ico_sphere(0, &Device::cpu())?;
    /// let parts = sphere.submeshes(&[vec![vec![0], vec![0, 1]]])?;
    /// assert_eq!(parts.num_verts_per_mesh(), [3, 4]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if there is not one list for each mesh, or if a face index is out of range.
    pub fn submeshes(&self, face_indices: &[Vec<Vec<usize>>]) -> Result<Self> {
        let (meshes, got) = (self.len(), face_indices.len());
        ensure!(got == meshes, "face_indices", "expected a list for each of {meshes} meshes, got {got}");

        let (mut vert_rows, mut face_rows, mut corners) = (Vec::new(), Vec::new(), Vec::new());
        let (mut num_verts, mut num_faces) = (Vec::new(), Vec::new());
        for (mesh, parts) in face_indices.iter().enumerate() {
            let range = self.topology.faces.range(mesh);
            let faces = &self.topology.corners()?[range.clone()];
            for part in parts {
                if let Some(face) = part.iter().find(|&&face| face >= faces.len()) {
                    let problem =
                        format_args!("mesh {mesh} has {} faces, so it has no face {face}", faces.len());
                    return Err(Error::invalid("face_indices", problem));
                }

                // A vertex's new index is its rank among the vertices that the part uses.
                let mut kept: Vec<u32> = part.iter().flat_map(|&face| faces[face]).collect();
                kept.sort_unstable();
                kept.dedup();
                let rank = |vertex| kept.partition_point(|&other| other < vertex) as u32;
                corners.extend(part.iter().map(|&face| faces[face].map(rank)));
                face_rows.extend(part.iter().map(|face| range.start + face));
                vert_rows.extend(kept.iter().map(|&vertex| vertex as usize));
                num_verts.push(kept.len());
                num_faces.push(part.len());
            }
        }

        let verts = Ragged::new("face_indices", num_verts)?;
        let faces = Ragged::new("face_indices", num_faces)?;
        let topology = Topology::from_local(verts, faces, corners)?;
        self.subset(topology, &Mirrored::indices(vert_rows)?, &Mirrored::indices(face_rows)?)
    }

    /// Makes meshes with this topology, whose packed vertices and faces come from these rows of this batch.
    fn subset(&self, topology: Topology, vert_rows: &Mirrored, face_rows: &Mirrored) -> Result<Self> {
        let verts = self.checked_verts()?;
        let vert_rows = vert_rows.on(&self.device)?;
        let textures = self.textures.as_ref().map(|textures| textures.subset(&vert_rows, face_rows));
        let mut meshes =
            Self::assemble(gather_rows(verts, &vert_rows)?, Arc::new(topology), textures.transpose()?)?;
        if let Some(normals) = &self.normals {
            let rows = normals.pick(vert_rows, face_rows.on(&self.device)?);
            meshes.normals = Some(normals.with_values(gather_rows(normals.values(), &rows)?));
        }
        meshes.with_sides_of(self, face_rows.host::<u32>().iter().map(|&face| face as usize))
    }
}

/// Joins all the meshes in `batches` into one batch. Their textures may be of different kinds. If only some meshes
/// have textures, the others become white.
///
/// # Errors
///
/// Fails if there are no batches, if they are on different devices, or if their textures differ in number of
/// channels.
pub fn join_meshes_as_batch<A: Data>(batches: &[Meshes<A>]) -> Result<Meshes<A>> {
    ensure!(!batches.is_empty(), "batches", "expected at least one");
    let topologies = || batches.iter().map(|meshes| &*meshes.topology);
    let verts = Ragged::new("batches", topologies().flat_map(|topology| topology.verts.lens()))?;
    let faces = Ragged::new("batches", topologies().flat_map(|topology| topology.faces.lens()))?;
    let corners = topologies().map(|topology| topology.local_faces(0..topology.faces.len()));
    let corners = host::collected(faces.total(), corners.collect::<Result<Vec<_>>>()?.into_iter().flatten())?;
    let topology = Topology::from_local(verts, faces, corners)?;

    let verts = A::concat(&batches.iter().map(Meshes::checked_verts).collect::<Result<Vec<_>>>()?, 0)?;
    let textures = Textures::join(&Vec::from_iter(batches.iter().map(Meshes::textures).zip(topologies())))?;
    let mut joined = Meshes::assemble(verts, Arc::new(topology), textures)?;
    joined.normals = join_normals(batches)?;

    if batches.iter().any(|meshes| meshes.sides.is_some()) {
        let mut sides = Vec::new();
        for meshes in batches {
            host::extend(&mut sides, meshes.side_list()?)?;
        }
        joined = joined.with_sides(LazySides::new(sides, None));
    }
    Ok(joined)
}

/// Joins the normals that were given, if any were. The other meshes contribute those of their surfaces.
fn join_normals<A: Data>(batches: &[Meshes<A>]) -> Result<Option<Normals<A>>> {
    let joined = |of_batch: fn(&Meshes<A>) -> Result<A>| {
        let parts = batches.iter().map(of_batch).collect::<Result<Vec<_>>>()?;
        A::concat(&Vec::from_iter(&parts), 0)
    };
    if batches.iter().any(|meshes| matches!(meshes.normals, Some(Normals::AtCorners(_)))) {
        Ok(Some(Normals::AtCorners(joined(Meshes::corner_normals_packed)?)))
    } else if batches.iter().any(Meshes::has_normals) {
        Ok(Some(Normals::AtVertices(joined(Meshes::verts_normals_packed)?)))
    } else {
        Ok(None)
    }
}

/// Joins all the meshes in `batches` into one mesh, so that they render into one image.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let sphere = ico_sphere(0, &Device::cpu())?;
/// let moved = sphere.offset_verts([3.0, 0.0, 0.0])?;
/// let scene = ferro3d::join_meshes_as_scene(&[sphere, moved])?;
/// assert_eq!(scene.num_faces_per_mesh(), [40]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails as [`join_meshes_as_batch`] does.
pub fn join_meshes_as_scene<A: Data>(batches: &[Meshes<A>]) -> Result<Meshes<A>> {
    let batch = join_meshes_as_batch(batches)?;
    let whole = |layout: &Ragged| Ragged::new("batches", [layout.total()]);
    let Topology { verts, faces, .. } = &*batch.topology;
    let topology = Topology::new(whole(verts)?, whole(faces)?, batch.topology.corners()?.to_vec());
    Ok(Meshes { topology: Arc::new(topology), ..batch })
}
