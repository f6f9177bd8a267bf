//! What the training examples show: a progress bar, a picture of meshes, and a plot of the loss.

use std::fmt::Write;

use ferro3d::{Array, Cameras, Data, HardPhongShader, Lights, Materials, MeshRenderer, Meshes, io};
use indicatif::{ProgressBar, ProgressStyle};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub fn progress_bar(steps: usize) -> Outcome<ProgressBar> {
    Ok(ProgressBar::new(steps as u64)
        .with_style(ProgressStyle::with_template("{bar:40} {pos}/{len} {eta} {msg}")?))
}

/// One row of pictures for each batch of meshes, which should fit the unit ball.
pub fn save_meshes(path: &str, rows: &[Meshes], azimuth: f32) -> Outcome {
    let cameras: Cameras = Cameras::orbit(2.3, 15.0, azimuth, rows[0].device())?;
    let lights = Lights::point(&cameras.centers()?.affine(1.0, 0.8)?)
        .with_ambient_color([0.25; 3])
        .with_diffuse_color([0.7; 3]);
    let clay = Materials::default().with_diffuse_color([0.95, 0.65, 0.45]).with_two_sided(true);
    let renderer =
        MeshRenderer::new(280, HardPhongShader::default().with_lights(lights).with_materials(clay));
    let row = |meshes: &Meshes| {
        let images = renderer.render(&meshes.without_textures(), &cameras)?.narrow(3, 0, 3)?;
        let images =
            (0..meshes.len()).map(|index| images.narrow(0, index, 1)).collect::<Result<Vec<_>, _>>()?;
        Array::concat(&Vec::from_iter(&images), 2)
    };
    let rows = rows.iter().map(row).collect::<Result<Vec<_>, _>>()?;
    Ok(io::save_image(path, &Array::concat(&Vec::from_iter(&rows), 1)?)?)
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
