//! Camera poses from 3D points and their projections: the perspective-n-point problem.
//!
//! [`epnp`] finds each pose on the host. The formulas here then give it gradients by the implicit function theorem.

use super::epnp::{self, Match};
use super::points::ensure_weights;
use super::{doubles, upload};
use crate::array::{Array, Data, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::{Error, Result};

/// Reads one batch element's pose: the three rows of its rotation, and then its translation.
fn rows_of(poses: Table<Float, 12>, element: Int) -> [Vector3<Float>; 4] {
    let pose = poses.row(element);
    [0, 3, 6, 9].map(|at| Vector3::new(pose[at], pose[at + 1], pose[at + 2]))
}

/// Sums half the gradient of the squared reprojection error, with respect to a rotation and a translation in view
/// space. It also stores each point's weighted reprojection error.
///
/// The sum is 0 at the optimal pose, so only its own derivatives with respect to `x`, `y` and `weights` matter.
#[apply(differentiable!)]
fn reprojection_slopes(
    out: &mut Outputs,
    #[constant] poses: Table<Float, 12>,
    x: [Float; 3],
    y: [Float; 2],
    weights: Float,
    #[uniform] len: Int,
) {
    let element = element_index() / len;
    let [first, second, third, translation] = rows_of(poses, element);
    let view = Vector3::blend([first, second, third], x) + translation;
    let [u, v] = [view.x, view.y].map(|value| value.div_or_zero(view.z));
    let [error_u, error_v] = [u - y[0], v - y[1]];

    let shift = Vector3::new(error_u, error_v, -(error_u * u + error_v * v)) * weights.div_or_zero(view.z);
    let turn = view.cross(shift);
    out.accumulate("slopes", &[(element, [turn.x, turn.y, turn.z, shift.x, shift.y, shift.z])]);
    out.store("errors", [Vector3::new(error_u, error_v, 0.0.into()).length() * weights]);
}

/// Stores the poses unchanged, but with the gradient of the Newton step that keeps them optimal as `slopes` change.
///
/// `responses` holds the column-major matrices of [`epnp::Pose::response`].
#[apply(differentiable!)]
fn follow_best_pose(
    out: &mut Outputs,
    #[constant] poses: Table<Float, 12>,
    #[constant] responses: [Float; 36],
    slopes: [Float; 6],
) {
    let rows = rows_of(poses, element_index());

    // Each change is 0 in value, but has the gradient of its slope.
    let change = slopes.map(|slope| slope - slope.detach());
    let step = |axis: usize| {
        (0..6).fold(Float::from(0.0), |sum, column| sum + responses[6 * column + axis] * change[column])
    };

    // To first order, a rotation vector `w` takes a row `r` to `r + w × r`.
    let [x, y, z, translation] = rows.map(|row| row + Vector3::from([0, 1, 2].map(step)).cross(row));
    out.store::<_, 9>("rotation", std::array::from_fn(|at| [x, y, z][at / 3].to_array()[at % 3]));
    out.store("translation", (translation + [3, 4, 5].map(step).into()).to_array());
}

/// The poses that [`efficient_pnp`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PnpSolution<A: Data = Array> {
    /// `[N, 3, 3]`, for row vectors.
    pub rotation: A,
    /// `[N, 3]`.
    pub translation: A,
    /// `[N, P, 3]`: the points in view space, `x · rotation + translation`.
    pub x_cam: A,
    /// `[N]`: the weighted mean distance from the projected points to `y`. It has no gradient.
    pub err_2d: A,
}

/// Finds the camera poses from which points `x [N, P, 3]` are seen at `y [N, P, 2]`, where a point in view space
/// projects to `(X / Z, Y / Z)`.
///
/// EPnP gives an initial pose. The host then minimises the squared reprojection errors, times `weights [N, P]`, over
/// the poses that have every point in front of the camera. The points may be coplanar.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let points = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 1.0, -1.0f32]];
/// // What a camera sees if the origin is 5 units in front of it.
/// let pixels = points.map(|[x, y, z]| [x / (z + 5.0), y / (z + 5.0)]);
/// let x = Array::from_rows(&points, &device)?.reshape(&[1, 5, 3])?;
/// let y = Array::from_rows(&pixels, &device)?.reshape(&[1, 5, 2])?;
///
/// let pose = ferro3d::efficient_pnp(&x, &y, None)?;
/// assert!((pose.translation.to_vec::<f32>()?[2] - 5.0).abs() < 1e-3);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the shapes or the devices disagree, if a value is not finite, or if a weight is negative. It also fails
/// if a batch element has fewer than four points with a weight above 0, has all of them on a line, or has no pose
/// that fits.
pub fn efficient_pnp<A: Data>(x: &A, y: &A, weights: Option<&A>) -> Result<PnpSolution<A>> {
    let [batch, len, _] = ensure_shape("x", x, axes!["N", "P", 3])?;
    let device = &x.location()?;
    let ones = A::from_array(&Array::full(&[batch, len], 1.0, device)?)?;
    let weights = weights.unwrap_or(&ones);
    ensure_shape("y", y, axes![batch, len, 2])?;
    ensure_shape("weights", weights, axes![batch, len])?;
    ensure_weights(weights)?;
    let (world_points, image_points, host_weights) = (doubles(x)?, doubles(y)?, doubles(weights)?);
    for (argument, values) in [("x", &world_points), ("y", &image_points)] {
        ensure!(values.iter().all(|value| value.is_finite()), argument, "must be finite");
    }

    // Solve each batch element on the host.
    let match_at = |at: usize| Match {
        world: nalgebra::Vector3::from_column_slice(&world_points[3 * at..][..3]),
        image: nalgebra::Vector2::from_column_slice(&image_points[2 * at..][..2]),
        weight: host_weights[at],
    };
    let mut poses = Vec::new();
    let mut responses = Vec::new();
    for element in 0..batch {
        let rows = element * len..(element + 1) * len;
        let matches = Vec::from_iter(rows.map(match_at).filter(|pair| pair.weight > 0.0));
        let pose = epnp::solve(&matches)
            .map_err(|problem| Error::invalid("x", format_args!("element {element} {problem}")))?;
        poses.extend(pose.rotation.iter().chain(&pose.translation));
        responses.extend(&pose.response(&matches));
    }
    let poses = upload(poses, &[batch, 12], device)?;
    let responses = upload(responses, &[batch, 36], device)?;

    // Attach the gradients on the device.
    let args = ReprojectionSlopesArgs { poses: &poses, x, y, weights, len };
    let [slopes, errors] = args.call(device, batch * len).run_all([&[batch, 6], &[batch, len]])?;
    let args = FollowBestPoseArgs { poses: &poses, responses: &responses, slopes: &slopes };
    let [rotation, translation] = args.call(device, batch).run_all([&[batch, 3, 3], &[batch, 3]])?;

    let x_cam = x.matmul(&rotation)?.add(&translation.reshape(&[batch, 1, 3])?)?;
    let mean_errors = errors.as_array()?.sum_axis(1)?.div(&weights.as_array()?.sum_axis(1)?)?;
    Ok(PnpSolution { rotation, translation, x_cam, err_2d: A::from_array(&mean_errors)? })
}
