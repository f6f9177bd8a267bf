//! Trains a PointNet++ (Qi et al., 2017) with tch to tell shapes apart by their point clouds. ferro3d samples the
//! surfaces, picks the centres of the neighbourhoods and gathers their points.
//!
//! `cargo run --release --features torch --example torch_pointnet2 [STEPS] [OUT]` prints its accuracy on clouds that it
//! never trained on, and writes the loss as `OUT.svg`.

mod common;

use common::Outcome;
use ferro3d::prelude::*;
use ferro3d::{ball_query, join_meshes_as_batch, knn_gather, torus, transforms};
use tch::nn::{self, ModuleT, OptimizerConfig};
use tch::{Kind, Tensor};

const BATCH: usize = 16;
const POINTS: usize = 512;
const TEST_BATCHES: usize = 20;

/// Layers that are applied to each point by itself, with these numbers of channels.
fn shared_layers(path: &nn::Path<'_>, widths: &[i64]) -> nn::SequentialT {
    let mut layers = nn::seq_t();
    for (index, pair) in widths.windows(2).enumerate() {
        layers = layers
            .add(nn::linear(path / "linear" / index, pair[0], pair[1], Default::default()))
            .add(nn::batch_norm1d(path / "norm" / index, pair[1], Default::default()))
            .add_fn(Tensor::relu);
    }
    layers
}

/// Applies `layers` to each point of `groups [..., K, C]`, and keeps each group's greatest value in each channel.
fn pool(layers: &nn::SequentialT, groups: &Tensor, is_training: bool) -> Tensor {
    let mut shape = groups.size();
    let channels = shape.pop().unwrap_or(0);
    shape.push(-1);
    layers.forward_t(&groups.reshape([-1, channels]), is_training).reshape(shape).amax(-2, false)
}

/// Sums up a cloud in fewer points, each of which describes the ball around it.
struct SetAbstraction {
    centers: usize,
    radius: f32,
    neighbors: usize,
    layers: nn::SequentialT,
}

impl SetAbstraction {
    /// Takes `points [N, P, 3]` with their `features [N, P, C]`, and returns the same for the centres.
    fn forward(
        &self,
        points: &Tensor,
        features: Option<&Tensor>,
        is_training: bool,
    ) -> Outcome<(Tensor, Tensor)> {
        let centers = sample_farthest_points(points, self.centers)?.points;
        let found = ball_query(&centers, points, self.neighbors, self.radius)?.idx;
        // A ball with few points repeats its first, which does not change their greatest value.
        let indices = found.where_self(&found.ge(0), &found.narrow(2, 0, 1));

        let mut groups =
            (knn_gather(points, &indices, None)? - centers.unsqueeze(2)) / f64::from(self.radius);
        if let Some(features) = features {
            groups = Tensor::cat(&[groups, knn_gather(features, &indices, None)?], 3);
        }
        Ok((centers, pool(&self.layers, &groups, is_training)))
    }
}

struct Classifier {
    fine: SetAbstraction,
    coarse: SetAbstraction,
    global: nn::SequentialT,
    head: nn::SequentialT,
}

impl Classifier {
    fn new(root: &nn::Path<'_>, classes: usize) -> Self {
        let layers = |name: &str, widths: &[i64]| shared_layers(&(root / name), widths);
        Self {
            fine: SetAbstraction {
                centers: 128,
                radius: 0.25,
                neighbors: 16,
                layers: layers("fine", &[3, 32, 32]),
            },
            coarse: SetAbstraction {
                centers: 32,
                radius: 0.5,
                neighbors: 16,
                layers: layers("coarse", &[3 + 32, 64, 64]),
            },
            global: layers("global", &[3 + 64, 128]),
            head: layers("head", &[128, 64]).add(nn::linear(
                root / "logits",
                64,
                classes as i64,
                Default::default(),
            )),
        }
    }

