//! Pixel conventions, degenerate poses, and the gradients that no recorded case has.

use ferro3d::glam::Mat3;
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

fn opencv(
    focal: f32,
    [cx, cy]: [f32; 2],
    size: ImageSize,
    center: PixelCenter,
    device: &Device,
) -> Result<Cameras> {
    let matrix = |values: [f32; 9]| Array::from_slice(&values, &[1, 3, 3], device);
    let (rotation, intrinsics) =
        (matrix(Mat3::IDENTITY.to_cols_array())?, matrix([focal, 0.0, cx, 0.0, focal, cy, 0.0, 0.0, 1.0])?);
    Cameras::from_opencv(&rotation, &Array::zeros(&[1, 3], device)?, &intrinsics, &[size], center)
}

/// The columns and rows that a small square around `center` covers.
fn marked_pixels(
    [x, y, z]: [f32; 3],
    half_side: f32,
    cameras: &Cameras,
    size: ImageSize,
) -> Result<Vec<[usize; 2]>> {
    let corners = [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]]
        .map(|[u, v]: [f32; 2]| [x + u * half_side, y + v * half_side, z]);
    let marker = Meshes::from_triangles(corners, &[[0, 1, 2], [0, 2, 3]], cameras.device())?;
    let faces = MeshRasterizer::new(size).rasterize(&marker, cameras)?.pix_to_face()?.to_vec::<i32>()?;
    Ok((0..faces.len()).filter(|&at| faces[at] >= 0).map(|at| [at % size.width, at / size.width]).collect())
}

#[apply(device_test!)]
fn the_pixel_center_is_an_explicit_choice(device: &Device) -> Outcome {
    let (size, on_axis) = (ImageSize::from(5), [0.0, 0.0, 1.0]);
    let integer = opencv(100.0, [2.0, 2.0], size, PixelCenter::Integer, device)?;
    assert_eq!(marked_pixels(on_axis, 0.006, &integer, size)?, [[2, 2]]);
    let half = opencv(100.0, [2.0, 2.0], size, PixelCenter::Half, device)?;
    assert_eq!(marked_pixels(on_axis, 0.006, &half, size)?, [[1, 1], [2, 1], [1, 2], [2, 2]]);
    let back = integer.to_opencv(&[size], PixelCenter::Integer)?;
    assert_close(&back.camera_matrix, &[100.0, 0.0, 2.0, 0.0, 100.0, 2.0, 0.0, 0.0, 1.0], 1e-6);
    Ok(())
}

#[apply(device_test!)]
fn projection_and_render_agree(device: &Device) -> Outcome {
    let (size, point) = (ImageSize { width: 640, height: 480 }, [0.5, 0.25, 5.0]);
    let cameras = opencv(500.0, [320.0, 240.0], size, PixelCenter::Half, device)?;
    let screen = cameras.transform_points_screen(&Array::from_rows(&[point], device)?, &[size])?;
    assert_close(&screen.narrow(2, 0, 2)?, &[370.0, 265.0], 1e-6);
    assert_eq!(marked_pixels(point, 0.01, &cameras, size)?, [[369, 264], [370, 264], [369, 265], [370, 265]]);
    let cameras = opencv(500.0, [320.0, 240.0], size, PixelCenter::Integer, device)?;
    assert_eq!(marked_pixels(point, 0.002, &cameras, size)?, [[370, 265]]);
    Ok(())
}

#[apply(device_test!)]
fn looking_along_up_gives_a_rotation(device: &Device) -> Outcome {
    let pose = |view: LookAt| look_at_view_transform(&view, device);
    let eyes =
        Array::from_rows(&[[0.0, 3.0, 0.0], [0.0, -3.0, 0.0], [0.0; 3], [1e-7, 3.0, 0.0]], device)?.tracked();
    let (rotations, _) = pose(LookAt::from_eye(&eyes))?;
    let (sideways, _) = pose(LookAt::from_eye([0.0, 0.0, 2.0]).with_up(vec![[0.0, 0.0, 1.0], [0.0; 3]]))?;
    for matrix in [rotations.to_vec()?, sideways.to_vec()?].concat().chunks(9).map(Mat3::from_cols_slice) {
        assert!(
            (matrix * matrix.transpose()).abs_diff_eq(Mat3::IDENTITY, 1e-6) && matrix.determinant() > 0.0,
            "{matrix}"
        );
    }
    assert_finite(rotations.sum()?.backward()?.of(&eyes)?);

    // The fallback is the limit of the poses around it.
    assert_close(
        &rotations.narrow(0, 0, 2)?,
        &pose(LookAt::from_angles(3.0, vec![89.99, -89.99], 0.0))?.0.to_vec()?,
        1e-3,
    );
    assert_close(
        &pose(LookAt::from_angles(3.0, 90.0, 40.0))?.0,
        &pose(LookAt::from_angles(3.0, 89.99, 40.0))?.0.to_vec()?,
        1e-3,
    );
    Ok(())
}

