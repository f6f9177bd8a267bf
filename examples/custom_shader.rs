//! Writes a cool-to-warm shader (Gooch et al., 1998) from the library's public pieces, and fits its light
//! and its two colours to a picture. The gradients come with the pieces.
//!
//! `cargo run --release --example custom_shader [MODEL] [STEPS] [OUT]` writes `OUT.gif`, with the fit beside
//! the picture.

mod common;

use common::{Arguments, Outcome};
use ferro3d::*;

/// Each field is `[3]`. Being generic over `Data`, it shades tch tensors too.
struct CoolToWarm<A> {
    to_light: A,
    cool: A,
    warm: A,
}

impl<A: Data> Shader<A> for CoolToWarm<A> {
    fn shade(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, _: &Cameras<A>) -> Result<A> {
        let to_light = self.to_light.div(&self.to_light.square()?.sum()?.sqrt()?)?.reshape(&[3, 1])?;
        let cosines = fragments
            .interpolate_vertex_attributes(meshes, &meshes.verts_normals_packed()?.matmul(&to_light)?)?;
        let warmth = cosines.affine(4.0, 0.0)?.sigmoid()?;
        let colors = self.cool.add(&self.warm.sub(&self.cool)?.mul(&warmth)?)?;
        hard_rgb_blend(&colors, fragments, &BlendParams::default())
    }
}

fn main() -> Outcome {
    let Arguments { model, steps, output } = Arguments::parse("assets/knot.obj", 200, "custom_shader")?;
    let device = Device::best()?;
    let (mesh, cameras) =
        (common::load_in_unit_ball(&model, &device)?, Cameras::orbit(2.2, 15.0, 20.0, &device)?);
    // Only the shader changes, so the mesh is rasterized once.
    let fragments = MeshRasterizer::new(256).rasterize(&mesh, &cameras)?;
    let draw = |shader: &CoolToWarm<Array>| fragments.antialias(&shader.shade(&fragments, &mesh, &cameras)?);
    let vector = |values: [f32; 3]| Array::from_slice(&values, &[3], &device);
    let picture = draw(&CoolToWarm {
        to_light: vector([-0.6, 0.7, 0.3])?,
        cool: vector([0.15, 0.2, 0.6])?,
        warm: vector([1.0, 0.75, 0.3])?,
    })?;

    let [to_light, cool, warm] =
        [[0.5, 0.6, 0.8], [0.3; 3], [0.7; 3]].map(|values| vector(values).map(|array| array.tracked()));
    let mut shader = CoolToWarm { to_light: to_light?, cool: cool?, warm: warm? };
    let (mut adam, bar, mut frames) = (Adam::new(0.04), common::progress_bar(steps)?, Vec::new());
    for step in bar.wrap_iter(0..steps) {
        let image = draw(&shader)?;
        let loss = image.sub(&picture)?.square()?.mean()?;
        adam.step(&mut [&mut shader.to_light, &mut shader.cool, &mut shader.warm], &loss.backward()?)?;
        if step % steps.div_ceil(30) == 0 {
            frames.push(common::sheet(&[&Array::concat(&[&image.detach(), &picture], 0)?])?);
        }
    }
    println!("on {device}, the warm colour is {:.2?}", shader.warm.to_vec::<f32>()?);
    println!("PSNR: {:.1} dB", -10.0 * draw(&shader)?.sub(&picture)?.square()?.mean()?.item()?.log10());
    Ok(io::save_gif(format!("{output}.gif"), frames.into_iter().map(Ok), 8.0)?)
}
