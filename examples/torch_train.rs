//! Trains a small tch network to predict meshes from point clouds, through ferro3d's losses.
//!
//! `cargo run --release --features torch --example torch_train [STEPS] [OUT]` writes `OUT.png`, with
//! shapes that it never trained on above its predictions for them, and `OUT.svg`, with the loss.

mod common;

use common::Outcome;
use ferro3d::{
    Device, LaplacianMethod, Meshes, Pointclouds, Rng, chamfer_distance, ico_sphere,
    mesh_laplacian_smoothing, sample_points_from_meshes,
};
use tch::Tensor;
use tch::nn::{self, Module, OptimizerConfig};

const BATCH: usize = 8;
const INPUT_POINTS: i64 = 256;
const LOSS_POINTS: usize = 1000;
const CODE: i64 = 64;

/// A PointNet that sums a cloud up in a code, and a decoder that moves each vertex of a sphere by it.
struct Network {
    encoder: nn::Sequential,
    decoder: nn::Sequential,
    spheres: Meshes<Tensor>,
}

impl Network {
    fn new(root: &nn::Path<'_>, spheres: Meshes<Tensor>) -> Self {
        let layers = |name: &str, [input, hidden, output]: [i64; 3]| {
            let linear =
                |index: usize, from, to| nn::linear(root / name / index, from, to, Default::default());
            let start = nn::seq().add(linear(0, input, hidden)).add_fn(Tensor::silu);
            start.add(linear(1, hidden, hidden)).add_fn(Tensor::silu).add(linear(2, hidden, output))
        };
        Self {
            encoder: layers("encoder", [3, 64, CODE]),
            decoder: layers("decoder", [CODE + 3, 96, 3]),
            spheres,
        }
    }

    fn predict(&self, clouds: &Pointclouds<Tensor>) -> Outcome<Meshes<Tensor>> {
        let points = clouds.points_padded()?.narrow(1, 0, INPUT_POINTS);
        let verts = self.spheres.verts_padded()?;
        let codes =
            self.encoder.forward(&(points * 3.0)).amax(1, true).expand([-1, verts.size()[1], -1], false);
        let offsets = self.decoder.forward(&Tensor::cat(&[&verts * 3.0, codes], 2));
        Ok(self.spheres.with_verts_padded(&(verts * 0.6 + offsets * 0.1))?)
    }
}

/// Spheres that are squared off, stretched, tapered and bent at random.
fn random_shapes(spheres: &Meshes<Tensor>, rng: &mut Rng) -> Outcome<Meshes<Tensor>> {
    let mut between = |low: f64, high: f64, channels| -> Outcome<Tensor> {
        Ok(rng.uniform::<Tensor>(&[BATCH, 1, channels], spheres.device())? * (high - low) + low)
    };
    let verts = spheres.verts_padded()?;
    let boxy = verts.sign() * verts.abs().pow(&between(0.5, 1.0, 1)?);
    let [x, y, z]: [Tensor; 3] = boxy.split(1, 2).try_into().map_err(|_| "three axes")?;
    let taper = &y * between(-0.6, 0.6, 1)? + 1.0;
    let bent = Tensor::cat(&[x * &taper + y.square() * between(-0.6, 0.6, 1)?, y, z * taper], 2);
    Ok(spheres.with_verts_padded(&(bent * between(0.25, 0.75, 3)?))?)
}

fn main() -> Outcome {
    let mut args = std::env::args().skip(1);
    let steps: usize = args.next().map_or(Ok(600), |steps| steps.parse())?;
    let output = args.next().unwrap_or("torch_train".into());

    let place = if ferro3d::torch::cuda_is_available() { tch::Device::Cuda(0) } else { tch::Device::Cpu };
    tch::manual_seed(0);
    let spheres = ico_sphere(3, &Device::from_tch(place)?)?.extend(BATCH)?.convert::<Tensor>()?;
    let store = nn::VarStore::new(place);
    let network = Network::new(&store.root(), spheres.clone());
    let mut optimizer = nn::Adam::default().build(&store, 0.0)?;

    let rng = &mut Rng::new(1);
    let unseen = random_shapes(&spheres, &mut Rng::new(2))?;
    let unseen_points = sample_points_from_meshes(&unseen, LOSS_POINTS, rng)?;
    let evaluate = || -> Outcome<f32> {
        let predicted =
            sample_points_from_meshes(&network.predict(&unseen_points)?, LOSS_POINTS, &mut Rng::new(3))?;
        Ok(chamfer_distance(&predicted, &unseen_points)?.try_into()?)
    };

    let (bar, mut training, mut held_out) =
        (common::progress_bar(steps)?, Vec::new(), vec![(0, tch::no_grad(evaluate)?)]);
    for step in 1..=steps {
        let clouds = sample_points_from_meshes(&random_shapes(&spheres, rng)?, LOSS_POINTS, rng)?;
        let meshes = network.predict(&clouds)?;
        let chamfer = chamfer_distance(&sample_points_from_meshes(&meshes, LOSS_POINTS, rng)?, &clouds)?;
        optimizer.set_lr(3e-3 * (1.0 - (step - 1) as f64 / steps as f64));
        optimizer
            .backward_step(&(&chamfer + mesh_laplacian_smoothing(&meshes, LaplacianMethod::Uniform)? * 0.1));

        training.push((step, chamfer.try_into()?));
        if step % 20 == 0 || step == steps {
            held_out.push((step, tch::no_grad(evaluate)?));
            bar.set_message(format!("chamfer on unseen shapes {:.5}", held_out[held_out.len() - 1].1));
        }
        bar.inc(1);
    }
    bar.finish_and_clear();

    let (before, after) = (held_out[0].1, held_out[held_out.len() - 1].1);
    println!("on {place:?}, the chamfer distance of unseen shapes went from {before:.5} to {after:.5}");
    common::save_meshes(
        &format!("{output}.png"),
        &[unseen.convert()?, network.predict(&unseen_points)?.convert()?],
        20.0,
    )?;
    common::save_plot(&format!("{output}.svg"), &[("training", &training), ("unseen shapes", &held_out)])
}
