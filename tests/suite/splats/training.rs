//! The trainer and its strategies.

use ferro3d::*;

use super::{assemble, random_parts};
use crate::Outcome;
use crate::checks::*;

const SIDE: usize = 16;

/// Two cameras, and their pictures of a few splats.
fn target(device: &Device) -> Result<(Cameras, Array)> {
    let cameras = Cameras::orbit(2.5, 10.0, vec![0.0, 90.0], device)?;
    let scene = assemble(&random_parts(&mut seeded(340), 12, &[3], device)?)?;
    let pictures = GaussianRenderer::new(SIDE).render(&scene, &cameras)?.colors;
    Ok((cameras, pictures))
}

/// Returns the loss of each step.
fn train(trainer: &mut GaussianTrainer, steps: usize, device: &Device) -> Result<Vec<f32>> {
    let (cameras, pictures) = target(device)?;
    (0..steps).map(|_| trainer.step(&GaussianRenderer::new(SIDE), &cameras, &pictures)?.item()).collect()
}

fn options(strategy: impl Into<GaussianStrategy>) -> GaussianTrainingOptions {
    GaussianTrainingOptions::new(2.5)
        .with_strategy(strategy)
        .with_steps_per_degree(5)
        .with_means_rate(4e-3)
        .with_color_rate(0.05)
}

#[apply(device_test!)]
fn each_strategy_grows_to_its_budget_lowers_the_loss_and_resumes(device: &Device) -> Outcome {
    let cloud = Pointclouds::new(&random(&mut seeded(341), &[40, 3], -1.0, 1.0, device)?)?;
    let strategies: [(GaussianStrategy, usize); 3] = [
        (GaussianStrategy::Fixed, 40),
        (DefaultStrategy::default().with_schedule(3..20, 4).with_max_gaussians(60).into(), 60),
        (McmcStrategy::default().with_schedule(3..20, 4).with_max_gaussians(45).with_noise(5e3).into(), 45),
    ];
    for (strategy, budget) in strategies {
        let options = options(strategy).with_shape_rates(0.05, 0.01);
        let mut trainer = GaussianTrainer::from_points(&cloud, options.clone())?;
        let first = train(&mut trainer, 10, device)?;
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("state.safetensors");
        io::save_safetensors(&path, &trainer.state()?)?;
        let mut resumed = GaussianTrainer::from_state(&io::load_safetensors(&path, device)?, options)?;

        let later = train(&mut trainer, 14, device)?;
        assert!(later[13] < 0.9 * first[0], "{first:?} {later:?}");
        assert_eq!((trainer.num_gaussians(), trainer.steps_done()), (budget, 24));
        // A GPU's sums differ in their last bits from run to run, which a later choice of splats could magnify.
        let steps = if device.backend() == Backend::Cpu { 14 } else { 2 };
        assert_close(
            &Array::from_slice(&train(&mut resumed, steps, device)?, &[steps], device)?,
            &later[..steps],
            1e-5,
        );
    }
    Ok(())
}

#[apply(device_test!)]
fn the_default_strategy_copies_splits_prunes_and_resets(device: &Device) -> Outcome {
    let mut parts = random_parts(&mut seeded(342), 4, &[3], device)?;
    parts[0] =
        Array::from_rows(&[[0.2, 0.1, 0.0], [-0.3, 0.0, 0.1], [0.0, 0.3, 0.0], [0.0, 50.0, 0.0]], device)?;
    parts[2] = Array::from_rows(&[[0.01; 3], [0.16; 3], [0.1; 3], [0.1; 3]], device)?;
    parts[3] = Array::from_slice(&[0.5, 0.5, 0.001, 0.5], &[4], device)?;
    let strategy =
        DefaultStrategy::default().with_schedule(2..4, 2).with_threshold(0.0).with_steps_per_reset(3);
    let mut trainer = GaussianTrainer::new(&assemble(&parts)?, options(strategy).with_shape_rates(0.0, 0.0))?;

    train(&mut trainer, 1, device)?;
    let gradients = trainer.screen_gradients()?.to_rows::<f32, 2>()?;
    assert!(
        gradients[..2].iter().all(|&[plain, absolute]| 0.0 < plain && plain < absolute)
            && gradients[2..] == [[0.0; 2]; 2]
    );
    train(&mut trainer, 2, device)?;
    // The small one is copied, the large one is split, the faint one is gone, and the unseen one stays.
    let mut sizes = trainer.gaussians()?.scales_packed().max_axis(1)?.to_vec::<f32>()?;
    sizes.sort_by(f32::total_cmp);
    assert_close(&Array::from_slice(&sizes, &[5], device)?, &[0.01, 0.01, 0.1, 0.1, 0.1], 1e-5);
    train(&mut trainer, 1, device)?;
    assert_close(trainer.gaussians()?.opacities_packed(), &[0.01; 5], 1e-5);
    Ok(())
}

