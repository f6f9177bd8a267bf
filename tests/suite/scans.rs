//! Thinning, filtering, orienting and aligning clouds.

use std::collections::BTreeMap;

use ferro3d::glam::{DVec3, Mat3, Vec3};
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::mesh_index::vectors;

const SIZES: [usize; 4] = [300, 0, 1, 40];

fn uneven_clouds(device: &Device) -> Result<Pointclouds> {
    // Cubing gathers the points in the middle, and leaves some strays.
    Pointclouds::from_packed(&random(&mut seeded(250), &[341, 3], -1.0, 1.0, device)?.powf(3.0)?, &SIZES)
}

/// The packed rows of each of [`uneven_clouds`].
fn rows() -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..4).map(|cloud| SIZES[..cloud].iter().sum()..SIZES[..=cloud].iter().sum())
}

#[apply(device_test!)]
fn voxels_hold_the_means_of_their_points(device: &Device) -> Outcome {
    let clouds = uneven_clouds(device)?;
    let packed = clouds.points_packed();
    let clouds = clouds.with_features(&packed.affine(2.0, 1.0)?)?.with_normals(packed)?;
    let points = vectors(packed)?;
    let mut voxels = BTreeMap::<_, Vec<usize>>::new();
    for (cloud, rows) in rows().enumerate() {
        for row in rows {
            voxels.entry((cloud, (points[row] / 0.25).floor().as_ivec3().to_array())).or_default().push(row);
        }
    }
    let means = voxels
        .values()
        .map(|rows| (rows.iter().map(|&row| points[row]).sum::<DVec3>() / rows.len() as f64).as_vec3());
    let means = Array::from_points(means, device)?;

    let thinned = clouds.voxel_downsample(0.25)?;
    assert_close(thinned.clouds.points_packed(), &means.to_vec()?, 1e-6);
    assert_close(thinned.clouds.features_packed().expect("kept"), &means.affine(2.0, 1.0)?.to_vec()?, 1e-6);
    assert_close(thinned.clouds.normals_packed().expect("kept"), &means.normalize()?.to_vec()?, 1e-5);
    assert_eq!(thinned.clouds.num_points_per_cloud()[1..3], [0, 1]);
    let (map, sources) = (thinned.point_map.to_vec::<i32>()?, thinned.point_sources.to_vec::<i32>()?);
    for (voxel, rows) in voxels.values().enumerate() {
        assert!(sources[voxel] as usize == rows[0] && rows.iter().all(|&row| map[row] as usize == voxel));
    }

    assert_eq!(clouds.get(1)?.voxel_downsample(1.0)?.clouds.num_points_per_cloud(), [0]);
    assert_fails(clouds.voxel_downsample(0.0), "voxel_size");
    assert_fails(clouds.voxel_downsample(1e-20), "too small");
    check_gradient(&packed.narrow(0, 0, 30)?.affine(0.4, 0.5)?, 1e-2, |points| {
        Ok(Pointclouds::from_packed(points, &[11, 19])?.voxel_downsample(1.0)?.clouds.points_packed().clone())
    })
}

#[apply(device_test!)]
fn outliers_match_loops_over_all_pairs(device: &Device) -> Outcome {
    let clouds = uneven_clouds(device)?;
    let points = vectors(clouds.points_packed())?;
    let (mut statistical, mut within_radius) = (Vec::new(), Vec::new());
    for rows in rows() {
        let sorted_distances = |row: usize| {
            let mut distances = Vec::from_iter(rows.clone().map(|other| points[other].distance(points[row])));
            distances.sort_by(f64::total_cmp);
            distances
        };
        let sums = Vec::from_iter(rows.clone().map(|row| sorted_distances(row).iter().take(8).sum::<f64>()));
        let mean = sums.iter().sum::<f64>() / sums.len() as f64;
        let deviation = (sums.iter().map(|sum| (sum - mean).powi(2)).sum::<f64>()
            / (sums.len() as f64 - 1.0).max(1.0))
        .sqrt();
        statistical.extend(
            rows.clone().filter(|row| sums[row - rows.start] <= mean + 1.5 * deviation).map(|row| row as i32),
        );
        let has_company =
            |&row: &usize| sorted_distances(row).get(4).is_some_and(|&distance| distance < 0.25);
        within_radius.extend(rows.clone().filter(has_company).map(|row| row as i32));
    }

    for (kept, want) in [
        (clouds.remove_statistical_outliers(8, 1.5)?, statistical),
        (clouds.remove_radius_outliers(4, 0.25)?, within_radius),
    ] {
        assert!((100..330).contains(&want.len()));
        assert_eq!(kept.point_sources.to_vec::<i32>()?, want);
        assert_eq!(
            kept.point_map.gather(&kept.point_sources)?.to_vec::<i32>()?,
            Vec::from_iter(0..want.len() as i32)
        );
        let again = clouds.keep_points(&kept.point_map.greater_equal(0.0)?)?.clouds;
        assert_close(
            again.points_packed(),
            &clouds.points_packed().gather(&kept.point_sources)?.to_vec()?,
            0.0,
        );
    }
    assert_eq!(clouds.remove_radius_outliers(usize::MAX, 1.0)?.clouds.num_points_per_cloud(), [0; 4]);
    assert_eq!(clouds.get(1)?.remove_statistical_outliers(8, 1.0)?.clouds.num_points_per_cloud(), [0]);
    assert_fails(clouds.remove_statistical_outliers(1, 1.0), "neighbors");
    assert_fails(clouds.remove_radius_outliers(1, f32::NAN), "radius");
    Ok(())
}

