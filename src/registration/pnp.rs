//! Camera poses from points and their images, with gradients by the implicit function theorem.

use super::epnp::{self, Match};
use super::points::ensure_weights;
use super::{doubles, upload};
use crate::array::{Array, Data, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Int, Table, formula};
use crate::math::{Real, Vector3};
use crate::{Error, Result};

/// The rows of a rotation, and then the translation.
fn rows_of(poses: Table<Float, 12>, element: Int) -> [Vector3<Float>; 4] {
    let pose = poses.row(element);
    [0, 3, 6, 9].map(|at| Vector3::new(pose[at], pose[at + 1], pose[at + 2]))
}

formula! {
    /// Half the gradient of the error with respect to a turn and a shift in view space. At the best pose it is 0.
    static ERROR_SLOPES = differentiable("reprojection_slopes", |f| {
        let element = f.element() / f.uniform::<Int>("len");
        let [x, y, z, translation] = rows_of(f.table("poses"), element);
        let (view, [u, v], [weight]) = (Vector3::blend([x, y, z], f.input("x")) + translation, f.input::<Float, 2>("y"), f.input::<Float, 1>("weights"));
        let (seen_u, seen_v) = (view.x.div_or_zero(view.z), view.y.div_or_zero(view.z));
        let (gap_u, gap_v) = (seen_u - u, seen_v - v);
        let pull = Vector3::new(gap_u, gap_v, -(gap_u * seen_u + gap_v * seen_v)) * weight.div_or_zero(view.z);
        let turn = view.cross(pull);
        f.accumulate("slopes", &[(element, [turn.x, turn.y, turn.z, pull.x, pull.y, pull.z])]);
        f.output("errors", [Vector3::new(gap_u, gap_v, 0.0.into()).length() * weight]);
    });
}

formula! {
    /// The poses as they are, with the gradient of the step that keeps them the best.
    static FOLLOW = differentiable("follow_best_pose", |f| {
        let (rows, response) = (rows_of(f.table("poses"), f.element()), f.input::<Float, 36>("responses"));
        let change = f.input::<Float, 6>("slopes").map(|slope| slope - slope.detach());
        let step = |axis: usize| (0..6).fold(Float::from(0.0), |sum, column| sum + response[6 * column + axis] * change[column]);
        let [x, y, z, translation] = rows.map(|row| row + Vector3::from([0, 1, 2].map(step)).cross(row));
        f.output::<_, 9>("rotation", std::array::from_fn(|at| [x, y, z][at / 3].to_array()[at % 3]));
        f.output("translation", (translation + [3, 4, 5].map(step).into()).to_array());
    });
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
    let ([batch, len, _], device) = (ensure_shape("x", x, ["N", "P", "3"])?, &x.location()?);
    let ([n, p], ones) =
        ([batch, len].map(|len| len.to_string()), A::from_array(&Array::full(&[batch, len], 1.0, device)?)?);
    let weights = weights.unwrap_or(&ones);
    ensure_shape("y", y, [&n, &p, "2"])?;
    ensure_shape("weights", weights, [&n, &p])?;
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

    let call = ERROR_SLOPES.call(device, batch * len).int("len", len).constant("poses", &poses);
    let [slopes, errors] =
        call.data("x", x).data("y", y).data("weights", weights).run_all([&[batch, 6], &[batch, len]])?;
    let call = FOLLOW.call(device, batch).constant("poses", &poses).constant("responses", &responses);
    let [rotation, translation] = call.data("slopes", &slopes).run_all([&[batch, 3, 3], &[batch, 3]])?;
    let x_cam = x.matmul(&rotation)?.add(&translation.reshape(&[batch, 1, 3])?)?;
    let err_2d = A::from_array(&errors.as_array()?.sum_axis(1)?.div(&weights.as_array()?.sum_axis(1)?)?)?;
    Ok(PnpSolution { rotation, translation, x_cam, err_2d })
}
