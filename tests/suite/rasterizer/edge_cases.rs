//! Small inputs on which other rasterizers have failed their users.

use ferro3d::glam::Vec3;
use ferro3d::*;

use super::{Oracle, all_values};
use crate::Outcome;
use crate::checks::*;
use crate::scenes::{at_origin, covering, triangles};

fn ids(fragments: &Fragments) -> Result<Vec<i32>> {
    fragments.pix_to_face()?.to_vec()
}

/// A grid of squares over NDC -1 to 1, each cut along one of its diagonals.
fn grid(cells: u32, depth: f32, device: &Device) -> Result<Meshes> {
    let place = |step: u32| 2.0 * step as f32 / cells as f32 - 1.0;
    let verts = (0..(cells + 1).pow(2)).map(|at| [place(at % (cells + 1)), place(at / (cells + 1)), depth]);
    let faces = (0..cells * cells).flat_map(|cell| {
        let a = cell / cells * (cells + 1) + cell % cells;
        let [b, c, d] = [a + 1, a + cells + 2, a + cells + 1];
        if cell % 3 == 0 { [[a, b, c], [a, d, c]] } else { [[b, c, d], [b, d, a]] }
    });
    Meshes::from_triangles(verts, &faces.collect::<Vec<_>>(), device)
}

#[apply(device_test!)]
fn a_dense_sphere_in_ten_pixels_loses_no_face(device: &Device) -> Outcome {
    let sphere = ico_sphere(6, device)?;
    let stretch = Array::from_rows(&[[10.0 / 512.0, 10.0 / 512.0, 1.0]], device)?;
    let sphere = sphere.with_verts(&sphere.verts_packed().mul(&stretch)?)?.offset_verts([3e-4, 7e-4, 3.0])?;
    assert_eq!(sphere.num_faces_per_mesh(), [81_920]);
    let near_center = |place: usize| (250..262).contains(&place);
    for layers in [1, 2] {
        let fragments = Oracle::new(512, layers)
            .check_where(&sphere, |column, row| near_center(column) && near_center(row))?;
        let covered = ids(&fragments)?.into_iter().filter(|&face| face >= 0).count();
        assert!((74 * layers..=83 * layers).contains(&covered), "{covered}");
    }
    Ok(())
}

#[apply(device_test!)]
fn an_edge_on_face_is_dropped_with_finite_gradients(device: &Device) -> Outcome {
    let mesh =
        triangles(&[[[0.0, 0.0, 2.0], [0.5, 0.3, 2.0], [0.0, 0.0, 2.1]], covering(5.0)].concat(), device)?;
    let verts = mesh.verts_packed().tracked();
    let rasterizer = MeshRasterizer::new(RasterizationSettings::new(32).with_blur_radius(0.01));
    let fragments =
        rasterizer.rasterize(&mesh.with_verts(&verts)?, &at_origin(FovOrthographic::default(), device)?)?;
    assert_eq!(ids(&fragments)?, [1; 1024]);
    assert_finite(all_values(&fragments)?.sum()?.backward()?.of(&verts)?);
    Ok(())
}

#[apply(device_test!)]
fn a_vanishing_perspective_denominator_stays_finite(device: &Device) -> Outcome {
    // 1 / z falls from 1 at y = -0.5 to 0.1 at y = 0.4, so it is zero on the top row, y = 0.5.
    let mesh = triangles(&[[-0.9, -0.5, 1.0], [0.9, -0.5, 1.0], [0.4, 0.4, 10.0]], device)?;
    let verts = mesh.verts_packed().tracked();
    for clip in [false, true] {
        let settings = Oracle { blur: 0.05, perspective: true, clip, ..Oracle::new(2, 1) }.settings();
        let fragments = rasterize_meshes(&mesh.with_verts(&verts)?, &settings)?;
        assert_eq!(ids(&fragments)?[0], 0);
        assert_finite(&all_values(&fragments)?);
        assert_finite(all_values(&fragments)?.sum()?.backward()?.of(&verts)?);
    }
    Ok(())
}

