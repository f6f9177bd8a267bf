//! Trains a small neural radiance field on pictures of a model.
//!
//! `cargo run --release --features torch --example torch_nerf [MODEL] [STEPS] [OUT]` writes `OUT.png`, with
//! views that it never trained on above its own.

mod common;

use common::views::{DEPTHS, Views};
use common::{Arguments, Outcome};
use ferro3d::{
    Data, Device, HarmonicEmbedding, ImplicitRenderer, RayBundle, Raymarcher, Raysampler, Rng, mse_loss,
};
use tch::Tensor;
use tch::nn::{self, Module, OptimizerConfig};

const SIDE: usize = 96;
const VIEWS: usize = 48;
const RAYS_PER_VIEW: usize = 12;
const STEPS_PER_RAY: usize = 40;
const WIDTH: i64 = 64;

struct Field {
    embedding: HarmonicEmbedding,
    net: nn::Sequential,
}

impl Field {
    fn new(root: &nn::Path<'_>) -> Self {
        let embedding = HarmonicEmbedding::new(6);
        let linear = |index: usize, from, to| nn::linear(root / index, from, to, Default::default());
        let hidden = [embedding.output_dim(3) as i64, WIDTH, WIDTH].into_iter().enumerate();
        let net = hidden
            .fold(nn::seq(), |net, (index, from)| net.add(linear(index, from, WIDTH)).add_fn(|x| x.relu()));
        Self { embedding, net: net.add(linear(3, WIDTH, 4)) }
    }

    /// Densities and colours. The pictures have no highlights, so colour does not depend on direction.
    fn along(&self, rays: &RayBundle<Tensor>) -> ferro3d::Result<(Tensor, Option<Tensor>)> {
        let values = self.net.forward(&self.embedding.forward(&rays.points()?)?);
        Ok(((values.narrow(-1, 0, 1) - 3.0).sigmoid(), Some(values.narrow(-1, 1, 3).sigmoid())))
    }
}

fn main() -> Outcome {
    let Arguments { model, steps, output } = Arguments::parse("assets/knot.obj", 3000, "torch_nerf")?;
    let place = if ferro3d::torch::cuda_is_available() { tch::Device::Cuda(0) } else { tch::Device::Cpu };
    let mesh = common::load_in_unit_ball(&model, &Device::from_tch(place)?)?;
    let views = |count, azimuth| -> Outcome<Views<Tensor>> {
        let Views { cameras, images } = Views::of(&mesh, count, SIDE, azimuth)?;
        Ok(Views { cameras: cameras.convert()?, images: Tensor::from_array(&images)? })
    };
    let (seen, unseen) = (views(VIEWS, 0.0)?, views(6, 60.0)?);

    tch::manual_seed(0);
    let (store, mut rng) = (nn::VarStore::new(place), Rng::new(0));
    let (field, mut optimizer) = (Field::new(&store.root()), nn::Adam::default().build(&store, 0.0)?);
    let pixels = Raysampler::ndc_grid(SIDE).with_steps(STEPS_PER_RAY, DEPTHS[0], DEPTHS[1]);
    let some_pixels = pixels.with_rays_per_image(RAYS_PER_VIEW).with_stratified_sampling(true);
    let renderer = |sampler| ImplicitRenderer::new(sampler, Raymarcher::emission_absorption());

    // Coverage would otherwise take most of so small a network.
    let weights = Tensor::from_slice(&[1.0f32, 1.0, 1.0, 0.2]).to(place);
    let bar = common::progress_bar(steps)?;
    for step in bar.wrap_iter(0..steps) {
        let (rendered, rays) =
            renderer(some_pixels).render(&seen.cameras, &mut rng, |rays| field.along(rays))?;
        let loss = mse_loss(&(rendered * &weights), &(seen.pixels_at(&rays)? * &weights))?;
        optimizer.set_lr(0.008 * 0.2f64.powf(step as f64 / steps as f64));
        optimizer.backward_step(&loss);
        bar.set_message(format!("loss {:.5}", loss.double_value(&[])));
    }

    let mut view =
        |view| Ok(renderer(pixels).render(&unseen.cameras.get(view)?, &mut rng, |rays| field.along(rays))?.0);
    let images = tch::no_grad(|| (0..unseen.cameras.len()).map(&mut view).collect::<Outcome<Vec<_>>>())?;
    unseen.report(&Tensor::cat(&images, 0), &output)?;
    println!("wrote {output}.png");
    Ok(())
}
