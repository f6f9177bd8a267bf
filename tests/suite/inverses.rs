//! Seeded round trips through everything that has an inverse.

use ferro3d::glam::{Mat3, Quat, Vec3};
use ferro3d::transforms::*;
use ferro3d::*;

use crate::checks::*;
use crate::scenes::at_origin;
use crate::{Outcome, harness};

const SIZE: ImageSize = ImageSize { width: 640, height: 480 };

/// A point at each degree from the axis up to `widest`, but for those nearly in the camera's plane.
fn points_at_every_angle(rng: &mut fastrand::Rng, widest: u32) -> Vec<[f32; 3]> {
    let mut point = |degrees: u32| {
        let (sin, cos) = (degrees as f32).to_radians().sin_cos();
        let (turn, distance) = (between(rng, 0.0, 6.3), between(rng, 0.5, 20.0));
        (Vec3::new(sin * turn.cos(), sin * turn.sin(), cos) * distance).to_array()
    };
    (0..=widest).filter(|degrees| degrees.abs_diff(90) > 3).map(&mut point).collect()
}

/// Each lens, with the widest angle up to which it is one to one.
fn lenses(rng: &mut fastrand::Rng) -> Vec<(&'static str, Lens, u32)> {
    let mut pair = |low, high| [between(rng, low, high), between(rng, low, high)];
    let (focal, center) = (pair(0.5, 2.0), pair(-0.3, 0.3));
    let fisheye = |radial: [f32; 6]| Fisheye::new(focal, center).with_radial_params(radial);
    let in_pixels =
        Calibrated::perspective(pair(300.0, 600.0), pair(200.0, 300.0)).with_skew(5.0).in_pixels(&[SIZE]);
    let distorted = fisheye([0.02, -0.003, 0.0, 0.0, 0.0, 0.0]).with_tangential_params(pair(-0.003, 0.003));
    let opencv = |radial: [f32; 6]| Distorted::new(focal, center).with_radial_params(radial);
    let rational =
        Distorted::new(500.0, [300.0, 250.0]).with_radial_params([0.5, 0.1, 0.002, 0.8, 0.2, 0.01]);
    vec![
        ("a field of view", FovPerspective::default().with_fov(75.0).with_aspect_ratio(1.3).into(), 180),
        ("a box", FovOrthographic::default().with_extent(pair(-3.0, -1.0), pair(1.0, 2.0)).into(), 180),
        ("a pinhole", Calibrated::perspective(focal, center).with_skew(0.1).into(), 180),
        ("a pinhole in pixels", in_pixels.into(), 180),
        ("an affine camera", Calibrated::orthographic(focal, center).with_skew(-0.2).into(), 180),
        ("a pincushion", opencv([0.1, 0.02, 0.001, 0.0, 0.0, 0.0]).into(), 70),
        (
            "a barrel that folds back",
            opencv([-0.3, 0.02, 0.0, 0.0, 0.0, 0.0]).with_tangential_params([0.004, -0.002]).into(),
            180,
        ),
        (
            "a rational distortion",
            rational.with_tangential_params([0.001, 0.0005]).in_pixels(&[SIZE]).into(),
            180,
        ),
        ("an ideal fisheye", fisheye([0.0; 6]).into(), 175),
        ("a steep fisheye", fisheye([0.1, 0.0, 0.0, 0.0, 0.0, 0.02]).into(), 120),
        ("a fisheye that folds back", fisheye([-0.1, 0.0, 0.0, 0.0, 0.0, 0.0]).into(), 85),
        (
            "a fisheye with every term",
            distorted.with_thin_prism_params([0.002, -0.001, 0.001, 0.0005]).into(),
            110,
        ),
    ]
}

#[track_caller]
fn assert_same_points(got: &Array, want: &[[f32; 3]], tolerance: f32) -> Outcome {
    let got = got.to_rows::<f32, 3>()?;
    assert_eq!(got.len(), want.len());
    for (got, want) in got.into_iter().map(Vec3::from).zip(want.iter().copied().map(Vec3::from)) {
        assert!(got.distance(want) <= tolerance * (1.0 + want.length()), "{got} is not {want}");
    }
    Ok(())
}

fn with_depths(projected: &Array, in_view: &Array) -> Result<Array> {
    Array::concat(&[&projected.reshape(in_view.shape())?.narrow(1, 0, 2)?, &in_view.narrow(1, 2, 1)?], 1)
}

