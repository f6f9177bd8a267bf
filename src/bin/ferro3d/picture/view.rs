//! The flags that say how a model is looked at.

use ferro3d::{ImageSize, RasterizationSettings};

use super::framing::{Up, Viewpoint};
use crate::shared::{finite, positive};

/// Successive views of a spiral are this many degrees apart.
const GOLDEN_ANGLE: f64 = 137.507_764;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "The picture")]
pub(crate) struct View {
    /// The image's size in pixels
    #[arg(long, value_name = "N|WxH", default_value = "512", value_parser = image_size, allow_hyphen_values = true)]
    pub(crate) size: ImageSize,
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
    /// Takes one sample at each pixel's centre, so edges are hard and textures are not filtered
    #[arg(long)]
    pub(super) no_antialias: bool,
    /// The radius of a cloud's points, in the model's units [default: so that they just touch]
    #[arg(long, value_name = "R", value_parser = positive, allow_negative_numbers = true)]
    radius: Option<f64>,
}

impl View {
    /// For a model that has been divided by `unit`.
    pub(crate) fn single(&self, unit: f64) -> Viewpoint {
        let [distance, radius] = [self.dist, self.radius].map(|length| length.map(|length| length / unit));
        Viewpoint { distance, radius, ..self.turntable(1) }
    }

    /// Once around the model.
    pub(crate) fn turntable(&self, count: usize) -> Viewpoint {
        self.viewpoint((0..count).map(|frame| [self.elev, self.azim + 360.0 * frame as f64 / count as f64]))
    }

    /// From directions that cover the sphere evenly.
    pub(crate) fn all_around(&self, count: usize) -> Viewpoint {
        let elevation = |frame: usize| (1.0 - (2 * frame + 1) as f64 / count as f64).asin().to_degrees();
        self.viewpoint((0..count).map(|frame| [elevation(frame), self.azim + GOLDEN_ANGLE * frame as f64]))
    }

    fn viewpoint(&self, angles: impl Iterator<Item = [f64; 2]>) -> Viewpoint {
        let angles = angles.map(|pair| pair.map(|angle| angle % 360.0)).collect();
        Viewpoint { distance: self.dist, radius: self.radius, up: self.up, angles }
    }
}

fn image_size(text: &str) -> Result<ImageSize, String> {
    let (width, height) = text.split_once(['x', 'X']).unwrap_or((text, text));
    let sides = 1..=RasterizationSettings::MAX_SIDE;
    let problem = || format!("expected a size such as 512 or 640x480, with sides from 1 to {}", sides.end());
    let side = |side: &str| side.trim().parse().ok().filter(|side| sides.contains(side)).ok_or_else(problem);
    Ok(ImageSize { width: side(width)?, height: side(height)? })
}
