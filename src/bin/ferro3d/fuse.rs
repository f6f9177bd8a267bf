//! `ferro3d fuse`: from depth maps back to a mesh.

use std::path::PathBuf;

use ferro3d::Result;
use ferro3d::io::FusionOptions;

use crate::convert::Writing;
use crate::shared::{Limits, count, positive, warn, with_spinner};

/// A cube of this many voxels along each side still has fewer than 2³¹.
const MAX_RESOLUTION: usize = 1280;

/// Fuses the depth maps of a folder from `render` into a mesh, with the colours of its pictures
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d render models/ -o views/ --views 50
  ferro3d fuse views/bunny.obj -o bunny.ply --resolution 256")]
pub(crate) struct Args {
    /// The folder of one model's views, or its cameras.json
    views: PathBuf,
    /// The mesh to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The number of voxels along the longest side
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = count::<MAX_RESOLUTION>, allow_negative_numbers = true)]
    resolution: usize,
    /// The side of a voxel in the model's units, in place of a resolution
    #[arg(long, value_name = "S", value_parser = positive, conflicts_with = "resolution", allow_negative_numbers = true)]
    voxel_size: Option<f64>,
    /// How far behind a surface its depths count, in voxels. Noisy depths need more, and thin parts less
    #[arg(long, value_name = "T", default_value_t = 2.5, value_parser = positive, allow_negative_numbers = true)]
    truncation_in_voxels: f64,
    /// Do not read the pictures
    #[arg(long)]
    no_colors: bool,
    /// auto, cpu, wgpu[:N] or cuda[:N]
    #[arg(long, default_value = "auto")]
    device: String,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    limits: Limits,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let capture = with_spinner("reading", || args.limits.load_capture(&args.views))?;
    let mut options = FusionOptions::default()
        .with_resolution(args.resolution)
        .with_truncation_in_voxels(args.truncation_in_voxels as f32)
        .with_colors(!args.no_colors);
    if let Some(voxel_size) = args.voxel_size {
        options = options.with_voxel_size(voxel_size as f32);
    }

    let device = args.device.parse()?;
    let model = with_spinner("fusing", || capture.fuse_with(&options, &device))?;
    args.writing.save(&args.output, &model)?;
    warn(&args.views, &capture.warnings);
    Ok(())
}
