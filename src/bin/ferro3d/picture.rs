//! The flags that say how a model is looked at.

use ferro3d::preview::{Look, UpAxis, ViewOptions};
use ferro3d::{ImageSize, RasterizationSettings};

use crate::shared::{finite, positive};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Up {
    Y,
    Z,
    #[value(name = "-y")]
    NegativeY,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Shading {
    /// Lit at each pixel
    Phong,
    /// Lit at each vertex
    Gouraud,
    /// Lit at each face
    Flat,
    /// The model's own colours
    Unlit,
    /// White on black
    Silhouette,
    /// From white for the nearest surface to dark grey for the farthest
    Depth,
    /// World-space normals, with -1 to 1 as 0 to 1
    Normals,
}

impl From<Shading> for Look {
    fn from(shading: Shading) -> Self {
        match shading {
            Shading::Phong => Self::Phong,
            Shading::Gouraud => Self::Gouraud,
            Shading::Flat => Self::Flat,
            Shading::Unlit => Self::Unlit,
            Shading::Silhouette => Self::Silhouette,
            Shading::Depth => Self::Depth,
            Shading::Normals => Self::Normals,
        }
    }
}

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
    /// The model's axis that points up. Unless it is y, the model is first turned about x. Most PLY files of splats need -y
    #[arg(long, value_enum, default_value = "y", allow_hyphen_values = true)]
    up: Up,
    /// Takes one sample at each pixel's centre, so edges are hard and textures are not filtered
    #[arg(long)]
    no_antialias: bool,
    /// The radius of a cloud's points, in the model's units. With it, splats are drawn as points [default: so that a surface is closed]
    #[arg(long, value_name = "R", value_parser = positive, allow_negative_numbers = true)]
    radius: Option<f64>,
}

impl View {
    /// One view of a model whose lengths have been divided by `unit`.
    pub(crate) fn single(&self, unit: f64) -> ViewOptions {
        self.options(unit).with_angles([[self.elev, self.azim]])
    }

    pub(crate) fn turntable(&self, count: usize) -> ViewOptions {
        self.options(1.0).with_turntable(count, self.elev, self.azim)
    }

    pub(crate) fn all_around(&self, count: usize) -> ViewOptions {
        self.options(1.0).with_all_around(count, self.azim)
    }

    fn options(&self, unit: f64) -> ViewOptions {
        let up = match self.up {
            Up::Y => UpAxis::Y,
            Up::Z => UpAxis::Z,
            Up::NegativeY => UpAxis::NegativeY,
        };
        let mut options = ViewOptions::new(self.size).with_up(up).with_antialiasing(!self.no_antialias);
        if let Some(distance) = self.dist {
            options = options.with_distance(distance / unit);
        }
        if let Some(radius) = self.radius {
            options = options.with_point_radius(radius / unit);
        }
        options
    }
}

fn image_size(text: &str) -> Result<ImageSize, String> {
    let (width, height) = text.split_once(['x', 'X']).unwrap_or((text, text));
    let sides = 1..=RasterizationSettings::MAX_SIDE;
    let problem = || format!("expected a size such as 512 or 640x480, with sides from 1 to {}", sides.end());
    let side = |side: &str| side.trim().parse().ok().filter(|side| sides.contains(side)).ok_or_else(problem);
    Ok(ImageSize { width: side(width)?, height: side(height)? })
}
