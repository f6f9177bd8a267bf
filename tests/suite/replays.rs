//! Functions that take what a search found, or a choice that it would have made, and give the same values.

use ferro3d::low_level::*;
use ferro3d::transforms::Transform3d;
use ferro3d::*;

use crate::Outcome;
use crate::checks::{assert_close, assert_fails, check_gradient, random, seeded};
use crate::scenes::soup;

#[track_caller]
fn assert_same(got: &Array, want: &Array) -> Outcome {
    assert_close(got, &want.to_vec()?, 1e-5);
    Ok(())
}

#[apply(device_test!)]
fn fragments_are_made_from_faces_or_from_values(device: &Device) -> Outcome {
    let meshes = soup(&mut seeded(0), 12, 0.3, 1.0, device)?;
    let settings = RasterizationSettings::new(12).with_faces_per_pixel(3).with_blur_radius(0.01);
    let found = rasterize_meshes(&meshes, &settings)?;
    let faces = found.pix_to_face()?;
    let again = Fragments::from_faces(&meshes, &faces, &settings)?;
    assert_same(again.bary_coords(), found.bary_coords())?;
    assert_same(again.dists(), found.dists())?;
    assert_fails(Fragments::from_faces(&meshes, &faces, &RasterizationSettings::new(5)), "pix_to_face");

    let plain = Fragments::new(&faces, found.zbuf(), found.bary_coords(), found.dists())?;
    let cameras = Cameras::orbit(3.0, 0.0, 0.0, device)?;
    let colors = flat_shading(&plain, &meshes, &cameras, &Lights::default(), &Materials::default())?;
    let want = HardFlatShader::default().shade(&found, &meshes, &cameras)?;
    assert_same(&hard_rgb_blend(&colors, &plain, &BlendParams::default())?, &want)?;
    assert_fails(plain.antialias(&want), "plain values");
    assert_fails(plain.sample_textures(&soup(&mut seeded(0), 1, 0.3, 1.0, device)?), "pix_to_face");

    let params = BlendParams::default().with_sigma(0.01);
    assert_same(
        &sigmoid_alpha(&faces, found.dists(), &params)?,
        &sigmoid_alpha_blend(&colors, &found, &params)?.narrow(3, 3, 1)?,
    )
}

#[apply(device_test!)]
fn distances_are_those_of_the_searches(device: &Device) -> Outcome {
    let rng = &mut seeded(1);
    for dims in [3, 5] {
        let (p1, p2) =
            (random(rng, &[2, 6, dims], 0.0, 1.0, device)?, random(rng, &[2, 9, dims], 0.0, 1.0, device)?);
        let found = knn_points(&p1, (&p2, &[2, 9]), 3)?;
        assert_same(&knn_distances(&p1, &p2, &found.idx, Some(&[2, 9]), Norm::L2)?, &found.dists)?;
        check_gradient(&p2, 1e-3, |p2| knn_distances(&p1, p2, &found.idx, None, Norm::L2))?;
    }

    let cloud = Pointclouds::new(&random(rng, &[20, 3], 0.0, 1.0, device)?)?;
    let found = rasterize_points(&cloud, &PointsRasterizationSettings::new(6).with_radius(0.4))?;
    assert_same(PointFragments::from_points(&cloud, &found.idx()?)?.dists(), found.dists())?;

    let mesh = soup(rng, 5, 0.3, 1.0, device)?;
    let closest = point_face_distance(&mesh, &cloud)?;
    let triangles = mesh.verts_packed().gather(&mesh.faces_packed()?.gather(&closest.idx)?)?;
    let distances = |triangles: &Array| {
        point_triangle_distance(cloud.points_packed(), triangles, &PointMeshOptions::default())
    };
    assert_same(&distances(&triangles)?, &closest.dists)?;
    check_gradient(&triangles, 1e-3, distances)
}

