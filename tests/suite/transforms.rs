//! Rotations where their formulas are singular, and against glam.

use std::f32::consts::{FRAC_PI_2, PI};

use ferro3d::glam::{Mat3, Mat4, Quat, Vec3};
use ferro3d::transforms::*;
use ferro3d::{Array, Data, Device, Rng};

use crate::Outcome;
use crate::checks::*;

#[apply(device_test!)]
fn exp_undoes_log_at_every_angle(device: &Device) -> Outcome {
    let axis = Vec3::new(0.48, -0.6, 0.64);
    let turns =
        [0.0, 1e-6, 0.19, 0.21, 0.39, 0.41, PI - 1e-6].map(|angle| Mat3::from_axis_angle(axis, angle));
    let rotations: Array = matrices_from_glam(
        &[&turns[..], &[Mat3::from_diagonal(Vec3::new(1.0, -1.0, -1.0))]].concat(),
        device,
    )?;
    let variable = rotations.tracked();
    let round_trip = so3_exp_map(&so3_log_map(&variable)?)?;
    assert_close(&round_trip, &rotations.to_vec()?, 1e-6);
    assert_finite(round_trip.sum()?.add(&so3_rotation_angle(&variable)?.sum()?)?.backward()?.of(&variable)?);

    let twists = Array::from_points(
        [0.0, 1e-6, 0.19, 0.21, 3.1].into_iter().flat_map(|angle| [Vec3::new(1.0, 2.0, -0.5), axis * angle]),
        device,
    )?
    .reshape(&[5, 6])?;
    assert_close(&se3_log_map(&se3_exp_map(&twists)?)?, &twists.to_vec()?, 2e-6);
    check_gradient(&twists, 1e-2, se3_exp_map)?;
    check_gradient(&se3_exp_map(&twists)?, 3e-3, se3_log_map)?;
    Ok(())
}

/// The recorded cases have no gradient to a matrix.
#[apply(device_test!)]
fn conversions_from_matrices_have_gradients(device: &Device) -> Outcome {
    let rotations: Array = random_rotations(30, &mut Rng::new(1), device)?;
    check_gradient(&rotations, 1e-3, matrix_to_quaternion)?;
    check_gradient(&rotations, 1e-3, matrix_to_axis_angle)?;
    check_gradient(&rotations, 1e-3, |a| so3_relative_angle(a, &rotations.narrow(0, 3, 1)?))?;
    for convention in ["YXZ", "ZXZ"] {
        check_gradient(&rotations, 1e-3, |matrix| matrix_to_euler_angles(matrix, convention))?;
    }
    Ok(())
}

#[apply(device_test!)]
fn euler_angles_survive_gimbal_lock(device: &Device) -> Outcome {
    let angles =
        Array::from_points([0.0, FRAC_PI_2, -FRAC_PI_2, PI].map(|middle| [0.7, middle, -1.9]), device)?;
    for convention in ["XYZ", "ZYX", "YZY", "YXY"] {
        let matrix = euler_angles_to_matrix(&angles, convention)?;
        assert_close(
            &euler_angles_to_matrix(&matrix_to_euler_angles(&matrix, convention)?, convention)?,
            &matrix.to_vec()?,
            1e-6,
        );
    }
    assert_fails(euler_angles_to_matrix(&angles, "XXY"), "convention");
    Ok(())
}

#[apply(device_test!)]
fn results_agree_with_glam_and_broadcast(device: &Device) -> Outcome {
    let turns = [Quat::from_rotation_x(0.4), Quat::from_axis_angle(Vec3::new(0.6, 0.0, 0.8), 2.5)];
    let points = [Vec3::X, Vec3::new(1.0, -2.0, 3.0), Vec3::NEG_Z];
    let (quaternions, cloud): (Array, _) =
        (quaternions_from_glam(&turns, device)?, Array::from_points(points, device)?);
    let want: Vec<f32> =
        turns.iter().flat_map(|turn| points.map(|point| *turn * point)).flat_map(<[f32; 3]>::from).collect();
    assert_close(&quaternion_apply(&quaternions.reshape(&[2, 1, 4])?, &cloud)?, &want, 1e-6);
    assert!(
        matrices_to_glam(&quaternion_to_matrix(&quaternions)?)?[1]
            .abs_diff_eq(Mat3::from_quat(turns[1]), 1e-6)
    );
    assert_eq!(quaternions_to_glam(&quaternions)?, turns);
    assert_fails(quaternion_apply(&quaternions, &cloud), "point: shape [3, 3] does not broadcast");
    assert_fails(quaternion_to_matrix(&cloud), "quaternions: expected a shape that ends in [4]");

    let chain: Transform3d = Transform3d::identity(device)?
        .scale(points[1])?
        .rotate_axis_angle([3.0, 0.0, 4.0], 2.5f32.to_degrees())?
        .translate(points[2])?;
    let matrix = Mat4::from_scale_rotation_translation(points[1], turns[1], points[2]);
    assert!(chain.to_glam()?[0].abs_diff_eq(matrix, 1e-5));
    let both = Transform3d::stack(&[chain.inverse()?, Transform3d::from_glam(&[matrix], device)?])?;
    assert_close(&both.get(1)?.compose(&both.get(0)?)?.transform_points(&cloud)?, &cloud.to_vec()?, 1e-5);
    Ok(())
}

#[apply(device_test!)]
fn random_rotations_are_uniform(device: &Device) -> Outcome {
    let quaternions: Array = random_quaternions(20_000, &mut Rng::new(2), device)?;
    assert_close(&quaternions.square()?.sum_axis(0)?.affine(1.0 / 20_000.0, 0.0)?, &[0.25; 4], 0.01);
    // The mean angle of a uniform rotation is pi / 2 + 2 / pi.
    assert_close(
        &so3_rotation_angle(&quaternion_to_matrix(&quaternions)?)?.mean()?,
        &[FRAC_PI_2 + 2.0 / PI],
        0.005,
    );
    Ok(())
}
