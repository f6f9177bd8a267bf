//! Renders a mesh from three sides into one picture, with no libtorch anywhere.
//!
//! `cargo run --release --example render_mesh [MODEL] [OUT.png]`. The model should fit the unit ball.

use ferro3d::{Array, Cameras, Data, Device, HardPhongShader, Lights, MeshRenderer, Result, io};

const SIDE: usize = 320;

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let model = args.next().unwrap_or("assets/knot.obj".into());
    let output = args.next().unwrap_or("render_mesh.png".into());

    let device = Device::best()?;
    let mesh = io::load_mesh(model, &device)?;

    // One mesh serves all three cameras, and each camera has a light above it.
    let cameras: Cameras = Cameras::orbit(2.2, vec![10.0, 35.0, -20.0], vec![0.0, 50.0, 140.0], &device)?;
    let above = cameras.centers()?.add(&Array::from_rows(&[[0.0, 1.5, 0.0]], &device)?)?;
    let lights = Lights::point(&above)
        .with_ambient_color([0.35; 3])
        .with_diffuse_color([0.7; 3])
        .with_specular_color([0.35; 3]);
    let renderer =
        MeshRenderer::new(SIDE, HardPhongShader::default().with_lights(lights)).with_antialiasing(true);
    let images = renderer.render(&mesh, &cameras)?.narrow(3, 0, 3)?;

    let views = (0..cameras.len()).map(|view| images.narrow(0, view, 1)).collect::<Result<Vec<_>>>()?;
    io::save_image(&output, &Array::concat(&views.iter().collect::<Vec<_>>(), 2)?)?;
    println!("rendered {output} on {device}");
    Ok(())
}