#[apply(device_test!)]
fn every_field_has_a_gradient(device: &Device) -> Outcome {
    let rng = &mut seeded(1);
    let (cameras, sizes) =
        (Cameras::orbit(3.0, 20.0, vec![10.0, 200.0], device)?, [ImageSize { width: 60, height: 40 }]);
    let (points, values) =
        (random(rng, &[10, 3], 0.5, 1.0, device)?, random(rng, &[2, 9], 1.0, 2.0, device)?);
    let lenses: [fn(&Array) -> Result<Lens>; 4] = [
        |v| {
            Ok(FovPerspective::default()
                .with_fov(&v.narrow(1, 0, 1)?.affine(30.0, 0.0)?)
                .with_aspect_ratio(&v.narrow(1, 1, 1)?)
                .with_planes(&v.narrow(1, 2, 1)?, &v.narrow(1, 3, 1)?.affine(4.0, 0.0)?)
                .into())
        },
        |v| {
            Ok(FovOrthographic::default()
                .with_extent(&v.narrow(1, 0, 2)?.affine(-1.0, 0.0)?, &v.narrow(1, 2, 2)?)
                .with_scale(&v.narrow(1, 4, 3)?)
                .with_planes(&v.narrow(1, 7, 1)?, 9.0)
                .into())
        },
        |v| Ok(Calibrated::perspective(&v.narrow(1, 0, 1)?, &v.narrow(1, 2, 2)?).into()),
        |v| Ok(Calibrated::orthographic(&v.narrow(1, 0, 2)?, &v.narrow(1, 2, 2)?).into()),
    ];
    for lens in lenses {
        check_gradient(&values, 1e-2, |values| cameras.with_lens(lens(values)?)?.transform_points(&points))?;
        check_gradient(&values, 1e-2, |values| cameras.with_lens(lens(values)?)?.unproject_points(&points))?;
        check_gradient(&values, 1e-2, |values| cameras.with_lens(lens(values)?)?.full_projection_matrix())?;
    }
    check_gradient(cameras.rotation(), 1e-3, |rotation| {
        cameras.with_pose(rotation, cameras.translation())?.unproject_points(&points)
    })?;
    check_gradient(cameras.rotation(), 1e-3, |rotation| {
        let OpenCvCameras { rotation, tvec, camera_matrix, .. } =
            cameras.with_pose(rotation, cameras.translation())?.to_opencv(&sizes, PixelCenter::Half)?;
        Cameras::from_opencv(&rotation, &tvec, &camera_matrix, &sizes, PixelCenter::Half)?
            .transform_points_ndc(&points)
    })?;
    Ok(())
}

#[apply(device_test!)]
fn cameras_move_between_devices_with_their_lens(device: &Device) -> Outcome {
    let cpu = Device::cpu();
    let (fov, points) = (Array::full(&[2], 40.0, &cpu)?, random(&mut seeded(2), &[5, 3], -1.0, 1.0, &cpu)?);
    let cameras =
        Cameras::orbit(3.0, 10.0, 20.0, &cpu)?.with_lens(FovPerspective::default().with_fov(&fov))?;
    let moved = cameras.to_device(device)?.convert::<Array>()?;
    assert_close(
        &moved.transform_points(&points.to_device(device)?)?,
        &cameras.transform_points(&points)?.to_vec()?,
        1e-5,
    );
    Ok(())
}

