//! Volumes, and rendering along rays.

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

#[apply(device_test!)]
fn volumes_of_different_sizes_read_back_their_own_voxels(device: &Device) -> Outcome {
    let rng = &mut seeded(120);
    let grids =
        [random(rng, &[1, 2, 3, 4], 0.0, 1.0, device)?, random(rng, &[1, 3, 2, 2], 0.0, 1.0, device)?];
    for align_corners in [true, false] {
        let volumes = Volumes::from_lists(&grids, Some(&grids))?.with_align_corners(align_corners);
        let volumes = volumes
            .with_voxel_size(vec![[0.5, 1.0, 2.0], [3.0; 3]])?
            .with_translation([1.0, 0.0, -2.0])?
            .select(&[1, 0])?;
        assert_eq!(volumes.grid_sizes(), [[3, 2, 2], [2, 3, 4]]);
        assert_close(&volumes.coord_grid()?.reshape(&[72, 3])?.narrow(0, 36, 1)?, &[-1.75, -1.0, 1.0], 1e-6);
        let (densities, features) = volumes.sample(&volumes.coord_grid()?)?;
        assert_close(&densities, &volumes.densities().to_vec()?, 1e-5);
        assert_close(&features.ok_or("no features")?, &volumes.densities().to_vec()?, 1e-5);
    }
    let volumes = Volumes::new(&Array::zeros(&[2, 1, 2, 2, 2], device)?)?;
    assert_fails(
        volumes.with_features(&Array::zeros(&[2, 3, 2, 2, 3], device)?),
        "does not match the densities'",
    );
    assert_fails(volumes.with_voxel_size(0.0), "must be above 0");
    assert_fails(Volumes::new(&Array::zeros(&[1, 1, 0, 2, 2], device)?), "has no voxels");
    Ok(())
}

#[apply(device_test!)]
fn an_empty_or_a_solid_volume_renders_with_finite_gradients(device: &Device) -> Outcome {
    let cameras: Cameras = Cameras::orbit(3.0, 0.0, vec![0.0, 90.0], device)?;
    let renderer = VolumeRenderer::new(
        Raysampler::ndc_grid(1).with_steps(5, 2.8, 3.2),
        Raymarcher::emission_absorption(),
    );
    for density in [0.0, 1.0] {
        let densities = Array::full(&[1, 1, 2, 2, 2], density, device)?.tracked();
        let volumes =
            Volumes::new(&densities)?.with_features(&Array::full(&[1, 1, 2, 2, 2], 0.5, device)?)?;
        let (images, _) = renderer.render(&volumes, &cameras, &mut Rng::new(0))?;
        assert_close(&images, &[0.5 * density, density].repeat(2), 1e-6);
        assert_finite(images.sum()?.backward()?.of(&densities)?);
    }
    assert_fails(
        renderer.render(&Volumes::new(&Array::zeros(&[1, 1, 2, 2, 2], device)?)?, &cameras, &mut Rng::new(0)),
        "are needed for emission",
    );
    Ok(())
}

#[apply(device_test!)]
fn random_rays_pass_through_their_places_and_keep_to_their_strata(device: &Device) -> Outcome {
    let cameras: Cameras = Cameras::orbit(3.0, 20.0, vec![0.0, 90.0], device)?;
    let sampler = Raysampler::monte_carlo(500, [-1.0, 0.0], [0.0, 0.5])
        .with_steps(3, 1.0, 3.0)
        .with_stratified_sampling(true);
    let rays = sampler.sample(&cameras, &mut Rng::new(1))?;
    let points = rays.points()?.narrow(2, 1, 1)?.reshape(&[2, 500, 3])?;
    assert_close(&cameras.transform_points_ndc(&points)?.narrow(2, 0, 2)?, &rays.xys.to_vec()?, 1e-4);
    assert_close(&rays.xys.sum_axis(0)?.sum_axis(0)?.affine(1e-3, 0.0)?, &[-0.5, 0.25], 0.03);
    assert_close(&rays.lengths.sum_axis(0)?.sum_axis(0)?.affine(1e-3, 0.0)?, &[1.25, 2.0, 2.75], 0.02);
    let lengths = rays.lengths.to_rows::<f32, 3>()?;
    assert!(
        lengths.iter().all(|&[a, b, c]| [1.0, a, 1.5, b, 2.5, c, 3.0].is_sorted())
            && lengths[0] != lengths[1]
    );
    Ok(())
}