    /// `[N, classes]`: the logits of `points [N, P, 3]`.
    fn logits(&self, points: &Tensor, is_training: bool) -> Outcome<Tensor> {
        let (points, features) = self.fine.forward(points, None, is_training)?;
        let (points, features) = self.coarse.forward(&points, Some(&features), is_training)?;
        let code = pool(&self.global, &Tensor::cat(&[points, features], 2), is_training);
        Ok(self.head.forward_t(&code, is_training))
    }
}

/// One mesh for each class, in the unit ball.
fn shapes(device: &Device) -> Outcome<Meshes<Tensor>> {
    let asset = |path: &str| Ok::<_, ferro3d::Error>(io::load_mesh(path, device)?.without_textures());
    let all = [
        ico_sphere(3, device)?,
        ico_sphere(0, device)?.decimate(8)?.meshes,
        torus(0.3, 1.0, 16, 32, device)?,
        asset("assets/pawn.obj")?,
        asset("assets/knot.obj")?,
    ];
    Ok(join_meshes_as_batch(&all)?.fit_unit_ball()?.0.convert()?)
}

/// Noisy clouds of shapes that are stretched and turned at random, and their classes.
fn random_batch(shapes: &Meshes<Tensor>, rng: &mut Rng) -> Outcome<(Tensor, Tensor)> {
    let device = shapes.device();
    let classes = Vec::from_iter((0..BATCH).map(|_| rng.permutation(shapes.len())[0]));
    let points = sample_points_from_meshes(&shapes.select(&classes)?, POINTS, rng)?.points_padded()?;

    let stretches = rng.uniform::<Tensor>(&[BATCH, 1, 3], device)? * 0.4 + 0.7;
    let rotations: Tensor = transforms::random_rotations(BATCH, rng, device)?;
    let noise = rng.normal::<Tensor>(&[BATCH, POINTS, 3], device)? * 0.01;
    let labels =
        Tensor::from_slice(&Vec::from_iter(classes.iter().map(|&class| class as i64))).to(points.device());
    Ok(((points * stretches).matmul(&rotations) + noise, labels))
}

fn main() -> Outcome {
    let mut args = std::env::args().skip(1);
    let steps: usize = args.next().map_or(Ok(300), |steps| steps.parse())?;
    let output = args.next().unwrap_or("torch_pointnet2".into());

    let place = if ferro3d::torch::cuda_is_available() { tch::Device::Cuda(0) } else { tch::Device::Cpu };
    tch::manual_seed(0);
    let shapes = shapes(&Device::from_tch(place)?)?;
    let store = nn::VarStore::new(place);
    let classifier = Classifier::new(&store.root(), shapes.len());
    let mut optimizer = nn::Adam::default().build(&store, 0.0)?;

    let rng = &mut Rng::new(1);
    let bar = common::progress_bar(steps)?;
    let mut losses = Vec::new();
    for step in bar.wrap_iter(0..steps) {
        let (points, labels) = random_batch(&shapes, rng)?;
        let loss = classifier.logits(&points, true)?.cross_entropy_for_logits(&labels);
        optimizer.set_lr(3e-3 * (1.0 - step as f64 / steps as f64));
        optimizer.backward_step(&loss);

        let loss = f32::try_from(loss)?;
        losses.push((step + 1, loss));
        bar.set_message(format!("loss {loss:.3}"));
    }

    let mut right = 0;
    for _ in 0..TEST_BATCHES {
        let (points, labels) = random_batch(&shapes, rng)?;
        let guesses = tch::no_grad(|| classifier.logits(&points, false))?.argmax(1, false);
        right += i64::try_from(guesses.eq_tensor(&labels).sum(Kind::Int64))?;
    }
    let tested = TEST_BATCHES * BATCH;
    println!("on {place:?}, for {tested} unseen clouds of {} shapes", shapes.len());
    println!("accuracy: {:.3}", right as f64 / tested as f64);
    common::save_plot(&format!("{output}.svg"), &[("training", &losses)])
}
