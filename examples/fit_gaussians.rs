//! Fits Gaussian splats to the pictures of a capture, or to views of a model. It needs no libtorch.
//!
//! `cargo run --release --example fit_gaussians [INPUT] [STEPS] [OUT] [MAX_SIDE]` takes a folder or a file of COLMAP or
//! `transforms.json`, or else a mesh. Pictures are shrunk to at most `MAX_SIDE` pixels, and every eighth is held out. It
//! writes the splats as `OUT.ply`, and as `OUT.png` the fit above some held-out pictures. It saves its state in
//! `OUT.safetensors` as it goes. If that file is there, it goes on from it; delete it to start afresh.

mod common;

use std::path::Path;

use common::{Arguments, Outcome};
use ferro3d::glam::{DMat3, DVec3, Vec3};
use ferro3d::io::{CaptureView, ImageOptions};
use ferro3d::prelude::*;
use ferro3d::{DefaultStrategy, GaussianTrainer, GaussianTrainingOptions, Result};

const HELD_OUT_EVERY: usize = 8;
const STEPS_PER_CHECKPOINT: usize = 500;
/// A budget that keeps a step short on a CPU. A capture with more than half as many points gets twice their number.
const MAX_GAUSSIANS: usize = 60_000;
/// The splats that a scene without points starts with.
const RANDOM_POINTS: usize = 5000;
const MODEL_VIEWS: usize = 96;
const MODEL_IMAGE_SIDE: usize = 256;
const WHITE: [f32; 3] = [1.0; 3];

/// A picture `[1, H, W, 3]`, and the pinhole that took it.
struct View {
    picture: Array,
    pinhole: CaptureView,
    camera: Cameras,
}

impl View {
    fn new(picture: Array, pinhole: CaptureView) -> Result<Self> {
        Ok(Self { camera: pinhole.camera(picture.device())?, picture, pinhole })
    }

    fn renderer(&self) -> GaussianRenderer {
        GaussianRenderer::new(self.pinhole.size).with_background_color(WHITE)
    }

    fn center(&self) -> DVec3 {
        -(self.pinhole.rotation.transpose() * self.pinhole.tvec)
    }
}

/// The views of a capture, and its sparse points if it has any.
fn load_capture(path: &str, max_side: usize, device: &Device) -> Result<(Vec<View>, Option<Pointclouds>)> {
    let capture = io::load_capture(path, device)?;
    let options = ImageOptions::default().with_alpha(true).with_max_side(max_side);
    let mut views = Vec::new();
    for view in capture.views.iter().filter(|view| view.image_path.is_file()) {
        let (rgba, pinhole) = view.load_undistorted_with(&options, device)?;
        let rgba = rgba.reshape(&[&[1], rgba.shape()].concat())?;
        let (colors, alpha) = (rgba.narrow(3, 0, 3)?, rgba.narrow(3, 3, 1)?);
        let over_white = colors.affine(1.0, -1.0)?.mul(&alpha)?.affine(1.0, 1.0)?;
        views.push(View::new(over_white, pinhole)?);
    }
    Ok((views, capture.points))
}

fn render_model(path: &str, side: usize, device: &Device) -> Result<Vec<View>> {
    let mesh = common::painted(common::load_in_unit_ball(path, device)?)?;
    let renderer = MeshRenderer::new(side, common::studio_shader()).with_antialiasing(true);
    let cameras = common::spiral(MODEL_VIEWS, 0.0, 2.2, device)?;
    let pinholes = CaptureView::from_cameras(&cameras, &[side.into()])?;
    let view = |(index, pinhole)| {
        View::new(renderer.render(&mesh, &cameras.select(&[index])?)?.narrow(3, 0, 3)?, pinhole)
    };
    pinholes.into_iter().enumerate().map(view).collect()
}

/// Random points around the place that the cameras look at, which is the point nearest to all their axes.
fn random_points(views: &[View], device: &Device) -> Result<Pointclouds> {
    let (mut matrix, mut target) = (DMat3::ZERO, DVec3::ZERO);
    for view in views {
        let axis = view.pinhole.rotation.row(2);
        // The small excess keeps the system solvable if all axes are parallel.
        let across = DMat3::IDENTITY * 1.001 - DMat3::from_cols(axis * axis.x, axis * axis.y, axis * axis.z);
        matrix += across;
        target += across * view.center();
    }
    let focus = matrix.inverse() * target;
    let distance = views.iter().map(|view| view.center().distance(focus)).sum::<f64>() / views.len() as f64;

    let shares = Rng::new(0).uniform::<Array>(&[RANDOM_POINTS, 3], &Device::cpu())?.to_rows::<f32, 3>()?;
    let point =
        |shares: &[f32; 3]| (focus.as_vec3() + (Vec3::from(*shares) - 0.5) * distance as f32).to_array();
    Pointclouds::new(&Array::from_rows(&Vec::from_iter(shares.iter().map(point)), device)?)
}

