//! Finds the pose from which a picture of a model was taken: by its soft silhouette while far off, and by
//! its antialiased colours once near.
//!
//! `cargo run --release --example fit_camera [MODEL] [STEPS] [OUT]` writes `OUT.gif`, with the fit, the
//! picture and their difference.

mod common;

use common::{Arguments, Outcome};
use ferro3d::transforms::{so3_exp_map, so3_relative_angle};
use ferro3d::*;

const SIDE: usize = 160;
const LEARNING_RATE: f32 = 0.03;

fn main() -> Outcome {
    let Arguments { model, steps, output } = Arguments::parse("assets/knot.obj", 300, "fit_camera")?;
    let device = Device::best()?;
    let mesh = common::load_in_unit_ball(&model, &device)?;
    let renderer = MeshRenderer::new(SIDE, common::studio_shader()).with_antialiasing(true);
    let truth: Cameras = Cameras::orbit(2.4, 25.0, 40.0, &device)?;
    let picture = renderer.render(&mesh, &truth)?;
    let mask = picture.narrow(3, 3, 1)?.reshape(&[1, SIDE, SIDE])?;

    // All six degrees of freedom are fitted, as a turn about the model and a translation.
    let guess: Cameras = Cameras::look_at(
        &LookAt::from_angles(3.0, 5.0, 10.0).with_at([0.2, 0.1, 0.0]),
        FovPerspective::default(),
        &device,
    )?;
    let (mut turn, mut translation) =
        (Array::zeros(&[1, 3], &device)?.tracked(), guess.translation().tracked());
    let posed = |turn: &Array, translation: &Array| {
        guess.with_pose(&guess.rotation().matmul(&so3_exp_map(turn)?)?, translation)
    };

    let (mut adam, bar, mut frames) = (Adam::new(LEARNING_RATE), common::progress_bar(steps)?, Vec::new());
    for step in bar.wrap_iter(0..steps) {
        let (cameras, progress) = (posed(&turn, &translation)?, step as f32 / steps as f32);
        let image = renderer.render(&mesh, &cameras)?;
        let mut loss = image.sub(&picture)?.square()?.mean()?;
        if progress < 0.5 {
            let silhouettes = SilhouetteRenderer::new(SIDE).with_sigma(3e-4 * 0.01f32.powf(progress));
            loss = loss.add(&silhouettes.render(&mesh, &cameras)?.sub(&mask)?.square()?.mean()?)?;
        }
        adam.set_learning_rate(LEARNING_RATE * (1.0 - progress).powi(2));
        adam.step(&mut [&mut turn, &mut translation], &loss.backward()?)?;

        bar.set_message(format!("loss {:.6}", loss.item()?));
        if step % steps.div_ceil(40) == 0 {
            let difference = image.detach().sub(&picture)?.abs()?.affine(-1.0, 1.0)?;
            frames.push(common::sheet(&[&Array::concat(&[&image.detach(), &picture, &difference], 0)?])?);
        }
    }

    let error = |cameras: &Cameras| -> Result<[f32; 2]> {
        let degrees = so3_relative_angle(cameras.rotation(), truth.rotation())?.item()?.to_degrees();
        Ok([degrees, cameras.centers()?.sub(&truth.centers()?)?.square()?.sum()?.sqrt()?.item()?])
    };
    let ([was_turned, was_moved], [turned, moved]) = (error(&guess)?, error(&posed(&turn, &translation)?)?);
    println!("on {device}, the pose was off by {was_turned:.1} degrees and {was_moved:.2} units");
    println!("degrees off: {turned:.3}\nunits off: {moved:.4}");
    Ok(io::save_gif(format!("{output}.gif"), frames.into_iter().map(Ok), 8.0)?)
}
