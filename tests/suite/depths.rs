//! Scenes that surround the camera, lie behind it, or are far away.

use ferro3d::glam::Mat3;
use ferro3d::*;

use crate::checks::*;
use crate::scenes::{at_origin, covering, quad, triangles};
use crate::{Outcome, harness};

/// A closed box of twelve faces around the origin.
fn room(half_side: f32, device: &Device) -> Result<Meshes> {
    let corners =
        (0..8).map(|at| [0, 1, 2].map(|axis| if at >> axis & 1 == 1 { half_side } else { -half_side }));
    let walls = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]];
    Meshes::from_triangles(corners, walls.map(|[a, b, c, d]| [[a, b, c], [a, c, d]]).as_flattened(), device)
}

fn opencv_lens(device: &Device) -> Result<Lens> {
    let matrix = Array::from_slice(&[10.0, 0.0, 12.0, 0.0, 10.0, 12.0, 0.0, 0.0, 1.0], &[1, 3, 3], device)?;
    let (rotation, tvec) =
        (transforms::matrices_from_glam(&[Mat3::IDENTITY], device)?, Array::zeros(&[1, 3], device)?);
    Ok(Cameras::from_opencv(&rotation, &tvec, &matrix, &[24.into()], PixelCenter::Half)?.lens().clone())
}

