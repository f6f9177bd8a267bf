//! Losses, distances to meshes, sampling and mesh operators, beyond the recorded cases.

use ferro3d::glam::DVec3;
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

fn doubles(array: &Array) -> Result<Vec<DVec3>> {
    Ok(array.to_rows::<f32, 3>()?.into_iter().map(|row| DVec3::from(row.map(f64::from))).collect())
}

/// The squared distance to the plane if the point is over the face, and to the nearest edge if not.
fn to_face(point: DVec3, [a, b, c]: [DVec3; 3]) -> f32 {
    let (normal, edges) = ((b - a).cross(c - a).normalize_or_zero(), [(a, b), (b, c), (c, a)]);
    let to_edge = |(start, end): (DVec3, DVec3)| {
        point.distance_squared(start.lerp(
            end,
            ((point - start).dot(end - start) / start.distance_squared(end).max(1e-300)).clamp(0.0, 1.0),
        ))
    };
    let is_over = edges.iter().all(|&(start, end)| (end - start).cross(point - start).dot(normal) > 0.0);
    (if is_over {
        (point - a).dot(normal).powi(2)
    } else {
        edges.map(to_edge).into_iter().fold(f64::MAX, f64::min)
    }) as f32
}

fn rough_torus(device: &Device) -> Result<Meshes> {
    let mesh = torus(0.3, 0.8, 12, 20, device)?;
    mesh.offset_verts(&random(&mut seeded(9), &[240, 3], -0.03, 0.03, device)?)
}

#[apply(device_test!)]
fn chamfer_options_match_their_definitions(device: &Device) -> Outcome {
    let line = |places: &[f32]| {
        Array::from_points(places.iter().map(|&x| [x, 0.0, 0.0]), device)?.reshape(&[2, places.len() / 2, 3])
    };
    let (x, y) = (line(&[0.0, 1.0, 5.0, 0.0, 1.0, 9.0])?, line(&[0.0, 2.0, 3.0, 7.0])?);
    let (x_normals, y_normals) = (line(&[1.0; 6])?, line(&[2.0, -3.0, -1.0, 1.0])?);
    let run = |options: ChamferOptions| {
        chamfer_distance_with(
            PointSets::from((&x, &[3, 2])).with_normals(&x_normals),
            PointSets::from(&y).with_normals(&y_normals),
            &options,
        )
    };
    let plain = || ChamferOptions::default().with_batch_reduction(BatchReduction::None);

    let apart = run(plain()
        .with_point_reduction(PointReduction::None)
        .with_abs_cosine(false)
        .with_weights(vec![1.0, 2.0]))?;
    assert_close(&apart.loss, &[0.0, 1.0, 9.0, 18.0, 8.0, 0.0], 1e-6);
    assert_close(&apart.reverse_loss.expect("both ways"), &[0.0, 1.0, 8.0, 72.0], 1e-6);
    assert_close(&apart.loss_normals.expect("normals"), &[0.0, 0.0, 2.0, 4.0, 4.0, 0.0], 1e-6);
    assert_close(&run(plain().with_single_directional(true))?.loss, &[10.0 / 3.0, 6.5], 1e-6);
    assert_close(&run(plain())?.loss_normals.expect("normals"), &[0.0, 0.0], 1e-6);
    assert_close(&run(plain().with_point_reduction(PointReduction::Max))?.loss, &[9.0, 36.0], 1e-6);
    assert_close(&run(ChamferOptions::default().with_weights(0.0))?.loss, &[0.0], 0.0);
    assert_fails(run(plain().with_weights(vec![1.0, -1.0])), "weights: that of batch element 1 is negative");

    assert_close(&hausdorff_distance((&x, &[3, 2]), &y)?, &[3.0, 6.0], 1e-6);
    let score = f_score((&x, &[3, 2]), &y, 1.5)?;
    assert_close(
        &Array::concat(&[&score.precision, &score.recall, &score.f_score], 0)?,
        &[2.0 / 3.0, 0.0, 1.0, 0.0, 0.8, 0.0],
        1e-6,
    );
    Ok(())
}

#[apply(device_test!)]
fn one_cloud_serves_a_batch_and_maxima_have_gradients(device: &Device) -> Outcome {
    let rng = &mut seeded(1);
    let (one, many) =
        (random(rng, &[1, 300, 3], -1.0, 1.0, device)?, random(rng, &[3, 100, 3], -1.0, 1.0, device)?);
    let want = chamfer_distance(&Array::concat(&[&one; 3], 0)?, &many)?.to_vec()?;
    assert_close(&chamfer_distance(&one, &many)?, &want, 1e-6);
    assert_close(&chamfer_distance(&many, &PointIndex::new(&one)?)?, &want, 1e-6);
    check_gradient(&one, 1e-3, |one| hausdorff_distance(one, &many))?;
    Ok(())
}