/// gsplat's recipe, with faster rates and a shorter schedule for a fit of a few thousand steps.
fn options(views: &[View], points: &Pointclouds, steps: usize) -> GaussianTrainingOptions {
    let middle = views.iter().map(View::center).sum::<DVec3>() / views.len() as f64;
    let scene_scale = 1.1 * views.iter().map(|view| view.center().distance(middle)).fold(0.0, f64::max);
    let strategy = DefaultStrategy::default()
        .with_schedule(200..steps * 3 / 4, 100)
        .with_absolute_gradients(true)
        .with_max_gaussians(MAX_GAUSSIANS.max(2 * points.num_points_per_cloud()[0]));
    GaussianTrainingOptions::new(scene_scale as f32)
        .with_strategy(strategy)
        .with_steps(steps)
        .with_steps_per_degree(steps.div_ceil(5))
        .with_means_rate(8e-4)
        .with_shape_rates(1e-2, 2e-3)
        .with_color_rate(5e-3)
}

fn train(trainer: &mut GaussianTrainer, views: &[View], steps: usize, checkpoint: &Path) -> Outcome {
    let bar = common::progress_bar(steps)?;
    for step in trainer.steps_done()..steps {
        // The view of a step depends only on its number, so a resumed fit is the same as an unbroken one.
        let order = Rng::new((step / views.len()) as u64).permutation(views.len());
        let view = &views[order[step % views.len()]];
        let loss = trainer.step(&view.renderer(), &view.camera, &view.picture)?;

        if trainer.steps_done().is_multiple_of(STEPS_PER_CHECKPOINT) || trainer.steps_done() == steps {
            io::save_safetensors(checkpoint, &trainer.state()?)?;
        }
        if step % 10 == 0 {
            bar.set_position(step as u64);
            bar.set_message(format!("loss {loss:.4}, {} splats", trainer.num_gaussians()));
        }
    }
    Ok(())
}

/// Prints the scores on `views`, and saves a few of them below their fits.
fn report(gaussians: &Gaussians, views: &[View], path: &str) -> Outcome {
    let draw = |view: &View| view.renderer().render(gaussians, &view.camera)?.colors.clamp(0.0, 1.0);
    let fits = views.iter().map(draw).collect::<Result<Vec<_>>>()?;
    let mean_of = |score: fn(&Array, &Array) -> Result<Array>| {
        let scores = fits.iter().zip(views).map(|(fit, view)| score(fit, &view.picture)?.item());
        scores.sum::<Result<f32>>().map(|total| total / views.len() as f32)
    };
    println!(
        "{} splats on {}, from {} held-out views",
        gaussians.num_gaussians_per_scene()[0],
        gaussians.device(),
        views.len()
    );
    println!("PSNR: {:.1} dB\nSSIM: {:.3}", mean_of(psnr)?, mean_of(ssim)?);

    let shown = fits.iter().zip(views).filter(|(fit, _)| fit.shape() == fits[0].shape());
    let (fits, pictures): (Vec<_>, Vec<_>) =
        shown.step_by(views.len().div_ceil(4)).map(|(fit, view)| (fit, &view.picture)).unzip();
    Ok(io::save_image(path, &common::sheet(&[&Array::concat(&fits, 0)?, &Array::concat(&pictures, 0)?])?)?)
}

fn main() -> Outcome {
    let Arguments { model: input, steps, output } =
        Arguments::parse("assets/knot.obj", 3000, "fit_gaussians")?;
    let max_side = std::env::args()
        .nth(4)
        .map(|side| side.parse())
        .transpose()
        .map_err(|_| "the fourth argument must be a number")?;
    let device = Device::best()?;

    let is_model = io::Format::from_path(&input).is_some_and(|format| format != io::Format::Colmap);
    let (views, points) = match is_model {
        true => (render_model(&input, max_side.unwrap_or(MODEL_IMAGE_SIDE), &device)?, None),
        false => load_capture(&input, max_side.unwrap_or(480), &device)?,
    };
    if views.len() < 3 {
        return Err(format!("{input} has {} pictures, and at least 3 are needed", views.len()).into());
    }
    let (mut training, mut held_out) = (Vec::new(), Vec::new());
    for (index, view) in views.into_iter().enumerate() {
        if index % HELD_OUT_EVERY == 0 { held_out.push(view) } else { training.push(view) }
    }

    let points = points.map_or_else(|| random_points(&training, &device), Ok)?;
    let (checkpoint, options) = (format!("{output}.safetensors"), options(&training, &points, steps));
    let checkpoint = Path::new(&checkpoint);
    let mut trainer = if checkpoint.try_exists()? {
        let trainer = GaussianTrainer::from_state(&io::load_safetensors(checkpoint, &device)?, options)?;
        println!("going on from step {} of {}", trainer.steps_done(), checkpoint.display());
        trainer
    } else {
        GaussianTrainer::from_points(&points, options)?
    };
    train(&mut trainer, &training, steps, checkpoint)?;

    let gaussians = trainer.gaussians()?;
    io::save(format!("{output}.ply"), &gaussians)?;
    report(&gaussians, &held_out, &format!("{output}.png"))
}
