//! `ferro3d view`: models on an interactive page.

use std::path::PathBuf;

use ferro3d::io::{self, Geometry};
use ferro3d::vis::{PlotOptions, SceneItem, plot_scene_with};
use ferro3d::{Cameras, Device, Error, Result};

use crate::picture::Up;
use crate::shared::{Limits, count, warn, with_spinner};

/// Writes one HTML page, which needs no network, on which models can be turned and switched on and off
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d view assets/knot.obj assets/pawn.obj -o scene.html
  ferro3d view scan.ply views/scan.ply/cameras.json --up z -o scan.html")]
pub(crate) struct Args {
    /// Model files, or captures: a cameras.json, a transforms.json or a COLMAP project's folder
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The page to write
    #[arg(short, long, value_name = "OUT.html")]
    output: PathBuf,
    /// The axis that points up
    #[arg(long, value_enum, default_value = "y", allow_hyphen_values = true)]
    up: Up,
    /// A larger cloud is thinned to this many points
    #[arg(long, value_name = "N", default_value_t = 200_000, value_parser = count::<{ usize::MAX }>)]
    max_points: usize,
    #[command(flatten)]
    limits: Limits,
}

enum Content {
    Model(Box<io::Model>),
    Capture(Box<io::Capture>, Box<Cameras>),
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let has_extension =
        |path: &PathBuf, wanted: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(wanted));
    if !["html", "htm"].iter().any(|wanted| has_extension(&args.output, wanted)) {
        return Err(Error::invalid("--output", format_args!("{} must end in .html", args.output.display())));
    }

    let read = |path: &PathBuf| {
        if has_extension(path, "json") || path.is_dir() {
            let capture = args.limits.load_capture(path)?;
            let cameras = capture.cameras(&Device::cpu())?;
            Ok(Content::Capture(capture.into(), cameras.into()))
        } else {
            args.limits.load(path).map(|model| Content::Model(model.into()))
        }
    };
    let contents = with_spinner("reading", || args.files.iter().map(read).collect::<Result<Vec<_>>>())?;

    let names = Vec::from_iter(args.files.iter().map(|path| path.display().to_string()));
    let mut items = Vec::new();
    for (name, content) in names.iter().zip(&contents) {
        let item: SceneItem<'_> = match content {
            Content::Capture(capture, cameras) => {
                items.extend(capture.points.iter().map(|points| (&name[..], points.into())));
                cameras.as_ref().into()
            }
            Content::Model(model) => match &model.geometry {
                Geometry::Mesh(mesh) => mesh.into(),
                Geometry::Cloud(cloud) => cloud.into(),
                _ => return Err(Error::invalid(name, "is of a kind that cannot be shown")),
            },
        };
        items.push((&name[..], item));
    }

    let up = match args.up {
        Up::Y => [0.0, 1.0, 0.0],
        Up::Z => [0.0, 0.0, 1.0],
        Up::NegativeY => [0.0, -1.0, 0.0],
    };
    let options = PlotOptions::default().with_max_points(args.max_points).with_up(up);
    let page = with_spinner("writing", || plot_scene_with(&items, &options))?;
    io::save_bytes(&args.output, page.as_bytes())?;

    for (path, content) in args.files.iter().zip(&contents) {
        match content {
            Content::Model(model) => warn(path, &model.warnings),
            Content::Capture(capture, _) => warn(path, &capture.warnings),
        }
    }
    Ok(())
}
