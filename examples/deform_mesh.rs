//! Deforms a sphere into a target mesh by chamfer distance and regularizers, with no libtorch.
//!
//! `cargo run --release --example deform_mesh [MODEL] [STEPS] [OUT]` writes the fit as `OUT.ply`, a
//! picture of the sphere, the fit and the target as `OUT.png`, and the loss as `OUT.svg`.

mod common;

use common::{Arguments, Outcome};
use ferro3d::*;

const SAMPLES: usize = 10_000;
const LEARNING_RATE: f32 = 0.05;

fn main() -> Outcome {
    let Arguments { model, steps, output } = Arguments::parse("assets/pawn.obj", 1000, "deform_mesh")?;
    let (device, rng) = (Device::best()?, &mut Rng::new(0));
    let target = common::load_in_unit_ball(&model, &device)?.without_textures();
    let target_points = PointIndex::new(&sample_points_from_meshes(&target, SAMPLES, rng)?)?;

    let sphere = ico_sphere(4, &device)?;
    let mut verts = sphere.verts_packed().tracked();
    // A large epsilon keeps vertices with small gradients from outrunning their neighbours.
    let mut adam = Adam::new(LEARNING_RATE).with_epsilon(1e-3);
    let (bar, mut history) = (common::progress_bar(steps)?, Vec::new());
    for step in 0..steps {
        let mesh = sphere.with_verts(&verts)?;
        let chamfer = chamfer_distance(&sample_points_from_meshes(&mesh, SAMPLES, rng)?, &target_points)?;
        let loss = chamfer
            .add_scaled(&mesh_edge_loss(&mesh)?, 0.5)?
            .add_scaled(&mesh_laplacian_smoothing(&mesh, LaplacianMethod::Uniform)?, 0.05)?
            .add_scaled(&mesh_normal_consistency(&mesh)?, 0.01)?;
        adam.set_learning_rate(LEARNING_RATE * (1.0 - step as f32 / steps as f32));
        adam.step(&mut [&mut verts], &loss.backward()?)?;

        history.push((step, chamfer.item()?));
        bar.set_message(format!("chamfer {:.5}", history[step].1));
        bar.inc(1);
    }
    bar.finish_and_clear();

    // Judged on fresh points of both surfaces.
    let fitted = sphere.with_verts(&verts.detach())?;
    let mut score = |mesh| {
        chamfer_distance(
            &sample_points_from_meshes(mesh, SAMPLES, rng)?,
            &sample_points_from_meshes(&target, SAMPLES, rng)?,
        )?
        .item()
    };
    let (before, after) = (score(&sphere)?, score(&fitted)?);
    println!(
        "on {device}, the chamfer distance fell from {before:.5} to {after:.5}, by {:.0} times",
        before / after
    );
    io::save(format!("{output}.ply"), &fitted)?;
    common::save_meshes(
        &format!("{output}.png"),
        &[join_meshes_as_batch(&[sphere, fitted, target])?],
        140.0,
    )?;
    common::save_plot(&format!("{output}.svg"), &[("chamfer distance", &history)])
}
