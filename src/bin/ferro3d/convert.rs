//! `ferro3d convert`: from one model format to another.

use std::path::{Path, PathBuf};

use ferro3d::Result;
use ferro3d::io::{self, Encoding, Savable, WriteOptions};

use crate::cleanup::Cleanup;
use crate::shared::{Limits, warn, with_spinner};

/// Writes a model in another format, cleaned up if flags ask for that, and says what that format cannot hold
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d convert assets/knot.obj knot.glb
  ferro3d convert scan.ply scan_as_text.ply --ascii
  ferro3d convert part.stl part.glb --largest --decimate 10% --normalize cube")]
pub(crate) struct Args {
    /// The model to read
    input: PathBuf,
    /// The file to write: .obj, .ply, .off, .stl, .gltf, .glb, .xyz or .npy, and for splats also .compressed.ply, .splat or .spz
    output: PathBuf,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    cleanup: Cleanup,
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
    /// Saves a model in the encoding that the flags ask for, and warns of what its format cannot hold.
    pub(crate) fn save(&self, path: &Path, model: &impl Savable) -> Result<()> {
        let encoding = match (self.ascii, self.big_endian) {
            (true, _) => Encoding::Ascii,
            (_, true) => Encoding::BinaryBigEndian,
            _ => Encoding::Binary,
        };
        let options = WriteOptions::default().with_encoding(encoding);
        let lost = with_spinner("writing", || io::save_with(path, model, &options))?;
        warn(path, &lost);
        Ok(())
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let model = with_spinner("reading", || args.limits.load_precisely(&args.input))?;
    let model = with_spinner("cleaning", || args.cleanup.apply(model, &args.input))?;
    args.writing.save(&args.output, &model)?;
    warn(&args.input, &model.warnings);
    Ok(())
}
