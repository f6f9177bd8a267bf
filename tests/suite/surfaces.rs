//! Marching cubes, cubify, smoothing, normals and the overlap of boxes.

use std::collections::{BTreeMap, BTreeSet};

use ferro3d::glam::{Quat, Vec3, vec3};
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

/// Checks that each edge is passed once in each direction, and gives the Euler characteristic.
#[track_caller]
fn assert_closed(mesh: &Meshes) -> Outcome<isize> {
    let (faces, mut uses) = (mesh.faces_packed()?.to_rows::<i32, 3>()?, BTreeMap::new());
    faces
        .iter()
        .flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)])
        .for_each(|edge| *uses.entry(edge).or_insert(0) += 1);
    assert!(uses.iter().all(|(&(a, b), &count)| count == 1 && uses.contains_key(&(b, a))));
    Ok(mesh.verts_packed().shape()[0] as isize - uses.len() as isize / 2 + faces.len() as isize)
}

fn grid(
    [depth, height, width]: [usize; 3],
    device: &Device,
    mut value: impl FnMut(Vec3) -> f32,
) -> Result<Array> {
    let point =
        |at: usize| vec3((at % width) as f32, (at / width % height) as f32, (at / width / height) as f32);
    Array::from_slice(
        &Vec::from_iter((0..depth * height * width).map(|at| value(point(at)))),
        &[1, depth, height, width],
        device,
    )
}

fn corners(place: impl Fn(Vec3) -> Vec3, device: &Device) -> Result<Array> {
    let ring = |z| [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)].map(|(x, y)| place(vec3(x, y, z)));
    Array::from_points([ring(0.0), ring(1.0)].concat(), device)?.reshape(&[1, 8, 3])
}

/// Noise has all 256 cases, side by side in most ways.
#[apply(device_test!)]
fn marching_cubes_closes_noise_and_keeps_a_batch_apart(device: &Device) -> Outcome {
    let rng = &mut seeded(100);
    let is_border = |point: Vec3| point.min_element() == 0.0 || point.cmpeq(vec3(21.0, 20.0, 19.0)).any();
    let value = |point| if is_border(point) { 2.0 } else { [-2.0, -1.0, 0.5, 1.0][rng.usize(0..4)] };
    let noise = grid([20, 21, 22], device, value)?;
    let batch = Array::concat(&[&noise, &noise.affine(0.0, 3.0)?, &noise.affine(2.0, 10.0)?], 0)?;
    let (meshes, alone) =
        (marching_cubes(&batch, MarchingCubesOptions::default())?, marching_cubes(&noise, 0.0)?);
    assert_closed(&meshes)?;
    assert_eq!(meshes.num_faces_per_mesh(), [1, 0, 1].map(|count| count * alone.num_faces_per_mesh()[0]));
    assert_close(meshes.get(2)?.verts_packed(), &alone.verts_packed().to_vec()?, 1e-6);

    // Where values are on the level, sheets touch. They share those vertices, and so an edge may have four faces.
    let touching = marching_cubes(&noise, 0.5)?;
    let faces = touching.faces_packed()?.to_rows::<i32, 3>()?;
    let mut forward = Vec::from_iter(faces.iter().flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)]));
    let mut backward = Vec::from_iter(forward.iter().map(|&(a, b)| (b, a)));
    forward.sort_unstable();
    backward.sort_unstable();
    assert!(
        forward == backward && touching.faces_areas_packed()?.to_vec::<f32>()?.iter().all(|&area| area > 0.0)
    );

    assert_eq!(marching_cubes(&noise, 9.0)?.num_verts_per_mesh(), [0]);
    assert_fails(marching_cubes(&noise.sqrt()?, 0.0), "element 0 is not finite");
    assert_fails(marching_cubes(&noise.narrow(1, 0, 1)?, 0.0), "at least 2 points");
    Ok(())
}

#[apply(device_test!)]
fn marching_cubes_has_gradients_and_may_leave_its_grid(device: &Device) -> Outcome {
    let plane = grid([3, 4, 5], device, |point| point.x - 1.4)?;
    let mesh = marching_cubes(&plane, MarchingCubesOptions::from(0.0).with_local_coords(false))?;
    assert_close(&mesh.faces_areas_packed()?.sum()?, &[6.0], 1e-6);
    assert_close(&mesh.faces_normals_packed()?, &[1.0, 0.0, 0.0].repeat(12), 1e-6);
    check_gradient(&plane, 0.005, |values| Ok(marching_cubes(values, 0.0)?.verts_packed().clone()))?;
    Ok(())
}

