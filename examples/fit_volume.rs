//! Fits a grid of densities and colours to pictures of a model, and turns it into a mesh.
//!
//! `cargo run --release --example fit_volume [MODEL] [STEPS] [OUT]` writes `OUT.png`, with views that it was
//! not fitted to above its own, and the surface as `OUT.ply`.

mod common;

use common::views::{DEPTHS, Views};
use common::{Arguments, Outcome};
use ferro3d::*;

const SIDE: usize = 96;
const VOXELS: usize = 64;
const VIEWS: usize = 48;
const RAYS_PER_VIEW: usize = 64;
const STEPS_PER_RAY: usize = 64;
/// The density at which the surface is drawn.
const LEVEL: f32 = 0.12;

fn main() -> Outcome {
    let Arguments { model, steps, output } = Arguments::parse("assets/knot.obj", 400, "fit_volume")?;
    let (device, mut rng) = (Device::best()?, Rng::new(0));
    let mesh = common::load_in_unit_ball(&model, &device)?;
    let (seen, unseen) = (Views::of(&mesh, VIEWS, SIDE, 0.0)?, Views::of(&mesh, 6, SIDE, 60.0)?);

    let logits = |channels, value| Array::full(&[1, channels, VOXELS, VOXELS, VOXELS], value, &device);
    let (mut densities, mut colors) = (logits(1, -4.0)?.tracked(), logits(3, 0.0)?.tracked());
    let volumes = |densities: &Array, colors: &Array| {
        Volumes::new(&densities.sigmoid()?)?
            .with_features(&colors.sigmoid()?)?
            .with_voxel_size(2.0 / (VOXELS - 1) as f32)
    };
    let pixels = Raysampler::ndc_grid(SIDE).with_steps(STEPS_PER_RAY, DEPTHS[0], DEPTHS[1]);
    let some_pixels = pixels.with_rays_per_image(RAYS_PER_VIEW).with_stratified_sampling(true);
    let renderer = |sampler| VolumeRenderer::new(sampler, Raymarcher::emission_absorption());

    let (mut adam, bar) = (Adam::new(0.0).with_epsilon(1e-10), common::progress_bar(steps)?);
    for step in bar.wrap_iter(0..steps) {
        let (rendered, rays) =
            renderer(some_pixels).render(&volumes(&densities, &colors)?, &seen.cameras, &mut rng)?;
        let loss = mse_loss(&rendered, &seen.pixels_at(&rays)?)?;
        adam.set_learning_rate(0.3 * 0.1f32.powf(step as f32 / steps as f32));
        adam.step(&mut [&mut densities, &mut colors], &loss.backward()?)?;
        bar.set_message(format!("loss {:.5}", loss.item()?));
    }

    let fitted = volumes(&densities.detach(), &colors.detach())?;
    unseen.report(&renderer(pixels).render(&fitted, &unseen.cameras, &mut rng)?.0, &output)?;
    let outside = fitted.densities().reshape(&[1, VOXELS, VOXELS, VOXELS])?.affine(-1.0, LEVEL)?;
    let surface = taubin_smoothing(&marching_cubes(&outside, 0.0)?)?;
    let (len, colors) = (surface.num_verts_per_mesh()[0], fitted.sample(surface.verts_packed())?.1);
    if len == 0 {
        println!("wrote {output}.png on {device}; no voxel is dense enough for a surface yet");
        return Ok(());
    }
    let colors = TexturesVertex::new(&colors.ok_or("the volume has no colours")?.reshape(&[len, 3])?)?;
    io::save(format!("{output}.ply"), &surface.with_textures(colors)?)?;
    println!("wrote {output}.png and {output}.ply on {device}");
    Ok(())
}
