//! Discs and spheres, against trying every point at every pixel.

use ferro3d::glam::{DVec3, Vec3};
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::scenes::at_origin;

const SIZE: ImageSize = ImageSize { width: 45, height: 34 };

fn pixel_centers() -> impl Iterator<Item = [f32; 2]> {
    let ndc = |place: usize, len: usize| (len as f32 - 1.0 - 2.0 * place as f32) * (1.0 / SIZE.height as f32);
    (0..SIZE.width * SIZE.height)
        .map(move |pixel| [ndc(pixel % SIZE.width, SIZE.width), ndc(pixel / SIZE.width, SIZE.height)])
}

/// Points before a camera at the origin, with `channels` features, and a radius and an opacity for each.
fn scene(count: usize, channels: usize, device: &Device) -> Result<(Pointclouds, Array, Array)> {
    let rng = &mut seeded(1);
    let cloud = Pointclouds::new(&random(rng, &[count, 3], -1.2, 1.2, device)?)?.offset([0.0, 0.0, 3.0])?;
    let cloud = cloud.with_features(&random(rng, &[count, channels], 0.0, 1.0, device)?)?;
    Ok((cloud, random(rng, &[count], 0.2, 0.6, device)?, random(rng, &[count], 0.3, 0.9, device)?))
}