#[apply(device_test!)]
fn every_lens_unprojects_what_it_projects(device: &Device) -> Outcome {
    let rng = &mut seeded(0);
    for (name, lens, widest) in lenses(rng) {
        harness::at_case(name);
        let cameras = Cameras::orbit(2.0, between(rng, -80.0, 80.0), between(rng, 0.0, 360.0), device)?
            .with_lens(lens)?;
        let in_view = points_at_every_angle(rng, widest);
        let view = Array::from_rows(&in_view, device)?;
        let world =
            Transform3d::from_matrix(&cameras.world_to_view_matrix()?)?.inverse()?.transform_points(&view)?;
        assert_same_points(&cameras.transform_points_view(&world)?, &in_view, 1e-5)?;

        let own = with_depths(&cameras.transform_points(&world)?, &view)?;
        assert_same_points(&cameras.unproject_points_to_view(&own)?, &in_view, 1e-4)?;
        assert_same_points(&cameras.unproject_points(&own)?, &world.to_rows()?, 1e-4)?;
        let ndc = with_depths(&cameras.transform_points_ndc(&world)?, &view)?;
        assert_same_points(&cameras.unproject_points_ndc(&ndc)?, &world.to_rows()?, 1e-4)?;

        let screen = cameras.transform_points_screen(&world, &[SIZE])?;
        let unprojected = cameras.unproject_points_screen(&with_depths(&screen, &view)?, &[SIZE])?;
        assert_same_points(&unprojected, &world.to_rows()?, 2e-4)?;
        let screen = screen.to_rows::<f32, 3>()?;
        let to_ndc = |[x, y, _]: &[f32; 3]| [(320.0 - x) / 240.0, (240.0 - y) / 240.0, 0.0];
        let from_screen = Array::from_rows(&Vec::from_iter(screen.iter().map(to_ndc)), device)?;
        assert_same_points(
            &cameras.unproject_points_ndc(&with_depths(&from_screen, &view)?)?,
            &world.to_rows()?,
            2e-4,
        )?;
    }
    Ok(())
}