#[apply(device_test!)]
fn a_fisheye_inverts_itself_and_has_gradients(device: &Device) -> Outcome {
    let rng = &mut seeded(3);
    let fields = random(rng, &[2, 16], -0.02, 0.02, device)?;
    let cameras = |fields: &Array| {
        let field = |start, len| fields.narrow(1, start, len);
        let lens =
            Fisheye::new(&field(0, 2)?.affine(1.0, 0.8)?, &field(2, 2)?).with_radial_params(&field(4, 6)?);
        Cameras::orbit(3.0, 0.0, vec![0.0, 40.0], device)?
            .with_lens(lens.with_tangential_params(&field(10, 2)?).with_thin_prism_params(&field(12, 4)?))
    };
    // The first point is on both axes.
    let points =
        Array::concat(&[&Array::zeros(&[1, 3], device)?, &random(rng, &[30, 3], -1.0, 1.0, device)?], 0)?;
    let (fisheye, depths) =
        (cameras(&fields)?, cameras(&fields)?.transform_points_view(&points)?.narrow(2, 2, 1)?);
    let xy_depth = Array::concat(&[&fisheye.transform_points(&points)?.narrow(2, 0, 2)?, &depths], 2)?;
    assert_close(&fisheye.unproject_points(&xy_depth)?, &points.to_vec()?.repeat(2), 1e-5);
    check_gradient(&fields, 2e-3, |fields| cameras(fields)?.transform_points_screen(&points, &[2.into()]))?;
    check_gradient(&fields, 2e-3, |fields| cameras(fields)?.unproject_points(&xy_depth))?;
    check_gradient(&xy_depth, 2e-3, |xy_depth| fisheye.unproject_points(xy_depth))?;
    let axis = Array::zeros(&[1, 3], device)?;
    check_gradient(&axis, 1e-2, |point| fisheye.transform_points(point))?;
    assert_fails(fisheye.projection_matrix(), "fisheye");
    assert_eq!(fisheye.world_to_view_matrix()?.shape(), [2, 4, 4]);
    Ok(())
}

#[apply(device_test!)]
fn a_fisheye_draws_meshes_and_points_where_it_projects(device: &Device) -> Outcome {
    let cameras = crate::scenes::at_origin(Fisheye::new(0.7, [0.0; 2]), device)?;
    // 80 degrees to the left is 0.977 in NDC, which is the first of 41 columns.
    let (sin, cos) = 80f32.to_radians().sin_cos();
    let ball = ico_sphere(1, device)?.scale_verts(0.02)?.offset_verts([sin, 0.0, cos])?;
    let covered = |ids: Array| -> Result<Vec<usize>> {
        Ok(ids
            .to_vec::<i32>()?
            .iter()
            .enumerate()
            .filter(|pixel| *pixel.1 >= 0)
            .map(|pixel| pixel.0)
            .collect())
    };
    assert_eq!(covered(MeshRasterizer::new(41).rasterize(&ball, &cameras)?.pix_to_face()?)?, [20 * 41]);
    let (point, settings) = (
        Pointclouds::new(&Array::from_rows(&[[sin, 0.0, cos]], device)?)?,
        PointsRasterizationSettings::new(41).with_points_per_pixel(1),
    );
    assert_eq!(covered(PointsRasterizer::new(settings).rasterize(&point, &cameras)?.idx()?)?, [20 * 41]);
    Ok(())
}