#[apply(device_test!)]
fn discs_of_every_size_are_found_in_order(device: &Device) -> Outcome {
    let (rng, counts) = (&mut seeded(2), [700, 0, 60]);
    // Depths repeat, and some are behind the camera.
    let points = Vec::from_iter(
        (0..760).map(|_| [between(rng, -1.6, 1.6), between(rng, -1.2, 1.2), rng.i32(-3..40) as f32 / 8.0]),
    );
    let radii = Vec::from_iter((0..760).map(|_| 0.01 * 150f32.powf(rng.f32().powi(3))));
    let clouds = Pointclouds::from_packed(&Array::from_rows(&points, device)?, &counts)?;
    for layers in [1, 3, 8, 30] {
        let settings =
            PointsRasterizationSettings::new(SIZE).with_radius(radii.clone()).with_points_per_pixel(layers);
        let ids = rasterize_points(&clouds, &settings)?.idx()?.to_vec::<i32>()?;
        let pixels = [0..700, 700..700, 700..760]
            .into_iter()
            .flat_map(|own| pixel_centers().map(move |pixel| (own.clone(), pixel)));
        for (got, (own, [x, y])) in ids.chunks(layers).zip(pixels) {
            let depth_within = |id: usize| {
                ((points[id][0] - x).powi(2) + (points[id][1] - y).powi(2)) / radii[id].powi(2) - 1.0
            };
            if own.clone().any(|id| depth_within(id).abs() < 1e-5) {
                continue;
            }
            let mut want = Vec::from_iter(own.filter(|&id| depth_within(id) < 0.0 && points[id][2] >= 0.0));
            want.sort_by(|&a, &b| points[a][2].total_cmp(&points[b][2]));
            assert_eq!(
                got,
                Vec::from_iter(want.iter().map(|&id| id as i32).chain(std::iter::repeat(-1)).take(layers))
            );
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn one_cloud_serves_many_cameras_and_radii_have_gradients(device: &Device) -> Outcome {
    let (cloud, radii, _) = scene(40, 5, device)?;
    let cameras = Cameras::look_at(
        &LookAt::from_eye(vec![[0.0; 3], [1.0, 0.5, 0.0]]).with_at([0.0, 0.0, 3.0]),
        FovPerspective::default(),
        device,
    )?;
    for compositor in [Compositor::Alpha, Compositor::NormWeighted, Compositor::WeightedSum] {
        let draw = |cloud: &Pointclouds, radii: &Array| {
            PointsRenderer::new(PointsRasterizationSettings::new(20).with_radius(radii), compositor)
                .with_background_color(vec![0.5; 5])
                .render(cloud, &cameras)
        };
        assert_close(
            &draw(&cloud, &radii)?,
            &draw(&cloud.extend(2)?, &Array::concat(&[&radii; 2], 0)?)?.to_vec()?,
            1e-4,
        );
        check_gradient(&radii, 1e-3, |radii| draw(&cloud, radii))?;
    }
    Ok(())
}

#[apply(device_test!)]
fn an_opaque_layer_passes_a_gradient_to_its_alpha(device: &Device) -> Outcome {
    let (idx, features) = (
        Array::from_slice(&[0, -1, 1, 2], &[1, 1, 1, 4], device)?,
        Array::from_rows(&[[1.0], [10.0], [100.0]], device)?,
    );
    let alphas = Array::from_slice(&[0.5, 0.7, 1.0, 0.5], &[1, 1, 1, 4], device)?.tracked();
    let pixel = alpha_composite(&idx, &alphas, &features)?;
    assert_close(&pixel, &[5.5], 1e-6);
    assert_close(pixel.backward()?.of(&alphas)?, &[-9.0, 0.0, -20.0, 0.0], 1e-6);
    Ok(())
}

#[apply(device_test!)]
fn spheres_match_casting_every_ray(device: &Device) -> Outcome {
    const GAMMA: f64 = 0.1;
    let (cloud, radii, opacities) = scene(25, 1, device)?;
    let (centers, sizes, levels) =
        (cloud.points_packed().to_rows::<f32, 3>()?, radii.to_vec::<f32>()?, opacities.to_vec::<f32>()?);
    let greys = cloud.features_packed().ok_or("no features")?.to_vec::<f32>()?;
    let blend =
        BlendParams::default().with_gamma(GAMMA as f32).with_planes(1.0, 6.0).with_background_color(0.25);
    let renderer = SphereRenderer::new(SIZE)
        .with_radius(&radii)
        .with_opacity(&opacities)
        .with_points_per_pixel(25)
        .with_blend_params(blend);
    for perspective in [true, false] {
        let lens = if perspective { Calibrated::perspective } else { Calibrated::orthographic }(
            [1.5, 0.9],
            [0.1, -0.2],
        );
        let pixel = |[x, y]: [f32; 2]| {
            let aside = Vec3::new((x - 0.1) / 1.5, (y + 0.2) / 0.9, 0.0).as_dvec3();
            let (origin, direction) =
                if perspective { (DVec3::ZERO, (aside + DVec3::Z).normalize()) } else { (aside, DVec3::Z) };
            let (mut sum, mut total) = (0.25, 1.0);
            for id in 0..centers.len() {
                let (center, radius, opacity) = (
                    Vec3::from(centers[id]).as_dvec3() - origin,
                    f64::from(sizes[id]),
                    f64::from(levels[id]),
                );
                let miss = center.reject_from(direction).length().min(radius);
                let depth = (center.dot(direction) - (radius * radius - miss * miss).sqrt()) * direction.z;
                let weight = opacity * (1.0 - miss / radius) * (opacity * (6.0 - depth) / 5.0 / GAMMA).exp();
                (sum, total) = (sum + weight * f64::from(greys[id]), total + weight);
            }
            (sum / total) as f32
        };
        assert_close(
            &renderer.render(&cloud, &at_origin(lens, device)?)?,
            &Vec::from_iter(pixel_centers().map(pixel)),
            1e-3,
        );
    }
    Ok(())
}

#[apply(device_test!)]
fn spheres_have_gradients_to_everything(device: &Device) -> Outcome {
    let (cloud, radii, opacities) = scene(12, 3, device)?;
    let features = cloud.features_packed().ok_or("no features")?;
    let column = |values: &Array| values.reshape(&[12, 1]);
    let values =
        Array::concat(&[cloud.points_packed(), features, &column(&radii)?, &column(&opacities)?], 1)?;
    let draw = |values: &Array, lens: &Array| {
        let cloud = cloud.with_points(&values.narrow(1, 0, 3)?)?.with_features(&values.narrow(1, 3, 3)?)?;
        let renderer = SphereRenderer::new(24)
            .with_radius(&values.narrow(1, 6, 1)?)
            .with_opacity(&values.narrow(1, 7, 1)?);
        let cameras =
            at_origin(Calibrated::perspective(&lens.narrow(1, 0, 2)?, &lens.narrow(1, 2, 2)?), device)?;
        renderer
            .with_blend_params(BlendParams::default().with_gamma(0.3).with_planes(1.0, 6.0))
            .render(&cloud, &cameras)
    };
    let lens = Array::from_rows(&[[1.6, 1.4, 0.1, 0.0], [1.2, 1.3, 0.0, 0.1]], device)?;
    for (start, len) in [(0, 3), (3, 3), (6, 1), (7, 1)] {
        let mask = Array::from_rows(
            &[std::array::from_fn::<_, 8, _>(|at| f32::from((start..start + len).contains(&at)))],
            device,
        )?;
        check_gradient(&Array::zeros(values.shape(), device)?, 2e-3, |change| {
            draw(&values.add(&change.mul(&mask)?)?, &lens)
        })?;
    }
    check_gradient(&lens, 2e-3, |lens| draw(&values, lens))?;
    Ok(())
}

#[apply(device_test!)]
fn solid_spheres_hide_each_other_at_any_scale(device: &Device) -> Outcome {
    for scale in [1.0, 1e-6, 1e6] {
        // The large one has the farther centre and the nearer surface, and the last holds the camera.
        let points = Array::from_rows(&[[0.0, 0.0, 3.0], [0.0, 0.0, 4.0], [0.0, 0.0, 0.5]], device)?;
        let cloud = Pointclouds::new(&points)?
            .scale(scale)?
            .with_features(&Array::from_rows(&[[0.1], [0.6], [0.9]], device)?)?;
        let cameras = at_origin(FovPerspective::default().with_planes(scale, 100.0 * scale), device)?;
        let renderer =
            SphereRenderer::new(1).with_radius([0.5, 2.0, 1.0].map(|radius| radius * scale).to_vec());
        assert_close(&renderer.render(&cloud, &cameras)?, &[0.6], 1e-5);
    }
    Ok(())
}

#[apply(device_test!)]
fn empty_clouds_work_and_bad_arguments_are_named(device: &Device) -> Outcome {
    let (cameras, (cloud, ..)) = (at_origin(FovPerspective::default(), device)?, scene(4, 3, device)?);
    let (discs, spheres) =
        (|settings| PointsRenderer::new(settings, Compositor::Alpha), SphereRenderer::new(2));
    let (plain, (empty, ..)) = (PointsRasterizationSettings::new(2), scene(0, 3, device)?);
    assert_close(&discs(plain.clone()).render(&empty, &cameras)?, &[0.0; 12], 0.0);
    assert_close(&spheres.render(&empty, &cameras)?, &[1.0; 12], 0.0);

    assert_fails(
        discs(plain.clone()).render(&Pointclouds::new(cloud.points_packed())?, &cameras),
        "clouds: have no features",
    );
    assert_fails(
        discs(plain.clone().with_radius(vec![0.1; 3])).render(&cloud, &cameras),
        "radius: expected one value, or one for each of 4 points, got 3",
    );
    assert_fails(
        discs(plain.clone().with_radius(-0.1)).render(&cloud, &cameras),
        "radius: must be at least 0",
    );
    assert_fails(discs(plain.clone().with_points_per_pixel(0)).render(&cloud, &cameras), "points_per_pixel");
    assert_fails(
        discs(plain.clone().with_points_per_pixel(1 << 30)).render(&cloud, &cameras),
        "fragments of shape [1, 2, 2, 1073741824]",
    );
    assert_fails(
        discs(plain).render(&cloud.extend(2)?, &cameras.select(&[0; 3])?),
        "cameras: has batch size 3, but clouds has 2",
    );
    assert_fails(
        spheres.clone().with_opacity(vec![1.0; 2]).render(&cloud, &cameras),
        "opacity: expected one value",
    );
    assert_fails(spheres.render(&cloud, &cameras.with_lens(Fisheye::new(1.0, [0.0; 2]))?), "fisheye");
    let (idx, weights) = (Array::from_slice(&[4], &[1; 4], device)?, Array::zeros(&[1; 4], device)?);
    assert_fails(
        weighted_sum(&idx, &weights, cloud.points_packed()),
        "idx: value 0 is 4, and there are 4 to index",
    );
    Ok(())
}