#[apply(device_test!)]
fn cubify_closes_its_cubes_and_colours_them(device: &Device) -> Outcome {
    let voxels = grid([2, 3, 4], device, |point| f32::from(point.y == 1.0 && point.x > 1.0))?;
    let colors = grid([2, 3, 4], device, |point| point.x)?.reshape(&[1, 1, 2, 3, 4])?;
    let mesh = cubify(&voxels, CubifyOptions::from(0.5).with_features(&colors))?;
    assert_eq!((assert_closed(&mesh)?, mesh.num_faces_per_mesh()), (2, vec![32]));
    let Some(Textures::Atlas(atlas)) = mesh.textures() else { panic!("no atlas") };
    assert_close(&atlas.atlas_packed().mean()?, &[2.5], 1e-6);
    assert_eq!(cubify(&voxels, 2.0)?.num_faces_per_mesh(), [0]);
    Ok(())
}

#[apply(device_test!)]
fn smoothing_has_gradients_and_leaves_a_lone_vertex(device: &Device) -> Outcome {
    let mesh = Meshes::from_triangles(
        [[0.0, 0.0, 0.0], [1.0, 0.0, 0.2], [0.0, 2.0, 0.0], [5.0, 5.0, 5.0]],
        &[[0, 1, 2]],
        device,
    )?;
    let smooth = |verts: &Array| {
        Ok(taubin_smoothing_with(&mesh.with_verts(verts)?, &TaubinOptions::default().with_iterations(2))?
            .verts_packed()
            .clone())
    };
    assert_close(&smooth(mesh.verts_packed())?.narrow(0, 3, 1)?, &[5.0; 3], 0.0);
    check_gradient(mesh.verts_packed(), 1e-2, smooth)?;
    Ok(())
}

#[apply(device_test!)]
fn normals_point_into_a_sphere_at_any_scale_and_have_gradients(device: &Device) -> Outcome {
    let sphere = ico_sphere(2, device)?.verts_packed().clone();
    for scale in [1e-6, 1.0, 1e6] {
        let clouds = Pointclouds::new(&sphere.affine(scale, 3.0 * scale)?)?.with_estimated_normals(12)?;
        assert_close(
            &clouds.normals_packed().ok_or("no normals")?.mul(&sphere)?.sum_axis(1)?,
            &[-1.0; 162],
            0.02,
        );
    }
    let points = random(&mut seeded(101), &[9, 3], -1.0, 1.0, device)?
        .mul(&Array::from_rows(&[[3.0, 1.0, 0.3]], device)?)?;
    check_gradient(&points, 2e-3, |points| {
        let found = estimate_pointcloud_local_coord_frames(points, 9)?;
        Array::concat(&[&found.frames.reshape(&[9, 9])?, &found.curvatures.reshape(&[9, 3])?], 1)
    })?;
    Ok(())
}

#[apply(device_test!)]
fn points_on_a_line_or_in_one_place_have_unit_normals(device: &Device) -> Outcome {
    for step in [0.0, 1.0] {
        let points =
            Array::from_points((0..4).map(|at| vec3(1.0, 2.0, 3.0) * at as f32 * step), device)?.tracked();
        let normals = estimate_pointcloud_normals(&points, 50)?;
        assert_close(&normals.square()?.sum_axis(2)?, &[1.0; 4], 1e-5);
        assert_close(&normals.mul(&points)?.sum_axis(2)?, &[0.0; 4], 1e-3);
        assert_finite(normals.sum()?.backward()?.of(&points)?);
    }
    Ok(())
}

