//! The distorted lens, and cameras that are given as matrices.

use ferro3d::glam::{DVec3, Mat4, Vec3, Vec4};
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::scenes::at_origin;

const SIZE: ImageSize = ImageSize { width: 640, height: 480 };
const COEFFICIENTS: [f32; 8] = [-0.21, 0.06, 0.004, -0.007, 0.01, 0.05, -0.02, 0.003];

/// A camera whose world space is OpenCV's view space.
fn opencv_camera(coefficients: &Array) -> Result<Cameras> {
    let device = coefficients.device();
    let matrix = |values: [f32; 9]| Array::from_slice(&values, &[1, 3, 3], device);
    let rotation = matrix([1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0])?;
    let camera_matrix = matrix([500.0, 0.0, 310.0, 0.0, 520.0, 250.0, 0.0, 0.0, 1.0])?;
    Cameras::from_opencv(
        &rotation,
        &Array::zeros(&[1, 3], device)?,
        &camera_matrix,
        &[SIZE],
        PixelCenter::Half,
    )?
    .with_opencv_distortion(coefficients)
}

/// OpenCV's formula for where a point of its view space lands on the plane at depth 1.
pub fn distort(point: DVec3, [k1, k2, p1, p2, k3, k4, k5, k6]: [f64; 8]) -> [f64; 2] {
    let [x, y] = [point.x / point.z, point.y / point.z];
    let r2 = x * x + y * y;
    let scale = (1.0 + k1 * r2 + k2 * r2.powi(2) + k3 * r2.powi(3))
        / (1.0 + k4 * r2 + k5 * r2.powi(2) + k6 * r2.powi(3));
    [
        x * scale + 2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x),
        y * scale + p1 * (r2 + 2.0 * y * y) + 2.0 * p2 * x * y,
    ]
}

/// Points in front of a camera at the origin, the first of them on its axis.
fn points_ahead(device: &Device) -> Result<Array> {
    let around = random(&mut seeded(0), &[40, 3], -1.0, 1.0, device)?;
    Array::concat(&[&Array::zeros(&[1, 3], device)?, &around], 0)?
        .add(&Array::from_rows(&[[0.0, 0.0, 2.5]], device)?)
}

#[apply(device_test!)]
fn a_distorted_lens_follows_opencvs_formula(device: &Device) -> Outcome {
    let points = points_ahead(device)?;
    for count in [4, 5, 8] {
        let all: [f32; 8] = std::array::from_fn(|at| if at < count { COEFFICIENTS[at] } else { 0.0 });
        let cameras = opencv_camera(&Array::from_slice(&all[..count], &[1, count], device)?)?;
        let mut expected = Vec::new();
        for point in points.to_rows::<f32, 3>()? {
            let [x, y] = distort(Vec3::from(point).as_dvec3(), all.map(f64::from));
            expected.extend([(500.0 * x + 310.0) as f32, (520.0 * y + 250.0) as f32, point[2].recip()]);
        }
        assert_close(&cameras.transform_points_screen(&points, &[SIZE])?, &expected, 1e-4);
        assert_close(&cameras.to_opencv(&[SIZE], PixelCenter::Half)?.dist_coeffs.ok_or("none")?, &all, 0.0);
    }

    let cameras = opencv_camera(&Array::from_rows(&[COEFFICIENTS], device)?)?;
    assert_fails(cameras.projection_matrix(), "a distorted lens in NDC, which no matrix describes");
    assert_fails(cameras.with_opencv_distortion(&Array::zeros(&[1, 12], device)?), "expected 4, 5 or 8");
    let by_angle = cameras.with_lens(FovPerspective::default())?;
    assert_fails(by_angle.with_opencv_distortion(&Array::zeros(&[1, 4], device)?), "calibrated perspective");
    Ok(())
}

#[apply(device_test!)]
fn a_distorted_lens_has_gradients_both_ways(device: &Device) -> Outcome {
    let coefficients = Array::from_rows(&[COEFFICIENTS], device)?;
    let cameras = opencv_camera(&coefficients)?;
    let points = points_ahead(device)?;
    let ndc = cameras.transform_points_ndc(&points)?.reshape(points.shape())?;
    let xy_depth = Array::concat(&[&ndc.narrow(1, 0, 2)?, &points.narrow(1, 2, 1)?], 1)?;
    check_gradient(&points, 1e-2, |points| cameras.transform_points_ndc(points))?;
    check_gradient(&xy_depth, 1e-2, |xy_depth| cameras.unproject_points_ndc(xy_depth))?;
    check_gradient(&coefficients, 1e-2, |values| opencv_camera(values)?.transform_points_ndc(&points))?;
    check_gradient(&coefficients, 1e-2, |values| opencv_camera(values)?.unproject_points_ndc(&xy_depth))
}

#[apply(device_test!)]
fn a_point_far_off_the_axis_is_not_folded_back_into_the_image(device: &Device) -> Outcome {
    // The polynomial r (1 - r²/4) is 0 again at a radius of 2.
    let cameras = at_origin(
        Distorted::new(2.0, [0.0; 2]).with_radial_params([-0.25, 0.0, 0.0, 0.0, 0.0, 0.0]),
        device,
    )?;
    let points =
        Array::from_rows(&Vec::from_iter((0..60).map(|step| [0.1 * step as f32, 0.0, 1.0])), device)?;
    let projected = cameras.transform_points_ndc(&points)?.to_rows::<f32, 3>()?;
    assert!(projected.is_sorted_by(|near, far| near[0] < far[0]));
    assert!((projected[10][0] - 1.5).abs() < 1e-5);
    Ok(())
}

