//! Welding, dropping, and fitting to unit size.

use ferro3d::glam::Vec3;
use ferro3d::*;

use super::*;
use crate::mesh_index::vectors;

#[apply(device_test!)]
fn welding_matches_a_loop_over_earlier_vertices(device: &Device) -> Outcome {
    let rng = &mut seeded(221);
    let mut near_a_lattice =
        || [0; 3].map(|_| rng.i32(-2..2) as f32 * 0.25 + if rng.bool() { 0.0 } else { 0.05 * rng.f32() });
    let mut corners = Vec::from_iter((0..600).map(|_| near_a_lattice()));
    (corners[0], corners[3]) = ([0.0; 3], [-0.0; 3]);
    let batch = crate::scenes::triangles(&corners, device)?.extend(2)?;
    let points = &vectors(batch.verts_packed())?[..600];

    for tolerance in [0.0, 1e-30, 0.03, 0.25, 1e30] {
        let mut kept = Vec::<usize>::new();
        let mut want = Vec::new();
        for (vertex, point) in points.iter().enumerate() {
            let first = kept.iter().position(|&kept| points[kept].distance(*point) <= f64::from(tolerance));
            want.push(first.unwrap_or(kept.len()) as i32);
            kept.extend(first.is_none().then_some(vertex));
        }
        let surviving = want
            .chunks(3)
            .filter(|face| face[0] != face[1] && face[1] != face[2] && face[2] != face[0])
            .count();

        let welded = batch.weld(tolerance)?;
        let second = Vec::from_iter(want.iter().map(|vertex| vertex + kept.len() as i32));
        assert_eq!(welded.vertex_map.to_vec::<i32>()?, [want, second].concat(), "within {tolerance}");
        assert_eq!(welded.meshes.num_faces_per_mesh(), [surviving; 2]);
        assert_consistent(&batch, &welded)?;
    }
    let noisy = crate::scenes::triangles(&[[1.0, 0.0, 2.0], [1.0, -3e-17, 2.0], [1.0, 1e-9, 2.0]], device)?;
    assert_eq!(noisy.weld(0.0)?.vertex_map.to_vec::<i32>()?, [0, 1, 2]);
    assert_eq!(noisy.weld(WeldOptions::default())?.vertex_map.to_vec::<i32>()?, [0, 0, 1]);
    assert_fails(batch.weld(-1.0), "tolerance");
    assert_fails(batch.with_verts(&Array::full(&[1200, 3], f32::NAN, device)?)?.weld(0.0), "NaN or infinite");
    Ok(())
}

#[apply(device_test!)]
fn a_welded_mesh_looks_as_it_did(device: &Device) -> Outcome {
    let soup = unwelded(&ico_sphere(1, device)?)?;
    for mesh in painted_in_every_way(&soup.with_verts_normals(&soup.verts_normals_packed()?)?)? {
        let welded = mesh.clean(0.0)?.meshes;
        assert!(welded.report()?[0].is_watertight);
        assert_close(
            &picture(&welded, HardPhongShader::default())?,
            &picture(&mesh, HardPhongShader::default())?.to_vec()?,
            1e-5,
        );
    }

    let labels =
        Array::from_slice(&Vec::from_iter((0..240).map(|corner| f32::from(corner < 3))), &[240, 1], device)?;
    let two_tone = soup.with_textures(TexturesVertex::new(&labels)?)?;
    assert_eq!(two_tone.weld(0.0)?.meshes.num_verts_per_mesh(), [42]);
    for tolerance in [0.0, 0.01] {
        assert_eq!(
            two_tone.weld(WeldOptions::from(tolerance).with_color_seams(true))?.meshes.num_verts_per_mesh(),
            [45]
        );
    }
    check_gradient(soup.verts_packed(), 1e-3, |verts| {
        soup.with_verts(verts)?.weld(0.05)?.meshes.faces_areas_packed()
    })
}

