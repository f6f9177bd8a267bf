//! Volumes, rays and their marchers.

use ferro3d::*;
use serde_json::Value;

use crate::Outcome;
use crate::cameras::cameras;
use crate::case::{Args, Inputs, Outputs};
use crate::structures::clouds;

pub const MODES: [(&str, SamplingMode); 3] = [
    ("nearest", SamplingMode::Nearest),
    ("bilinear", SamplingMode::Bilinear),
    ("trilinear", SamplingMode::Trilinear),
];

pub fn run<A: Data>(op: &str, t: &Inputs<'_, A>) -> Outcome<Option<Outputs<A>>> {
    let (args, rng) = (&t.args, &mut Rng::new(0));
    Ok(Some(match op {
        "multinomial_raysampler" | "ndc_multinomial_raysampler" => {
            let rays = raysampler(args)?.sample(&cameras(t)?, rng)?;
            let (points, RayBundle { origins, directions, lengths, xys, .. }) = (rays.points()?, rays);
            vec![
                ("points", points),
                ("origins", origins),
                ("directions", directions),
                ("lengths", lengths),
                ("xys", xys),
            ]
        }
        "emission_absorption_raymarcher" => {
            let marcher =
                Raymarcher::emission_absorption().with_surface_thickness(args.parse("surface_thickness")?);
            vec![(
                "features_opacities",
                marcher.march(t.get("rays_densities")?, t.optional("rays_features"))?,
            )]
        }
        "absorption_only_raymarcher" => {
            vec![("opacities", Raymarcher::absorption_only().march(t.get("rays_densities")?, None)?)]
        }
        "volume_renderer" => {
            let renderer =
                VolumeRenderer::new(raysampler(&args["raysampler"])?, Raymarcher::emission_absorption())
                    .with_sampling(GridSampling::default().with_mode(args.choose("sample_mode", &MODES)?));
            vec![("images", renderer.render(&volumes(t, "")?, &cameras(t)?, rng)?.0)]
        }
        "add_pointclouds_to_volumes" => {
            let options = SplatOptions::default()
                .with_mode(args.choose("mode", &MODES)?)
                .with_min_weight(args.parse("min_weight")?)
                .with_rescale_features(args.parse("rescale_features")?);
            let sum = add_pointclouds_to_volumes_with(&clouds(t)?, &volumes(t, "volume_")?, &options)?;
            vec![
                ("densities", sum.densities().share()),
                ("features", sum.features().ok_or("no features")?.share()),
            ]
        }
        "harmonic_embedding" => {
            let embedding = HarmonicEmbedding::new(args.parse("n_harmonic_functions")?)
                .with_omega_0(args.parse("omega_0")?)
                .with_logspace(args.parse("logspace")?)
                .with_append_input(args.parse("append_input")?);
            vec![("embedding", embedding.forward(t.get("x")?)?)]
        }
        "sample_pdf" => {
            let options =
                PdfOptions::from(args.parse::<usize>("n_samples")?).with_epsilon(args.parse("eps")?);
            vec![(
                "samples",
                sample_pdf(t.get("bins")?, t.get("weights")?, options, (args["det"] != true).then_some(rng))?,
            )]
        }
        _ => return Ok(None),
    }))
}

fn raysampler(args: &Value) -> Outcome<Raysampler> {
    let size = ImageSize { width: args.parse("image_width")?, height: args.parse("image_height")? };
    let sampler = match args.get("min_x") {
        None => Raysampler::ndc_grid(size),
        Some(_) => Raysampler::grid(
            size,
            [args.parse("min_x")?, args.parse("min_y")?],
            [args.parse("max_x")?, args.parse("max_y")?],
        ),
    };
    let sampler =
        sampler.with_steps(args.parse("n_pts_per_ray")?, args.parse("min_depth")?, args.parse("max_depth")?);
    Ok(sampler.with_unit_directions(args["unit_directions"] == true))
}

fn volumes<A: Data>(t: &Inputs<'_, A>, prefix: &str) -> Outcome<Volumes<A>> {
    let size: Param<A> = t
        .args
        .parse::<f32>("voxel_size")
        .map(Param::from)
        .or_else(|_| t.args.parse::<[f32; 3]>("voxel_size").map(Param::from))?;
    let volumes = Volumes::new(t.get(&format!("{prefix}densities"))?)?
        .with_features(t.get(&format!("{prefix}features"))?)?;
    Ok(volumes.with_voxel_size(size)?.with_translation(t.args.parse::<[f32; 3]>("volume_translation")?)?)
}
