//! Recovers the shape and a UV texture of a model from 20 pictures of it, starting from a grey sphere. It draws one face
//! per pixel with antialiasing, moves the vertices in large steps, and needs no libtorch.
//!
//! `cargo run --release --example reconstruct [MODEL] [STEPS] [OUT]` writes the fit as `OUT.glb`, and as `OUT.png` the
//! fit above the model, from views that it was not fitted to. It saves its state in `OUT.safetensors` as it goes. If
//! that file is there, it goes on from it; delete it to start afresh.

mod common;

use std::path::Path;

use common::Arguments;
use common::sphere::TexturedSphere;
use ferro3d::prelude::*;
use ferro3d::{Error, Result};

const IMAGE_SIDE: usize = 256;
const VIEWS: usize = 20;
const VIEWS_PER_STEP: usize = 4;
const STEPS_PER_CHECKPOINT: usize = 100;
/// The cells along each edge of the cube that the sphere is made from.
const CELLS: usize = 32;
const MAP_SIDE: usize = 128;
/// How far a step spreads over the surface.
const LAMBDA: f32 = 19.0;
const SHAPE_RATE: f32 = 0.1;
const COLOR_RATE: f32 = 0.03;

/// Everything that changes as the fit goes on.
struct Fit {
    /// The differential coordinates of the vertices.
    shape: Array,
    texels: Array,
    shape_adam: Adam,
    color_adam: Adam,
    steps_done: usize,
}

impl Fit {
    fn new(sphere: &TexturedSphere, large_steps: &LargeSteps) -> Result<Self> {
        Ok(Self {
            shape: large_steps.to_differential(sphere.mesh.verts_packed())?.tracked(),
            texels: sphere.textures.texels().tracked(),
            shape_adam: Adam::new(SHAPE_RATE).with_uniform_steps(true),
            color_adam: Adam::new(COLOR_RATE),
            steps_done: 0,
        })
    }

    fn save(&self, path: &Path) -> Result<()> {
        let steps_done = Array::from_slice(&[self.steps_done as i32], &[], &Device::cpu())?;
        let mut arrays = vec![("steps_done".to_owned(), steps_done)];
        for (name, variable, adam) in
            [("shape", &self.shape, &self.shape_adam), ("texels", &self.texels, &self.color_adam)]
        {
            arrays.push((name.to_owned(), variable.clone()));
            arrays.extend(adam.state()?.into_iter().map(|(key, array)| (format!("{name}.{key}"), array)));
        }
        io::save_safetensors(path, arrays.iter().map(|(name, array)| (name, array)))
    }

    fn resume(self, path: &Path) -> Result<Self> {
        let arrays = io::load_safetensors(path, self.shape.device())?;
        let array = |name: &str| {
            arrays.get(name).ok_or_else(|| Error::invalid(path.display(), format_args!("has no {name}")))
        };
        let state_of = |prefix: &str| {
            arrays
                .iter()
                .filter_map(|(name, array)| Some((name.strip_prefix(prefix)?.to_owned(), array.clone())))
                .collect()
        };
        Ok(Self {
            shape: array("shape")?.tracked(),
            texels: array("texels")?.tracked(),
            shape_adam: self.shape_adam.with_state(&state_of("shape."))?,
            color_adam: self.color_adam.with_state(&state_of("texels."))?,
            steps_done: array("steps_done")?.reshape(&[1])?.to_vec::<i32>()?[0] as usize,
        })
    }

    fn mesh(&self, sphere: &TexturedSphere, large_steps: &LargeSteps) -> Result<Meshes> {
        let textures = sphere.textures.clone().with_texels(&self.texels)?;
        sphere.mesh.with_verts(&large_steps.to_verts(&self.shape)?)?.with_textures(textures)
    }

    /// Takes one step down `loss`. `progress` runs from 0 to 1 over the whole fit.
    fn step(&mut self, loss: &Array, progress: f32) -> Result<()> {
        let gradients = loss.backward()?;
        self.shape_adam.set_learning_rate(SHAPE_RATE * 0.1f32.powf(progress));
        self.color_adam.set_learning_rate(COLOR_RATE * 0.1f32.powf(progress));
        self.shape_adam.step(&mut [&mut self.shape], &gradients)?;
        self.color_adam.step(&mut [&mut self.texels], &gradients)?;
        self.texels = self.texels.clamp(0.0, 1.0)?.tracked();
        self.steps_done += 1;
        Ok(())
    }
}

fn main() -> common::Outcome {
    let Arguments { model, steps, output } = Arguments::parse("assets/pawn.obj", 1000, "reconstruct")?;
    let device = Device::best()?;
    let target = common::painted(common::load_in_unit_ball(&model, &device)?)?;
    let renderer = MeshRenderer::new(IMAGE_SIDE, common::studio_shader()).with_antialiasing(true);
    let cameras = common::spiral(VIEWS, 0.0, 2.2, &device)?;
    let pictures = renderer.render(&target, &cameras)?;

    let sphere = TexturedSphere::new(CELLS, MAP_SIDE, 0.6, &device)?;
    let large_steps = LargeSteps::new(&sphere.mesh, LAMBDA)?;
    let checkpoint = format!("{output}.safetensors");
    let checkpoint = Path::new(&checkpoint);
    let mut fit = Fit::new(&sphere, &large_steps)?;
    if checkpoint.try_exists()? {
        fit = fit.resume(checkpoint)?;
        println!("going on from step {} of {}", fit.steps_done, checkpoint.display());
    }

    let bar = common::progress_bar(steps)?;
    for step in fit.steps_done..steps {
        // The views of a step depend only on its number, so a resumed fit is the same as an unbroken one.
        let views = &Rng::new(step as u64).permutation(VIEWS)[..VIEWS_PER_STEP];
        let indices = Array::from_slice(
            &Vec::from_iter(views.iter().map(|&view| view as i32)),
            &[views.len()],
            &device,
        )?;
        let wanted = pictures.gather(&indices)?;
        let drawn = renderer.render(&fit.mesh(&sphere, &large_steps)?, &cameras.select(views)?)?;

        let loss = l1_loss(&drawn, &wanted)?;
        fit.step(&loss, step as f32 / steps as f32)?;
        if fit.steps_done % STEPS_PER_CHECKPOINT == 0 || fit.steps_done == steps {
            fit.save(checkpoint)?;
        }
        bar.set_position(fit.steps_done as u64);
        bar.set_message(format!("error {loss:.4}"));
    }
    bar.finish_and_clear();

    let fitted = fit.mesh(&sphere, &large_steps)?;
    let unseen = common::spiral(12, 70.0, 2.2, &device)?;
    let colors = |mesh: &Meshes, cameras: &Cameras| renderer.render(mesh, cameras)?.narrow(3, 0, 3);
    let (got, want) = (colors(&fitted, &unseen)?, colors(&target, &unseen)?);
    println!("on {device}, from {} views that it was not fitted to", unseen.len());
    println!("PSNR: {:.1} dB\nSSIM: {:.3}", psnr(&got, &want)?.mean()?, ssim(&got, &want)?.mean()?);

    io::save(format!("{output}.glb"), &fitted)?;
    let shown = unseen.select(&[2, 5, 6, 9])?;
    let sheet = common::sheet(&[&colors(&fitted, &shown)?, &colors(&target, &shown)?])?;
    Ok(io::save_image(format!("{output}.png"), &sheet)?)
}
