//! Tests of the public API and the command line, in one binary so that it links once.
//!
//! Mark a test with one of the macros of [`harness`]. A plain `#[test]` would never run here.

#[macro_use]
extern crate macro_rules_attribute;

#[macro_use]
mod harness;

mod activity;
mod alignment;
mod antialiasing;
mod appearance;
mod arrays;
mod blending;
mod cameras;
mod captures;
mod checks;
mod cleanup;
#[cfg(feature = "cli")]
mod cli;
mod datasets;
mod deferred;
mod depths;
mod determinism;
mod distributed;
mod extremes;
mod fitting;
mod formats;
mod fusion;
mod host_ops;
mod interop;
mod inverses;
mod lenses;
mod long_sums;
mod losses;
mod mesh_index;
mod neighbors;
mod points;
mod previews;
#[cfg(target_os = "linux")]
mod processes;
mod rasterizer;
mod replays;
mod scans;
mod scenes;
mod shading;
mod shortcuts;
mod sides;
mod silhouettes;
mod sizes;
mod sparse;
mod splats;
mod stress;
mod structures;
#[path = "../support/mod.rs"]
mod support;
mod surfaces;
#[cfg(feature = "torch")]
mod tensor_parity;
mod textures;
#[cfg(feature = "torch")]
mod torch;
mod training;
mod transforms;
mod transparency;
mod vocabulary;
mod volumes;

use support::Outcome;

fn main() -> std::process::ExitCode {
    harness::run()
}
