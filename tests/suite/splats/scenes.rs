//! Whole scenes through cameras: batches, gradients, and splats that cannot be drawn.

use ferro3d::*;

use super::{assemble, random_parts};
use crate::Outcome;
use crate::checks::*;
use crate::harness::at_case;

const SIZE: ImageSize = ImageSize { width: 24, height: 19 };

#[apply(device_test!)]
fn a_round_splat_is_where_the_camera_projects_its_mean(device: &Device) -> Outcome {
    let mean = Array::from_rows(&[[0.3, -0.2, 0.1]], device)?;
    let [quaternion, scale] = [&[1, 4], &[1, 3]].map(|shape| Array::full(shape, 0.1, device));
    let splat = Gaussians::new(&mean, &quaternion?, &scale?, &Array::full(&[1], 0.5, device)?, &mean)?;
    let orbit: Cameras = Cameras::orbit(3.0, 20.0, 50.0, device)?;
    let skewed = Calibrated::perspective([2.0, 1.5], [0.1, -0.2]).with_skew(0.3);
    for cameras in [orbit.clone(), orbit.with_lens(FovOrthographic::default())?, orbit.with_lens(skewed)?] {
        let pixel_after = |step: [f32; 3]| {
            cameras
                .transform_points_screen(&mean.add(&Array::from_rows(&[step], device)?)?, &[SIZE])?
                .to_vec::<f32>()
        };
        let screen = GaussianRenderer::new(SIZE).with_blur(0.0).project(&splat, &cameras)?.screen;
        assert_close(screen.means(), &pixel_after([0.0; 3])?[..2], 1e-5);

        let [mut xx, mut xy, mut yy] = [0.0; 3];
        for axis in glam::Vec3::AXES {
            let (after, before) = (pixel_after((0.05 * axis).into())?, pixel_after((-0.05 * axis).into())?);
            let (x, y) = (after[0] - before[0], after[1] - before[1]);
            [xx, xy, yy] = [xx + x * x, xy + x * y, yy + y * y];
        }
        assert_close(screen.conics(), &[yy, -xy, xx].map(|entry| entry / (xx * yy - xy * xy)), 2e-3);
    }
    Ok(())
}

#[apply(device_test!)]
fn batches_are_drawn_as_their_scenes_are(device: &Device) -> Outcome {
    let whole = assemble(&random_parts(&mut seeded(320), 30, &[9, 3], device)?)?.with_antialiasing(true);
    let batch = whole.with_scenes(&[20, 0, 10])?;
    let cameras = Cameras::orbit(3.0, 10.0, vec![0.0, 100.0, 200.0], device)?;
    let renderer = GaussianRenderer::new(SIZE)
        .with_background_color([0.1, 0.2, 0.3])
        .with_depth(GaussianDepth::Expected);
    let draw = |gaussians: &Gaussians, cameras: &Cameras| {
        renderer.render(gaussians, cameras).map(|images| images.colors)
    };
    let (paired, shared, one_camera) =
        (draw(&batch, &cameras)?, draw(&whole, &cameras)?, draw(&batch, &cameras.select(&[2])?)?);
    for image in 0..3 {
        let (scene, camera) = (batch.get(image)?, cameras.select(&[image])?);
        assert_close(&paired.narrow(0, image, 1)?, &draw(&scene, &camera)?.to_vec()?, 1e-5);
        assert_close(&shared.narrow(0, image, 1)?, &draw(&whole, &camera)?.to_vec()?, 1e-5);
        assert_close(
            &one_camera.narrow(0, image, 1)?,
            &draw(&scene, &cameras.select(&[2])?)?.to_vec()?,
            1e-5,
        );
    }
    assert_close(&paired.narrow(0, 1, 1)?, &[0.1, 0.2, 0.3].repeat(24 * 19), 0.0);

    let scenes = [batch.select(&[0, 1])?, batch.get(2)?];
    assert_eq!(join_gaussians_as_batch(&scenes)?.num_gaussians_per_scene(), [20, 0, 10]);
    assert_close(&draw(&join_gaussians_as_scene(&scenes)?, &cameras)?, &shared.to_vec()?, 1e-5);
    assert_fails(join_gaussians_as_batch(&[whole.with_antialiasing(false), whole]), "antialiased");
    Ok(())
}

#[apply(device_test!)]
fn a_flipped_scene_looks_the_same_to_a_flipped_camera(device: &Device) -> Outcome {
    let scene = assemble(&random_parts(&mut seeded(321), 20, &[16, 3], device)?)?;
    let camera: Cameras = Cameras::orbit(2.5, 25.0, 40.0, device)?;
    let signs = Array::from_slice(&[1.0, -1.0, -1.0], &[3, 1], device)?;
    let flipped = camera.with_pose(&camera.rotation().mul(&signs)?, camera.translation())?;
    let renderer = GaussianRenderer::new(SIZE);
    assert_close(
        &renderer.render(&scene.flip_yz()?, &flipped)?.colors,
        &renderer.render(&scene, &camera)?.colors.to_vec()?,
        1e-4,
    );
    Ok(())
}

