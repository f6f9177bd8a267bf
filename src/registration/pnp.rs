//! Camera poses from points and their images, with gradients by the implicit function theorem.

use super::epnp::{self, Match};
use super::points::ensure_weights;
use super::{doubles, upload};
use crate::array::{Array, Data, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::{Error, Result};

/// The rows of a rotation, and then the translation.
fn rows_of(poses: Table<Float, 12>, element: Int) -> [Vector3<Float>; 4] {
    let pose = poses.row(element);
    [0, 3, 6, 9].map(|at| Vector3::new(pose[at], pose[at + 1], pose[at + 2]))
}

/// Half the gradient of the error with respect to a turn and a shift in view space. At the best pose it is 0.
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
    let [seen_u, seen_v] = [view.x, view.y].map(|value| value.div_or_zero(view.z));
    let [gap_u, gap_v] = [seen_u - y[0], seen_v - y[1]];

    let shift = Vector3::new(gap_u, gap_v, -(gap_u * seen_u + gap_v * seen_v)) * weights.div_or_zero(view.z);
    let turn = view.cross(shift);
    out.accumulate("slopes", &[(element, [turn.x, turn.y, turn.z, shift.x, shift.y, shift.z])]);
    out.store("errors", [Vector3::new(gap_u, gap_v, 0.0.into()).length() * weights]);
}

/// The poses as they are, with the gradient of the step that keeps them the best.
#[apply(differentiable!)]
fn follow_best_pose(
    out: &mut Outputs,
    #[constant] poses: Table<Float, 12>,
    #[constant] responses: [Float; 36],
    slopes: [Float; 6],
) {
    let rows = rows_of(poses, element_index());
    let change = slopes.map(|slope| slope - slope.detach());
    let step = |axis: usize| {
        (0..6).fold(Float::from(0.0), |sum, column| sum + responses[6 * column + axis] * change[column])
    };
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
    /// `[N]`: the weighted mean distance from their images to `y`, without a gradient.
    pub err_2d: A,
}

/// The poses from which points `x [N, P, 3]` are seen at `y [N, P, 2]`, where an image is `(X / Z, Y / Z)`.
///
/// EPnP gives a start, from which the squared errors in the image, times `weights [N, P]`, are minimised
/// on the host, over the poses that have every point in front. Points may lie in a plane.
/// Fewer than four with a weight, or all on a line, are an error.
pub fn efficient_pnp<A: Data>(x: &A, y: &A, weights: Option<&A>) -> Result<PnpSolution<A>> {
    let [batch, len, _] = ensure_shape("x", x, axes!["N", "P", 3])?;
    let device = &x.location()?;
    let ones = A::from_array(&Array::full(&[batch, len], 1.0, device)?)?;
    let weights = weights.unwrap_or(&ones);
    ensure_shape("y", y, axes![batch, len, 2])?;
    ensure_shape("weights", weights, axes![batch, len])?;
    ensure_weights(weights)?;
    let (worlds, images, shares) = (doubles(x)?, doubles(y)?, doubles(weights)?);
    for (argument, values) in [("x", &worlds), ("y", &images)] {
        ensure!(values.iter().all(|value| value.is_finite()), argument, "must be finite");
    }

    let (mut poses, mut responses) = (Vec::new(), Vec::new());
    for element in 0..batch {
        let matches = (element * len..(element + 1) * len).filter(|&at| shares[at] > 0.0).map(|at| Match {
            world: nalgebra::Vector3::from_column_slice(&worlds[3 * at..][..3]),
            image: nalgebra::Vector2::from_column_slice(&images[2 * at..][..2]),
            weight: shares[at],
        });
        let matches = Vec::from_iter(matches);
        let pose = epnp::solve(&matches)
            .map_err(|problem| Error::invalid("x", format_args!("element {element} {problem}")))?;
        poses.extend(pose.rotation.iter().chain(&pose.translation));
        responses.extend(&pose.response(&matches));
    }
    let (poses, responses) = (upload(poses, &[batch, 12], device)?, upload(responses, &[batch, 36], device)?);

    let args = ReprojectionSlopesArgs { poses: &poses, x, y, weights, len };
    let [slopes, errors] = args.call(device, batch * len).run_all([&[batch, 6], &[batch, len]])?;
    let args = FollowBestPoseArgs { poses: &poses, responses: &responses, slopes: &slopes };
    let [rotation, translation] = args.call(device, batch).run_all([&[batch, 3, 3], &[batch, 3]])?;
    let x_cam = x.matmul(&rotation)?.add(&translation.reshape(&[batch, 1, 3])?)?;
    let err_2d = A::from_array(&errors.as_array()?.sum_axis(1)?.div(&weights.as_array()?.sum_axis(1)?)?)?;
    Ok(PnpSolution { rotation, translation, x_cam, err_2d })
}
