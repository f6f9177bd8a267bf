//! The connected parts of meshes.

use super::{triangle, vector_area};
use crate::array::Mirrored;
use crate::device::host;
use crate::primitives::DisjointSets;
use crate::structures::Topology;
use crate::{Array, Data, EditedMeshes, Meshes, Result};

/// The result of [`Meshes::connected_components`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Components<A: Data = Array> {
    /// `[ΣF]`: the component of each packed face. In each mesh they count from 0, in the order of their first faces.
    pub labels: A,
    /// The number of components of each mesh.
    pub counts: Vec<usize>,
}

/// Two faces are connected if they share an edge, and not if they share only a vertex or only positions.
/// [Weld](Self::weld) a mesh from an STL or glTF file first.
impl<A: Data> Meshes<A> {
    /// Labels each face with its connected component.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let sphere = ico_sphere(1, &Device::cpu())?;
    /// let scene = ferro3d::join_meshes_as_scene(&[sphere.scale_verts(0.1)?, sphere.offset_verts([3.0; 3])?])?;
    /// assert_eq!(scene.connected_components()?.counts, [2]);
    /// assert_eq!(scene.keep_largest_component()?.face_sources.to_vec::<i32>()?[0], 80);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    pub fn connected_components(&self) -> Result<Components<A>> {
        let (labels, counts) = label_faces(self.topology())?;
        let labels = Mirrored::indices(labels.into_iter().map(|label| label as usize))?;
        Ok(Components { labels: A::from_array(&labels.on(self.device())?)?, counts })
    }

    /// Keeps of each mesh the component with the most area, and the vertices that it uses.
    ///
    /// # Errors
    ///
    /// Fails if a vertex is not finite.
    pub fn keep_largest_component(&self) -> Result<EditedMeshes<A>> {
        let topology = self.topology();
        let verts = self.host_verts()?;
        let (labels, counts) = label_faces(topology)?;

        let mut kept = Vec::new();
        for (faces, count) in topology.faces.ranges().zip(counts) {
            let mut areas = host::zeros::<f64>(count)?;
            for face in faces.clone() {
                areas[labels[face] as usize] +=
                    vector_area(triangle(&verts, topology.corners()?[face])).length();
            }
            // Of equal areas `max_by` takes the last, so the search runs backward.
            let largest = (0..count).rev().max_by(|&a, &b| areas[a].total_cmp(&areas[b]));
            host::extend(&mut kept, faces.filter(|&face| Some(labels[face] as usize) == largest))?;
        }
        self.keep_only(kept.into_iter())
    }
}

/// The fields of [`Components`], on the host.
pub(super) fn label_faces(topology: &Topology) -> Result<(Vec<u32>, Vec<usize>)> {
    let edges = topology.edges()?;
    let ends: &[[u32; 2]] = edges.ends.host();
    let mut sets = DisjointSets::new(topology.faces.total())?;
    let mut first_faces = host::generated(ends.len(), |_| u32::MAX)?;
    for (face, face_edges) in (0..).zip(edges.of_faces.host::<[u32; 3]>()) {
        // A face that repeats a vertex has an edge from that vertex to itself, which connects nothing.
        for edge in
            face_edges.map(|edge| edge as usize).into_iter().filter(|&edge| ends[edge][0] != ends[edge][1])
        {
            first_faces[edge] = first_faces[edge].min(face);
            sets.join(first_faces[edge], face, false);
        }
    }

    // A set is named after its first face, whose label is therefore known before the others need it.
    let mut labels = host::zeros::<u32>(topology.faces.total())?;
    let mut counts = Vec::new();
    for faces in topology.faces.ranges() {
        let mut count = 0;
        for face in faces {
            let first = sets.find(face as u32).root as usize;
            labels[face] = if first == face { count } else { labels[first] };
            count += u32::from(first == face);
        }
        counts.push(count as usize);
    }
    Ok((labels, counts))
}
