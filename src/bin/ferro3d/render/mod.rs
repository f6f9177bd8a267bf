//! `ferro3d render`: a model file in, a picture out.

mod background;
mod clouds;
mod framing;
mod looks;
mod subject;

use std::path::{Path, PathBuf};

use ferro3d::{Array, Data, Device, Error, ImageSize, RasterizationSettings, Result, io};
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator};

use background::Background;
use framing::Up;
use looks::Look;
use subject::Subject;

const MAX_FRAMES: usize = 9999;
/// An animated turntable takes about this many seconds.
const SECONDS_PER_TURN: f32 = 4.0;

/// Renders an OBJ or PLY mesh or point cloud to a picture, an animation or raw depths
///
/// The camera looks at the centre of the model's bounding box, with a field of view of 60
/// degrees across the image's shorter side.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d render assets/knot.obj -o knot.png
  ferro3d render scan.ply -o scan.png --size 1920x1080 --shader normals --azim -90
  ferro3d render assets/knot.obj -o knot.gif --turntable 60 --background '#202830'
  ferro3d render assets/knot.obj -o depth.npy")]
pub(crate) struct Args {
    /// The model file. One without faces is drawn as points
    model: PathBuf,
    /// The file to write: .png, .gif, or .npy for depths in the model's units, with 0 where there is nothing
    #[arg(short, long, value_name = "OUT")]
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
    /// Goes once around the model in N frames: one .gif or .npy, or OUT_0000.png and so on
    #[arg(long, value_name = "N", value_parser = frame_count, allow_negative_numbers = true)]
    turntable: Option<usize>,
    /// transparent, a name such as white, #rrggbb or R,G,B [default: transparent, with alpha as coverage; opaque in a GIF]
    #[arg(long, value_name = "COLOR")]
    background: Option<Background>,
    /// Takes one sample at each pixel's centre, so edges are hard and textures are not filtered
    #[arg(long)]
    no_antialias: bool,
    /// The radius of a cloud's points, in the model's units [default: so that they just touch]
    #[arg(long, value_name = "R", value_parser = positive, allow_negative_numbers = true)]
    radius: Option<f64>,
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

pub(crate) fn run(args: &Args) -> Result<()> {
    // A bad name or file is reported before any GPU is started.
    let (format, loaded) = (Format::of(&args.output)?, io::load(&args.model, &Device::cpu())?);
    write(&Subject::new(loaded.geometry, args, args.device.parse()?)?, format, args)?;
    for warning in loaded.warnings {
        eprintln!("warning: {}: {warning}", args.model.display());
    }
    Ok(())
}

fn write(subject: &Subject, format: Format, args: &Args) -> Result<()> {
    let (count, backdrop) = (args.turntable.unwrap_or(1), args.shader.backdrop());
    let bar = if count > 1 { ProgressBar::new(count as u64) } else { ProgressBar::hidden() };
    let mut frames = (0..count).progress_with(bar.with_finish(ProgressFinish::AndClear));
    // A GIF has no partial transparency, so it would lose the antialiasing.
    let plain =
        if format == Format::Gif { Background::Color([backdrop; 3]) } else { Background::Transparent };
    let picture = |frame| match (args.background.unwrap_or(plain), args.shader) {
        // The grey of a silhouette is its coverage too, so that it serves as a mask with or without alpha.
        (Background::Transparent, Look::Silhouette) => subject.picture(args.shader, frame),
        (background, look) => background.behind(&subject.picture(look, frame)?, backdrop),
    };
    match (format, args.turntable) {
        (Format::Png, None) => io::save_image(&args.output, &picture(0)?),
        (Format::Png, Some(_)) => {
            frames.try_for_each(|frame| io::save_image(numbered(&args.output, frame), &picture(frame)?))
        }
        (Format::Gif, _) => io::save_gif(
            &args.output,
            frames.map(picture),
            (count as f32 / SECONDS_PER_TURN).clamp(2.0, 50.0),
        ),
        (Format::Npy, None) => {
            io::save_npy(&args.output, &subject.depths(0)?.reshape(&[args.size.height, args.size.width])?)
        }
        (Format::Npy, Some(_)) => {
            let depths = frames.map(|frame| subject.depths(frame)).collect::<Result<Vec<_>>>()?;
            io::save_npy(&args.output, &Array::concat(&Vec::from_iter(&depths), 0)?)
        }
    }
}

fn numbered(path: &Path, frame: usize) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("_{frame:04}."));
    name.push(path.extension().unwrap_or_default());
    path.with_file_name(name)
}

fn frame_count(text: &str) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| (1..=MAX_FRAMES).contains(count));
    count.ok_or_else(|| format!("expected from 1 to {MAX_FRAMES} frames"))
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