#[apply(device_test!)]
fn boxes_overlap_exactly_at_any_pose_and_scale(device: &Device) -> Outcome {
    let rng = &mut seeded(102);
    for (scale, distance, tolerance) in
        [(1.0, 0.0, 1e-5), (1e-6, 0.0, 1e-5), (1e6, 3.0, 1e-5), (1.0, 1000.0, 1e-3)]
    {
        for turn in [Quat::IDENTITY, Quat::from_scaled_axis(vec3(rng.f32(), rng.f32(), rng.f32()))] {
            let cube = |size: Vec3, shift: Vec3| {
                corners(|point| (turn * (point * size + shift) + distance) * scale, device)
            };
            let others = [
                cube(Vec3::ONE, vec3(0.5, 0.5, 0.0))?,
                cube(Vec3::ONE, Vec3::ZERO)?,
                cube(Vec3::ONE, Vec3::X)?,
                cube(Vec3::splat(2.0), Vec3::splat(-0.25))?,
                cube(vec3(-0.5, 1.0, 0.5), Vec3::X)?,
                cube(vec3(1.0, 1.0, 0.0), Vec3::Z * 0.5)?,
            ];
            let overlap = box3d_overlap(&others[1], &Array::concat(&others.each_ref(), 0)?)?;
            assert_close(
                &overlap.vol.affine(scale.powi(-3), 0.0)?,
                &[0.25, 1.0, 0.0, 1.0, 0.25, 0.0],
                tolerance,
            );
            assert_close(&overlap.iou, &[1.0 / 7.0, 1.0, 0.0, 0.125, 0.25, 0.0], tolerance);
        }
    }
    let point = corners(|_| Vec3::ONE, device)?;
    assert_close(&box3d_overlap(&point, &point)?.iou, &[0.0], 0.0);
    assert_fails(
        box3d_overlap(&point, &corners(|point| point + Vec3::Z * point.element_product(), device)?),
        "boxes2: the corners of box 0",
    );
    Ok(())
}

#[apply(device_test!)]
fn marching_cubes_finds_a_small_sphere_past_the_first_16_million_points(device: &Device) -> Outcome {
    let mesh = marching_cubes(
        &grid([264, 256, 256], device, |point| point.distance_squared(vec3(200.2, 100.3, 259.4)))?,
        9.0,
    )?;
    assert_eq!((assert_closed(&mesh)?, mesh.verts_packed().len() > 300), (2, true));
    Ok(())
}

#[apply(device_test!)]
fn marching_cubes_welds_vertices_that_lie_on_grid_points(device: &Device) -> Outcome {
    let squared_radius =
        |at: i32| [at % 9, at / 9 % 9, at / 81].map(|place| (place - 4).pow(2)).iter().sum::<i32>() as f32;
    let grid = Array::from_slice(&Vec::from_iter((0..729).map(squared_radius)), &[1, 9, 9, 9], device)?;
    for (grid, level) in [(grid.clone(), 9.0), (grid.clone(), 5.0), (grid.affine(-1.0, 0.0)?, -9.0)] {
        let mesh = marching_cubes(&grid, level)?;
        let verts = mesh.verts_packed().to_rows::<f32, 3>()?;
        let places =
            BTreeSet::from_iter(verts.iter().map(|vertex| vertex.map(|value| (value * 1e4).round() as i32)));
        assert_eq!((places.len(), assert_closed(&mesh)?), (verts.len(), 2));
        assert!(mesh.faces_areas_packed()?.to_vec::<f32>()?.iter().all(|&area| area > 1e-4));
    }
    Ok(())
}

#[apply(device_test!)]
fn marching_cubes_interpolates_between_the_largest_floats(device: &Device) -> Outcome {
    let octahedron = |size: f32, level: f32| {
        let values = grid([3; 3], device, |point| if point == Vec3::ONE { -size } else { size })?;
        marching_cubes(&values, level * size)
    };
    for level in [0.0, 0.5, -0.5] {
        let want = octahedron(1.0, level)?.verts_packed().to_vec::<f32>()?;
        assert_eq!(want.len(), 6 * 3);
        assert_close(octahedron(f32::MAX, level)?.verts_packed(), &want, 1e-6);
    }
    Ok(())
}

#[apply(device_test!)]
fn twelve_million_pairs_of_boxes_overlap(device: &Device) -> Outcome {
    const COUNT: usize = 3500;
    let shifts = Vec::from_iter((0..COUNT).map(|at| [0.5 * at as f32, 0.0, 0.0]));
    let row =
        corners(|point| point, device)?.add(&Array::from_rows(&shifts, device)?.reshape(&[COUNT, 1, 3])?)?;
    let want = |pair: usize| [1.0, 0.5, 0.0][(pair / COUNT).abs_diff(pair % COUNT).min(2)];
    assert_close(&box3d_overlap(&row, &row)?.vol, &Vec::from_iter((0..COUNT * COUNT).map(want)), 1e-5);
    Ok(())
}