#[apply(device_test!)]
fn a_floor_under_the_camera_is_cut_at_the_near_plane(device: &Device) -> Outcome {
    const SIDE: usize = 48;
    const HEIGHT: f32 = 0.2;
    let cameras = at_origin(FovPerspective::default(), device)?;
    // With two cells a side, some vertices are exactly in the camera's plane.
    for cells in [1, 2] {
        let square = grid(cells, 0.0, device)?;
        let corners = square
            .verts_packed()
            .to_rows::<f32, 3>()?
            .into_iter()
            .map(|[x, y, _]| [5.0 * x, -HEIGHT, 5.0 * y]);
        let floor = square.with_verts(&Array::from_points(corners, device)?)?;
        let rasterizer = MeshRasterizer::new(RasterizationSettings::new(SIDE).with_faces_per_pixel(2));
        let fragments = rasterizer.rasterize(&floor, &cameras)?;
        let (faces, depths) = (ids(&fragments)?, fragments.zbuf().to_vec::<f32>()?);
        let points =
            fragments.interpolate_vertex_attributes(&floor, floor.verts_packed())?.to_rows::<f32, 3>()?;
        for pixel in 0..SIDE * SIDE {
            let slope = |place: usize| (SIDE as f32 - 1.0 - 2.0 * place as f32) / SIDE as f32 / 3f32.sqrt();
            let ray = Vec3::new(slope(pixel % SIDE), slope(pixel / SIDE), 1.0);
            let point = ray * (-HEIGHT / ray.y);
            assert_eq!(
                (faces[2 * pixel] >= 0, faces[2 * pixel + 1]),
                ((0.5..5.0).contains(&point.z), -1),
                "{point}"
            );
            if faces[2 * pixel] >= 0 {
                assert!(
                    point.abs_diff_eq(points[2 * pixel].into(), 1e-4)
                        && (depths[2 * pixel] - point.z).abs() < 1e-4,
                    "{point}"
                );
            }
        }
        check_gradient(floor.verts_packed(), 1e-3, |verts| {
            all_values(&rasterizer.rasterize(&floor.with_verts(verts)?, &cameras)?)
        })?;
    }
    Ok(())
}

#[apply(device_test!)]
fn a_depth_range_drops_what_is_outside_it(device: &Device) -> Outcome {
    let mesh = triangles(&[0.5, 2.0, 20.0].map(covering).concat(), device)?;
    for (layers, all, kept) in [(1, &[0][..], &[1][..]), (3, &[0, 1, 2], &[1, -1, -1])] {
        let settings = RasterizationSettings::new(1).with_faces_per_pixel(layers);
        assert_eq!(ids(&rasterize_meshes(&mesh, &settings)?)?, all);
        assert_eq!(ids(&rasterize_meshes(&mesh, &settings.with_depth_range(1.0, 10.0))?)?, kept);
    }
    Ok(())
}

#[apply(device_test!)]
fn culling_keeps_faces_that_reach_into_the_image(device: &Device) -> Outcome {
    let partly_outside = [[2.0, 2.0, 2.0], [-0.5, 0.0, 2.0], [0.0, -0.5, 2.0]];
    // On a wide image, NDC goes on beyond 1.
    let beyond_one = [[-1.2, 0.9, 2.0], [-1.9, 0.1, 2.0], [-1.3, -0.8, 2.0]];
    let fragments = Oracle::new(ImageSize { width: 64, height: 31 }, 1)
        .check(&triangles(&[partly_outside, beyond_one].concat(), device)?)?;
    assert!(ids(&fragments)?.contains(&0) && ids(&fragments)?.contains(&1));
    Ok(())
}

#[apply(device_test!)]
fn pixels_on_shared_edges_and_vertices_get_one_fragment(device: &Device) -> Outcome {
    // One cell puts pixel centres on its diagonal. Twice as many cells as pixels put them on vertices.
    for (cells, side) in [(1, 8), (1, 15), (16, 8), (30, 15), (7, 21)] {
        let mesh = grid(cells, 2.0, device)?;
        let both = ids(&rasterize_meshes(&mesh, &RasterizationSettings::new(side).with_faces_per_pixel(2))?)?;
        assert!(both.chunks(2).all(|layers| layers[0] >= 0 && layers[1] == -1), "{cells} cells: {both:?}");
        assert!(ids(&rasterize_meshes(&mesh, &side.into())?)?.iter().all(|&face| face >= 0));
    }
    Ok(())
}

#[apply(device_test!)]
fn the_top_and_left_edges_own_their_pixels(device: &Device) -> Outcome {
    // The square's sides run through the centres of the outer pixels.
    let square = grid(1, 2.0, device)?.scale_verts(0.75)?;
    let covered: Vec<bool> =
        ids(&rasterize_meshes(&square, &4.into())?)?.into_iter().map(|face| face >= 0).collect();
    assert_eq!(covered, Vec::from_iter((0..16).map(|pixel| pixel % 4 < 3 && pixel / 4 < 3)));
    Ok(())
}

