//! `ferro3d convert`: from one model format to another.

use std::path::{Path, PathBuf};

use ferro3d::Result;
use ferro3d::io::{self, Encoding, Savable, WriteOptions};

use crate::shared::{Limits, busy, warn};

/// Writes a model in another format, and says what that format cannot hold
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d convert assets/knot.obj knot.glb
  ferro3d convert scan.ply scan_as_text.ply --ascii")]
pub(crate) struct Args {
    /// The model to read
    input: PathBuf,
    /// The file to write: .obj, .ply, .off, .stl, .gltf, .glb, .xyz or .npy
    output: PathBuf,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Args)]
pub(crate) struct Writing {
    /// Write PLY and STL as text
    #[arg(long)]
    ascii: bool,
    /// Write binary PLY with the most significant byte first
    #[arg(long, conflicts_with = "ascii")]
    big_endian: bool,
}

impl Writing {
    pub(crate) fn save(&self, path: &Path, model: &impl Savable) -> Result<()> {
        let encoding = match (self.ascii, self.big_endian) {
            (true, _) => Encoding::Ascii,
            (_, true) => Encoding::BinaryBigEndian,
            _ => Encoding::Binary,
        };
        warn(
            path,
            &busy("writing", || {
                io::save_with(path, model, &WriteOptions::default().with_encoding(encoding))
            })?,
        );
        Ok(())
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let model = busy("reading", || args.limits.load_precisely(&args.input))?;
    args.writing.save(&args.output, &model)?;
    warn(&args.input, &model.warnings);
    Ok(())
}
