//! Aligning points and cameras, and finding poses.

use ferro3d::transforms::so3_exp_map;
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

fn similarity(turn: [f32; 3], shift: [f32; 3], scale: f32, device: &Device) -> Result<SimilarityTransform> {
    SimilarityTransform::new(
        &so3_exp_map(&Array::from_rows(&[turn], device)?)?,
        &Array::from_rows(&[shift], device)?,
        &Array::full(&[1], scale, device)?,
    )
}

fn images(view: &Array) -> Result<Array> {
    view.narrow(2, 0, 2)?.div(&view.narrow(2, 2, 1)?)
}

#[apply(device_test!)]
fn points_that_fix_no_rotation_still_align(device: &Device) -> Outcome {
    let (moved, options) = (
        similarity([0.3, -1.0, 0.5], [1.0, 2.0, 3.0], 2.0, device)?,
        AlignmentOptions::default().with_estimate_scale(true),
    );
    let line = Array::from_points((0..5).map(|at| [at as f32, 2.0 * at as f32, 0.0]), device)?
        .reshape(&[1, 5, 3])?;
    for x in
        [line.tracked(), line.affine(0.0, 1.0)?.tracked(), ico_sphere(0, device)?.verts_padded()?.tracked()]
    {
        let y = moved.transform_points(&x.detach())?;
        let found = corresponding_points_alignment_with(&x, &y, None, &options)?;
        assert_close(&found.transform_points(&x)?, &y.to_vec()?, 1e-4);
        assert_finite(found.rotation.sum()?.add(&found.scale)?.backward()?.of(&x)?);
    }
    let nothing =
        corresponding_points_alignment_with(&line, &line, Some(&Array::zeros(&[1, 5], device)?), &options)?;
    assert_finite(&nothing.transform_points(&line)?);
    assert_fails(
        corresponding_points_alignment_with(&line, (&line, &[3]), None, &options),
        "has [3] points, but x has [5]",
    );
    assert_fails(
        corresponding_points_alignment_with(
            &line,
            &line,
            Some(&Array::full(&[1, 5], -1.0, device)?),
            &options,
        ),
        "at least 0",
    );
    Ok(())
}

#[apply(device_test!)]
fn icp_follows_its_first_guess_and_has_gradients(device: &Device) -> Outcome {
    let x = random(&mut seeded(110), &[1, 200, 3], -1.0, 1.0, device)?;
    let y = similarity([0.0, 2.5, 0.0], [4.0, 0.0, 0.0], 1.0, device)?.transform_points(&x)?;
    let guess = similarity([0.05, 2.4, 0.0], [4.1, 0.0, 0.0], 1.0, device)?;
    let run = |x: &Array, steps| {
        iterative_closest_point_with(
            x,
            &y,
            &IcpOptions::default().with_init_transform(&guess).with_max_iterations(steps),
        )
    };
    let found = run(&x, 100)?;
    assert!(found.converged && found.rmse.item()? < 1e-5 && !run(&x, 1)?.converged);
    assert_close(&found.points, &y.to_vec()?, 1e-5);
    assert_close(&found.history[found.history.len() - 1].transform_points(&x)?, &y.to_vec()?, 1e-5);
    check_gradient(&x, 5e-3, |x| Ok(run(x, 100)?.points))?;
    assert_fails(iterative_closest_point((&x, &[0]), &y), "x: element 0 has no points");
    Ok(())
}

#[apply(device_test!)]
fn cameras_align_to_those_of_a_moved_world(device: &Device) -> Outcome {
    let target: Cameras = Cameras::orbit(
        vec![2.0, 3.0, 4.0, 2.5],
        vec![10.0, 50.0, -20.0, 0.0],
        vec![0.0, 100.0, 200.0, 270.0],
        device,
    )?;
    let world = similarity([0.4, 0.2, -1.0], [1.0, -2.0, 0.5], 1.0, device)?;
    let rotation = Array::concat(&[&world.rotation; 4], 0)?.matmul(target.rotation())?;
    let shifts = target.rotation().mul(&world.translation.reshape(&[3, 1])?)?.sum_axis(1)?;
    let translation = shifts.add(target.translation())?.affine(0.4, 0.0)?;
    for mode in [CameraAlignment::Extrinsics, CameraAlignment::Centers] {
        let align = |translation: &Array| {
            corresponding_cameras_alignment_with(
                &target.with_pose(&rotation, translation)?,
                &target,
                &CameraAlignmentOptions::default().with_mode(mode),
            )
        };
        assert_close(&align(&translation)?.centers()?, &target.centers()?.to_vec()?, 1e-4);
        assert_close(align(&translation)?.rotation(), &target.rotation().to_vec()?, 1e-5);
        check_gradient(&translation, 3e-3, |translation| align(translation)?.centers())?;
        assert_finite(
            corresponding_cameras_alignment_with(
                &target.get(0)?,
                &target.get(1)?,
                &CameraAlignmentOptions::default().with_mode(mode),
            )?
            .translation(),
        );
    }
    Ok(())
}

