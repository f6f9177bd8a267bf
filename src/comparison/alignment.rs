//! Finding the rigid motion that takes the predicted shape of a comparison onto the true one.

use glam::{DMat4, Mat3, Vec3};

use crate::error::ensure;
use crate::{
    Array, Data, IcpOptions, Pointclouds, Result, SimilarityTransform, iterative_closest_point_with,
    knn_points,
};

/// The number of neighbours from which a normal is estimated, for a cloud that has none.
const NORMAL_NEIGHBORS: usize = 20;

/// For shapes that cover the same surface, wherever they lie. It runs ICP both from where `moving` lies and with the
/// centroids together, and keeps the better result.
pub(super) fn of_wholes(moving: &Pointclouds, fixed: &Pointclouds) -> Result<SimilarityTransform> {
    let points = moving.points_packed();
    let device = moving.device();
    let identity = Array::from_slice(&Mat3::IDENTITY.to_cols_array(), &[1, 3, 3], device)?;
    let shift = centroid(fixed.points_packed())?.sub(&centroid(points)?)?;
    let centroids_together = SimilarityTransform::new(&identity, &shift, &Array::full(&[1], 1.0, device)?)?;

    let icp = |options: IcpOptions| iterative_closest_point_with(points, fixed, &options);
    let in_place = icp(IcpOptions::default())?;
    let centered = icp(IcpOptions::default().with_init_transform(&centroids_together))?;
    Ok(if in_place.rmse.item()? <= centered.rmse.item()? { in_place.transform } else { centered.transform })
}

/// For shapes that overlap only in part, and already lie within `max_distance` of each other there.
pub(super) fn of_overlap(
    moving: &Pointclouds,
    fixed: &Pointclouds,
    max_distance: f32,
) -> Result<SimilarityTransform> {
    // ICP would refuse this too, but would name the distance in the comparison's own units.
    let squared_distances = knn_points(moving, fixed, 1)?.dists;
    ensure!(
        squared_distances.values::<f32>()?.iter().any(|square| square.sqrt() <= max_distance),
        "alignment",
        "no point of one shape is within the given distance of the other; give a greater distance"
    );

    // Between points, the pairs along the edge of the overlap would pull the shapes over each other. Distances to planes
    // do not pull along the surface.
    let fixed = match fixed.normals_packed() {
        Some(_) => fixed.clone(),
        None => fixed.with_estimated_normals(NORMAL_NEIGHBORS)?,
    };
    let options = IcpOptions::default().with_max_distance(max_distance).with_point_to_plane(true);
    Ok(iterative_closest_point_with(moving, &fixed, &options)?.transform)
}

/// A rigid motion, as a matrix for column vectors.
pub(super) fn matrix_of(motion: &SimilarityTransform) -> Result<DMat4> {
    // ICP's rotation is for row vectors. Reading its rows as columns transposes it.
    let rotation = Mat3::from_cols_slice(&motion.rotation.values()?).as_dmat3();
    let translation = Vec3::from_slice(&motion.translation.values()?).as_dvec3();
    Ok(DMat4::from_translation(translation) * DMat4::from_mat3(rotation))
}

/// The mean of `[P, 3]` points, as `[1, 3]`.
fn centroid(points: &Array) -> Result<Array> {
    points.sum_axis(0)?.affine(1.0 / points.shape()[0] as f32, 0.0)?.reshape(&[1, 3])
}