#[apply(device_test!)]
fn an_empty_cloud_is_reported_and_stays_finite(device: &Device) -> Outcome {
    let rng = &mut seeded(2);
    let (x, y) = (
        random(rng, &[2, 3, 3], -1.0, 1.0, device)?.tracked(),
        random(rng, &[2, 3, 3], -1.0, 1.0, device)?.tracked(),
    );
    let result = chamfer_distance_with((&x, &[3, 0]), (&y, &[3, 3]), &ChamferOptions::default())?;
    assert_eq!(result.empty_elements, [1]);
    assert_close(
        &result.loss,
        &[chamfer_distance(&x.narrow(0, 0, 1)?, &y.narrow(0, 0, 1)?)?.item()? / 2.0],
        1e-6,
    );
    let gradients = result.loss.backward()?;
    for side in [&x, &y] {
        assert_finite(gradients.of(side)?);
        assert_close(&gradients.of(side)?.narrow(0, 1, 1)?, &[0.0; 9], 0.0);
    }
    Ok(())
}

#[apply(device_test!)]
fn distances_to_meshes_match_trying_every_face(device: &Device) -> Outcome {
    let slivers = Meshes::from_triangles(
        [[0.0; 3], [1.0, 1.0, 1.0], [0.5, 0.5, 0.500_001], [0.0, 1.0, 0.0]],
        &[[0, 1, 2], [3, 3, 3], [1, 3, 1]],
        device,
    )?;
    let parts = [rough_torus(device)?, slivers];
    let points = random(&mut seeded(3), &[330, 3], -1.2, 1.2, device)?;
    let (meshes, clouds) = (join_meshes_as_batch(&parts)?, Pointclouds::from_packed(&points, &[300, 30])?);
    let (verts, all_points, options) =
        (doubles(meshes.verts_packed())?, doubles(&points)?, PointMeshOptions::default());
    let edges = meshes.edges_packed()?.to_rows::<i32, 2>()?.into_iter().map(|[a, b]| [a, b, b]).collect();
    for (shapes, in_first, [from_points, from_shapes]) in [
        (
            meshes.faces_packed()?.to_rows::<i32, 3>()?,
            480,
            [
                point_face_distance_with(&meshes, &clouds, &options)?,
                face_point_distance_with(&meshes, &clouds, &options)?,
            ],
        ),
        (edges, 720, [point_edge_distance(&meshes, &clouds)?, edge_point_distance(&meshes, &clouds)?]),
    ] {
        let pair = |point: usize, shape: usize| match (point < 300) == (shape < in_first) {
            true => to_face(all_points[point], shapes[shape].map(|corner| verts[corner as usize])),
            false => f32::MAX,
        };
        let by_point = Vec::from_iter(
            (0..330).map(|point| (0..shapes.len()).map(|shape| pair(point, shape)).fold(f32::MAX, f32::min)),
        );
        let by_shape = Vec::from_iter(
            (0..shapes.len()).map(|shape| (0..330).map(|point| pair(point, shape)).fold(f32::MAX, f32::min)),
        );
        assert_close(&from_points.dists, &by_point, 2e-6);
        assert_close(&from_shapes.dists, &by_shape, 2e-6);
        assert_close(&from_points.points.sub(&points)?.square()?.sum_axis(1)?, &by_point, 2e-6);
        assert_close(
            &from_shapes.points.sub(&points.gather(&from_shapes.idx)?)?.square()?.sum_axis(1)?,
            &by_shape,
            2e-6,
        );
    }
    let cloud = clouds.get(0)?;
    check_gradient(parts[0].verts_packed(), 3e-4, |verts| {
        Ok(point_face_distance_with(&parts[0].with_verts(verts)?, &cloud, &options)?.points)
    })?;
    Ok(())
}

#[apply(device_test!)]
fn a_small_face_is_a_face_in_any_order_and_at_any_scale(device: &Device) -> Outcome {
    let corners = [[0.0, 0.0, 0.0], [0.01, 0.0, 0.0], [0.0, 0.01, 0.0]];
    let cloud = Pointclouds::new(&Array::from_rows(&[[0.002, 0.002, 0.001]], device)?)?;
    for face in [[0, 1, 2], [1, 2, 0], [2, 0, 1], [0, 2, 1], [1, 0, 2], [2, 1, 0]] {
        let mesh = Meshes::from_triangles(corners, &[face], device)?;
        for scale in [1.0, 1e-6, 1e6] {
            let found = point_face_distance(&mesh.scale_verts(scale)?, &cloud.scale(scale)?)?;
            assert_close(&found.dists.affine(1e6 / (scale * scale), 0.0)?, &[1.0], 1e-5);
        }
        let as_edges = point_face_distance_with(
            &mesh,
            &cloud,
            &PointMeshOptions::default().with_min_triangle_area(5e-3),
        )?;
        assert_close(&as_edges.dists.affine(1e6, 0.0)?, &[5.0], 1e-5);
    }
    Ok(())
}

