//! The surface of occupied voxels, as cubes.

use std::collections::HashMap;
use std::sync::Arc;

use crate::array::{Array, Data, Mirrored, axes, checked_len, ensure_shape, gather_rows};
use crate::device::host;
use crate::error::ensure;
use crate::structures::{Ragged, Topology};
use crate::{Meshes, Result, TexturesAtlas};

/// Which point of a voxel lies at its position in a grid from -1 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CubifyAlign {
    /// Its corner with the least coordinates.
    #[default]
    TopLeft,
    /// No fixed point: the outer corners of the whole grid are at -1 and 1.
    Corner,
    /// Its centre, as in the local coordinates of [`Volumes`](crate::Volumes).
    Center,
}

/// The options of [`cubify`]. A number converts to them, as the threshold.
#[derive(Clone, Debug)]
pub struct CubifyOptions<'a, A: Data = Array> {
    threshold: f32,
    align: CubifyAlign,
    features: Option<&'a A>,
}

impl<A: Data> From<f32> for CubifyOptions<'_, A> {
    fn from(threshold: f32) -> Self {
        Self { threshold, align: CubifyAlign::default(), features: None }
    }
}

impl<'a, A: Data> CubifyOptions<'a, A> {
    /// Sets where voxels lie.
    pub fn with_align(self, align: CubifyAlign) -> Self {
        Self { align, ..self }
    }

    /// Gives each face the features `[N, C, D, H, W]` of its voxel, as an atlas. They get gradients.
    pub fn with_features(self, features: &'a A) -> Self {
        Self { features: Some(features), ..self }
    }
}

/// Builds a mesh of cubes from the voxels of `[N, D, H, W]` that reach a threshold.
///
/// Only the faces between an occupied voxel and an empty one, or the outside, are kept, and they share their vertices.
/// A grid with no occupied voxel gives an empty mesh. It runs on the host.
///
/// ```
/// use ferro3d::{Array, Device, cubify};
///
/// let cube = cubify(&Array::full(&[1, 1, 1, 1], 1.0, &Device::cpu())?, 0.5)?;
/// assert_eq!(cube.num_verts_per_mesh(), [8]);
/// assert_eq!(cube.num_faces_per_mesh(), [12]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the voxels or the features have the wrong shape, or if a voxel or the threshold is NaN.
pub fn cubify<'a, A: Data>(voxels: &A, options: impl Into<CubifyOptions<'a, A>>) -> Result<Meshes<A>> {
    let CubifyOptions { threshold, align, features } = options.into();
    let grids = voxels.as_array()?;
    let device = grids.device();
    let [batch, depth, height, width] = ensure_shape("voxels", voxels, axes!["N", "D", "H", "W"])?;
    let size = [width, height, depth];
    let len = width * height * depth;
    let values = grids.values::<f32>()?;
    ensure!(
        !threshold.is_nan() && !values.iter().any(|value| value.is_nan()),
        "voxels",
        "NaN cannot be compared with a threshold"
    );

    let mut surface = Surface::default();
    for element in 0..batch {
        surface.add_grid(size, align, |at| values[element * len + at] >= threshold)?;
    }
    let Surface { verts, faces, face_voxels, counts } = surface;
    let num_verts = Ragged::new("voxels", counts.iter().map(|&(verts, _)| verts))?;
    let num_faces = Ragged::new("voxels", counts.iter().map(|&(_, faces)| faces))?;
    let topology = Arc::new(Topology::new(num_verts, num_faces, faces));
    let meshes = Meshes::assemble(A::from_array(&Array::from_rows(&verts, device)?)?, topology, None)?;

    // Each face gets an atlas of one texel, which is gathered from the flattened features.
    let Some(features) = features else { return Ok(meshes) };
    let channels = ensure_shape("features", features, axes![batch, "C", depth, height, width])?[1];
    let indices = face_voxels.iter().flat_map(|&(element, voxel)| {
        (0..channels).map(move |channel| (element * channels + channel) * len + voxel)
    });
    let shape = [face_voxels.len(), 1, 1, channels];
    let indices = host::collected(checked_len(&shape, device)?, indices.map(|index| index as i32))?;
    let indices = Mirrored::new(indices, &shape).on(device)?;
    let atlas = gather_rows(&features.reshape(&[batch * channels * len])?, &indices)?;
    meshes.with_textures(TexturesAtlas::new(&atlas)?)
}

/// The packed meshes of a batch of grids, as they are built.
#[derive(Default)]
struct Surface {
    verts: Vec<[f32; 3]>,
    faces: Vec<[u32; 3]>,
    /// The batch element and the voxel that each face belongs to.
    face_voxels: Vec<(usize, usize)>,
    /// The number of vertices and of faces in each mesh.
    counts: Vec<(usize, usize)>,
}

impl Surface {
    /// Appends the mesh of one grid, whose `size` is its width, height and depth.
    fn add_grid(
        &mut self,
        size: [usize; 3],
        align: CubifyAlign,
        is_full: impl Fn(usize) -> bool + Copy,
    ) -> Result<()> {
        let shift = if align == CubifyAlign::Center { 0.5 } else { 0.0 };
        let margin = usize::from(align != CubifyAlign::Corner);
        let position = |corner: [usize; 3]| {
            [0, 1, 2]
                .map(|axis| (corner[axis] as f32 - shift) * 2.0 / (size[axis] - margin).max(1) as f32 - 1.0)
        };

        let element = self.counts.len();
        let first_face = self.faces.len();
        let mut vertex_at = HashMap::new();
        for (voxel, corners) in exposed_quads(size, is_full) {
            host::reserve(&mut self.verts, 4)?;
            host::reserve(&mut self.faces, 2)?;
            host::reserve(&mut self.face_voxels, 2)?;
            host::reserve_entries(&mut vertex_at, 4)?;

            let [a, b, c, d] = corners.map(|corner| {
                *vertex_at.entry(corner).or_insert_with(|| {
                    self.verts.push(position(corner));
                    self.verts.len() as u32 - 1
                })
            });
            self.faces.extend([[a, b, c], [a, c, d]]);
            self.face_voxels.extend([(element, voxel); 2]);
        }
        self.counts.push((vertex_at.len(), self.faces.len() - first_face));
        Ok(())
    }
}

/// Lists each side of a full voxel that no full neighbour covers, as the voxel's index and the side's four corners. The
/// corners run anticlockwise as seen from outside.
fn exposed_quads(
    size: [usize; 3],
    is_full: impl Fn(usize) -> bool + Copy,
) -> impl Iterator<Item = (usize, [[usize; 3]; 4])> {
    let strides = [1, size[0], size[0] * size[1]];
    (0..strides[2] * size[2]).filter(move |&at| is_full(at)).flat_map(move |at| {
        let cell = [0, 1, 2].map(|axis| at / strides[axis] % size[axis]);
        (0..6).filter_map(move |side| {
            let axis = side / 2;
            let is_upper = side % 2 == 1;
            let is_covered = if is_upper {
                cell[axis] + 1 < size[axis] && is_full(at + strides[axis])
            } else {
                cell[axis] > 0 && is_full(at - strides[axis])
            };
            let corners = [[0, 0], [1, 0], [1, 1], [0, 1]].map(|[u, v]| {
                // Swapping the two axes reverses the winding for the lower side.
                let [u, v] = if is_upper { [u, v] } else { [v, u] };
                let mut corner = cell;
                corner[axis] += usize::from(is_upper);
                corner[(axis + 1) % 3] += u;
                corner[(axis + 2) % 3] += v;
                corner
            });
            (!is_covered).then_some((at, corners))
        })
    })
}
