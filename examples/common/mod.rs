//! What the examples share: their arguments, a progress bar, pictures and a plot of the loss.

// Each example uses only some of it.
#![allow(dead_code)]

pub mod sphere;
pub mod views;

use std::fmt::Write;

use ferro3d::*;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub type Outcome<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// `[MODEL] [STEPS] [OUT]`.
pub struct Arguments {
    pub model: String,
    pub steps: usize,
    pub output: String,
}

impl Arguments {
    /// Takes the default of each.
    pub fn parse(model: &str, steps: usize, output: &str) -> Outcome<Self> {
        let given = |place: usize| std::env::args().nth(place);
        let steps = given(2).map_or(Ok(steps), |steps| steps.parse()).ok().filter(|&steps| steps > 0);
        let (model, output) = (given(1).unwrap_or(model.into()), given(3).unwrap_or(output.into()));
        Ok(Self { model, steps: steps.ok_or("the second argument must be a number above 0")?, output })
    }
}

pub fn progress_bar(steps: usize) -> Outcome<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {eta} {msg}")?;
    Ok(ProgressBar::new(steps as u64).with_style(style).with_finish(ProgressFinish::AndClear))
}

pub fn load_in_unit_ball(path: &str, device: &Device) -> Result<Meshes> {
    Ok(io::load_mesh(path, device)?.without_normals().fit_unit_ball()?.0)
}

/// The mesh as it is if it has colours, and otherwise with bands of colour.
pub fn painted(mesh: Meshes) -> Result<Meshes> {
    if mesh.textures().is_some() {
        return Ok(mesh);
    }
    let frequencies =
        Array::from_rows(&[[3.0, -2.0, 1.0], [9.0, 7.0, 11.0], [0.0, 3.0, -2.0]], mesh.device())?;
    let colors = mesh.verts_packed().matmul(&frequencies)?.sin()?.affine(0.35, 0.6)?;
    mesh.with_textures(TexturesVertex::new(&colors)?)
}

/// Cameras on a spiral, which covers the sphere of directions evenly.
pub fn spiral(count: usize, first_azimuth: f32, distance: f32, device: &Device) -> Result<Cameras> {
    let elevation = |view: usize| (0.9 * (1.0 - (2 * view + 1) as f32 / count as f32)).asin().to_degrees();
    let azimuth = |view: usize| first_azimuth + 137.508 * view as f32;
    Cameras::orbit(
        distance,
        Vec::from_iter((0..count).map(elevation)),
        Vec::from_iter((0..count).map(azimuth)),
        device,
    )
}

/// Three lights, so that shape shows from every side.
pub fn studio_shader() -> HardPhongShader {
    let lamp =
        |direction: [f32; 3], level: f32| Lights::directional(direction).with_diffuse_color([level; 3]);
    let lamps =
        lamp([0.5, 0.7, 0.6], 0.55).and(lamp([-0.6, 0.3, -0.7], 0.45)).and(lamp([-0.2, -1.0, 0.2], 0.2));
    HardPhongShader::default().with_lights(lamps.with_ambient_color([0.15; 3]).with_specular_color([0.0; 3]))
}

/// The intersection of two masks over their union, where each is what lies above 0.5.
pub fn iou(first: &impl Data, second: &impl Data) -> Result<f32> {
    let [first, second] = [first.to_array()?.to_vec::<f32>()?, second.to_array()?.to_vec()?];
    let count = |join: fn(f32, f32) -> f32| {
        first.iter().zip(&second).filter(|(a, b)| join(**a, **b) > 0.5).count() as f32
    };
    Ok(count(f32::min) / count(f32::max))
}

/// One RGB picture, with a row for each batch of `[N, H, W, C]` images.
pub fn sheet(rows: &[&Array]) -> Result<Array> {
    let row = |images: &&Array| {
        let images = (0..images.shape()[0]).map(|index| images.narrow(0, index, 1)?.narrow(3, 0, 3));
        Array::concat(&Vec::from_iter(&images.collect::<Result<Vec<_>>>()?), 2)
    };
    Array::concat(&Vec::from_iter(&rows.iter().map(row).collect::<Result<Vec<_>>>()?), 1)
}

/// One row of pictures for each batch of meshes, which should fit the unit ball.
pub fn save_meshes(path: &str, rows: &[Meshes], azimuth: f32) -> Outcome {
    let cameras: Cameras = Cameras::orbit(2.3, 15.0, azimuth, rows[0].device())?;
    let lights = Lights::point(&cameras.centers()?.affine(1.0, 0.8)?)
        .with_ambient_color([0.25; 3])
        .with_diffuse_color([0.7; 3]);
    let clay = Materials::default().with_diffuse_color([0.95, 0.65, 0.45]).with_two_sided(true);
    let renderer =
        MeshRenderer::new(280, HardPhongShader::default().with_lights(lights).with_materials(clay))
            .with_antialiasing(true);
    let rows = rows
        .iter()
        .map(|meshes| renderer.render(&meshes.without_textures(), &cameras))
        .collect::<Result<Vec<_>>>()?;
    Ok(io::save_image(path, &sheet(&Vec::from_iter(&rows))?)?)
}

/// An SVG of named curves of (step, loss), on a logarithmic scale.
pub fn save_plot(path: &str, curves: &[(&str, &[(usize, f32)])]) -> Outcome {
    let points = || curves.iter().flat_map(|curve| curve.1);
    let steps = points().map(|point| point.0).max().unwrap_or(0).max(1);
    let decade = |loss: f32| loss.max(1e-12).log10();
    let low = points().map(|point| decade(point.1)).fold(f32::MAX, f32::min).floor();
    let high = points().map(|point| decade(point.1)).fold(low + 1.0, f32::max).ceil();
    let (x, y) = (
        |step: usize| 60.0 + 550.0 * step as f32 / steps as f32,
        |decade: f32| 320.0 - 300.0 * (decade - low) / (high - low),
    );

    let mut svg = String::from(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="640" height="360" font-family="sans-serif" font-size="13">"#,
    );
    svg += r#"<rect width="640" height="360" fill="white"/>"#;
    for power in low as i32..=high as i32 {
        let level = y(power as f32);
        write!(
            svg,
            r#"<path d="M60 {level}H610" stroke="lightgrey"/><text x="15" y="{}">1e{power}</text>"#,
            level + 4.0
        )?;
    }
    write!(
        svg,
        r#"<text x="60" y="342">0</text><text x="610" y="342" text-anchor="end">step {steps}</text>"#
    )?;
    for (index, ((name, curve), color)) in curves.iter().zip(["steelblue", "chocolate"]).enumerate() {
        let line: Vec<String> =
            curve.iter().map(|&(step, loss)| format!("{:.1},{:.1}", x(step), y(decade(loss)))).collect();
        write!(
            svg,
            r#"<polyline points="{}" fill="none" stroke="{color}" stroke-width="2"/>"#,
            line.join(" ")
        )?;
        write!(
            svg,
            r#"<text x="600" y="{}" text-anchor="end" fill="{color}">{name}</text>"#,
            42 + 18 * index
        )?;
    }
    Ok(std::fs::write(path, svg + "</svg>\n")?)
}