#[apply(device_test!)]
fn mcmc_moves_dead_splats_onto_live_ones(device: &Device) -> Outcome {
    let mut parts = random_parts(&mut seeded(343), 3, &[3], device)?;
    parts[3] = Array::from_slice(&[0.001, 0.875, 0.002], &[3], device)?;
    let strategy = McmcStrategy::default().with_schedule(0..9, 1).with_noise(0.0);
    let mut trainer = GaussianTrainer::new(
        &assemble(&parts)?,
        options(strategy).with_means_rate(0.0).with_opacity_rate(0.0),
    )?;
    train(&mut trainer, 2, device)?;
    assert_close(&trainer.screen_gradients()?, &[0.0; 6], 0.0);
    assert_close(trainer.gaussians()?.means_packed(), &parts[0].narrow(0, 1, 1)?.to_vec()?.repeat(3), 1e-6);
    assert_close(trainer.gaussians()?.opacities_packed(), &[0.5; 3], 1e-5);
    Ok(())
}

#[apply(device_test!)]
fn adam_follows_rows_and_clears_its_means(device: &Device) -> Outcome {
    let step = |adam: &mut Adam, values: &[f32]| -> Result<Array> {
        let mut variable = Array::from_slice(values, &[values.len()], device)?.tracked();
        let gradients = variable.square()?.sum()?.backward()?;
        adam.step(&mut [&mut variable], &gradients)?;
        Ok(variable)
    };
    let (mut adam, mut reordered) = (Adam::new(0.1), Adam::new(0.1));
    step(&mut adam, &[1.0, -5.0])?;
    step(&mut reordered, &[-5.0, 0.0, 1.0])?;
    assert_fails(adam.gather_rows(&Array::from_slice(&[2], &[1], device)?), "indices");
    adam.gather_rows(&Array::from_slice(&[1, -1, 0], &[3], device)?)?;
    assert_close(&step(&mut adam, &[2.0; 3])?, &step(&mut reordered, &[2.0; 3])?.to_vec()?, 1e-6);
    adam.clear_means(0)?;
    let third_step = 0.1 * (0.1 / (1.0 - 0.9f32.powi(3))) / (0.001 / (1.0 - 0.999f32.powi(3))).sqrt();
    assert_close(&step(&mut adam, &[2.0; 3])?, &[2.0 - third_step; 3], 1e-5);
    Ok(())
}

#[apply(host_test!)]
fn a_failed_step_changes_nothing_and_bad_states_are_named() -> Outcome {
    let device = &Device::cpu();
    let scene = assemble(&random_parts(&mut seeded(344), 5, &[3], device)?)?;
    let mut trainer = GaussianTrainer::new(&scene, options(GaussianStrategy::Fixed))?;
    let (cameras, pictures) = target(device)?;
    assert_fails(trainer.step(&GaussianRenderer::new(SIDE + 1), &cameras, &pictures), "shape");
    assert_eq!(trainer.steps_done(), 0);

    assert_fails(GaussianTrainer::new(&scene, 0.0), "scene_scale");
    let valid = || options(GaussianStrategy::Fixed);
    for rate in [-1.0, f32::NAN, f32::INFINITY] {
        assert_fails(GaussianTrainer::new(&scene, valid().with_means_rate(rate)), "means_rate");
        assert_fails(GaussianTrainer::new(&scene, valid().with_shape_rates(rate, 0.0)), "shape_rates");
        assert_fails(GaussianTrainer::new(&scene, valid().with_shape_rates(0.0, rate)), "shape_rates");
        assert_fails(GaussianTrainer::new(&scene, valid().with_opacity_rate(rate)), "opacity_rate");
        assert_fails(GaussianTrainer::new(&scene, valid().with_color_rate(rate)), "color_rate");
    }
    assert_fails(
        GaussianTrainer::new(&scene, options(DefaultStrategy::default().with_schedule(0..9, 0))),
        "every",
    );
    let state = trainer.state()?;
    for name in state.keys() {
        let mut damaged = state.clone();
        damaged.insert(name.clone(), Array::zeros(&[7], device)?);
        assert!(GaussianTrainer::from_state(&damaged, options(GaussianStrategy::Fixed)).is_err(), "{name}");
        damaged.remove(name);
        assert_fails(GaussianTrainer::from_state(&damaged, options(GaussianStrategy::Fixed)), name);
    }
    Ok(())
}

#[apply(host_test!)]
fn trained_splats_go_on_with_all_their_harmonics() -> Outcome {
    let device = &Device::cpu();
    let scene = assemble(&random_parts(&mut seeded(345), 5, &[16, 3], device)?)?;
    let (cameras, renderer) = (target(device)?.0, GaussianRenderer::new(SIDE));
    let mut trainer = GaussianTrainer::new(&scene, options(GaussianStrategy::Fixed))?;
    assert!(trainer.step(&renderer, &cameras, &renderer.render(&scene, &cameras)?.colors)?.item()? < 1e-4);
    Ok(())
}
