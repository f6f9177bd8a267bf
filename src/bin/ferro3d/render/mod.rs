//! `ferro3d render`: a model file in, a picture out.

mod folder;
mod manifest;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ferro3d::preview::{Background, Look, Preview};
use ferro3d::{Array, Data, Error, Result, io};
use indicatif::{ProgressBar, ProgressIterator};

use crate::picture::{Shading, View};
use crate::shared::{Limits, count, progress_bar, warn, with_spinner};

/// Frames are numbered with four digits.
const MAX_FRAMES: usize = 9999;
/// An animated turntable takes about this many seconds.
const SECONDS_PER_TURN: f32 = 4.0;

/// Renders a model to a picture, an animation or raw depths, or a folder of models to a data set
///
/// The camera looks at the centre of the model's bounding box, with a field of view of 60
/// degrees across the image's shorter side.
///
/// For each model under a folder, OUT gets a folder of colours, depths, masks and a cameras.json. A bad
/// file does not stop the rest, and a rerun skips what is finished. Under mpirun or srun, the ranks
/// share the models.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d render assets/knot.obj -o knot.png
  ferro3d render scan.ply -o scan.png --size 1920x1080 --shader normals --azim -90
  ferro3d render assets/knot.obj -o knot.gif --turntable 60 --background '#202830'
  ferro3d render assets/knot.obj -o depth.npy
  ferro3d render models/ -o views/ --views 50 --size 256")]
pub(crate) struct Args {
    /// A model file, or a folder of them. A model without faces is drawn as points
    model: PathBuf,
    /// The folder to fill, or the file to write: .png, .gif, or .npy for depths in the model's units, with 0 where there is nothing
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// auto, cpu, wgpu[:N] or cuda[:N]
    #[arg(long, default_value = "auto")]
    device: String,
    /// What to draw
    #[arg(long, value_enum, default_value = "phong")]
    shader: Shading,
    /// Goes once around the model in N frames: one .gif or .npy, or OUT_0000.png and so on
    #[arg(long, value_name = "N", value_parser = count::<MAX_FRAMES>, allow_negative_numbers = true)]
    turntable: Option<usize>,
    /// transparent, a name such as white, #rrggbb or R,G,B [default: transparent, with alpha as coverage; opaque in a GIF]
    #[arg(long, value_name = "COLOR", value_parser = crate::background::parse)]
    background: Option<Background>,
    /// For a folder, the number of views from all around each model [default: 24]
    #[arg(long, value_name = "N", value_parser = count::<MAX_FRAMES>, conflicts_with_all = ["turntable", "elev"])]
    views: Option<usize>,
    /// For a folder, does every model even if this process is one of several ranks
    #[arg(long)]
    no_split: bool,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    limits: Limits,
}

impl Args {
    /// Draws one frame for saving. Without `--background`, `is_opaque` chooses between the look's own
    /// background and transparency.
    fn picture(&self, preview: &Preview, frame: usize, is_opaque: bool) -> Result<Array> {
        let look = Look::from(self.shader);
        let default = if is_opaque { look.background() } else { Background::Transparent };
        preview.picture(frame, look, self.background.unwrap_or(default))
    }

    /// The flags that pictures depend on, as text. Manifests store it, so a change to its form makes reruns start
    /// afresh.
    fn flags(&self) -> String {
        let Self { shader, turntable, background, views, view, .. } = self;
        format!("{shader:?}, turntable {turntable:?}, views {views:?}, background {background:?}, {view:?}")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Png,
    Gif,
    Npy,
}

impl Format {
    fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("png") => Ok(Self::Png),
            Some("gif") => Ok(Self::Gif),
            Some("npy") => Ok(Self::Npy),
            _ => Err(Error::invalid(
                "--output",
                format_args!("{} must end in .png, .gif or .npy", path.display()),
            )),
        }
    }
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    if args.model.is_dir() {
        return folder::run(args);
    }
    if args.views.is_some() {
        return Err(Error::invalid("--views", "is for a folder of models; for one file, use --turntable"));
    }

    let format = Format::of(&args.output)?;
    let model = with_spinner("reading", || args.limits.load(&args.model))?;
    let options = args.view.turntable(args.turntable.unwrap_or(1));
    let device = args.device.parse()?;
    let preview = Preview::from_model(&model, &options, &device)?;
    write(&preview, format, args)?;
    warn(&args.model, &model.warnings);
    warn(&args.model, stray_warning(&preview).as_slice());
    Ok(ExitCode::SUCCESS)
}

/// Says how many of a cloud's points the framing leaves out, if it leaves out any.
fn stray_warning(preview: &Preview) -> Option<String> {
    let count = preview.framing().stray_points();
    (count > 0)
        .then(|| format!("the picture is framed without {count} of the points, which lie far from the rest"))
}

/// Renders and saves the one view, or every frame of a turntable.
fn write(preview: &Preview, format: Format, args: &Args) -> Result<()> {
    let count = args.turntable.unwrap_or(1);
    let mut frames =
        (0..count).progress_with(if count > 1 { progress_bar(count) } else { ProgressBar::hidden() });
    // A GIF has no partial transparency, so it would lose the antialiasing.
    let picture = |frame| args.picture(preview, frame, format == Format::Gif);
    match (format, args.turntable) {
        (Format::Png, None) => io::save_image(&args.output, &picture(0)?),
        (Format::Png, Some(_)) => {
            frames.try_for_each(|frame| io::save_image(numbered(&args.output, frame), &picture(frame)?))
        }
        (Format::Gif, _) => {
            let frames_per_second = (count as f32 / SECONDS_PER_TURN).clamp(2.0, 50.0);
            io::save_gif(&args.output, frames.map(picture), frames_per_second)
        }
        (Format::Npy, None) => {
            let size = args.view.size;
            io::save_npy(&args.output, &preview.depths(0)?.reshape(&[size.height, size.width])?)
        }
        (Format::Npy, Some(_)) => {
            let depths = frames.map(|frame| preview.depths(frame)).collect::<Result<Vec<_>>>()?;
            io::save_npy(&args.output, &Array::concat(&Vec::from_iter(&depths), 0)?)
        }
    }
}

/// Puts a frame's number before the extension, as in `out_0007.png`.
fn numbered(path: &Path, frame: usize) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("_{frame:04}."));
    name.push(path.extension().unwrap_or_default());
    path.with_file_name(name)
}
