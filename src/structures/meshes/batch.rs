//! Making new batches out of old ones. Textures and gradients follow the meshes.

use std::sync::Arc;

use super::Meshes;
use crate::array::{Data, Mirrored, gather_rows};
use crate::device::host;
use crate::error::ensure;
use crate::structures::{Ragged, Textures, Topology};
use crate::{Error, Result};

impl<A: Data> Meshes<A> {
    /// One mesh of the batch, as a batch of one.
    pub fn get(&self, index: usize) -> Result<Self> {
        self.select(&[index])
    }

    /// The meshes at `indices`, in that order. An index may repeat.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        let (verts, vert_rows) = self.topology.verts.select(indices)?;
        let (faces, face_rows) = self.topology.faces.select(indices)?;
        let corners = indices.iter().flat_map(|&mesh| self.topology.local_faces(mesh));
        let corners = host::collected(faces.total(), corners)?;
        self.subset(Topology::from_local(verts, faces, corners)?, &vert_rows, &face_rows)
    }

    /// Each mesh `times` times in a row. Rendering one mesh from many cameras does not need this.
    pub fn extend(&self, times: usize) -> Result<Self> {
        self.topology
            .faces
            .repeated(times)
            .and(self.topology.verts.repeated(times))
            .and_then(|indices| self.select(&indices))
    }

    /// Cuts the batch into consecutive batches of these sizes.
    pub fn split(&self, sizes: &[usize]) -> Result<Vec<Self>> {
        let (vert_layouts, face_layouts) =
            (self.topology.verts.groups(sizes)?, self.topology.faces.groups(sizes)?);
        let [vert_counts, face_counts] =
            [&vert_layouts, &face_layouts].map(|layouts| Vec::from_iter(layouts.iter().map(Ragged::total)));
        let verts = self.checked_verts()?.parted(&vert_counts)?;
        let textures = self.textures.as_ref().map(|textures| textures.parted(&vert_counts, &face_counts));
        let mut textures = textures.transpose()?.unwrap_or_default().into_iter();

        let mut corners = (0..self.len()).flat_map(|mesh| self.topology.local_faces(mesh));
        let batch = |(verts, (vert_layout, face_layout)): (A, (Ragged, Ragged))| {
            let corners = host::collected(face_layout.total(), &mut corners)?;
            Self::assemble(
                verts,
                Arc::new(Topology::from_local(vert_layout, face_layout, corners)?),
                textures.next(),
            )
        };
        verts.into_iter().zip(vert_layouts.into_iter().zip(face_layouts)).map(batch).collect()
    }

    /// A batch of parts of these meshes. `face_indices[m]` lists the parts to cut from mesh `m`, each
    /// as indices into that mesh's faces. A part keeps the vertices it uses, in their old order.
    pub fn submeshes(&self, face_indices: &[Vec<Vec<usize>>]) -> Result<Self> {
        let (meshes, got) = (self.len(), face_indices.len());
        ensure!(got == meshes, "face_indices", "expected a list for each of {meshes} meshes, got {got}");
        let (mut vert_rows, mut face_rows, mut corners) = (Vec::new(), Vec::new(), Vec::new());
        let (mut num_verts, mut num_faces) = (Vec::new(), Vec::new());
        for (mesh, parts) in face_indices.iter().enumerate() {
            let range = self.topology.faces.range(mesh);
            let faces = &self.topology.corners()[range.clone()];
            for part in parts {
                if let Some(face) = part.iter().find(|&&face| face >= faces.len()) {
                    let problem =
                        format_args!("mesh {mesh} has {} faces, so it has no face {face}", faces.len());
                    return Err(Error::invalid("face_indices", problem));
                }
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
        let (verts, faces) =
            (Ragged::new("face_indices", num_verts)?, Ragged::new("face_indices", num_faces)?);
        let topology = Topology::from_local(verts, faces, corners)?;
        self.subset(topology, &Mirrored::indices(vert_rows)?, &Mirrored::indices(face_rows)?)
    }

    /// Meshes whose packed vertices and faces come from these rows of ours.
    fn subset(&self, topology: Topology, vert_rows: &Mirrored, face_rows: &Mirrored) -> Result<Self> {
        let (verts, vert_rows) = (self.checked_verts()?, vert_rows.on(&self.device)?);
        let textures = self.textures.as_ref().map(|textures| textures.subset(&vert_rows, face_rows));
        Self::assemble(gather_rows(verts, &vert_rows)?, Arc::new(topology), textures.transpose()?)
    }
}

/// One batch of all the meshes in `batches`. Their textures may be of any kinds, with one number of
/// channels. Beside textured meshes, bare ones are white.
pub fn join_meshes_as_batch<A: Data>(batches: &[Meshes<A>]) -> Result<Meshes<A>> {
    ensure!(!batches.is_empty(), "batches", "expected at least one");
    let topologies = || batches.iter().map(|meshes| &*meshes.topology);
    let verts = Ragged::new("batches", topologies().flat_map(|topology| topology.verts.lens()))?;
    let faces = Ragged::new("batches", topologies().flat_map(|topology| topology.faces.lens()))?;
    let corners = topologies()
        .flat_map(|topology| (0..topology.faces.len()).flat_map(|mesh| topology.local_faces(mesh)));
    let corners = host::collected(faces.total(), corners)?;
    let topology = Topology::from_local(verts, faces, corners)?;
    let verts = A::concat(&batches.iter().map(Meshes::checked_verts).collect::<Result<Vec<_>>>()?, 0)?;
    let textures = Textures::join(&Vec::from_iter(batches.iter().map(Meshes::textures).zip(topologies())))?;
    Meshes::assemble(verts, Arc::new(topology), textures)
}

/// One mesh made of all the meshes in `batches`, so that they render into one image.
pub fn join_meshes_as_scene<A: Data>(batches: &[Meshes<A>]) -> Result<Meshes<A>> {
    let batch = join_meshes_as_batch(batches)?;
    let whole = |layout: &Ragged| Ragged::new("batches", [layout.total()]);
    let Topology { verts, faces, .. } = &*batch.topology;
    let topology = Topology::new(whole(verts)?, whole(faces)?, batch.topology.corners().to_vec());
    Ok(Meshes { topology: Arc::new(topology), ..batch })
}
