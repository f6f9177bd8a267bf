//! `ferro3d render`: a model file in, a picture out.

use std::path::PathBuf;

use ferro3d::{Device, ImageSize, MeshRenderer, RasterizationSettings, Result, io};

use crate::framing::{self, Up, Viewpoint};
use crate::looks::Look;

/// Renders an OBJ or PLY mesh to a PNG whose alpha is coverage
///
/// The camera looks at the centre of the model's bounding box, with a field of view of 60
/// degrees across the image's shorter side.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d render assets/knot.obj -o knot.png
  ferro3d render scan.ply -o scan.png --size 1920x1080 --shader normals --azim -90")]
pub(crate) struct Args {
    /// The mesh file
    model: PathBuf,
    /// The PNG file to write
    #[arg(short, long, value_name = "OUT.png")]
    output: PathBuf,
    /// The image's size in pixels
    #[arg(long, value_name = "N|WxH", default_value = "512", value_parser = image_size, allow_hyphen_values = true)]
    size: ImageSize,
    /// auto, cpu, wgpu[:N] or cuda[:N]
    #[arg(long, default_value = "auto")]
    device: String,
    /// What to draw
    #[arg(long, value_enum, default_value = "phong")]
    shader: Look,
    /// The camera's distance from the centre, in the model's units [default: so that the model fits]
    #[arg(long, value_name = "D", value_parser = positive, allow_negative_numbers = true)]
    dist: Option<f64>,
    /// The camera's angle above the xz plane, in degrees
    #[arg(long, value_name = "E", default_value_t = 15.0, value_parser = finite, allow_negative_numbers = true)]
    elev: f64,
    /// The camera's angle from +z toward +x, in degrees
    #[arg(long, value_name = "A", default_value_t = 30.0, value_parser = finite, allow_negative_numbers = true)]
    azim: f64,
    /// The model's axis that points up. With z, the model is first turned about x so that it is y
    #[arg(long, value_enum, default_value = "y")]
    up: Up,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    // A bad file is reported before any GPU is started.
    let loaded = io::load_mesh_with_warnings(&args.model, &Device::cpu())?;
    let device: Device = args.device.parse()?;
    let viewpoint = Viewpoint { distance: args.dist, elevation: args.elev, azimuth: args.azim, up: args.up };
    let (mesh, cameras) = framing::frame(loaded.mesh.to_device(&device)?, &viewpoint, args.size)?;
    let image = MeshRenderer::new(args.size, args.shader).render(&mesh, &cameras)?;
    io::save_image(&args.output, &image)?;
    for warning in loaded.warnings {
        eprintln!("warning: {}: {warning}", args.model.display());
    }
    Ok(())
}

fn image_size(text: &str) -> Result<ImageSize, String> {
    let (width, height) = text.split_once(['x', 'X']).unwrap_or((text, text));
    let sides = 1..=RasterizationSettings::MAX_SIDE;
    let problem = || format!("expected a size such as 512 or 640x480, with sides from 1 to {}", sides.end());
    let side = |side: &str| side.trim().parse().ok().filter(|side| sides.contains(side)).ok_or_else(problem);
    Ok(ImageSize { width: side(width)?, height: side(height)? })
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a finite number")
}

fn positive(text: &str) -> Result<f64, &'static str> {
    finite(text).ok().filter(|number| *number > 0.0).ok_or("expected a number above 0")
}