#[apply(device_test!)]
fn masked_rays_hit_only_their_pixels_and_read_them_back(device: &Device) -> Outcome {
    let (cameras, size): (Cameras, _) =
        (Cameras::orbit(3.0, 0.0, 0.0, device)?, ImageSize { width: 300, height: 250 });
    let mut mask = vec![0.0; 75_000];
    (mask[7], mask[74_000]) = (1.0, 3.0);
    let (mask, sampler) = (
        Array::from_slice(&mask, &[1, 250, 300], device)?,
        Raysampler::ndc_grid(size).with_rays_per_image(1000),
    );
    let rays = sampler.with_steps(1, 1.0, 1.0).sample_masked(&cameras, &mask, &mut Rng::new(2))?;
    let sampling = GridSampling::default().with_align_corners(false);
    let read = ndc_grid_sample_with(&mask.reshape(&[1, 1, 250, 300])?, &rays.xys, &sampling)?;
    assert_close(&read.affine(1.0, -2.0)?.abs()?, &[1.0; 1000], 1e-3);
    assert_close(&read.mean()?, &[2.5], 0.03);
    assert_fails(
        sampler.sample_masked(&cameras, &mask.affine(0.0, 0.0)?, &mut Rng::new(0)),
        "element 0 is all zeros",
    );
    Ok(())
}

#[apply(device_test!)]
fn random_draws_follow_their_weights(device: &Device) -> Outcome {
    let (bins, weights) =
        (Array::from_rows(&[[0.0, 1.0, 2.0, 4.0]], device)?, Array::from_rows(&[[1.0, 0.0, 3.0]], device)?);
    let draws =
        sample_pdf(&bins, &weights, PdfOptions::from(4000).with_epsilon(0.0), Some(&mut Rng::new(3)))?;
    assert!(draws.to_vec::<f32>()?.iter().all(|draw| *draw <= 1.0 || (2.0..=4.0).contains(draw)));
    assert_close(&draws.mean()?, &[0.25 * 0.5 + 0.75 * 3.0], 0.02);
    assert_finite(&sample_pdf(&bins, &weights.affine(0.0, 0.0)?, 5, None)?);
    assert_fails(
        sample_pdf(&bins, &weights.affine(-1.0, 0.0)?, 5, None),
        "weights: must be finite and at least 0",
    );
    Ok(())
}

#[apply(device_test!)]
fn an_integrated_embedding_is_the_mean_over_its_gaussian(device: &Device) -> Outcome {
    let (embedding, x) = (HarmonicEmbedding::new(3), Array::from_rows(&[[0.3, -1.0]], device)?);
    let samples = Rng::new(4).normal::<Array>(&[20_000, 2], device)?.affine(0.4, 0.0)?.add(&x)?;
    let want = embedding.forward(&samples)?.sum_axis(0)?.affine(1.0 / 20_000.0, 0.0)?;
    assert_eq!(want.len(), embedding.output_dim(2));
    assert_close(&embedding.forward_integrated(&x, &x.affine(0.0, 0.16)?)?, &want.to_vec()?, 0.02);
    Ok(())
}

#[apply(device_test!)]
fn points_outside_a_volume_add_nothing(device: &Device) -> Outcome {
    let clouds =
        Pointclouds::new(&Array::from_rows(&[[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [9.0, -9.0, 1e20]], device)?)?;
    let sum = add_pointclouds_to_volumes(&clouds, &Volumes::new(&Array::zeros(&[1, 1, 2, 2, 2], device)?)?)?;
    assert_close(sum.densities(), &[0.125, 0.25].repeat(4), 1e-6);
    Ok(())
}

#[apply(device_test!)]
fn the_default_level_lies_between_the_most_extreme_values(device: &Device) -> Outcome {
    let grid = Array::from_slice(&[f32::MAX, 1.0, -1.0, f32::MIN].repeat(4), &[1, 2, 2, 4], device)?;
    let mesh = marching_cubes(&grid, MarchingCubesOptions::default().with_local_coords(false))?;
    assert_close(&mesh.verts_packed().narrow(1, 0, 1)?, &[1.5; 4], 1e-6);
    Ok(())
}
