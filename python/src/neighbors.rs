//! Searches among points, and distances to faces.

use ferro3d::low_level::{self, point_triangle_distance};
use ferro3d::{
    ChamferOptions, Data, Error, FarthestOptions, KnnOptions, Norm, PointMeshOptions, PointSets, Result,
    chamfer_distance_with, chamfer_l1_distance, face_point_distance_with, knn_points,
    point_face_distance_with, sample_farthest_points,
};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::errors::run;
use crate::geometry::{clouds_of, triangle_soups};

crate::exports!(
    knn,
    knn_distances,
    ball_query,
    farthest_points,
    chamfer,
    chamfer_l1,
    closest_pairs,
    pair_distances
);

/// The number of real points of each batch element, if some are padding.
type Lengths = Option<Vec<usize>>;

fn point_sets<'a>(points: &'a Values, lengths: &'a Lengths) -> PointSets<'a> {
    match lengths {
        Some(lengths) => (&points.0, lengths).into(),
        None => (&points.0).into(),
    }
}

fn norm_of(norm: u8) -> Result<Norm> {
    match norm {
        1 => Ok(Norm::L1),
        2 => Ok(Norm::L2),
        _ => Err(Error::invalid("norm", format_args!("expected 1 or 2, got {norm}"))),
    }
}

#[pyfunction]
fn knn(
    py: Python<'_>,
    p1: Values,
    p2: Values,
    lengths: [Lengths; 2],
    k: usize,
    norm: u8,
) -> PyResult<(Values, Values)> {
    run(py, || {
        let options = KnnOptions::new(k).with_norm(norm_of(norm)?);
        let found = knn_points(point_sets(&p1, &lengths[0]), point_sets(&p2, &lengths[1]), options)?;
        Ok((Values(found.dists), Values(found.idx)))
    })
}

#[pyfunction]
fn knn_distances(
    py: Python<'_>,
    p1: Values,
    p2: Values,
    idx: Values,
    lengths: Lengths,
    norm: u8,
) -> PyResult<(Values,)> {
    run(py, || {
        Ok((Values(low_level::knn_distances(&p1.0, &p2.0, &idx.0, lengths.as_deref(), norm_of(norm)?)?),))
    })
}

#[pyfunction]
fn ball_query(
    py: Python<'_>,
    p1: Values,
    p2: Values,
    lengths: [Lengths; 2],
    k: usize,
    radius: f32,
) -> PyResult<(Values, Values)> {
    run(py, || {
        let found =
            ferro3d::ball_query(point_sets(&p1, &lengths[0]), point_sets(&p2, &lengths[1]), k, radius)?;
        Ok((Values(found.dists), Values(found.idx)))
    })
}

#[pyfunction]
fn farthest_points(
    py: Python<'_>,
    points: Values,
    lengths: Lengths,
    counts: Vec<usize>,
    starts: Vec<usize>,
) -> PyResult<(Values,)> {
    let options = FarthestOptions::from(&counts[..]).with_starts(&starts);
    run(py, || Ok((Values(sample_farthest_points(point_sets(&points, &lengths), options)?.idx),)))
}

#[pyfunction]
fn chamfer(py: Python<'_>, x: Values, y: Values, lengths: [Lengths; 2], norm: u8) -> PyResult<(Values,)> {
    run(py, || {
        let options = ChamferOptions::default().with_norm(norm_of(norm)?);
        let chamfer =
            chamfer_distance_with(point_sets(&x, &lengths[0]), point_sets(&y, &lengths[1]), &options)?;
        Ok((Values(chamfer.loss),))
    })
}

#[pyfunction]
fn chamfer_l1(py: Python<'_>, x: Values, y: Values, lengths: [Lengths; 2]) -> PyResult<(Values,)> {
    run(py, || Ok((Values(chamfer_l1_distance(point_sets(&x, &lengths[0]), point_sets(&y, &lengths[1]))?),)))
}

/// For each packed point the closest of `triangles [T, 3, 3]`, or the reverse. `counts` has the numbers of points and of
/// triangles in each batch element.
#[pyfunction]
fn closest_pairs(
    py: Python<'_>,
    points: Values,
    triangles: Values,
    counts: [Vec<usize>; 2],
    from_triangles: bool,
    min_triangle_area: f32,
) -> PyResult<(Values, Values)> {
    run(py, || {
        let clouds = clouds_of(&points.0, &counts[0])?;
        let meshes = triangle_soups(&triangles.0, &counts[1])?;
        let options = PointMeshOptions::default().with_min_triangle_area(min_triangle_area);
        let search = if from_triangles { face_point_distance_with } else { point_face_distance_with };
        let closest = search(&meshes, &clouds, &options)?;
        Ok((Values(closest.dists), Values(closest.idx)))
    })
}

/// The squared distance of each pair of a point and a triangle, which two lists of indices name.
#[pyfunction]
fn pair_distances(
    py: Python<'_>,
    points: Values,
    triangles: Values,
    point_idx: Values,
    triangle_idx: Values,
    min_triangle_area: f32,
) -> PyResult<(Values,)> {
    run(py, || {
        let options = PointMeshOptions::default().with_min_triangle_area(min_triangle_area);
        let (points, triangles) = (points.0.gather(&point_idx.0)?, triangles.0.gather(&triangle_idx.0)?);
        Ok((Values(point_triangle_distance(&points, &triangles, &options)?),))
    })
}
