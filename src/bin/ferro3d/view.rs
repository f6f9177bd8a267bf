//! `ferro3d view`: models on an interactive page.

use std::path::PathBuf;

use ferro3d::io::{self, Geometry};
use ferro3d::vis::{PlotOptions, SceneItem, plot_scene_with};
use ferro3d::{Cameras, Error, Result};

use crate::picture::Up;
use crate::render::read_cameras;
use crate::shared::{Limits, count, warn, with_spinner};

/// Writes one HTML page, which needs no network, on which models can be turned and switched on and off
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d view assets/knot.obj assets/pawn.obj -o scene.html
  ferro3d view scan.ply views/scan.ply/cameras.json --up z -o scan.html")]
pub(crate) struct Args {
    /// Model files, or a cameras.json that `ferro3d render` wrote
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The page to write
    #[arg(short, long, value_name = "OUT.html")]
    output: PathBuf,
    /// The axis that points up
    #[arg(long, value_enum, default_value = "y")]
    up: Up,
    /// A larger cloud is thinned to this many points
    #[arg(long, value_name = "N", default_value_t = 200_000, value_parser = count::<{ usize::MAX }>)]
    max_points: usize,
    #[command(flatten)]
    limits: Limits,
}

enum Content {
    Model(io::Model),
    Cameras(Cameras),
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let has_extension =
        |path: &PathBuf, wanted: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(wanted));
    if !["html", "htm"].iter().any(|wanted| has_extension(&args.output, wanted)) {
        return Err(Error::invalid("--output", format_args!("{} must end in .html", args.output.display())));
    }

    let read = |path| {
        if has_extension(path, "json") {
            read_cameras(path).map(Content::Cameras)
        } else {
            args.limits.load(path).map(Content::Model)
        }
    };
    let contents = with_spinner("reading", || args.files.iter().map(read).collect::<Result<Vec<_>>>())?;

    let names = Vec::from_iter(args.files.iter().map(|path| path.display().to_string()));
    let items = names.iter().zip(&contents).map(|(name, content)| {
        let item: SceneItem<'_> = match content {
            Content::Cameras(cameras) => cameras.into(),
            Content::Model(io::Model { geometry: Geometry::Mesh(mesh), .. }) => mesh.into(),
            Content::Model(io::Model { geometry: Geometry::Cloud(cloud), .. }) => cloud.into(),
            Content::Model(_) => return Err(Error::invalid(name, "is of a kind that cannot be shown")),
        };
        Ok((&name[..], item))
    });

    let up = match args.up {
        Up::Y => [0.0, 1.0, 0.0],
        Up::Z => [0.0, 0.0, 1.0],
    };
    let options = PlotOptions::default().with_max_points(args.max_points).with_up(up);
    let page = with_spinner("writing", || plot_scene_with(&items.collect::<Result<Vec<_>>>()?, &options))?;
    io::save_bytes(&args.output, page.as_bytes())?;

    for (path, content) in args.files.iter().zip(&contents) {
        if let Content::Model(model) = content {
            warn(path, &model.warnings);
        }
    }
    Ok(())
}
