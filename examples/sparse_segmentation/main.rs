//! Trains a small MinkUNet to label the points of generated rooms, from their shape alone.
//!
//! `cargo run --release --features torch --example sparse_segmentation [f32|bf16|f16] [STEPS] [OUT]` writes
//! a room that it never trained on as `OUT.ply`, and as `OUT.png` with the true labels on the left.
//! Built with `--features torch,mpi`, the same program runs under `mpirun`.

#[path = "../common/mod.rs"]
mod common;
mod rooms;

use common::{Arguments, Outcome};
use ferro3d::distributed::{self, World};
use ferro3d::sparse::nn::{Layer, MinkUNet, MinkUNetConfig};
use ferro3d::sparse::{Pooling, Voxelization};
use ferro3d::torch::LossScaler;
use ferro3d::{Array, BlendParams, Cameras, DType, Device, Pointclouds, Rng, SphereRenderer, io};
use indicatif::ProgressBar;
use rooms::{CLASSES, Room};
use tch::nn::{Adam, OptimizerConfig, VarStore};
use tch::{Kind, Reduction, Tensor};

const VOXEL_SIZE: f32 = 0.08;
const TRAINING_ROOMS: usize = 400;
const TEST_ROOMS: usize = 8;
/// The rooms of one step, over all ranks.
const BATCH: usize = 4;
const LEARNING_RATE: f64 = 0.01;

struct Model {
    net: MinkUNet,
    store: VarStore,
    dtype: DType,
}

impl Model {
    /// The scores `[P, classes]` and the true labels `[P]` of the points of some rooms.
    fn scores(&self, rooms: &[usize], train: bool) -> Outcome<(Tensor, Tensor)> {
        let (rooms, place) = (Vec::from_iter(rooms.iter().copied().map(Room::new)), self.store.device());
        let points =
            rooms.iter().map(|room| Tensor::from_slice(room.points.as_flattened()).view([-1, 3]).to(place));
        let labels = Vec::from_iter(rooms.iter().map(|room| Tensor::from_slice(&room.labels).to(place)));
        let clouds = Pointclouds::from_list(&Vec::from_iter(points))?;

        let voxels = Voxelization::from_points(&clouds, VOXEL_SIZE)?;
        let heights = clouds.points_packed().narrow(1, 1, 1);
        let input = voxels.merge(&Tensor::cat(&[heights.ones_like(), heights], 1), Pooling::Average)?;
        let scores = voxels.slice(&self.net.forward_t(&input.cast(self.dtype)?, train)?)?;
        Ok((scores.to_kind(Kind::Float), Tensor::cat(&labels, 0)))
    }

    fn train(&self, steps: usize, world: &World) -> Outcome {
        let (mut optimizer, mut scaler) =
            (Adam::default().build(&self.store, LEARNING_RATE)?, LossScaler::default());
        let mut rng = Rng::new(0);
        let mut rooms = std::iter::repeat_with(|| world.shard(TRAINING_ROOMS, &mut rng)).flatten();
        let bar = if world.rank() == 0 { common::progress_bar(steps)? } else { ProgressBar::hidden() };
        for step in bar.wrap_iter(0..steps) {
            let (scores, labels) =
                self.scores(&Vec::from_iter(rooms.by_ref().take(BATCH.div_ceil(world.size()))), true)?;
            let loss = world.mean(&scores.cross_entropy_loss::<Tensor>(
                &labels,
                None,
                Reduction::None,
                -100,
                0.0,
            ))?;
            optimizer.set_lr(LEARNING_RATE * (1.0 - step as f64 / steps as f64));
            optimizer.zero_grad();
            scaler.backward(&loss)?;
            world.average_gradients(&self.store)?;
            scaler.step(&mut optimizer)?;
            bar.set_message(format!("loss {:.3}", loss.double_value(&[])));
        }
        Ok(())
    }

