//! Previews and comparisons of models whose pictures and scores are obvious.

use ferro3d::comparison::{Comparison, ComparisonOptions};
use ferro3d::glam::{DMat4, DVec3, Vec3};
use ferro3d::io::{Geometry, Model};
use ferro3d::preview::{Background, Framing, Look, Preview, UpAxis, ViewOptions};
use ferro3d::{
    Array, Device, ImageSize, Meshes, Pointclouds, Result, Rng, ico_sphere, sample_points_from_meshes,
};

use crate::Outcome;
use crate::checks::*;

/// A square that faces +z, with sides of 2 and its centre at (0, 0, `z`).
fn square(z: f32) -> Result<Geometry> {
    let cpu = &Device::cpu();
    let verts = Array::from_rows(&[[-1.0, -1.0, z], [1.0, -1.0, z], [1.0, 1.0, z], [-1.0, 1.0, z]], cpu)?;
    let faces = Array::from_rows(&[[0, 1, 2], [0, 2, 3]], cpu)?;
    Meshes::new(&verts, &faces).map(Geometry::Mesh)
}

fn cloud(points: &[[f32; 3]]) -> Result<Geometry> {
    Pointclouds::new(&Array::from_rows(points, &Device::cpu())?).map(Geometry::Cloud)
}

#[track_caller]
fn assert_near(got: f64, want: f64) {
    assert!((got - want).abs() < 1e-4, "{got} is not {want}");
}

#[apply(host_test!)]
fn a_framing_centres_scales_and_stands_up_its_model() -> Outcome {
    let options = ViewOptions::new(8).with_up(UpAxis::Z).with_turntable(4, 10.0, 0.0);
    let framing = Framing::new(&square(7.0)?, &options)?;
    assert_eq!(framing.center(), DVec3::new(0.0, 0.0, 7.0));
    assert_near(framing.unit(), std::f64::consts::SQRT_2);
    assert_eq!(framing.upright() * DVec3::Z, DVec3::Y);
    assert_eq!(framing.angles(), [[10.0, 0.0], [10.0, 90.0], [10.0, 180.0], [10.0, 270.0]]);
    assert_fails(framing.camera(4, &Device::cpu()), "4 is outside 4 views");
    assert_fails(Framing::new(&square(0.0)?, &options.with_distance(-1.0)), "must not be negative");
    Ok(())
}

#[apply(device_test!)]
fn a_square_seen_head_on_has_its_size_and_depth(device: &Device) -> Outcome {
    // From a distance of 4, a field of view of 60° spans 4.62 units, so the square is 6.9 of 16 pixels wide, and covers
    // the centres of 6 by 7. The odd height keeps those centres off the edge between its two triangles.
    let size = ImageSize { width: 16, height: 17 };
    let options =
        ViewOptions::new(size).with_angles([[0.0, 0.0]]).with_distance(4.0).with_antialiasing(false);
    let preview = Preview::new(&square(7.0)?, &options, device)?;
    let depths = preview.depths(0)?.to_vec::<f32>()?;
    let picture = preview.picture(0, Look::Silhouette, Background::Color([0.0, 0.0, 1.0]))?;
    assert_eq!(picture.shape(), [1, 17, 16, 4]);

    for (pixel, color) in picture.to_vec::<f32>()?.as_chunks::<4>().0.iter().enumerate() {
        let is_covered = (5..12).contains(&(pixel / 16)) && (5..11).contains(&(pixel % 16));
        let (depth, expected) = if is_covered { (4.0, [1.0; 4]) } else { (0.0, [0.0, 0.0, 1.0, 1.0]) };
        assert_near(depths[pixel].into(), depth);
        assert_eq!(*color, expected, "pixel {pixel}");
    }
    Ok(())
}

/// Random points on the unit sphere.
fn sampled_sphere(count: usize) -> Result<Vec<[f32; 3]>> {
    sample_points_from_meshes(&ico_sphere(4, &Device::cpu())?, count, &mut Rng::new(0))?
        .points_packed()
        .to_rows()
}