#[apply(device_test!)]
fn normals_point_out_of_each_part(device: &Device) -> Outcome {
    let block = cubify(&Array::full(&[1, 2, 2, 2], 1.0, device)?, 0.5)?
        .scale_verts(0.3)?
        .offset_verts([4.0, 0.0, 0.0])?;
    let scene = join_meshes_as_scene(&[torus(0.3, 1.0, 16, 32, device)?, block])?;
    let batch = join_meshes_as_batch(&[scene, ico_sphere(2, device)?])?;
    let sampled =
        sample_points_from_meshes(&batch, SampleOptions::new(2500).with_normals(true), &mut Rng::new(3))?;
    let right_share = |clouds: &Pointclouds| {
        let cosines = clouds
            .normals_packed()
            .expect("estimated")
            .mul(sampled.normals_packed().expect("sampled"))?
            .sum_axis(1)?;
        cosines.greater(0.0)?.mean()?.item()
    };

    let estimated = sampled.with_estimated_normals(12)?;
    assert!(right_share(&estimated)? < 0.9);
    assert!(right_share(&estimated.orient_normals(10)?)? > 0.995);
    let inward = estimated.orient_normals_toward(vec![[9.0; 3], [0.0; 3]])?.get(1)?;
    assert!(
        inward
            .normals_packed()
            .expect("kept")
            .mul(inward.points_packed())?
            .sum_axis(1)?
            .max_axis(0)?
            .item()?
            < -0.9
    );

    let tiny = uneven_clouds(device)?;
    assert_fails(tiny.orient_normals(5), "have no normals");
    assert_finite(tiny.with_estimated_normals(5)?.orient_normals(50)?.normals_packed().expect("kept"));
    Ok(())
}

/// Points with exact normals on a wavy surface, from `left` to `right` along x.
fn relief(seed: u64, count: usize, [left, right]: [f32; 2], device: &Device) -> Result<Pointclouds> {
    let rng = &mut seeded(seed);
    let places = Vec::from_iter((0..count).map(|_| (between(rng, left, right), between(rng, -1.0, 1.0))));
    let point = |&(x, y): &(f32, f32)| Vec3::new(x, y, 0.2 * (3.0 * x).sin() + 0.15 * (4.0 * y).cos());
    let normal = |&(x, y): &(f32, f32)| Vec3::new(-0.6 * (3.0 * x).cos(), 0.6 * (4.0 * y).sin(), 1.0);
    Pointclouds::new(&Array::from_points(places.iter().map(point), device)?)?
        .with_normals(&Array::from_points(places.iter().map(normal), device)?)
}

fn displaced(points: &Array) -> Result<Array> {
    let turn = Array::from_rows(
        &Mat3::from_axis_angle(Vec3::ONE.normalize(), 0.04).to_cols_array_2d(),
        points.device(),
    )?;
    points.matmul(&turn)?.affine(1.0, 0.02)
}

#[apply(device_test!)]
fn planes_and_a_greatest_distance_align_partial_scans(device: &Device) -> Outcome {
    let target = relief(260, 3000, [-1.0, 1.0], device)?;
    let truth = relief(261, 400, [-0.9, 2.0], device)?.points_packed().clone();
    let scan = displaced(&truth)?;
    let run = |options: IcpOptions| {
        let found = iterative_closest_point_with(&scan, &target, &options)?;
        Ok::<_, Error>((l1_loss(&found.points.reshape(&[400, 3])?, &truth)?.item()?, found))
    };

    let (plain_error, plain) = run(IcpOptions::default())?;
    let (near_error, near) = run(IcpOptions::default().with_max_distance(0.08))?;
    let (plane_error, planes) = run(IcpOptions::default().with_max_distance(0.08).with_point_to_plane(true))?;
    assert!(
        plain_error > 0.1 && near_error < 0.015 && plane_error < 1e-3,
        "{plain_error} {near_error} {plane_error}"
    );
    assert!(near.converged && planes.converged && planes.history.len() < 20);
    assert_eq!(plain.inlier_share.item()?, 1.0);

    // The figures are those of the pairs within reach.
    let distances = knn_points(&planes.points, &target, 1)?.dists.to_vec::<f32>()?;
    let inliers = Vec::from_iter(distances.into_iter().filter(|square| square.sqrt() <= 0.08));
    assert_close(&planes.inlier_share, &[inliers.len() as f32 / 400.0], 3e-3);
    assert_close(&planes.rmse, &[(inliers.iter().sum::<f32>() / inliers.len() as f32).sqrt()], 1e-3);

    assert_fails(run(IcpOptions::default().with_max_distance(1e-6)), "has no pair within");
    let to_planes = IcpOptions::default().with_point_to_plane(true);
    assert_fails(iterative_closest_point_with(&scan, &truth, &to_planes), "has no normals");
    assert_fails(
        run(to_planes.with_alignment(AlignmentOptions::default().with_estimate_scale(true))),
        "cannot scale",
    );
    Ok(())
}

#[apply(device_test!)]
fn point_to_plane_has_gradients_and_does_not_slide(device: &Device) -> Outcome {
    let target = relief(262, 25, [-1.0, 1.0], device)?;
    let options = IcpOptions::default().with_point_to_plane(true);
    let scan = target.points_packed().affine(1.0, 0.003)?;
    check_gradient(&scan, 2e-3, |scan| Ok(iterative_closest_point_with(scan, &target, &options)?.points))?;

    // A flat target leaves three motions free, and none of them is made.
    let flat = target.points_packed().mul(&Array::from_rows(&[[1.0, 1.0, 0.0]], device)?)?;
    let floor = Pointclouds::new(&flat)?.with_normals(&Array::from_rows(&[[0.0, 0.0, 1.0]; 25], device)?)?;
    let found = iterative_closest_point_with(&flat.affine(1.0, 0.01)?, &floor, &options)?;
    assert_close(&found.transform.translation, &[0.0, 0.0, -0.01], 1e-6);
    Ok(())
}
