//! Trains a small tch network to bend a sphere until its soft silhouettes match 60 masks of a model.
//!
//! `cargo run --release --features torch --example torch_fit_silhouette [MODEL] [STEPS] [OUT]` writes
//! `OUT.png`, with the sphere, the fit and the model.

mod common;

use common::{Arguments, Outcome};
// Not `ferro3d::Data`, whose methods would hide those of `Tensor`.
use ferro3d::{
    Cameras, Device, HardPhongShader, LaplacianMethod, MeshRenderer, Meshes, SilhouetteRenderer, ico_sphere,
    join_meshes_as_batch, mesh_laplacian_smoothing, mesh_normal_consistency,
};
use tch::nn::{self, Module, OptimizerConfig};
use tch::{Reduction, Tensor};

const SIDE: usize = 96;
const VIEWS: usize = 60;
const VIEWS_PER_STEP: usize = 6;
const LEARNING_RATE: f64 = 2e-3;

fn main() -> Outcome {
    let Arguments { model, steps, output } =
        Arguments::parse("assets/pawn.obj", 600, "torch_fit_silhouette")?;
    let place = if ferro3d::torch::cuda_is_available() { tch::Device::Cuda(0) } else { tch::Device::Cpu };
    let device = Device::from_tch(place)?;
    let target = common::load_in_unit_ball(&model, &device)?.without_textures();
    // Masks say nothing of what lies between their outlines, so with few of them the surface folds.
    let elevations = Vec::from_iter((0..VIEWS).map(|view| [0.0, 25.0, -25.0, 0.0, 55.0, -55.0][view % 6]));
    let azimuths = Vec::from_iter((0..VIEWS).map(|view| 137.5 * view as f32));
    let cameras: Cameras<Tensor> = Cameras::orbit(2.4, elevations, azimuths, &device)?;
    let hard = MeshRenderer::new(SIDE, HardPhongShader::default()).with_antialiasing(true);
    let masks_of = |mesh: &Meshes<Tensor>| hard.render(mesh, &cameras).map(|images| images.select(3, 3));
    let masks = masks_of(&target.convert()?)?;

    tch::manual_seed(0);
    let store = nn::VarStore::new(place);
    let layer = |name, inputs, outputs| nn::linear(store.root() / name, inputs, outputs, Default::default());
    let network = nn::seq()
        .add(layer("first", 3, 96))
        .add_fn(|x| (x * 5.0).sin())
        .add(layer("second", 96, 96))
        .add_fn(Tensor::silu)
        .add(layer("last", 96, 3));
    let sphere = ico_sphere(4, &device)?.scale_verts(0.7)?.convert::<Tensor>()?;
    let bent = || sphere.with_verts(&(sphere.verts_packed() + network.forward(sphere.verts_packed()) * 0.2));

    let (mut optimizer, bar) =
        (nn::Adam::default().build(&store, LEARNING_RATE)?, common::progress_bar(steps)?);
    for step in bar.wrap_iter(0..steps) {
        let (mesh, progress) = (bent()?, step as f64 / steps as f64);
        // Soft edges reach far but swell the silhouette, so they are sharpened as the fit closes in.
        let silhouettes = SilhouetteRenderer::new(SIDE).with_sigma(5e-5 * 0.1f32.powf(progress as f32));
        let first = step * VIEWS_PER_STEP % VIEWS;
        let views = cameras.select(&Vec::from_iter(first..first + VIEWS_PER_STEP))?;
        let wanted = masks.narrow(0, first as i64, VIEWS_PER_STEP as i64);
        let miss = silhouettes.render(&mesh, &views)?.mse_loss(&wanted, Reduction::Mean);
        let roughness = mesh_laplacian_smoothing(&mesh, LaplacianMethod::Uniform)? * 0.3
            + mesh_normal_consistency(&mesh)? * 0.1;
        optimizer.set_lr(LEARNING_RATE * (1.0 - progress));
        optimizer.backward_step(&(&miss + roughness));
        bar.set_message(format!("loss {:.5}", miss.double_value(&[])));
    }

    let fitted = tch::no_grad(bent)?;
    println!(
        "on {place:?}, over the {VIEWS} masks\nsilhouette IoU: {:.4}",
        common::iou(&masks_of(&fitted)?, &masks)?
    );
    let shown = join_meshes_as_batch(&[sphere.convert()?, fitted.convert()?, target])?;
    common::save_meshes(&format!("{output}.png"), &[shown], 140.0)
}
