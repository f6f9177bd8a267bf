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
    /// Its least corner.
    #[default]
    TopLeft,
    /// The grid's outer corners are at -1 and 1.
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

/// The faces between the voxels of `[N, D, H, W]` that reach a threshold and those that do not, with shared
/// vertices. It runs on the host. A grid with no such voxel gives an empty mesh.
pub fn cubify<'a, A: Data>(voxels: &A, options: impl Into<CubifyOptions<'a, A>>) -> Result<Meshes<A>> {
    let (CubifyOptions { threshold, align, features }, grids) = (options.into(), voxels.as_array()?);
    let ([batch, depth, height, width], device) =
        (ensure_shape("voxels", voxels, axes!["N", "D", "H", "W"])?, grids.device());
    let (size, len, values) = ([width, height, depth], width * height * depth, grids.values::<f32>()?);
    ensure!(
        !threshold.is_nan() && !values.iter().any(|value| value.is_nan()),
        "voxels",
        "NaN cannot be compared with a threshold"
    );
    let (shift, margin) =
        (if align == CubifyAlign::Center { 0.5 } else { 0.0 }, usize::from(align != CubifyAlign::Corner));

    let (mut verts, mut faces, mut owners, mut counts) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for element in 0..batch {
        let (mut known, first_face) = (HashMap::new(), faces.len());
        for (voxel, corners) in exposed_quads(size, |at| values[element * len + at] >= threshold) {
            host::reserve(&mut verts, 4)?;
            host::reserve(&mut faces, 2)?;
            host::reserve(&mut owners, 2)?;
            known
                .try_reserve(4)
                .map_err(|_| host::refused(2 * known.len() * size_of::<([usize; 3], u32)>()))?;
            let [a, b, c, d] = corners.map(|corner| {
                *known.entry(corner).or_insert_with(|| {
                    verts.push([0, 1, 2].map(|axis| {
                        (corner[axis] as f32 - shift) * 2.0 / (size[axis] - margin).max(1) as f32 - 1.0
                    }));
                    verts.len() as u32 - 1
                })
            });
            faces.extend([[a, b, c], [a, c, d]]);
            owners.extend([(element, voxel); 2]);
        }
        counts.push([known.len(), faces.len() - first_face]);
    }
    let [num_verts, num_faces] =
        [0, 1].map(|column| Ragged::new("voxels", counts.iter().map(|count| count[column])));
    let topology = Arc::new(Topology::new(num_verts?, num_faces?, faces));
    let meshes = Meshes::assemble(A::from_array(&Array::from_rows(&verts, device)?)?, topology, None)?;

    let Some(features) = features else { return Ok(meshes) };
    let [n, d, h, w] = [batch, depth, height, width];
    let channels = ensure_shape("features", features, axes![n, "C", d, h, w])?[1];
    let places = owners.iter().flat_map(|&(element, voxel)| {
        (0..channels).map(move |channel| (element * channels + channel) * len + voxel)
    });
    let shape = [owners.len(), 1, 1, channels];
    let places = host::collected(checked_len(&shape, device)?, places.map(|place| place as i32))?;
    let places = Mirrored::new(places, &shape).on(device)?;
    meshes.with_textures(TexturesAtlas::new(&gather_rows(
        &features.reshape(&[batch * channels * len])?,
        &places,
    )?)?)
}

/// Each voxel's index, and the corners of each of its open sides, anticlockwise from outside.
fn exposed_quads(
    size: [usize; 3],
    is_full: impl Fn(usize) -> bool + Copy,
) -> impl Iterator<Item = (usize, [[usize; 3]; 4])> {
    let steps = [1, size[0], size[0] * size[1]];
    (0..steps[2] * size[2]).filter(move |&at| is_full(at)).flat_map(move |at| {
        let cell = [0, 1, 2].map(|axis| at / steps[axis] % size[axis]);
        (0..6).filter_map(move |side| {
            let (axis, is_upper) = (side / 2, side % 2 == 1);
            let is_covered = if is_upper {
                cell[axis] + 1 < size[axis] && is_full(at + steps[axis])
            } else {
                cell[axis] > 0 && is_full(at - steps[axis])
            };
            let corners = [[0, 0], [1, 0], [1, 1], [0, 1]].map(|[u, v]| {
                let (mut corner, [u, v]) = (cell, if is_upper { [u, v] } else { [v, u] });
                corner[axis] += usize::from(is_upper);
                corner[(axis + 1) % 3] += u;
                corner[(axis + 2) % 3] += v;
                corner
            });
            (!is_covered).then_some((at, corners))
        })
    })
}