#[apply(device_test!)]
fn a_distorted_lens_draws_meshes_and_points_where_it_projects(device: &Device) -> Outcome {
    // A slope of 1 lands at 0.78 in NDC, which is the centre of column 4 of 41.
    let lens = Distorted::new(1.0, [0.0; 2]).with_radial_params([-0.22, 0.0, 0.0, 0.0, 0.0, 0.0]);
    let cameras = at_origin(lens, device)?;
    let covered = |ids: Array| -> Result<Vec<usize>> {
        let ids = ids.to_vec::<i32>()?;
        Ok((0..ids.len()).filter(|&pixel| ids[pixel] >= 0).collect())
    };
    let ball = ico_sphere(1, device)?.scale_verts(0.02)?.offset_verts([1.0, 0.0, 1.0])?;
    assert_eq!(covered(MeshRasterizer::new(41).rasterize(&ball, &cameras)?.pix_to_face()?)?, [20 * 41 + 4]);

    let point = Pointclouds::new(&Array::from_rows(&[[1.0, 0.0, 1.0]], device)?)?;
    let rasterizer = PointsRasterizer::new(PointsRasterizationSettings::new(41).with_points_per_pixel(1));
    assert_eq!(covered(rasterizer.rasterize(&point, &cameras)?.idx()?)?, [20 * 41 + 4]);
    Ok(())
}

#[apply(device_test!)]
fn a_lens_comes_back_from_its_matrix(device: &Device) -> Outcome {
    let points = random(&mut seeded(1), &[9, 3], -1.0, 1.0, device)?;
    let lenses: [Lens; 4] = [
        FovPerspective::default().with_fov(vec![40.0, 70.0]).with_planes(0.5, 9.0).into(),
        FovOrthographic::default().with_extent([-3.0, -1.0], [1.0, 2.0]).into(),
        Calibrated::perspective([1.5, 2.0], [0.1, -0.2]).with_skew(0.1).into(),
        Calibrated::orthographic([1.5, 2.0], [0.1, -0.2]).with_skew(0.1).into(),
    ];
    let mut matrices = Vec::new();
    for lens in lenses {
        let cameras = Cameras::orbit(3.0, 10.0, vec![20.0, 80.0], device)?.with_lens(lens)?;
        let matrix = cameras.projection_matrix()?;
        let same = cameras.with_lens(Projective::from_matrix(&matrix)?)?;
        let expected = cameras.transform_points(&points)?.to_vec()?;
        assert_close(&same.transform_points(&points)?, &expected, 1e-6);
        assert_close(&same.get(1)?.transform_points(&points)?, &expected[27..], 1e-6);
        assert_fails(Projective::from_matrix(&cameras.full_projection_matrix()?), "include a pose");

        // Only the entries that are free may change, so the gradient is checked along those.
        let free = [[1.0, 0.0, 0.0, 0.0], [1.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
        let free = Array::from_rows(&free, device)?;
        check_gradient(&Array::zeros(&[2, 4, 4], device)?, 1e-2, |change| {
            cameras
                .with_lens(Projective::from_matrix(&matrix.add(&change.mul(&free)?)?)?)?
                .transform_points(&points)
        })?;
        matrices.push(matrix);
    }
    assert_fails(Projective::from_matrix(&Array::concat(&[&matrices[0], &matrices[1]], 0)?), "0 and 2 mix");
    Ok(())
}

#[apply(device_test!)]
fn opengl_cameras_put_points_where_its_viewport_does(device: &Device) -> Outcome {
    let rows = |rows: [[f32; 4]; 4]| Mat4::from_cols_array_2d(&rows).transpose();
    let array = |matrix: Mat4| Array::from_slice(&matrix.transpose().to_cols_array(), &[1, 4, 4], device);
    // These are `glFrustum(-1, 3, -2, 1, 2, 10)` and `glOrtho` with the same arguments.
    let frustum = rows([
        [1.0, 0.0, 0.5, 0.0],
        [0.0, 4.0 / 3.0, -1.0 / 3.0, 0.0],
        [0.0, 0.0, -1.5, -5.0],
        [0.0, 0.0, -1.0, 0.0],
    ]);
    let ortho = rows([
        [0.5, 0.0, 0.0, -0.5],
        [0.0, 2.0 / 3.0, 0.0, 1.0 / 3.0],
        [0.0, 0.0, -0.25, -1.5],
        [0.0, 0.0, 0.0, 1.0],
    ]);
    let view = Mat4::from_translation(Vec3::new(0.3, -0.2, -5.0))
        * Mat4::from_rotation_x(0.4)
        * Mat4::from_rotation_y(1.0);
    let points = random(&mut seeded(2), &[9, 3], -1.0, 1.0, device)?;

    for projection in [frustum, ortho] {
        let mut expected = Vec::new();
        for [x, y, z] in points.to_rows::<f32, 3>()? {
            let clip = projection * view * Vec4::new(x, y, z, 1.0);
            let ndc = clip / clip.w;
            expected.extend([320.0 * (1.0 + ndc.x), 240.0 * (1.0 - ndc.y), ndc.z]);
        }
        let cameras = Cameras::from_opengl(&array(view)?, &array(projection)?, &[SIZE])?;
        assert_close(&cameras.transform_points_screen(&points, &[SIZE])?, &expected, 1e-4);
        assert_fails(
            Cameras::from_opengl(&array(view)?, &array(projection.transpose())?, &[SIZE]),
            "transposed",
        );
    }
    assert_fails(
        Cameras::from_opengl(&array(view.transpose())?, &array(frustum)?, &[SIZE]),
        "view: matrix 0",
    );
    Ok(())
}
