//! Operators on meshes, boxes and volumes, and the containers that other files build from plain arrays.

use ferro3d::low_level::{CubeCases, marching_cubes_by_cases, sample_pdf_at};
use ferro3d::{
    Array, Data, Device, Error, MarchingCubesOptions, Meshes, Pointclouds, Result, SamplingMode,
    SplatOptions, Volumes, add_pointclouds_to_volumes_with, box3d_overlap,
};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::errors::run;

crate::exports!(
    face_areas_normals,
    packed_to_padded,
    padded_to_packed,
    pairs_within_runs,
    box_overlap,
    splat_to_volumes,
    sample_pdf,
    marching_cubes
);

// PyTorch3D's kernels take positions that are not finite, and its rasterizer leaves them out. So these containers are
// made from zeros, and are then given their positions, which are not checked.

pub(crate) fn clouds_of(points: &Array, counts: &[usize]) -> Result<Pointclouds> {
    Pointclouds::from_packed(&Array::zeros(points.shape(), points.device())?, counts)?.with_points(points)
}

fn meshes_of(verts: &Array, faces: &Array, num_verts: &[usize], num_faces: &[usize]) -> Result<Meshes> {
    Meshes::from_packed(&Array::zeros(verts.shape(), verts.device())?, faces, num_verts, num_faces)?
        .with_verts(verts)
}

/// Meshes whose faces share no vertices, from `triangles [ΣF, 3, 3]`.
pub(crate) fn triangle_soups(triangles: &Array, counts: &[usize]) -> Result<Meshes> {
    let total = counts.iter().fold(0usize, |total, &count| total.saturating_add(count));
    if triangles.shape() != [total, 3, 3] {
        return Err(Error::invalid(
            "faces",
            format_args!("expected shape [{total}, 3, 3], got {:?}", triangles.shape()),
        ));
    }
    let corners = Vec::from_iter(counts.iter().flat_map(|&count| 0..3 * count as i32));
    let faces = Array::from_slice(&corners, &[total, 3], &Device::cpu())?;
    let num_verts = Vec::from_iter(counts.iter().map(|count| 3 * count));
    meshes_of(&triangles.reshape(&[3 * total, 3])?, &faces, &num_verts, counts)
}

#[pyfunction]
fn face_areas_normals(py: Python<'_>, verts: Values, faces: Values) -> PyResult<(Values, Values)> {
    run(py, || {
        let [num_verts, num_faces] = [&verts, &faces].map(|rows| rows.0.len() / 3);
        let mesh = meshes_of(&verts.0, &faces.0, &[num_verts], &[num_faces])?;
        Ok((Values(mesh.faces_areas_packed()?), Values(mesh.faces_normals_packed()?)))
    })
}

#[pyfunction]
fn packed_to_padded(py: Python<'_>, packed: Values, lengths: Vec<usize>) -> PyResult<(Values,)> {
    run(py, || Ok((Values(ferro3d::packed_to_padded(&packed.0, &lengths)?),)))
}

#[pyfunction]
fn padded_to_packed(py: Python<'_>, padded: Values, lengths: Vec<usize>) -> PyResult<(Values,)> {
    run(py, || Ok((Values(ferro3d::padded_to_packed(&padded.0, &lengths)?),)))
}

/// `[M, 2]`: every pair of indices that lie in the same run, given the lengths of consecutive runs.
#[pyfunction]
fn pairs_within_runs(py: Python<'_>, lengths: Values) -> PyResult<(Values,)> {
    run(py, || {
        let mut pairs = Vec::new();
        let mut start = 0i32;
        for &len in lengths.0.values::<i32>()?.iter() {
            let end = start.saturating_add(len);
            for second in start..end {
                pairs.extend((start..second).map(|first| [first, second]));
            }
            start = end;
        }
        Ok((Values(Array::from_rows(&pairs, lengths.0.device())?),))
    })
}

#[pyfunction]
fn box_overlap(py: Python<'_>, boxes1: Values, boxes2: Values) -> PyResult<(Values, Values)> {
    let overlap = run(py, || box3d_overlap(&boxes1.0, &boxes2.0))?;
    Ok((Values(overlap.vol), Values(overlap.iou)))
}

/// `[N, C, D, H, W]`: the sums of `features [N, P, C]` at the local `points [N, P, 3]`, in grids of these sizes.
#[pyfunction]
fn splat_to_volumes(
    py: Python<'_>,
    points: Values,
    features: Values,
    sizes: Vec<[usize; 3]>,
    align_corners: bool,
    is_trilinear: bool,
) -> PyResult<(Values,)> {
    run(py, || {
        let empty = |&[depth, height, width]: &[usize; 3]| {
            Array::zeros(&[1, depth, height, width], points.0.device())
        };
        let densities = sizes.iter().map(empty).collect::<Result<Vec<_>>>()?;
        let volumes = Volumes::from_lists(&densities, None)?.with_align_corners(align_corners);
        let clouds = Pointclouds::from_padded(&points.0, None)?.with_features(&features.0)?;

        let mode = if is_trilinear { SamplingMode::Trilinear } else { SamplingMode::Nearest };
        let options =
            SplatOptions::default().with_mode(mode).with_local_coords(true).with_rescale_features(false);
        let filled = add_pointclouds_to_volumes_with(&clouds, &volumes, &options)?;
        Ok((Values(filled.features().expect("the clouds have features").clone()),))
    })
}

#[pyfunction]
fn sample_pdf(
    py: Python<'_>,
    bins: Values,
    weights: Values,
    quantiles: Values,
    epsilon: f32,
) -> PyResult<(Values,)> {
    run(py, || Ok((Values(sample_pdf_at(&bins.0, &weights.0, &quantiles.0, epsilon)?),)))
}

/// The vertices, in units of cells, and the faces that a table of cases gives for `volume [1, D, H, W]`.
#[pyfunction]
fn marching_cubes(
    py: Python<'_>,
    volume: Values,
    level: f32,
    cases: Vec<Vec<[[u8; 2]; 3]>>,
) -> PyResult<(Values, Values)> {
    run(py, || {
        let options = MarchingCubesOptions::from(level).with_local_coords(false);
        let mesh = marching_cubes_by_cases(&volume.0, &CubeCases::new(&cases)?, options)?;
        Ok((Values(mesh.verts_packed().clone()), Values(mesh.faces_packed()?)))
    })
}
