//! Quadric decimation (Garland and Heckbert, 1997).
//!
//! A *wedge* is the corners at one vertex that agree in their UVs and their material, and is named after the first of
//! them. A *seam* is an edge whose two faces have different wedges at one of its ends.

mod quadric;
mod queue;
mod simplifier;
mod surface;

use crate::array::Array;
use crate::device::{host, parallel};
use crate::error::ensure;
use crate::structures::{Edit, Topology};
use crate::{Data, EditedMeshes, Meshes, Result, Textures, WeldOptions};
use simplifier::Simplifier;
use surface::Surface;

/// The options of [`Meshes::decimate`]. A number of faces converts to them.
#[derive(Clone, Copy, Debug)]
pub struct DecimateOptions {
    target: Target,
    max_error: f32,
    fixed_boundary: bool,
}

#[derive(Clone, Copy, Debug)]
enum Target {
    Faces(usize),
    Share(f32),
}

impl From<usize> for DecimateOptions {
    fn from(faces: usize) -> Self {
        Self { target: Target::Faces(faces), max_error: f32::INFINITY, fixed_boundary: true }
    }
}

impl DecimateOptions {
    /// Aims at this share of each mesh's faces, from 0 to 1.
    pub fn share(share: f32) -> Self {
        Self { target: Target::Share(share), ..Self::from(0) }
    }

    /// Stops short of the target before the quadrics' estimate of the error, which is a distance, would pass this.
    pub fn with_max_error(self, max_error: f32) -> Self {
        Self { max_error, ..self }
    }

    /// Sets whether every edge of the boundary stays, which is the default. Otherwise a boundary is simplified along
    /// itself.
    pub fn with_fixed_boundary(self, fixed_boundary: bool) -> Self {
        Self { fixed_boundary, ..self }
    }

    fn check(&self) -> Result<()> {
        if let Target::Share(share) = self.target {
            ensure!((0.0..=1.0).contains(&share), "share", "must be from 0 to 1, got {share}");
        }
        ensure!(self.max_error >= 0.0, "max_error", "must be at least 0, got {}", self.max_error);
        Ok(())
    }
}

/// One layer of UV textures, on the host.
struct UvLayer<'a> {
    uvs: Vec<[f32; 2]>,
    /// For each packed face, its three rows of `uvs` and its map.
    faces: &'a [[u32; 4]],
}

impl UvLayer<'_> {
    /// What the corners of one wedge have in common: the bits of their UVs, and their map.
    fn appearance(&self, corner: u32) -> [u32; 3] {
        let face = self.faces[corner as usize / 3];
        // Adding zero turns -0 into 0, which is the same coordinate.
        let [u, v] = self.uvs[face[corner as usize % 3] as usize].map(|value| (value + 0.0).to_bits());
        [u, v, face[3]]
    }
}

impl<A: Data> Meshes<A> {
    /// Reduces each mesh to at most a number of faces, by collapsing the edges that change its shape least.
    ///
    /// It first [welds](Self::weld) equal positions. Each vertex then either merges into a neighbour, or stays with its UVs
    /// and its colour, and moves only a little along its normal. The topology is kept, so a watertight mesh stays so.
    /// Boundaries stay, and UV seams and the borders between materials are only simplified along themselves. Those, and
    /// vertices at which the mesh is not manifold, may keep it from reaching the target. Given normals are dropped.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let coarse = ico_sphere(3, &Device::cpu())?.decimate(200)?.meshes;
    /// assert!(coarse.num_faces_per_mesh()[0] <= 200 && coarse.report()?[0].is_watertight);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a vertex is not finite, if a share is not from 0 to 1, or if the greatest error is negative or NaN.
    pub fn decimate(&self, options: impl Into<DecimateOptions>) -> Result<EditedMeshes<A>> {
        let options = options.into();
        options.check()?;
        let topology = self.topology();
        let verts = self.host_verts()?;
        let welded = self.weld_edit(host::copied(&verts)?, WeldOptions::default())?;
        let input = Welded { topology, verts: &verts, edit: &welded, layers: self.uv_layers()? };

        let mut edit = Edit::default();
        let mut offsets = Vec::new();
        for part in parallel::map(0..self.len(), |mesh| input.decimate(mesh, &options)) {
            let (part, part_offsets) = part?;
            host::extend(&mut edit.representatives, part.representatives)?;
            host::extend(&mut edit.face_sources, part.face_sources)?;
            host::extend(&mut edit.corner_sources, part.corner_sources)?;
            host::extend(&mut offsets, part_offsets)?;
        }

        let moved = self.offset_verts(&A::from_array(&Array::from_rows(&offsets, self.device())?)?)?;
        moved.without_normals().edited(&edit.without_unused_vertices(topology)?)
    }

