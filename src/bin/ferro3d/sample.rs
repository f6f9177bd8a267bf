//! `ferro3d sample`: a point cloud from a surface, or a smaller one from a cloud.

use std::path::PathBuf;

use ferro3d::io::{Geometry, Model};
use ferro3d::{
    Array, Data, Device, Error, FarthestOptions, Meshes, Pointclouds, Result, Rng, SampleOptions,
    sample_farthest_points, sample_points_from_meshes,
};

use crate::convert::Writing;
use crate::shared::{Limits, count, ensure_has_area, warn, with_spinner};

pub(crate) const MAX_SAMPLES: usize = 100_000_000;
/// On a mesh, farthest points are chosen among random samples, of which there are this many for each point asked for.
const CANDIDATES_PER_POINT: usize = 8;
/// The least number of those samples, so that even a few points are spread well.
const MIN_CANDIDATES: usize = CANDIDATES_PER_POINT * 1024;

/// Draws points from a mesh's surface with their normals and colours, or picks some of a cloud's
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d sample assets/knot.obj -n 100000 -o knot.ply
  ferro3d sample scan.ply -n 2048 --farthest --seed 7 -o scan.npy")]
pub(crate) struct Args {
    /// The mesh or the cloud
    mesh: PathBuf,
    /// The number of points
    #[arg(short, long, value_name = "N", value_parser = count::<MAX_SAMPLES>, allow_negative_numbers = true)]
    number: usize,
    /// The file to write: .ply, .xyz, .npy or another model format
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Spread the points evenly, each as far as can be from those before it
    #[arg(long)]
    farthest: bool,
    /// The same seed gives the same points
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// auto, cpu, wgpu[:N] or cuda[:N]
    #[arg(long, default_value = "auto")]
    device: String,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    limits: Limits,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let model = with_spinner("reading", || args.limits.load_precisely(&args.mesh))?;
    ensure_has_area(&args.mesh, &model.geometry)?;

    let device: Device = args.device.parse()?;
    let rng = &mut Rng::new(args.seed);
    let mut samples = with_spinner("sampling", || match &model.geometry {
        Geometry::Mesh(mesh) if args.farthest => {
            let count = (CANDIDATES_PER_POINT * args.number).max(MIN_CANDIDATES);
            let candidates = sample_surface(&mesh.to_device(&device)?, count, rng)?;
            subset(&Model::new(Geometry::Cloud(candidates)), args, rng, &device)
        }
        Geometry::Mesh(mesh) => {
            Ok(Model::new(Geometry::Cloud(sample_surface(&mesh.to_device(&device)?, args.number, rng)?)))
        }
        _ => subset(&model, args, rng, &device),
    })?;
    samples.origin = model.origin;

    args.writing.save(&args.output, &samples)?;
    warn(&args.mesh, &model.warnings);
    Ok(())
}

/// Draws random points from a surface, with their normals, and their colours if it has textures.
fn sample_surface(mesh: &Meshes, count: usize, rng: &mut Rng) -> Result<Pointclouds> {
    let options = SampleOptions::new(count).with_normals(true).with_textures(mesh.textures().is_some());
    sample_points_from_meshes(mesh, options, rng)
}

/// Picks `args.number` points of a cloud, at random or farthest first, with their normals, colours and properties.
fn subset(model: &Model, args: &Args, rng: &mut Rng, device: &Device) -> Result<Model> {
    let cloud = model.geometry.clone().into_pointcloud()?.to_device(device)?;
    let total = cloud.num_points_per_cloud()[0];
    if total < args.number {
        return Err(Error::invalid(
            args.mesh.display(),
            format_args!("has {total} points, fewer than the {} asked for", args.number),
        ));
    }

    let picked: Vec<i32> = if args.farthest {
        let options = FarthestOptions::new(args.number).with_random_start(rng);
        sample_farthest_points(&cloud, options)?.idx.to_vec()?
    } else {
        // Sorting by random keys shuffles the points.
        let keys = rng.uniform::<Array>(&[total], device)?.to_vec::<f32>()?;
        let mut order = Vec::from_iter(0..total as i32);
        order.sort_by(|&a, &b| keys[a as usize].total_cmp(&keys[b as usize]));
        order[..args.number].to_vec()
    };

    let rows = Array::from_slice(&picked, &[picked.len()], device)?;
    let mut fewer = Pointclouds::new(&cloud.points_packed().gather(&rows)?)?;
    if let Some(normals) = cloud.normals_packed() {
        fewer = fewer.with_normals(&normals.gather(&rows)?)?;
    }
    if let Some(colors) = cloud.features_packed() {
        fewer = fewer.with_features(&colors.gather(&rows)?)?;
    }

    let mut result = model.clone();
    result.geometry = Geometry::Cloud(fewer);
    for property in &mut result.vertex_properties {
        property.values = picked.iter().map(|&row| property.values[row as usize]).collect();
    }
    Ok(result)
}