#[apply(device_test!)]
fn joined_and_selected_cameras_project_as_before(device: &Device) -> Outcome {
    let (points, values) = (
        random(&mut seeded(4), &[6, 3], -1.0, 1.0, device)?,
        Array::from_slice(&[0.9, 1.3], &[2, 1], device)?,
    );
    let sizes = [ImageSize { width: 40, height: 30 }, 20.into()];
    let lenses = |values: &Array| -> Result<[[Lens; 2]; 5]> {
        Ok([
            [
                FovPerspective::default().with_fov(&values.affine(40.0, 0.0)?).into(),
                FovPerspective::default().with_planes(0.5, 9.0).into(),
            ],
            [
                FovOrthographic::default().with_planes(values, 7.0).into(),
                FovOrthographic::default().with_scale([2.0; 3]).into(),
            ],
            [
                Calibrated::perspective(values, [9.0; 2]).in_pixels(&sizes).into(),
                Calibrated::perspective([20.0, 30.0], [5.0; 2]).in_pixels(&sizes[1..]).into(),
            ],
            [
                Distorted::new(values, [9.0; 2]).with_tangential_params([0.01; 2]).in_pixels(&sizes).into(),
                Distorted::new(20.0, [5.0; 2]).with_radial_params([0.05; 6]).in_pixels(&sizes[1..]).into(),
            ],
            [
                Fisheye::new(values, [0.1; 2]).into(),
                Fisheye::new(1.0, [0.0; 2]).with_radial_params([0.05; 6]).into(),
            ],
        ])
    };
    for kind in 0..5 {
        let parts = |values: &Array| -> Result<[Cameras; 2]> {
            let [first, second] = lenses(values)?[kind].clone();
            Ok([
                Cameras::orbit(3.0, 10.0, 20.0, device)?.with_lens(first)?,
                Cameras::orbit(4.0, 0.0, vec![50.0, 90.0, 170.0], device)?.with_lens(second)?,
            ])
        };
        let picked = |values: &Array| {
            join_cameras_as_batch(&parts(values)?)?.select(&[4, 1])?.transform_points_ndc(&points)
        };
        let [first, second] = parts(&values)?.map(|cameras| cameras.transform_points_ndc(&points));
        assert_close(
            &picked(&values)?,
            &[second?.narrow(0, 2, 1)?.to_vec()?, first?.narrow(0, 1, 1)?.to_vec()?].concat(),
            1e-6,
        );
        check_gradient(&values, 1e-2, picked)?;
    }
    let cameras: Cameras = Cameras::orbit(3.0, 0.0, 0.0, device)?;
    assert_fails(cameras.get(1), "1 is outside a batch of 1");
    assert_fails(
        join_cameras_as_batch(&[cameras.with_lens(Fisheye::new(1.0, [0.0; 2]))?, cameras]),
        "batch 1 has a FovPerspective lens, but batch 0 has a fisheye lens",
    );
    Ok(())
}

#[apply(device_test!)]
fn rotating_on_the_spot_turns_the_view_and_keeps_the_center(device: &Device) -> Outcome {
    let cameras: Cameras = Cameras::orbit(3.0, 20.0, vec![10.0, 80.0], device)?;
    let (angles, points) =
        (Array::from_rows(&[[0.1, 0.4, -0.2]], device)?, random(&mut seeded(5), &[4, 3], -1.0, 1.0, device)?);
    let turned = |angles: &Array| cameras.rotate_on_spot(&transforms::axis_angle_to_matrix(angles)?);
    assert_close(&turned(&angles)?.centers()?, &cameras.centers()?.to_vec()?, 1e-5);
    let turn = ferro3d::glam::Quat::from_scaled_axis([0.1, 0.4, -0.2].into());
    let want = cameras
        .transform_points_view(&points)?
        .to_rows::<f32, 3>()?
        .into_iter()
        .flat_map(|point| (turn * ferro3d::glam::Vec3::from(point)).to_array());
    assert_close(&turned(&angles)?.transform_points_view(&points)?, &Vec::from_iter(want), 1e-5);
    check_gradient(&angles, 2e-3, |angles| turned(angles)?.transform_points(&points))?;
    Ok(())
}

#[apply(device_test!)]
fn bad_cameras_are_named(device: &Device) -> Outcome {
    let cameras: Cameras = Cameras::orbit(3.0, 0.0, vec![0.0, 90.0], device)?;
    assert_fails(
        <Cameras>::orbit(vec![1.0; 3], 0.0, vec![0.0; 2], device),
        "azimuth: has batch size 2, but distance has 3",
    );
    assert_fails(<Cameras>::orbit(f32::NAN, 0.0, 0.0, device), "distance: must be finite");
    assert_fails(cameras.with_lens(FovPerspective::default().with_fov(180.0)), "fov");
    assert_fails(
        cameras.with_lens(FovPerspective::default().with_planes(2.0, 1.0)),
        "znear: must be below zfar",
    );
    assert_fails(
        cameras.with_lens(Calibrated::perspective(1.0, 0.0)),
        "principal_point: expected shape [2] or [N, 2]",
    );
    assert_fails(cameras.transform_points(&Array::zeros(&[3, 1, 3], device)?), "points: has batch size 3");
    assert_fails(
        cameras.with_lens(FovOrthographic::default())?.to_opencv(&[8.into()], PixelCenter::Half),
        "have a FovOrthographic lens",
    );
    let transposed = Array::from_slice(&[9.0, 0.0, 0.0, 0.0, 9.0, 0.0, 4.0, 4.0, 1.0], &[1, 3, 3], device)?;
    assert_fails(
        Cameras::from_opencv(
            cameras.rotation(),
            cameras.translation(),
            &transposed,
            &[8.into()],
            PixelCenter::Half,
        ),
        "camera_matrix",
    );
    Ok(())
}
