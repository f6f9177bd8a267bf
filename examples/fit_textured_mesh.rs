//! Recovers the shape and the colours of a model from 20 pictures of it, starting from a grey sphere. It
//! draws one face per pixel with antialiasing, and needs no libtorch.
//!
//! `cargo run --release --example fit_textured_mesh [MODEL] [STEPS] [OUT]` writes the fit as
//! `OUT.ply`, its progress as `OUT.gif`, and as `OUT.png` the fit above the model from views it was not
//! fitted to. A model without colours is given some.

mod common;

use common::{Arguments, Outcome};
use ferro3d::*;

const SIDE: usize = 256;
const VIEWS: usize = 20;
const VIEWS_PER_STEP: usize = 4;
const COARSEST_LEVEL: usize = 1;
/// For each level of the sphere from the coarsest on, the share of the steps after which it joins in.
const LEVEL_STARTS: [f32; 5] = [0.0, 0.0, 0.0, 0.25, 0.6];
const SHAPE_RATE: f32 = 0.01;
const COLOR_RATE: f32 = 0.02;

/// Positions and colours, each as a sum of what is stored at every level of a subdivided sphere. A coarse
/// level moves a whole region at once, so that a gradient at the silhouette does not tear the surface.
struct Model {
    spheres: Vec<Meshes>,
    subdivisions: Vec<SubdivideMeshes>,
    offsets: Vec<Array>,
    colors: Vec<Array>,
}

impl Model {
    fn new(device: &Device) -> Result<Self> {
        let (mut spheres, mut subdivisions) =
            (vec![ico_sphere(COARSEST_LEVEL, device)?.scale_verts(0.6)?], Vec::new());
        for level in 1..LEVEL_STARTS.len() {
            subdivisions.push(SubdivideMeshes::new(&spheres[level - 1])?);
            spheres.push(subdivisions[level - 1].apply(&spheres[level - 1])?);
        }
        let zeros = || {
            spheres.iter().map(|sphere| Ok(Array::zeros(sphere.verts_packed().shape(), device)?.tracked()))
        };
        let (offsets, colors) = (zeros().collect::<Result<_>>()?, zeros().collect::<Result<_>>()?);
        Ok(Self { spheres, subdivisions, offsets, colors })
    }

    /// The mesh of the first `levels` levels.
    fn mesh(&self, levels: usize) -> Result<Meshes> {
        let sum = |parts: &[Array], fading: f32| {
            (1..levels).try_fold(parts[0].clone(), |sum, level| {
                self.subdivisions[level - 1]
                    .apply_to_features(&sum)?
                    .add_scaled(&parts[level], fading.powi(level as i32))
            })
        };
        let colors = TexturesVertex::new(&sum(&self.colors, 1.0)?.affine(1.0, 0.7)?)?;
        self.spheres[levels - 1].offset_verts(&sum(&self.offsets, 0.5)?)?.with_textures(colors)
    }
}

fn main() -> Outcome {
    let Arguments { model, steps, output } = Arguments::parse("assets/pawn.obj", 600, "fit_textured_mesh")?;
    let device = Device::best()?;
    let target = common::painted(common::load_in_unit_ball(&model, &device)?)?;
    let renderer = MeshRenderer::new(SIDE, common::studio_shader()).with_antialiasing(true);
    let (cameras, unseen) =
        (common::spiral(VIEWS, 0.0, 2.2, &device)?, common::spiral(12, 70.0, 2.2, &device)?);
    let batches = (0..VIEWS / VIEWS_PER_STEP).map(|first| {
        let cameras = cameras.select(&Vec::from_iter((first..VIEWS).step_by(VIEWS / VIEWS_PER_STEP)))?;
        Ok((renderer.render(&target, &cameras)?, cameras))
    });
    let (batches, shown) = (batches.collect::<Result<Vec<_>>>()?, unseen.select(&[2, 5, 6, 9])?);

    let (mut model, bar, mut frames) = (Model::new(&device)?, common::progress_bar(steps)?, Vec::new());
    let (mut shape_adam, mut color_adam) = (Adam::new(SHAPE_RATE), Adam::new(COLOR_RATE));
    for (step, (pictures, cameras)) in bar.wrap_iter(0..steps).zip(batches.iter().cycle()) {
        let progress = step as f32 / steps as f32;
        let mesh = model.mesh(LEVEL_STARTS.iter().filter(|&&start| start <= progress).count())?;
        let difference = renderer.render(&mesh, cameras)?.sub(pictures)?.square()?.mean()?;
        let loss = difference
            .add_scaled(&mesh_laplacian_smoothing(&mesh, LaplacianMethod::Uniform)?, 0.05)?
            .add_scaled(&mesh_normal_consistency(&mesh)?, 0.003)?;
        let gradients = loss.backward()?;
        shape_adam.set_learning_rate(SHAPE_RATE * 0.03f32.powf(progress));
        color_adam.set_learning_rate(COLOR_RATE * 0.05f32.powf(progress));
        shape_adam.step(&mut Vec::from_iter(&mut model.offsets), &gradients)?;
        color_adam.step(&mut Vec::from_iter(&mut model.colors), &gradients)?;

        bar.set_message(format!("{:.1} dB", -10.0 * difference.item()?.log10()));
        // The shape changes fastest at first.
        if step >= frames.len().pow(2) * steps / 900 {
            frames.push(common::sheet(&[&renderer.render(&mesh, &shown.select(&[0, 2])?)?.detach()])?);
        }
    }

    let fitted = model.mesh(LEVEL_STARTS.len())?;
    let (got, want) = (renderer.render(&fitted, &unseen)?, renderer.render(&target, &unseen)?);
    let psnr = -10.0 * got.sub(&want)?.narrow(3, 0, 3)?.square()?.mean()?.item()?.log10();
    println!("on {device}, from {} views that it was not fitted to", unseen.len());
    println!(
        "silhouette IoU: {:.4}\nPSNR: {psnr:.1} dB",
        common::iou(&got.narrow(3, 3, 1)?, &want.narrow(3, 3, 1)?)?
    );
    io::save(format!("{output}.ply"), &fitted)?;
    io::save_gif(format!("{output}.gif"), frames.into_iter().map(Ok), 6.0)?;
    let rows = [renderer.render(&fitted, &shown)?, renderer.render(&target, &shown)?];
    Ok(io::save_image(format!("{output}.png"), &common::sheet(&rows.each_ref())?)?)
}