#[apply(device_test!)]
fn an_empty_mesh_or_cloud_is_no_distance_away(device: &Device) -> Outcome {
    let sphere = ico_sphere(0, device)?;
    let meshes = join_meshes_as_batch(&[sphere.submeshes(&[vec![vec![]]])?, sphere])?;
    let clouds = Pointclouds::from_packed(&Array::full(&[2, 3], 1.0, device)?, &[2, 0])?;
    let found = point_face_distance(&meshes, &clouds)?;
    assert_eq!(found.idx.to_vec::<i32>()?, [-1, -1]);
    assert_close(
        &point_mesh_face_distance(&meshes, &clouds)?.add(&point_mesh_edge_distance(&meshes, &clouds)?)?,
        &[0.0],
        0.0,
    );
    assert_fails(
        point_mesh_face_distance(&meshes, &clouds.get(0)?),
        "clouds: has batch size 1, but meshes has 2",
    );
    let broken = meshes.with_verts(&meshes.verts_packed().div(&Array::zeros(&[], device)?)?)?;
    assert_fails(point_mesh_edge_distance(&broken, &clouds), "meshes: row 0 of batch element 1 is NaN");
    Ok(())
}

#[apply(device_test!)]
fn samples_are_uniform_by_area_and_seeded(device: &Device) -> Outcome {
    const COUNT: usize = 20_000;
    // A unit square in 600 strips of growing width, with a face of no area after each.
    let edge = |strip: u32| (strip as f32 / 600.0).powi(2);
    let verts = (0..=600).flat_map(|strip| [[edge(strip), 0.0, 0.0], [edge(strip), 1.0, 0.0]]);
    let faces: Vec<[u32; 3]> = (0..600)
        .flat_map(|strip| [[0, 2, 3], [0, 3, 1], [0, 0, 1]].map(|face| face.map(|corner| 2 * strip + corner)))
        .collect();
    let square = Meshes::from_triangles(verts, &faces, device)?;
    let batch = join_meshes_as_batch(&[square.submeshes(&[vec![vec![]]])?, square.clone()])?;
    let batch = batch.with_textures(TexturesVertex::new(batch.verts_packed())?)?;
    let sample = |seed| {
        sample_points_from_meshes(
            &batch,
            SampleOptions::new(COUNT).with_normals(true).with_textures(true),
            &mut Rng::new(seed),
        )
    };
    let clouds = sample(5)?;
    assert_eq!(clouds.num_points_per_cloud(), [0, COUNT]);
    assert_close(clouds.normals_packed().expect("normals"), &[0.0, 0.0, 1.0].repeat(COUNT), 1e-6);
    assert_close(clouds.features_packed().expect("colours"), &clouds.points_packed().to_vec()?, 1e-6);

    let mut cells = [0.0f32; 100];
    for [x, y, _] in clouds.points_packed().to_rows::<f32, 3>()? {
        cells[((x * 10.0) as usize).min(9) * 10 + ((y * 10.0) as usize).min(9)] += 1.0;
    }
    let chi_square: f32 = cells.iter().map(|count| (count - 200.0).powi(2) / 200.0).sum();
    assert!((50.0..160.0).contains(&chi_square), "{chi_square} for 99 degrees of freedom");

    assert_close(sample(5)?.points_packed(), &clouds.points_packed().to_vec()?, 0.0);
    assert!(l1_loss(sample(6)?.points_packed(), clouds.points_packed())?.item()? > 0.1);
    let on_cpu = sample_points_from_meshes(&batch.to_device(&Device::cpu())?, COUNT, &mut Rng::new(5))?;
    assert!(l1_loss(&on_cpu.points_packed().to_device(device)?, clouds.points_packed())?.item()? < 1e-3);
    let mesh = rough_torus(device)?;
    check_gradient(mesh.verts_packed(), 3e-4, |verts| {
        sample_points_from_meshes(&mesh.with_verts(verts)?, 200, &mut Rng::new(1))?.points_padded()
    })?;
    Ok(())
}

