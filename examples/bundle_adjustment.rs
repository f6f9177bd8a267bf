//! Refines the poses of 12 cameras and the positions of the points they see, from where those points are
//! in their images. The first two cameras stay fixed, which settles the scene's place and scale.
//!
//! `cargo run --release --example bundle_adjustment [MODEL] [STEPS] [OUT]` writes `OUT.gif`, with the fit in
//! orange over the true cameras in blue.

mod common;

use common::{Arguments, Outcome};
use ferro3d::transforms::{so3_exp_map, so3_relative_angle};
use ferro3d::*;

const CAMERAS: usize = 12;
const FIXED: usize = 2;
const POINTS: usize = 1500;
const IMAGE: [ImageSize; 1] = [ImageSize { width: 640, height: 480 }];
const PIXEL_NOISE: f32 = 0.5;
const LEARNING_RATE: f32 = 0.03;

fn main() -> Outcome {
    let Arguments { model, steps, output } = Arguments::parse("assets/knot.obj", 800, "bundle_adjustment")?;
    let (device, rng) = (Device::best()?, &mut Rng::new(0));
    let scene = sample_points_from_meshes(&common::load_in_unit_ball(&model, &device)?, POINTS, rng)?;
    let ring = |first: f32, step: f32| {
        Vec::from_iter((0..CAMERAS).map(|index| (first + step * index as f32) % 360.0))
    };
    let elevations =
        Vec::from_iter(ring(0.0, 77.0).into_iter().map(|phase| 15.0 + 15.0 * phase.to_radians().sin()));
    let truth: Cameras = Cameras::orbit(2.6, elevations, ring(0.0, 150.0), &device)?;
    let pixels =
        |cameras: &Cameras, points: &Array| cameras.transform_points_screen(points, &IMAGE)?.narrow(2, 0, 2);
    let mut noise = |shape: &[usize], size: f32| rng.normal::<Array>(shape, &device)?.affine(size, 0.0);
    let seen = pixels(&truth, scene.points_packed())?.add(&noise(&[CAMERAS, POINTS, 2], PIXEL_NOISE)?)?;

    let (fixed, free) =
        (truth.select(&Vec::from_iter(0..FIXED))?, truth.select(&Vec::from_iter(FIXED..CAMERAS))?);
    let mut turns = noise(&[free.len(), 3], 0.25)?.tracked();
    let mut translations = free.translation().add(&noise(&[free.len(), 3], 0.25)?)?.tracked();
    let mut points = scene.points_packed().add(&noise(&[POINTS, 3], 0.15)?)?.tracked();
    let posed = |turns: &Array, translations: &Array| {
        join_cameras_as_batch(&[
            fixed.clone(),
            free.with_pose(&free.rotation().matmul(&so3_exp_map(turns)?)?, translations)?,
        ])
    };

    let (mut adam, bar, mut frames) = (Adam::new(LEARNING_RATE), common::progress_bar(steps)?, Vec::new());
    for step in bar.wrap_iter(0..steps) {
        let cameras = posed(&turns, &translations)?;
        if step >= frames.len().pow(3) * steps / 27_000 {
            frames.push(picture(&truth, &cameras, &points)?);
        }
        // The distance itself, not its square, so that bad matches pull no harder than good ones.
        let miss = pixels(&cameras, &points)?
            .sub(&seen)?
            .square()?
            .sum_axis(2)?
            .affine(1.0, 1e-2)?
            .sqrt()?
            .mean()?;
        adam.set_learning_rate(LEARNING_RATE * 0.003f32.powf(step as f32 / steps as f32));
        adam.step(&mut [&mut turns, &mut translations, &mut points], &miss.backward()?)?;
        bar.set_message(format!("{:.2} pixels", miss.item()?));
    }

    let cameras = posed(&turns, &translations)?;
    let miss = pixels(&cameras, &points)?.sub(&seen)?.square()?.mean()?.sqrt()?.item()?;
    let angles = so3_relative_angle(cameras.rotation(), truth.rotation())?.to_vec::<f32>()?;
    println!(
        "on {device}, points project {miss:.2} pixels from their observations, whose noise is {PIXEL_NOISE}"
    );
    println!("degrees off: {:.3}", angles.into_iter().fold(0.0, f32::max).to_degrees());
    Ok(io::save_gif(format!("{output}.gif"), frames.into_iter().map(Ok), 6.0)?)
}

/// The scene from above, with each camera as the dotted edges of what it sees.
fn picture(truth: &Cameras, fit: &Cameras, points: &Array) -> Result<Array> {
    const DOTS: usize = 30;
    let (device, corners) = (points.device(), [[-1.0, -0.75], [1.0, -0.75], [1.0, 0.75], [-1.0, 0.75f32]]);
    let edges = (0..4 * DOTS).flat_map(|dot| {
        let ([x, y], [next_x, next_y], share) =
            (corners[dot / DOTS], corners[(dot / DOTS + 1) % 4], (dot % DOTS) as f32 / DOTS as f32);
        [[x, y, 0.5 * share], [x + (next_x - x) * share, y + (next_y - y) * share, 0.5]]
    });
    let edges = Array::from_points(edges, device)?;
    let outline =
        |cameras: &Cameras| cameras.unproject_points(&edges)?.reshape(&[cameras.len() * edges.shape()[0], 3]);
    let paint = |points: Array, color: [f32; 3]| {
        Pointclouds::new(&points.detach())?
            .with_features(&Array::from_rows(&vec![color; points.shape()[0]], device)?)
    };
    let parts = [
        paint(outline(fit)?, [0.9, 0.45, 0.1])?,
        paint(outline(truth)?, [0.25, 0.45, 0.8])?,
        paint(points.clone(), [0.2; 3])?,
    ];
    let renderer = PointsRenderer::new(
        PointsRasterizationSettings::new(400).with_radius(0.005),
        Compositor::NormWeighted,
    );
    renderer
        .with_background_color([1.0; 3])
        .render(&join_pointclouds_as_scene(&parts)?, &Cameras::orbit(6.0, 50.0, 20.0, device)?)
}