#[apply(host_test!)]
fn stray_points_do_not_change_the_framing_of_a_cloud() -> Outcome {
    let options = ViewOptions::new(32);
    let body = sampled_sphere(500)?;
    let alone = Preview::new(&cloud(&body)?, &options, &Device::cpu())?;
    assert_eq!(alone.framing().stray_points(), 0);
    for distance in [3.0, 1e3, 3e38] {
        let points = [&body[..], &[[distance, 0.0, 0.0], [0.0, -distance, 0.0]]].concat();
        let preview = Preview::new(&cloud(&points)?, &options, &Device::cpu())?;
        assert_eq!(preview.framing().stray_points(), 2);
        assert_eq!(preview.framing().capture_view(0)?, alone.framing().capture_view(0)?);
        assert_finite(&preview.picture(0, Look::Phong, Background::Transparent)?);
    }

    // A second object is no stray, however far away it is.
    let far = body[..100].iter().map(|&[x, y, z]| [x + 50.0, y, z]);
    let pair = Vec::from_iter(body.iter().copied().chain(far));
    assert_eq!(Framing::new(&cloud(&pair)?, &options)?.stray_points(), 0);
    Ok(())
}

#[apply(device_test!)]
fn a_sampled_surface_shows_no_holes(device: &Device) -> Outcome {
    for count in [3000, 30_000] {
        let options = ViewOptions::new(256).with_distance(2.2);
        let depths =
            Preview::new(&cloud(&sampled_sphere(count)?)?, &options, device)?.depths(0)?.to_vec::<f32>()?;
        // Within 100 pixels of the centre, the front of the sphere is nearer than 1.7, and its back is further than 2.
        let is_inner = |pixel: &usize| {
            (pixel / 256).abs_diff(128).pow(2) + (pixel % 256).abs_diff(128).pow(2) < 100 * 100
        };
        let holes = (0..depths.len()).filter(is_inner).filter(|&pixel| !(1.0..1.9).contains(&depths[pixel]));
        assert_eq!(holes.count(), 0, "of {count} points");
    }
    Ok(())
}

#[apply(device_test!)]
fn a_cloud_shows_its_own_normals(device: &Device) -> Outcome {
    let points = Array::from_rows(&sampled_sphere(3000)?, &Device::cpu())?;
    let normals = Array::from_rows(&vec![[0.0, 0.0, 2.0]; 3000], &Device::cpu())?;
    let bare = Pointclouds::new(&points)?;
    let picture = |cloud: Pointclouds, up: UpAxis| {
        let preview = Preview::new(&Geometry::Cloud(cloud), &ViewOptions::new(9).with_up(up), device)?;
        preview.picture(0, Look::Normals, Background::Transparent)?.to_vec::<f32>()
    };
    // As for a mesh, the normals turn with a model that is stood upright.
    for (up, color) in [(UpAxis::Y, [0.5, 0.5, 1.0, 1.0]), (UpAxis::Z, [0.5, 1.0, 0.5, 1.0])] {
        assert_eq!(picture(bare.with_normals(&normals)?, up)?.as_chunks::<4>().0[40], color);
    }
    assert_fails(picture(bare, UpAxis::Y), "a cloud with normals");
    Ok(())
}

#[apply(host_test!)]
fn looks_have_names_and_backgrounds() -> Outcome {
    assert_eq!("gouraud".parse::<Look>()?.background(), Background::Color([1.0; 3]));
    assert_eq!("depth".parse::<Look>()?.background(), Background::Color([0.0; 3]));
    assert_fails("toon".parse::<Look>(), "phong, gouraud, flat, unlit, silhouette, depth, normals");
    Ok(())
}

#[apply(host_test!)]
fn batches_and_features_that_are_no_colours_are_refused() -> Outcome {
    let cpu = &Device::cpu();
    let preview = |geometry: Geometry| Preview::new(&geometry, &ViewOptions::new(8), cpu);
    let sphere = ico_sphere(0, cpu)?;
    let points = Pointclouds::new(sphere.verts_packed())?;
    assert_fails(preview(Geometry::Mesh(sphere.extend(2)?)), "a batch of 2");
    assert_fails(preview(Geometry::Cloud(points.extend(2)?)), "a batch of 2");

    let featured = preview(Geometry::Cloud(points.with_features(&Array::zeros(&[12, 5], cpu)?)?))?;
    assert_fails(featured.picture(0, Look::Unlit, Background::Transparent), "blue, got 5 channels");
    assert_finite(&featured.picture(0, Look::Silhouette, Background::Transparent)?);
    Ok(())
}