#[apply(device_test!)]
fn starts_quantiles_and_local_coordinates_can_be_given(device: &Device) -> Outcome {
    let line = Array::from_rows(&[[0.0], [1.0], [4.0], [9.0]], device)?;
    assert_eq!(
        sample_farthest_points(&line, FarthestOptions::new(3).with_starts(&[2]))?.idx.to_vec::<i32>()?,
        [2, 3, 0]
    );
    assert_fails(sample_farthest_points(&line, FarthestOptions::new(3).with_starts(&[4])), "no point 4");

    let (edges, weights) =
        (Array::from_rows(&[[0.0, 1.0, 3.0]], device)?, Array::from_rows(&[[1.0, 3.0]], device)?);
    assert_close(
        &sample_pdf_at(&edges, &weights, &Array::from_rows(&[[0.625, 0.125]], device)?, 0.0)?,
        &[2.0, 0.5],
        1e-6,
    );

    let corner = Pointclouds::new(&Array::from_rows(&[[1.0, -1.0, -1.0]], device)?)?;
    let empty = Volumes::new(&Array::zeros(&[1, 1, 2, 2, 2], device)?)?.with_voxel_size(7.0)?;
    let filled =
        add_pointclouds_to_volumes_with(&corner, &empty, &SplatOptions::default().with_local_coords(true))?;
    assert_close(filled.densities(), &[0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], 1e-6);
    Ok(())
}

#[apply(device_test!)]
fn marching_cubes_follows_a_given_table(device: &Device) -> Outcome {
    let mut cases = vec![Vec::new(); 256];
    cases[1].push([[0, 4], [2, 0], [0, 1]]);
    let volume = Array::from_slice(&[0.0, 1.0, 2.0, 9.0, 4.0, 9.0, 9.0, 9.0], &[1, 2, 2, 2], device)?;
    let mesh = marching_cubes_by_cases(
        &volume,
        &CubeCases::new(&cases)?,
        MarchingCubesOptions::from(0.5).with_local_coords(false),
    )?;
    assert_close(
        &mesh.verts_packed().gather(&mesh.faces_packed()?)?,
        &[0.0, 0.0, 0.125, 0.0, 0.25, 0.0, 0.5, 0.0, 0.0],
        1e-6,
    );

    cases[1][0][0] = [1, 3];
    assert_fails(CubeCases::new(&cases), "case 1 crosses no edge from 1 to 3");
    Ok(())
}

#[apply(device_test!)]
fn clouds_are_subsampled_boxed_and_scaled(device: &Device) -> Outcome {
    let points = Array::from_points((0..8).map(|x| [x as f32, 0.0, 0.0]), device)?;
    let clouds = Pointclouds::from_packed(&points, &[2, 6])?.with_features(&points)?;
    let EditedClouds { clouds: fewer, point_sources, .. } = clouds.subsample(3, &mut Rng::new(0))?;
    assert_same(&points.gather(&point_sources)?, fewer.points_packed())?;
    let kept = Vec::from_iter(fewer.points_packed().to_rows::<f32, 3>()?.iter().map(|point| point[0]));
    assert!(
        fewer.num_points_per_cloud() == [2, 3] && kept[..2] == [0.0, 1.0] && kept.is_sorted_by(|a, b| a < b)
    );
    assert_same(fewer.features_packed().ok_or("it has features")?, fewer.points_packed())?;

    let boxes =
        Array::from_rows(&[[1.0, 0.0, 0.0], [3.0, 0.0, 1.0], [5.0, -1.0, 0.0], [6.5, 1.0, 0.0]], device)?;
    assert_eq!(
        clouds.inside_box(&boxes.narrow(0, 0, 2)?)?.to_vec::<f32>()?,
        [0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0]
    );
    assert_eq!(
        clouds.inside_box(&boxes.reshape(&[2, 2, 3])?)?.to_vec::<f32>()?,
        [0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.0]
    );
    assert_fails(clouds.inside_box(&boxes.narrow(0, 1, 2)?), "least corner");

    assert_same(
        &Transform3d::identity(device)?.scale(2.0)?.transform_points(&boxes)?,
        &boxes.affine(2.0, 0.0)?,
    )
}