    fn predict(&self, room: usize) -> Outcome<[Vec<i64>; 2]> {
        let (scores, labels) = tch::no_grad(|| self.scores(&[room], false))?;
        Ok([labels.try_into()?, scores.argmax(1, false).try_into()?])
    }

    /// How many points of each true class got each label, in rooms that training never sees.
    fn confusion(&self, world: &World) -> Outcome<[[usize; CLASSES.len()]; CLASSES.len()]> {
        let mut counts = [[0; CLASSES.len()]; CLASSES.len()];
        for room in world.split(TEST_ROOMS) {
            let [truth, predicted] = self.predict(TRAINING_ROOMS + room)?;
            truth
                .into_iter()
                .zip(predicted)
                .for_each(|(truth, label)| counts[truth as usize][label as usize] += 1);
        }
        for count in counts.as_flattened_mut() {
            *count = world.count(*count)?;
        }
        Ok(counts)
    }
}

fn save_room(points: &[[f32; 3]], [truth, predicted]: [Vec<i64>; 2], output: &str) -> Outcome {
    let device = Device::best()?;
    let cloud = |labels: &[i64]| {
        // Lighter with height, which shows shape without lights.
        let colors = labels.iter().zip(points).map(|(&label, point)| {
            CLASSES[label as usize].1.map(|value| value * (0.65 + 0.35 * point[1].min(1.0)))
        });
        Pointclouds::new(&Array::from_rows(points, &device)?)?
            .with_features(&Array::from_points(colors, &device)?)
    };
    io::save(format!("{output}.ply"), &cloud(&predicted)?)?;

    // The camera faces the walls, which are what lies high up.
    let high = points
        .iter()
        .filter(|point| point[1] > 1.0)
        .fold([0.0; 2], |[x, z], point| [x + point[0], z + point[2]]);
    let cameras = Cameras::orbit(6.0, 40.0, (-high[0]).atan2(-high[1]).to_degrees(), &device)?;
    let renderer = SphereRenderer::new(480).with_radius(0.035).with_blend_params(BlendParams::default());
    let [left, right] = [&truth, &predicted].map(|labels| renderer.render(&cloud(labels)?, &cameras));
    Ok(io::save_image(
        format!("{output}.png"),
        &common::sheet(&[&ferro3d::Data::concat(&[&left?, &right?], 0)?])?,
    )?)
}

fn main() -> Outcome {
    let Arguments { model: precision, steps, output } = Arguments::parse("f32", 200, "sparse_segmentation")?;
    let dtype = match precision.as_str() {
        "f32" => DType::F32,
        "bf16" => DType::BF16,
        "f16" => DType::F16,
        _ => return Err("the first argument must be f32, bf16 or f16".into()),
    };
    distributed::run(|world| {
        let store = VarStore::new(world.tch_device());
        tch::manual_seed(0);
        let config =
            MinkUNetConfig::new(&[16, 32, 48, 32, 16, 16], &[1; 6]).with_stem(16, 3).with_world(world);
        let model = Model { net: MinkUNet::new(store.root(), 2, CLASSES.len(), &config)?, store, dtype };
        world.broadcast_weights(&model.store)?;
        model.train(steps, world)?;

        let counts = model.confusion(world)?;
        if world.rank() > 0 {
            return Ok(());
        }
        for (class, (name, _)) in CLASSES.into_iter().enumerate() {
            let either: usize =
                (0..CLASSES.len()).map(|other| counts[class][other] + counts[other][class]).sum();
            println!(
                "{name} IoU: {:.3}",
                counts[class][class] as f64 / (either - counts[class][class]) as f64
            );
        }
        let right: usize = (0..CLASSES.len()).map(|class| counts[class][class]).sum();
        println!("accuracy: {:.3}", right as f64 / counts.as_flattened().iter().sum::<usize>() as f64);
        save_room(&Room::new(TRAINING_ROOMS).points, model.predict(TRAINING_ROOMS)?, &output)?;
        println!("wrote {output}.ply and {output}.png; ranks: {}, features: {precision}", world.size());
        Ok(())
    })
}