#[apply(device_test!)]
fn parallel_squares_are_as_far_apart_as_their_planes(device: &Device) -> Outcome {
    let predicted = Model::new(square(0.5)?);
    let truth = Model::new(square(0.0)?);
    for (threshold, share_near) in [(0.6, 1.0), (0.4, 0.0)] {
        let options = ComparisonOptions::default().with_samples(200).with_threshold(threshold);
        let scores = Comparison::new_with(&predicted, &truth, &options, device)?.scores()?;
        assert_near(scores.chamfer, 2.0 * 0.5 * 0.5);
        assert_near(scores.chamfer_l1, 0.5);
        assert_near(scores.hausdorff, 0.5);
        assert_near(scores.normal_consistency.ok_or("meshes have normals")?, 1.0);
        for share in [scores.precision, scores.recall, scores.f_score] {
            assert_near(share.into(), share_near);
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn a_stray_point_lowers_precision_and_not_recall() -> Outcome {
    let predicted = Model::new(cloud(&[[0.0, 0.0, 0.0], [2.0, 0.0, 0.0], [2.0, 3.0, 0.0]])?);
    let truth = Model::new(cloud(&[[0.0, 0.0, 0.0], [2.0, 0.0, 0.0]])?);
    let scores = Comparison::new(&predicted, &truth, &Device::cpu())?.scores()?;
    assert_near(scores.threshold, 0.02);
    assert_near(scores.precision.into(), 2.0 / 3.0);
    assert_near(scores.recall.into(), 1.0);
    assert_near(scores.f_score.into(), 0.8);
    assert_near(scores.chamfer, 3.0);
    assert_near(scores.hausdorff, 3.0);
    assert_eq!(scores.normal_consistency, None);
    Ok(())
}

#[apply(host_test!)]
fn alignment_undoes_a_shift() -> Outcome {
    let points = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 3.0], [1.0, 1.0, 1.0]];
    let predicted = Model::new(cloud(&points.map(|[x, y, z]| [x + 5.0, y, z]))?);
    let truth = Model::new(cloud(&points)?);
    let options = ComparisonOptions::default().with_icp(true);
    let comparison = Comparison::new_with(&predicted, &truth, &options, &Device::cpu())?;
    let motion = comparison.alignment().ok_or("alignment was asked for")?;
    assert_near(motion.transform_point3(DVec3::new(5.0, 2.0, 0.0)).distance(DVec3::new(0.0, 2.0, 0.0)), 0.0);
    assert_near(comparison.scores()?.hausdorff, 0.0);
    Ok(())
}

#[apply(device_test!)]
fn scans_that_overlap_in_part_are_aligned_within_a_distance(device: &Device) -> Outcome {
    let mut rng = seeded(5);
    // Each scan has its own points of the same hills, and they share the middle third.
    let mut scan = |low: f32, high: f32, pose: DMat4| {
        let point = |_| {
            let (x, y) = (between(&mut rng, low, high), between(&mut rng, 0.0, 10.0));
            let height = x.sin() + (1.3 * y).cos();
            pose.transform_point3(Vec3::new(x, y, height).as_dvec3()).as_vec3().to_array()
        };
        cloud(&Vec::from_iter((0..3000).map(point))).map(Model::new)
    };
    let pose = DMat4::from_translation(DVec3::new(0.1, -0.1, 0.1)) * DMat4::from_rotation_z(0.02);
    let (predicted, truth) = (scan(0.0, 10.0, pose.inverse())?, scan(5.0, 15.0, DMat4::IDENTITY)?);

    let options = ComparisonOptions::default().with_icp_within(0.4);
    let found =
        Comparison::new_with(&predicted, &truth, &options, device)?.alignment().ok_or("no alignment")?;
    for corner in [DVec3::new(5.0, 0.0, 0.0), DVec3::new(10.0, 10.0, 0.0)] {
        let error = (found * pose.inverse()).transform_point3(corner).distance(corner);
        assert!(error < 0.05, "{corner} is {error} off");
    }
    let far_away = scan(40.0, 50.0, DMat4::IDENTITY)?;
    assert_fails(Comparison::new_with(&far_away, &truth, &options, device), "give a greater distance");
    Ok(())
}
