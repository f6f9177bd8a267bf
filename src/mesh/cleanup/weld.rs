//! Merging vertices that are in the same place.

use std::collections::HashMap;

use glam::{DVec3, Vec3};

use super::repeats_a_vertex;
use crate::device::{host, parallel};
use crate::error::ensure;
use crate::structures::Edit;
use crate::{Data, EditedMeshes, Meshes, Result, Textures};

/// The side of a cell of the hash grid, in tolerances. A ball then reaches about three cells.
const CELL_SIDE: f64 = 4.0;

/// By default, a coordinate counts as 0 if it is below this share of the largest in its mesh.
const ROUNDING_NOISE: f32 = 1e-12;

/// The options of [`Meshes::weld`]. A number converts to them, as the tolerance.
///
/// The default merges equal positions, and counts a coordinate as 0 if it is below 1e-12 of its mesh's largest. CAD
/// programs write such rounding noise in place of zeros, which an exact weld would leave as cracks.
#[derive(Clone, Copy, Debug, Default)]
pub struct WeldOptions {
    tolerance: Option<f32>,
    color_seams: bool,
}

impl From<f32> for WeldOptions {
    fn from(tolerance: f32) -> Self {
        Self { tolerance: Some(tolerance), color_seams: false }
    }
}

impl WeldOptions {
    /// Sets whether vertices with different colours stay apart. By default they merge, and take the first one's colour.
    pub fn with_color_seams(self, color_seams: bool) -> Self {
        Self { color_seams, ..self }
    }
}

impl<A: Data> Meshes<A> {
    /// Merges vertices that are at most a tolerance apart, or in exactly the same place for a tolerance of 0. STL and
    /// glTF files need this before their faces are connected, and [`WeldOptions::default`] suits them.
    ///
    /// Each vertex merges into the first earlier one within reach that was itself kept, so none moves farther than the
    /// tolerance. Faces that then repeat a vertex are dropped. UVs and given normals stay with the corners of the faces,
    /// so seams and sharp edges look as they did.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let sphere = ico_sphere(1, &Device::cpu())?;
    /// let doubled = ferro3d::join_meshes_as_scene(&[sphere.clone(), sphere.scale_verts(1.001)?])?;
    /// assert_eq!(doubled.weld(0.0)?.meshes.num_verts_per_mesh(), [84]);
    /// assert_eq!(doubled.weld(0.01)?.meshes.num_verts_per_mesh(), [42]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the tolerance is negative or not finite, or if a vertex is not finite.
    pub fn weld(&self, options: impl Into<WeldOptions>) -> Result<EditedMeshes<A>> {
        self.edited(&self.weld_edit(self.host_verts()?, options.into())?)
    }

    /// The edit of [`Self::weld`], given the positions of the vertices.
    pub(super) fn weld_edit(&self, mut verts: Vec<[f32; 3]>, options: WeldOptions) -> Result<Edit> {
        let topology = self.topology();
        let tolerance = options.tolerance.unwrap_or(0.0);
        ensure!(
            (0.0..=f32::MAX).contains(&tolerance),
            "tolerance",
            "must be finite and at least 0, got {tolerance}"
        );
        if options.tolerance.is_none() {
            topology.verts.ranges().for_each(|rows| flush_noise(verts[rows].as_flattened_mut()));
        }

        // Only vertices of one class merge.
        let mut classes = host::copied(topology.verts.owners()?.host())?;
        if options.color_seams {
            self.split_classes_by_color(&mut classes)?;
        }
        let mut representatives = first_in_same_place(&verts, &classes)?;
        if tolerance > 0.0 {
            merge_within(tolerance.into(), &verts, &classes, &mut representatives)?;
        }

        let faces = topology.corners()?;
        let merged = |face: usize| faces[face].map(|vertex| representatives[vertex as usize]);
        let edit = Edit::of_faces(
            topology,
            (0..topology.faces.total()).filter(|&face| !repeats_a_vertex(merged(face))),
        )?;
        Ok(Edit { representatives, ..edit })
    }