#[apply(device_test!)]
fn poses_are_found_from_few_or_flat_points_and_follow_them(device: &Device) -> Outcome {
    let (rng, pose) = (&mut seeded(111), similarity([0.5, -2.0, 0.3], [0.2, -0.1, 4.0], 1.0, device)?);
    for (count, thickness) in [(4, 1.0), (5, 1.0), (4, 0.0), (12, 0.0), (12, 1e-3)] {
        let x = random(rng, &[1, count, 3], -1.0, 1.0, device)?
            .mul(&Array::from_rows(&[[1.0, 1.0, thickness]], device)?)?;
        let view = pose.transform_points(&x)?;
        let found = efficient_pnp(&x, &images(&view)?, None)?;
        assert_close(&found.x_cam, &view.to_vec()?, 1e-3);
        assert_close(&found.err_2d, &[0.0], 1e-5);
    }
    let x = random(rng, &[1, 10, 3], -1.0, 1.0, device)?;
    let y = images(&pose.transform_points(&x)?)?.add(&random(rng, &[1, 10, 2], -0.03, 0.03, device)?)?;
    check_gradient(&x, 2e-3, |x| Ok(efficient_pnp(x, &y, None)?.x_cam))?;
    check_gradient(&y, 4e-4, |y| Ok(efficient_pnp(&x, y, None)?.rotation))?;
    assert_fails(
        efficient_pnp(&x.narrow(1, 0, 3)?, &y.narrow(1, 0, 3)?, None),
        "element 0 has fewer than 4 points",
    );
    assert_fails(
        efficient_pnp(&x.mul(&Array::from_rows(&[[1.0, 0.0, 0.0]], device)?)?, &y, None),
        "on one line",
    );
    Ok(())
}

#[apply(device_test!)]
fn a_cloud_that_icp_has_shrunk_to_a_speck_is_no_fit(device: &Device) -> Outcome {
    let cloud = random(&mut seeded(90), &[300, 3], -1.0, 1.0, device)?;
    let options = IcpOptions::default().with_alignment(AlignmentOptions::default().with_estimate_scale(true));
    for distance in [0.02, 3.0, 10.0, 1000.0] {
        let solution = iterative_closest_point_with(&cloud.affine(1.0, distance)?, &cloud, &options)?;
        let scale = solution.transform.scale.item()?;
        assert_eq!(
            solution.converged,
            (scale - 1.0).abs() < 1e-3,
            "from {distance} away, the scale is {scale}"
        );
        assert_eq!(solution.converged, distance < 1.0);
    }
    Ok(())
}

#[apply(device_test!)]
fn frusta_overlap_boxes_and_each_other(device: &Device) -> Outcome {
    // A solid whose square section has the half side `near` at z = 0, and `far` at z = 1.
    let solid = |near: f32, far: f32| {
        [(near, 0.0), (far, 1.0)]
            .map(|(half, z)| [[-half, -half, z], [half, -half, z], [half, half, z], [-half, half, z]])
    };
    let solids = [solid(1.0, 2.0), solid(2.0, 1.0), solid(1.5, 1.5)];
    let solids = Array::from_rows(solids.as_flattened().as_flattened(), device)?.reshape(&[3, 8, 3])?;
    let overlap = box3d_overlap(&solids.narrow(0, 0, 1)?, &solids)?;

    // The section is 4 s², so a part that grows from s = a to b at a slope of 1 has the volume 4 (b³ - a³) / 3.
    let (whole, half) = (28.0 / 3.0, 9.5 / 3.0);
    assert_close(&overlap.vol, &[whole, 2.0 * half, half + 4.5], 1e-6);
    assert_close(&overlap.iou.narrow(1, 0, 2)?, &[1.0, half / (whole - half)], 1e-6);
    Ok(())
}

#[apply(device_test!)]
fn a_similarity_moves_clouds_and_turns_their_normals(device: &Device) -> Outcome {
    let quarter_turns = [[0.0, 0.0, std::f32::consts::FRAC_PI_2], [0.0, 0.0, 0.0]];
    let transform = SimilarityTransform::new(
        &so3_exp_map(&Array::from_rows(&quarter_turns, device)?)?,
        &Array::from_rows(&[[0.0, 0.0, 5.0], [1.0, 0.0, 0.0]], device)?,
        &Array::from_slice(&[2.0f32, 3.0], &[2], device)?,
    )?;
    let one = Pointclouds::new(&Array::from_rows(&[[1.0, 0.0, 0.0]], device)?)?;
    let two = Pointclouds::new(&Array::from_rows(&[[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]], device)?)?;
    let clouds = join_pointclouds_as_batch(&[one.clone(), two])?;

    // The rotation is for row vectors, so it takes x to -y.
    let moved = transform.transform_clouds(&clouds.with_normals(clouds.points_packed())?)?;
    assert_close(moved.points_packed(), &[0.0, -2.0, 5.0, 1.0, 3.0, 0.0, 1.0, 0.0, 3.0], 1e-5);
    let normals = moved.normals_packed().ok_or("the normals were lost")?;
    assert_close(normals, &[0.0, -1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0], 1e-5);
    assert_fails(transform.transform_clouds(&one), "rotation");

    check_gradient(&transform.rotation, 1e-2, |rotation| {
        let turned = SimilarityTransform::new(rotation, &transform.translation, &transform.scale)?;
        let again = turned.transform_clouds(&moved)?;
        again.points_packed().add(again.normals_packed().expect("the clouds have normals"))
    })
}