#[apply(device_test!)]
fn the_ray_of_a_pixel_goes_through_the_point_that_it_shows(device: &Device) -> Outcome {
    let rng = &mut seeded(1);
    for (name, lens, widest) in lenses(rng) {
        harness::at_case(name);
        // Only a fisheye sees behind itself.
        let widest = if matches!(lens, Lens::Fisheye(_)) { widest } else { widest.min(85) };
        let cameras = at_origin(lens, device)?;
        for point in points_at_every_angle(rng, widest).into_iter().step_by(8) {
            let ndc = cameras.transform_points_ndc(&Array::from_rows(&[point], device)?)?.to_vec::<f32>()?;
            let (xy, length) = ([ndc[0], ndc[1]], point[2].abs());
            let rays = Raysampler::grid(1, xy, xy)
                .with_steps(1, length, length)
                .sample(&cameras, &mut Rng::new(0))?;
            assert_same_points(&rays.points()?, &[point], 2e-4)?;
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn a_camera_matrix_may_have_skew(device: &Device) -> Outcome {
    let matrix = [500.0, 5.0, 320.0, 0.0, 500.0, 240.0, 0.0, 0.0, 1.0];
    let (rotation, tvec) =
        (matrices_from_glam::<Array>(&[Mat3::IDENTITY], device)?, Array::zeros(&[1, 3], device)?);
    let camera_matrix = Array::from_slice(&matrix, &[1, 3, 3], device)?;
    let cameras = Cameras::from_opencv(&rotation, &tvec, &camera_matrix, &[SIZE], PixelCenter::Half)?;
    let pixel = cameras.transform_points_screen(&Array::from_rows(&[[0.5, 1.0, 5.0]], device)?, &[SIZE])?;
    assert_close(&pixel.reshape(&[3])?.narrow(0, 0, 2)?, &[371.0, 340.0], 1e-6);
    assert_close(&cameras.to_opencv(&[SIZE], PixelCenter::Half)?.camera_matrix, &matrix, 1e-5);
    Ok(())
}

#[apply(device_test!)]
fn rotations_come_back_from_every_form(device: &Device) -> Outcome {
    use std::f32::consts::{FRAC_PI_2, PI};
    let rng = &mut seeded(2);
    let mut rotations = Vec::new();
    for angle in [0.0, 1e-6, 1e-3, 0.7, FRAC_PI_2, 2.5, PI - 1e-3, PI - 1e-6, PI] {
        let random_axes = [(); 8].map(|()| Vec3::from([(); 3].map(|()| between(rng, -1.0, 1.0))).normalize());
        rotations
            .extend(Vec3::AXES.into_iter().chain(random_axes).map(|axis| Mat3::from_axis_angle(axis, angle)));
    }
    // With a middle angle of 0 or a right angle, Euler angles lose a degree of freedom.
    for middle in
        [Mat3::from_rotation_x, Mat3::from_rotation_y, Mat3::from_rotation_z].map(|turn| turn(FRAC_PI_2))
    {
        rotations.extend([Mat3::from_rotation_x(0.4) * middle, middle * Mat3::from_rotation_z(0.9)]);
    }
    let matrices = matrices_from_glam::<Array>(&rotations, device)?;
    let check = |name: &str, back: Array| -> Outcome {
        harness::at_case(name);
        assert_close(&back, &matrices.to_vec()?, 1e-5);
        Ok(())
    };
    check("quaternions", quaternion_to_matrix(&matrix_to_quaternion(&matrices)?)?)?;
    check("axis and angle", axis_angle_to_matrix(&matrix_to_axis_angle(&matrices)?)?)?;
    check("so3", so3_exp_map(&so3_log_map(&matrices)?)?)?;
    check("6d", rotation_6d_to_matrix(&matrix_to_rotation_6d(&matrices)?)?)?;
    for order in ["XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX", "XYX", "XZX", "YXY", "YZY", "ZXZ", "ZYZ"] {
        check(order, euler_angles_to_matrix(&matrix_to_euler_angles(&matrices, order)?, order)?)?;
    }
    harness::at_case("se3");
    let poses = Transform3d::identity(device)?.rotate(&matrices)?.translate([0.3, -1.0, 2.0])?;
    assert_close(&se3_exp_map(&se3_log_map(poses.matrix())?)?, &poses.matrix().to_vec()?, 1e-5);
    Ok(())
}

/// Asserts that each solved pose has every point in front, and fits no worse than `true_errors` says the true one does.
fn assert_good_poses(world: &Array, image: &Array, true_errors: &[f32]) -> Outcome {
    let points = world.shape()[1];
    let (in_view, image) =
        (efficient_pnp(world, image, None)?.x_cam.to_rows::<f32, 3>()?, image.to_rows::<f32, 2>()?);
    for (pose, (in_view, image)) in in_view.chunks(points).zip(image.chunks(points)).enumerate() {
        assert!(in_view.iter().all(|point| point[2] > 0.0), "pose {pose} is behind the camera");
        let gap = |([x, y, z], [u, v]): (&[f32; 3], &[f32; 2])| (x / z - u).powi(2) + (y / z - v).powi(2);
        let error = in_view.iter().zip(image).map(gap).sum::<f32>().sqrt();
        assert!(
            error <= true_errors[pose] + 2e-6,
            "pose {pose} is off by {error}, and the true one {}",
            true_errors[pose]
        );
    }
    Ok(())
}

#[apply(device_test!)]
fn four_flat_points_are_put_in_front_of_the_camera(device: &Device) -> Outcome {
    let world =
        [[-0.3445, 0.2512, 0.0], [-0.6764, -0.7798, 0.0], [-0.1494, 0.8943, 0.0], [-0.6210, -0.3833, 0.0]];
    let image = [[-0.04057, -0.03869], [-0.15163, 0.10647], [0.02857, -0.13110], [-0.11088, 0.06105]];
    let [world, image] = [
        Array::from_rows(&world, device)?.reshape(&[1, 4, 3])?,
        Array::from_rows(&image, device)?.reshape(&[1, 4, 2])?,
    ];
    assert_good_poses(&world, &image, &[5e-3])
}

#[apply(host_test!)]
fn random_poses_come_back_through_pnp() -> Outcome {
    const POSES: usize = 420;
    let (rng, cpu) = (&mut seeded(3), &Device::cpu());
    for kind in 0..12 {
        let (points, thickness, noise) = (4 + kind % 3, [0.0, 1.0][kind / 3 % 2], [0.0, 2e-3][kind / 6]);
        harness::at_case(format_args!("{points} points, {thickness} thick, with noise of {noise}"));
        let (mut world, mut image, mut true_errors) = (Vec::new(), Vec::new(), vec![0.0f32; POSES]);
        for true_error in &mut true_errors {
            let mut any = || between(rng, -1.0, 1.0);
            let rotation = Quat::from_xyzw(any(), any(), any(), any()).normalize();
            let translation = Vec3::new(any(), any(), 6.0 + 3.0 * any());
            for _ in 0..points {
                let (point, error) =
                    (Vec3::new(any(), any(), thickness * any()), [noise * any(), noise * any()]);
                let in_view = rotation * point + translation;
                world.extend(point.to_array());
                image.extend([in_view.x / in_view.z + error[0], in_view.y / in_view.z + error[1]]);
                *true_error = true_error.hypot(error[0].hypot(error[1]));
            }
        }
        let world = Array::from_slice(&world, &[POSES, points, 3], cpu)?;
        assert_good_poses(&world, &Array::from_slice(&image, &[POSES, points, 2], cpu)?, &true_errors)?;
    }
    Ok(())
}