    fn uv_layers(&self) -> Result<Vec<UvLayer<'_>>> {
        let mut layers = Vec::new();
        for layer in self.textures().into_iter().flat_map(Textures::plain_layers) {
            if let Textures::Uv(textures) = layer {
                layers.push(UvLayer {
                    uvs: textures.verts_uvs().as_array()?.to_rows()?,
                    faces: textures.faces.host(),
                });
            }
        }
        Ok(layers)
    }
}

/// Meshes whose equal positions are welded, on the host.
struct Welded<'a> {
    topology: &'a Topology,
    verts: &'a [[f32; 3]],
    edit: &'a Edit,
    layers: Vec<UvLayer<'a>>,
}

impl Welded<'_> {
    /// One mesh's part of the edit, and how far each of its vertices moves.
    fn decimate(&self, mesh: usize, options: &DecimateOptions) -> Result<(Edit, Vec<[f32; 3]>)> {
        let (verts, all_faces) = (self.topology.verts.range(mesh), self.topology.faces.range(mesh));
        let below = |face: usize| self.edit.face_sources.partition_point(|&source| (source as usize) < face);
        let faces = below(all_faces.start)..below(all_faces.end);
        let first_vertex = verts.start as u32;

        let corners = self.edit.corner_sources[faces.clone()].as_flattened();
        let local_vertex = |vertex: usize| self.edit.representatives[vertex] - first_vertex;
        let old_vertices = self.topology.corners()?.as_flattened();
        let vertices = host::generated(corners.len(), |place| {
            local_vertex(old_vertices[corners[place] as usize] as usize)
        })?;
        let wedges = self.wedges(corners, &vertices, verts.len())?;

        let mut simplifier = Simplifier::new(
            Surface::new(vertices, wedges, verts.len())?,
            &self.verts[verts.clone()],
            options,
        )?;
        simplifier.run(match options.target {
            Target::Faces(count) => count,
            Target::Share(share) => (f64::from(share) * all_faces.len() as f64).round() as usize,
        })?;

        let offsets = host::collected(verts.len(), (0..).map(|vertex| simplifier.final_offset(vertex)))?;
        let roots = verts.map(|vertex| first_vertex + root_of(&mut simplifier.parents, local_vertex(vertex)));
        let edit = Edit {
            representatives: host::all_of(roots)?,
            face_sources: host::all_of(
                simplifier.surface.faces().map(|(face, ..)| self.edit.face_sources[faces.start + face]),
            )?,
            corner_sources: host::all_of(simplifier.surface.faces().map(|(.., wedges)| wedges))?,
        };
        Ok((edit, offsets))
    }

    /// The wedge of each of the packed `corners`, which are at these `vertices`.
    fn wedges(&self, corners: &[u32], vertices: &[u32], vertex_count: usize) -> Result<Vec<u32>> {
        if self.layers.is_empty() {
            let mut first_corners = host::zeros::<u32>(vertex_count)?;
            corners
                .iter()
                .zip(vertices)
                .rev()
                .for_each(|(&corner, &vertex)| first_corners[vertex as usize] = corner);
            return host::generated(corners.len(), |place| first_corners[vertices[place] as usize]);
        }

        let mut keys =
            host::generated(corners.len(), |place| u64::from(vertices[place]) << 32 | place as u64)?;
        parallel::sort(&mut keys);
        let place_of = |key: &u64| *key as u32 as usize;
        let appearances = |key: &u64| {
            let corner = corners[place_of(key)];
            self.layers.iter().map(move |layer| layer.appearance(corner))
        };

        let mut wedges = host::zeros(corners.len())?;
        for at_vertex in keys.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            at_vertex.sort_unstable_by(|a, b| appearances(a).cmp(appearances(b)).then(a.cmp(b)));
            for wedge in at_vertex.chunk_by(|a, b| appearances(a).eq(appearances(b))) {
                wedge.iter().for_each(|key| wedges[place_of(key)] = corners[place_of(&wedge[0])]);
            }
        }
        Ok(wedges)
    }
}

/// The vertex that `vertex` has ended up in. It halves the path there, which keeps later searches short.
fn root_of(parents: &mut [u32], mut vertex: u32) -> u32 {
    while parents[vertex as usize] != vertex {
        parents[vertex as usize] = parents[parents[vertex as usize] as usize];
        vertex = parents[vertex as usize];
    }
    vertex
}