#[apply(device_test!)]
fn laplacian_matrices_agree_with_the_recorded_losses(device: &Device) -> Outcome {
    let mesh = rough_torus(device)?;
    let (verts, ones) = (mesh.verts_packed(), Array::full(&[240, 1], 1.0, device)?);
    let mean_length = |rows: Array| rows.square()?.sum_axis(1)?.sqrt()?.mean();
    assert_close(
        &mean_length(laplacian(&mesh)?.matmul(verts)?)?,
        &mesh_laplacian_smoothing(&mesh, LaplacianMethod::Uniform)?.to_vec()?,
        1e-5,
    );
    let (cot, inverse_areas) = cot_laplacian(&mesh)?;
    let curvature =
        cot.matmul(verts)?.sub(&cot.matmul(&ones)?.mul(verts)?)?.mul(&inverse_areas.affine(0.25, 0.0)?)?;
    assert_close(
        &mean_length(curvature)?,
        &mesh_laplacian_smoothing(&mesh, LaplacianMethod::CotCurv)?.to_vec()?,
        1e-4,
    );

    let by_length = norm_laplacian(&mesh)?;
    let ends = verts.gather(&by_length.indices()?)?;
    let lengths =
        ends.narrow(1, 0, 1)?.sub(&ends.narrow(1, 1, 1)?)?.square()?.sum_axis(2)?.sqrt()?.reshape(&[1440])?;
    assert_close(&lengths.mul(by_length.values())?, &[1.0; 1440], 1e-5);
    check_gradient(verts, 1e-3, |verts| cot_laplacian(&mesh.with_verts(verts)?)?.0.matmul(verts))?;
    Ok(())
}

#[apply(device_test!)]
fn collapsed_meshes_have_finite_losses(device: &Device) -> Outcome {
    let verts = Array::zeros(&[12, 3], device)?.tracked();
    let mesh = ico_sphere(0, device)?.with_verts(&verts)?;
    let cloud = sample_points_from_meshes(&mesh, 10, &mut Rng::new(0))?;
    let mut losses = vec![
        mesh_edge_loss_with(&mesh, &EdgeLossOptions::default().with_target_length(1.0))?,
        mesh_normal_consistency(&mesh)?,
        point_mesh_face_distance(&mesh, &cloud)?,
        hausdorff_distance(&cloud, &cloud)?,
    ];
    for method in [LaplacianMethod::Uniform, LaplacianMethod::Cot, LaplacianMethod::CotCurv] {
        losses.push(mesh_laplacian_smoothing(&mesh, method)?);
    }
    for loss in losses {
        assert_finite(&loss);
        assert_finite(loss.backward()?.of(&verts)?);
    }
    Ok(())
}

#[apply(device_test!)]
fn subdividing_keeps_the_picture(device: &Device) -> Outcome {
    let knot = io::load_mesh("assets/knot.obj", device)?;
    let meshes = join_meshes_as_batch(&[checkerboard(1, [0.0; 3], [1.0; 3], device)?, knot])?;
    let (renderer, cameras) = (
        MeshRenderer::new(40, HardFlatShader::default().with_lights(Lights::ambient())),
        Cameras::orbit(2.5, 11.0, 23.0, device)?,
    );
    let subdivide = SubdivideMeshes::new(&meshes)?;
    let difference = l1_loss(
        &renderer.render(&subdivide.apply(&meshes)?, &cameras)?,
        &renderer.render(&meshes, &cameras)?,
    )?;
    assert!(difference.item()? < 1e-4);
    assert_fails(subdivide.apply(&meshes.get(0)?), "do not have the faces");
    Ok(())
}

#[apply(device_test!)]
fn packed_and_padded_round_trip(device: &Device) -> Outcome {
    let (packed, lengths) = (Array::from_rows(&[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], device)?, [1, 0, 2]);
    let padded = packed_to_padded(&packed, &lengths)?;
    assert_close(&padded, &[1.0, 2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 3.0, 4.0, 5.0, 6.0], 0.0);
    assert_close(&padded_to_packed(&padded, &lengths)?, &packed.to_vec()?, 0.0);
    check_gradient(&packed, 0.1, |packed| packed_to_padded(packed, &lengths))?;
    assert_fails(padded_to_packed(&padded, &[1, 3, 0]), "batch element 1 has length 3");
    Ok(())
}

#[apply(device_test!)]
fn adam_fits_a_sphere_to_an_ellipsoid(device: &Device) -> Outcome {
    let (sphere, rng, mut adam) = (ico_sphere(1, device)?, &mut Rng::new(0), Adam::new(0.03));
    let target =
        sphere.with_verts(&sphere.verts_packed().mul(&Array::from_rows(&[[0.3, 0.6, 1.2]], device)?)?)?;
    let target = PointIndex::new(&sample_points_from_meshes(&target, 400, rng)?)?;
    let (mut verts, mut losses) = (sphere.verts_packed().tracked(), Vec::new());
    for _ in 0..30 {
        let mesh = sphere.with_verts(&verts)?;
        let loss = chamfer_distance(&sample_points_from_meshes(&mesh, 400, rng)?, &target)?;
        losses.push(loss.item()?);
        adam.step(&mut [&mut verts], &loss.add_scaled(&mesh_edge_loss(&mesh)?, 0.01)?.backward()?)?;
    }
    assert!(losses[29] < losses[0] / 10.0, "{losses:?}");
    Ok(())
}
