//! Turns a coloured point cloud before the camera, as blended discs on the left and as spheres on the right.
//!
//! `cargo run --release --example render_points [MODEL] [FRAMES] [OUT]` writes `OUT.gif`. A mesh is sampled first.

mod common;

use common::{Arguments, Outcome};
use ferro3d::io::Geometry;
use ferro3d::*;

const SIDE: usize = 256;
const NIGHT: [f32; 3] = [0.06, 0.07, 0.1];

fn main() -> Outcome {
    let Arguments { model, steps: frames, output } =
        Arguments::parse("assets/planet.ply", 48, "render_points")?;
    let device = Device::best()?;
    let cloud = match io::load(model, &device)?.geometry {
        Geometry::Mesh(mesh) => {
            let options = SampleOptions::new(100_000).with_textures(mesh.textures().is_some());
            sample_points_from_meshes(&mesh, options, &mut Rng::new(0))?
        }
        other => other.into_pointcloud()?,
    };
    let (cloud, _) = cloud.fit_unit_ball()?;
    let by_position = cloud.points_packed().affine(0.5, 0.5)?;
    let cloud = cloud.with_features(cloud.features_packed().unwrap_or(&by_position))?;

    // The radius of a disc is in NDC, and that of a sphere in world space.
    let settings = PointsRasterizationSettings::new(SIDE).with_radius(0.02);
    let discs = PointsRenderer::new(settings, Compositor::Alpha).with_background_color(NIGHT);
    let spheres = SphereRenderer::new(SIDE)
        .with_radius(0.04)
        .with_blend_params(BlendParams::default().with_background_color(NIGHT));
    let sparse = sample_farthest_points(&cloud, cloud.points_packed().shape()[0].min(5000))?.idx;
    let pick = |values: &Array| values.gather(&sparse);
    let sparse = Pointclouds::from_padded(&pick(cloud.points_packed())?, None)?;
    let sparse = sparse.with_features(&pick(cloud.features_packed().unwrap_or(&by_position))?)?;

    let bar = common::progress_bar(frames)?;
    let frame = |frame: usize| {
        let cameras = Cameras::orbit(2.2, 20.0, 360.0 * frame as f32 / frames as f32, &device)?;
        Array::concat(&[&discs.render(&cloud, &cameras)?, &spheres.render(&sparse, &cameras)?], 2)
    };
    io::save_gif(format!("{output}.gif"), bar.wrap_iter(0..frames).map(frame), 12.0)?;
    println!("wrote {output}.gif on {device}");
    Ok(())
}