#[apply(device_test!)]
fn a_scaled_scene_gives_the_same_picture(device: &Device) -> Outcome {
    let draw = |scale: f32| -> Result<(Fragments, Array)> {
        let mesh = torus(0.3, 0.8, 12, 24, device)?.scale_verts(scale)?;
        let cameras = Cameras::orbit(1.3 * scale, 55.0, 33.0, device)?
            .with_lens(FovPerspective::default().with_planes(scale, 100.0 * scale))?;
        let fragments = MeshRasterizer::new(64).rasterize(&mesh, &cameras)?;
        let shader = HardPhongShader::default().with_lights(Lights::point([scale, 2.0 * scale, scale]));
        let image = shader.shade(&fragments, &mesh, &cameras)?;
        Ok((fragments, image))
    };
    let (fragments, image) = draw(1.0)?;
    for scale in [1e-6, 1e6] {
        let (scaled, scaled_image) = draw(scale)?;
        assert_eq!(ids(&scaled)?, ids(&fragments)?);
        assert_close(&scaled_image, &image.to_vec()?, 1e-4);
        let sums: Vec<f32> =
            ids(&scaled)?.into_iter().map(|face| if face < 0 { -3.0 } else { 1.0 }).collect();
        assert_close(&scaled.bary_coords().sum_axis(4)?, &sums, 1e-6);
    }
    Ok(())
}

#[apply(device_test!)]
fn layers_have_no_cap_and_ties_go_to_the_lowest_index(device: &Device) -> Outcome {
    // Pairs of faces share a depth but not a shape, and later pairs are nearer.
    let face = |index: i32| {
        covering(150.1 - (index / 2) as f32).map(|[x, y, z]| [x * (1.0 + index as f32 / 7.0), y, z])
    };
    let mesh = triangles(&(0..200).flat_map(face).collect::<Vec<_>>(), device)?;
    let order: Vec<i32> = (0..100).rev().flat_map(|pair| [2 * pair, 2 * pair + 1]).chain([-1]).collect();
    for layers in [1, 201] {
        let settings =
            RasterizationSettings::new(5).with_faces_per_pixel(layers).with_perspective_correct(true);
        assert_eq!(ids(&rasterize_meshes(&mesh, &settings)?)?, order[..layers].repeat(25));
    }
    Ok(())
}

/// Its barycentrics are over lavapipe's limit for one binding.
#[apply(device_test!)]
fn half_a_million_faces_fill_4096_squared(device: &Device) -> Outcome {
    let mesh = grid(500, 2.0, device)?;
    let fragments = rasterize_meshes(&mesh, &4096.into())?;
    for (pixel, face) in fragments.pix_to_face()?.values::<i32>()?.iter().enumerate() {
        let cell = |place: usize| (8191 - 2 * place) * 500 / 8192;
        assert_eq!(*face as usize / 2, cell(pixel / 4096) * 500 + cell(pixel % 4096), "pixel {pixel}");
    }
    assert_close(&fragments.bary_coords().narrow(1, 4090, 6)?.sum_axis(4)?, &[1.0; 6 * 4096], 1e-6);
    drop(fragments);
    device.release_cached_memory();
    Ok(())
}

/// Its scratch memory is over the limit for one launch, so it is drawn in windows.
#[apply(device_test!)]
fn many_layers_of_many_images_are_drawn_in_parts(device: &Device) -> Outcome {
    let mesh =
        triangles(&[covering(1.0), [[-0.9, -0.8, 0.5], [0.8, -0.3, 0.6], [0.1, 0.9, 0.7]]].concat(), device)?;
    let meshes = mesh.extend(2)?.scale_verts(vec![1.0, 0.9])?;
    // Windows hold whole tiles, so an image one pixel wide needs sixteen times its size in scratch.
    let settings = |layers| {
        RasterizationSettings::new(ImageSize { width: 1, height: 1001 }).with_faces_per_pixel(layers)
    };
    let stretch = Array::from_rows(&[[1.0, 1001.0, 1.0]], device)?;
    let meshes = meshes.with_verts(&meshes.verts_packed().mul(&stretch)?)?;
    let many = rasterize_meshes(&meshes, &settings(2101))?.pix_to_face()?.narrow(3, 0, 3)?;
    assert_eq!(many.to_vec::<i32>()?, ids(&rasterize_meshes(&meshes, &settings(3))?)?);
    assert!([0, 1, 2, 3].iter().all(|face| many.to_vec::<i32>().is_ok_and(|ids| ids.contains(face))));
    Ok(())
}