#[apply(device_test!)]
fn every_pixel_inside_a_room_shows_a_wall(device: &Device) -> Outcome {
    let rng = &mut seeded(0);
    for half_side in [0.05, 3.0, 3000.0] {
        let lenses: [(&str, Lens); 7] = [
            (
                "a field of view",
                FovPerspective::default().with_planes(0.1 * half_side, 9.0 * half_side).into(),
            ),
            ("a pinhole", Calibrated::perspective(0.7, [0.1, 0.0]).into()),
            ("OpenCV", opencv_lens(device)?),
            ("an affine camera", Calibrated::orthographic(4.0 / half_side, [0.0; 2]).into()),
            ("a box", FovOrthographic::default().with_scale([4.0 / half_side, 4.0 / half_side, 1.0]).into()),
            (
                "a barrel",
                Distorted::new(1.2, [0.0; 2]).with_radial_params([-0.2, 0.0, 0.0, 0.0, 0.0, 0.0]).into(),
            ),
            ("a fisheye", Fisheye::new(1.2, [0.0; 2]).into()),
        ];
        for (name, lens) in lenses {
            harness::at_case(format_args!("{name}, in a room of {half_side}"));
            let mut places =
                || Vec::from_iter((0..12).map(|_| [(); 3].map(|()| between(rng, -0.4, 0.4) * half_side)));
            let mut walls = room(half_side, device)?;
            // A fisheye bends lines only at their vertices.
            for _ in 0..if matches!(lens, Lens::Fisheye(_)) { 2 } else { 0 } {
                walls = SubdivideMeshes::new(&walls)?.apply(&walls)?;
            }
            let cameras = Cameras::look_at(&LookAt::from_eye(places()).with_at(places()), lens, device)?;
            let fragments = MeshRasterizer::new(24).rasterize(&walls, &cameras)?;
            let empty = fragments.zbuf().to_vec::<f32>()?.into_iter().filter(|&depth| depth <= 0.0).count();
            assert_eq!(empty, 0);
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn a_far_wall_keeps_its_colour_under_a_soft_shader(device: &Device) -> Outcome {
    let cameras = at_origin(opencv_lens(device)?, device)?;
    for depth in [50.0, 101.0, 800.0, 1000.0, 5e6] {
        let corners =
            [[-3.0, -2.0], [9.0, -2.0], [9.0, 9.0], [-3.0, 9.0]].map(|[x, y]| [x * depth, y * depth, depth]);
        let wall = quad(corners, [1.0, 0.0, 0.0], device)?;
        let image = MeshRenderer::new(2, SoftUnlitShader::default()).render(&wall, &cameras)?;
        assert_close(&image.narrow(3, 0, 3)?, &[1.0, 0.0, 0.0].repeat(4), 1e-5);
    }
    Ok(())
}

#[apply(device_test!)]
fn an_orthographic_lens_draws_from_a_near_plane_behind_it(device: &Device) -> Outcome {
    let cameras = at_origin(FovOrthographic::default().with_planes(-1.0, 1.0), device)?;
    for (depth, is_drawn) in [(0.5, true), (0.0, true), (-0.5, true), (-1.0, true), (-1.5, false)] {
        harness::at_case(depth);
        let fragments = MeshRasterizer::new(1).rasterize(&triangles(&covering(depth), device)?, &cameras)?;
        let cloud = Pointclouds::new(&Array::from_rows(&[[0.0, 0.0, depth]], device)?)?;
        let settings = PointsRasterizationSettings::new(1).with_points_per_pixel(1);
        let points = PointsRasterizer::new(settings).rasterize(&cloud, &cameras)?;
        for (ids, depths) in [(fragments.pix_to_face()?, fragments.zbuf()), (points.idx()?, points.zbuf())] {
            assert_eq!(ids.to_vec::<i32>()?, [if is_drawn { 0 } else { -1 }]);
            assert_close(depths, &[if is_drawn { depth } else { -1.0 }], 1e-6);
        }
    }
    let layers = triangles([covering(0.0), covering(-0.5)].as_flattened(), device)?;
    let rasterizer = MeshRasterizer::new(RasterizationSettings::new(1).with_faces_per_pixel(2));
    assert_eq!(rasterizer.rasterize(&layers, &cameras)?.pix_to_face()?.to_vec::<i32>()?, [1, 0]);
    Ok(())
}

#[apply(device_test!)]
fn points_and_spheres_have_a_depth_range(device: &Device) -> Outcome {
    let cloud = Pointclouds::new(&Array::from_rows(&[[0.0, 0.0, 1.0], [0.0, 0.0, 3.0]], device)?)?;
    let cloud = cloud.with_features(&Array::from_rows(&[[0.25], [0.75]], device)?)?;
    let cameras = at_origin(FovPerspective::default().with_planes(0.1, 10.0), device)?;
    for (near, far, shown) in [(0.0, 2.0, 0), (2.0, f32::INFINITY, 1)] {
        let settings =
            PointsRasterizationSettings::new(1).with_points_per_pixel(2).with_depth_range(near, far);
        assert_eq!(
            PointsRasterizer::new(settings).rasterize(&cloud, &cameras)?.idx()?.to_vec::<i32>()?,
            [shown, -1]
        );
        let blend = BlendParams::default().with_background_color([0.0; 1].as_slice());
        let spheres = SphereRenderer::new(1).with_depth_range(near, far).with_blend_params(blend);
        assert_close(&spheres.render(&cloud, &cameras)?, &[0.25 + 0.5 * shown as f32], 1e-5);
    }
    Ok(())
}

/// The sides of a floor that reaches behind the camera are cut far outside the image.
#[apply(device_test!)]
fn distances_to_sides_do_not_depend_on_how_near_the_cut_is(device: &Device) -> Outcome {
    let cameras = at_origin(Calibrated::perspective(1.0, [0.0; 2]), device)?;
    let settings = RasterizationSettings::new(16).with_blur_radius(0.05);
    for corners in [
        [[0.3, -1.0, 4.0], [1.1, -1.0, -2.0], [-0.9, -1.2, -3.0]],
        [[0.3, -1.0, -4.0], [1.1, -1.0, 5.0], [-0.9, -1.2, 3.0]],
    ] {
        let floor = triangles(&corners, device)?;
        let distances =
            |settings| MeshRasterizer::new(settings).rasterize(&floor, &cameras)?.dists().to_vec::<f32>();
        let (nearest, plain) =
            (distances(settings.clone())?, distances(settings.clone().with_z_clip_value(0.1))?);
        assert!(plain.iter().filter(|&&distance| distance != -1.0).count() > 20);
        assert_close(&Array::from_slice(&nearest, &[256], device)?, &plain, 1e-5);
    }
    Ok(())
}