#[apply(device_test!)]
fn every_input_has_the_right_gradient(device: &Device) -> Outcome {
    let rng = &mut seeded(322);
    let parts = random_parts(rng, 6, &[4, 3], device)?;
    let orbit: Cameras = Cameras::orbit(3.0, 10.0, vec![20.0, 140.0], device)?;
    let lens = [random(rng, &[2, 2], 1.5, 2.0, device)?, random(rng, &[2, 2], -0.1, 0.1, device)?];
    let others =
        [orbit.rotation().clone(), orbit.translation().clone(), random(rng, &[2, 3], 0.0, 1.0, device)?];
    let inputs = [&parts[..], &lens, &others].concat();
    for varied in 0..inputs.len() {
        at_case(varied);
        check_gradient(&inputs[varied], 2e-3, |value| {
            let input = |at: usize| if at == varied { value } else { &inputs[at] };
            let gaussians =
                Gaussians::new(input(0), input(1), input(2), input(3), input(4))?.with_antialiasing(true);
            let cameras = Cameras::new(input(7), input(8), Calibrated::perspective(input(5), input(6)))?;
            Ok(GaussianRenderer::new(SIZE)
                .with_background_color(input(9))
                .render(&gaussians, &cameras)?
                .colors)
        })?;
    }
    Ok(())
}

#[apply(device_test!)]
fn odd_splats_leave_images_and_gradients_finite(device: &Device) -> Outcome {
    let sound = random_parts(&mut seeded(323), 8, &[4, 3], device)?;
    let camera: Cameras = Cameras::orbit(3.0, 0.0, 0.0, device)?;
    let translation = camera.translation().tracked();
    let camera = camera.with_pose(camera.rotation(), &translation)?;
    let renderer = GaussianRenderer::new(SIZE).with_depth(GaussianDepth::Expected);

    // This draws the scene with one array's first row replaced.
    let draw = |part: usize, row: &[f32]| -> Result<Vec<f32>> {
        let mut parts = sound.clone();
        let mut values = parts[part].to_vec::<f32>()?;
        values[..row.len()].copy_from_slice(row);
        parts[part] = Array::from_slice(&values, parts[part].shape(), device)?;
        let parts = parts.map(|part| part.tracked());
        let images = renderer.render(&assemble(&parts)?, &camera)?;
        let loss = images.colors.sum()?.add(&images.depths.expect("it was asked for").sum()?)?;
        assert_finite(&loss);
        let gradients = loss.backward()?;
        parts
            .iter()
            .chain([&translation])
            .try_for_each(|variable| gradients.of(variable).map(assert_finite))?;
        images.alphas.to_vec()
    };
    let without = draw(3, &[0.0])?;
    for value in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e30] {
        at_case(value);
        for part in 0..4 {
            assert_eq!(draw(part, &[value])?, without);
        }
        assert_eq!(draw(4, &[value])?, draw(4, &[0.0])?);
    }
    for behind in [[0.0, 0.0, 3.0], [0.0, 0.0, 4.0], [1e14, 0.0, 0.0]] {
        assert_eq!(draw(0, &behind)?, without);
    }
    assert_eq!(draw(3, &[-1.0])?, without);
    assert_eq!(draw(1, &[0.0; 4])?, draw(1, &[2.0, 0.0, 0.0, 0.0])?);
    assert_eq!(draw(2, &[-0.2, 0.1, -0.3])?, draw(2, &[0.2, 0.1, 0.3])?);
    // The blur leaves a dot of a splat without size, and a huge one veils the whole image.
    assert_ne!(draw(2, &[0.0; 3])?, without);
    let opacity = sound[3].to_vec::<f32>()?[0];
    assert!(draw(2, &[1e14; 3])?.iter().all(|&alpha| alpha > 0.999 * opacity));
    draw(2, &[1e14, 0.0, 0.0])?;
    Ok(())
}

#[apply(device_test!)]
fn no_splats_give_the_background_and_bad_arguments_are_named(device: &Device) -> Outcome {
    let camera = Cameras::orbit(3.0, 0.0, 0.0, device)?;
    let none = random_parts(&mut seeded(324), 0, &[16, 3], device)?.map(|part| part.tracked());
    let images =
        GaussianRenderer::new(2).with_background_color([0.5; 3]).render(&assemble(&none)?, &camera)?;
    assert_close(&images.colors, &[0.5; 12], 0.0);
    assert_eq!(images.colors.sum()?.backward()?.of(&none[0])?.shape(), [0, 3]);

    let parts = random_parts(&mut seeded(325), 3, &[2], device)?;
    let (scene, renderer) = (assemble(&parts)?, || GaussianRenderer::new(SIZE));
    assert_fails(Gaussians::new(&parts[0], &parts[2], &parts[2], &parts[3], &parts[4]), "quaternions");
    assert_fails(scene.with_colors(&Array::zeros(&[3, 5, 3], device)?), "1, 4, 9 or 16");
    assert_fails(scene.with_scenes(&[1, 1]), "num_gaussians");
    assert_fails(renderer().with_background_color([1.0; 3]).render(&scene, &camera), "background");
    assert_fails(renderer().with_depth_range(0.0, 1.0).render(&scene, &camera), "depth_range");
    assert_fails(renderer().with_blur(f32::NAN).render(&scene, &camera), "blur");
    assert_fails(GaussianRenderer::new(0).render(&scene, &camera), "size");
    assert_fails(
        renderer().render(&scene.with_scenes(&[1, 1, 1])?, &Cameras::orbit(3.0, 0.0, vec![0.0; 2], device)?),
        "cameras",
    );
    let distorted = camera
        .with_lens(Calibrated::perspective([1.0; 2], [0.0; 2]))?
        .with_opencv_distortion(&Array::zeros(&[1, 4], device)?)?;
    assert_fails(renderer().render(&scene, &distorted), "undistort");
    assert_fails(spherical_harmonics(2, &parts[0], &Array::zeros(&[3, 4, 3], device)?), "degree");
    Ok(())
}