#[apply(device_test!)]
fn faults_are_dropped_one_kind_at_a_time(device: &Device) -> Outcome {
    let verts = [[9.0; 3], [0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [2.0, 0.0, 0.0]];
    let faces = [[1, 2, 3], [2, 3, 1], [1, 3, 2], [1, 2, 4], [1, 1, 2], [1, 2, 3]];
    let empty = Meshes::from_triangles([[0.0; 3]], &[], device)?;
    let mesh = join_meshes_as_batch(&[Meshes::from_triangles(verts, &faces, device)?, empty])?;
    let mask = Array::from_slice(&[0, 0, 0, 7, 0, 0], &[6], device)?;

    for (edited, face_map, vertex_map) in [
        (mesh.remove_unused_verts()?, [0, 1, 2, 3, 4, 5], [-1, 0, 1, 2, 3, -1]),
        (mesh.remove_degenerate_faces()?, [0, 1, 2, -1, -1, 3], [0, 1, 2, 3, 4, 5]),
        (mesh.remove_repeated_faces()?, [0, -1, 1, 2, 3, -1], [0, 1, 2, 3, 4, 5]),
        (mesh.keep_faces(&mask)?, [-1, -1, -1, 0, -1, -1], [-1, 0, 1, -1, 2, -1]),
        (mesh.clean(0.0)?, [0, -1, 1, -1, -1, -1], [-1, 0, 1, 2, -1, -1]),
    ] {
        assert_eq!(
            (edited.face_map.to_vec::<i32>()?, edited.vertex_map.to_vec::<i32>()?),
            (face_map.to_vec(), vertex_map.to_vec())
        );
        assert_eq!(edited.meshes.len(), 2);
        assert_consistent(&mesh, &edited)?;
    }

    // Nothing is left, which every later step accepts.
    let nothing = mesh.keep_faces(&Array::zeros(&[6], device)?)?;
    let still_nothing = nothing
        .then(|mesh| mesh.clean(0.1))?
        .then(Meshes::orient_faces)?
        .then(Meshes::keep_largest_component)?;
    assert_eq!(still_nothing.then(|mesh| mesh.decimate(5))?.meshes.num_verts_per_mesh(), [0, 0]);
    assert_fails(mesh.keep_faces(&mask.narrow(0, 0, 5)?), "mask: expected shape [6]");
    Ok(())
}

#[apply(device_test!)]
fn shapes_of_any_size_fit_the_unit_ball_and_cube(device: &Device) -> Outcome {
    let points = random(&mut seeded(222), &[30, 3], 1.0, 3.0, device)?;
    for scale in [1.0, 1e-25, 1e25] {
        let clouds = Pointclouds::from_packed(&(&points * scale)?, &[20, 0, 1, 9])?;
        for is_ball in [true, false] {
            let (fitted, transform) =
                if is_ball { clouds.fit_unit_ball()? } else { clouds.fit_unit_cube()? };
            for (cloud, points) in
                fitted.points_list()?.iter().enumerate().filter(|(_, points)| !points.is_empty())
            {
                let rows = Vec::from_iter(points.to_rows()?.into_iter().map(Vec3::from_array));
                let (low, high) = (
                    rows.iter().copied().fold(Vec3::MAX, Vec3::min),
                    rows.iter().copied().fold(Vec3::MIN, Vec3::max),
                );
                let size = if is_ball {
                    rows.iter().map(|row| row.length()).fold(0.0, f32::max)
                } else {
                    (high - low).max_element()
                };
                assert!((low + high).length() < 1e-5 && (size - f32::from(rows.len() > 1)).abs() < 1e-5);
                assert_close(
                    &transform.get(cloud)?.transform_points(&clouds.points_list()?[cloud])?,
                    &points.to_vec()?,
                    1e-5,
                );
            }
        }
    }
    check_gradient(&points, 1e-3, |points| {
        Ok(Pointclouds::new(points)?.fit_unit_ball()?.0.points_packed().clone())
    })
}
