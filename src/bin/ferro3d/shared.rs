//! What the commands share: reading models within limits, checking numbers, and printing.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use ferro3d::io::{self, Geometry, Model, ReadOptions};
use ferro3d::{Device, Error, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

#[derive(clap::Args)]
#[command(next_help_heading = "Limits on what is read")]
pub(crate) struct Limits {
    /// [default: 200000000]
    #[arg(long, value_name = "N")]
    max_vertices: Option<usize>,
    /// [default: 200000000]
    #[arg(long, value_name = "N")]
    max_faces: Option<usize>,
    /// In all textures together [default: 268435456]
    #[arg(long, value_name = "N")]
    max_texture_pixels: Option<usize>,
    /// Of glTF nodes [default: 256]
    #[arg(long, value_name = "N")]
    max_node_depth: Option<usize>,
    /// glTF nodes and primitives, each as often as it is placed [default: 1000000]
    #[arg(long, value_name = "N")]
    max_instances: Option<usize>,
}

impl Limits {
    /// Loads a model on the CPU, so that a bad file is reported before any GPU is started.
    pub(crate) fn load(&self, path: &Path) -> Result<Model> {
        io::load_with(path, &self.options(), &Device::cpu())
    }

    /// As [`Self::load`], with an origin of its own for a model that is too far from zero for floats.
    pub(crate) fn load_precisely(&self, path: &Path) -> Result<Model> {
        io::load_with(path, &self.options().with_auto_origin(true), &Device::cpu())
    }

    /// Loads a capture on the CPU.
    pub(crate) fn load_capture(&self, path: &Path) -> Result<io::Capture> {
        io::load_capture_with(path, &self.options(), &Device::cpu())
    }

    fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        if let Some(limit) = self.max_vertices {
            options = options.with_max_vertices(limit);
        }
        if let Some(limit) = self.max_faces {
            options = options.with_max_faces(limit);
        }
        if let Some(limit) = self.max_texture_pixels {
            options = options.with_max_texture_pixels(limit);
        }
        if let Some(limit) = self.max_node_depth {
            options = options.with_max_node_depth(limit);
        }
        if let Some(limit) = self.max_instances {
            options = options.with_max_instances(limit);
        }
        options
    }
}

/// Refuses a mesh from which no points can be drawn, with an error that names its file.
pub(crate) fn ensure_has_area(path: &Path, geometry: &Geometry) -> Result<()> {
    if matches!(geometry, Geometry::Mesh(_)) && geometry.area()? == 0.0 {
        return Err(Error::invalid(path.display(), "its faces have no area to sample"));
    }
    Ok(())
}

/// The double with the fewest digits that stands for `value`, so that JSON shows 0.1 and not 0.10000000149.
pub(crate) fn shortest(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(value.into())
}

pub(crate) fn warn(path: &Path, warnings: &[String]) {
    for warning in warnings {
        report(format_args!("warning: {}: {warning}", path.display()));
    }
}

/// Writes a line of a command's result.
pub(crate) fn print(text: impl Display) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        // A reader that stops early, such as `head`, is no failure.
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(Error::invalid("standard output", cause)),
        _ => Ok(()),
    }
}

/// Writes a line to standard error. If that fails there is nowhere to say so, and the work itself still stands.
pub(crate) fn report(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// Makes a progress bar, which shows only on a terminal and is wiped when it is dropped.
pub(crate) fn progress_bar(len: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:40} {pos}/{len} {eta} {wide_msg}").expect("the template is valid");
    ProgressBar::new(len as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Runs work of unknown length behind a spinner.
pub(crate) fn with_spinner<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    let spinner =
        ProgressBar::new_spinner().with_message(doing.to_owned()).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    work()
}

/// Parses a flag's value as a finite number.
pub(crate) fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a finite number")
}

/// Parses a flag's value as a finite number above 0.
pub(crate) fn positive(text: &str) -> Result<f64, &'static str> {
    finite(text).ok().filter(|number| *number > 0.0).ok_or("expected a number above 0")
}

/// Parses a flag's value as a whole number from 1 to `MAX`.
pub(crate) fn count<const MAX: usize>(text: &str) -> Result<usize, String> {
    text.parse()
        .ok()
        .filter(|count| (1..=MAX).contains(count))
        .ok_or_else(|| format!("expected a whole number from 1 to {MAX}"))
}