    /// Gives vertices different classes if their colours differ.
    fn split_classes_by_color(&self, classes: &mut [u32]) -> Result<()> {
        for layer in self.textures().into_iter().flat_map(Textures::plain_layers) {
            let Textures::Vertex(colors) = layer else { continue };
            let features = colors.verts_features_packed().as_array()?;
            let values = features.values::<f32>()?;
            let rows = bytemuck::cast_slice::<f32, u32>(&values).chunks(layer.channels());

            let mut known = HashMap::new();
            host::reserve_entries(&mut known, classes.len())?;
            for (class, color) in classes.iter_mut().zip(rows) {
                let next = known.len() as u32;
                *class = *known.entry((*class, color)).or_insert(next);
            }
        }
        Ok(())
    }
}

/// Sets those of one mesh's coordinates to 0 that are only rounding noise.
fn flush_noise(coordinates: &mut [f32]) {
    let noise = ROUNDING_NOISE * coordinates.iter().fold(0.0f32, |largest, value| largest.max(value.abs()));
    coordinates.iter_mut().filter(|value| value.abs() < noise).for_each(|value| *value = 0.0);
}

/// For each vertex, the first one that has exactly its position and its class.
fn first_in_same_place(verts: &[[f32; 3]], classes: &[u32]) -> Result<Vec<u32>> {
    let mut keys = host::generated(verts.len(), |vertex| {
        // Adding zero turns -0 into 0, which is the same position.
        let [x, y, z] = verts[vertex].map(|value| u128::from((value + 0.0).to_bits()));
        x << 96 | y << 64 | z << 32 | vertex as u128
    })?;
    parallel::sort(&mut keys);

    let vertex_of = |key: &u128| *key as u32 as usize;
    let mut firsts = host::zeros(verts.len())?;
    for place in keys.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
        place.sort_unstable_by_key(|key| (classes[vertex_of(key)], *key));
        for alike in place.chunk_by(|a, b| classes[vertex_of(a)] == classes[vertex_of(b)]) {
            for key in alike {
                firsts[vertex_of(key)] = vertex_of(&alike[0]) as u32;
            }
        }
    }
    Ok(firsts)
}

/// Merges the vertices that still stand for themselves, in order, into the first kept one within `tolerance`.
///
/// Kept vertices are more than the tolerance apart, so a cell of the grid holds a bounded number of them.
fn merge_within(
    tolerance: f64,
    verts: &[[f32; 3]],
    classes: &[u32],
    representatives: &mut [u32],
) -> Result<()> {
    const NONE: u32 = u32::MAX;
    let position = |vertex: u32| Vec3::from(verts[vertex as usize]).as_dvec3();
    // Cells are numbered by doubles, since a tiny tolerance would overflow any integer. Adding zero turns -0 into 0.
    let cell_of =
        |point: DVec3| ((point / (CELL_SIDE * tolerance)).floor() + 0.0).to_array().map(f64::to_bits);

    // The kept vertices of a cell form a linked list, from the last to the first.
    let mut last_in_cell = HashMap::<(u32, [u64; 3]), u32>::new();
    let mut previous_in_cell = host::zeros::<u32>(verts.len())?;
    for vertex in 0..verts.len() as u32 {
        let twin = representatives[vertex as usize];
        if twin != vertex {
            representatives[vertex as usize] = representatives[twin as usize];
            continue;
        }

        let (point, class) = (position(vertex), classes[vertex as usize]);
        let ends = [cell_of(point - tolerance), cell_of(point + tolerance)];
        let mut first = vertex;
        for corner in 0..8 {
            let is_repeat = (0..3).any(|axis| corner >> axis & 1 == 1 && ends[0][axis] == ends[1][axis]);
            if is_repeat {
                continue;
            }
            let cell = [0, 1, 2].map(|axis| ends[corner >> axis & 1][axis]);
            let mut kept = last_in_cell.get(&(class, cell)).copied().unwrap_or(NONE);
            while kept != NONE {
                if position(kept).distance(point) <= tolerance {
                    first = first.min(kept);
                }
                kept = previous_in_cell[kept as usize];
            }
        }

        representatives[vertex as usize] = first;
        if first == vertex {
            host::reserve_entries(&mut last_in_cell, 1)?;
            previous_in_cell[vertex as usize] =
                last_in_cell.insert((class, cell_of(point)), vertex).unwrap_or(NONE);
        }
    }
    Ok(())
}
