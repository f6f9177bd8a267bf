//! The `ferro3d` command.

// These macros panic on a closed or full stream.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod background;
mod bench;
mod cleanup;
mod compare;
mod convert;
mod doctor;
mod fuse;
mod info;
mod picture;
mod render;
mod sample;
mod shared;
mod timing;
mod view;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

use shared::report;

/// Inspects, converts, compares and renders meshes and point clouds, on the CPU, wgpu or CUDA.
#[derive(Parser)]
#[command(name = "ferro3d", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Info(info::Args),
    Convert(convert::Args),
    Sample(sample::Args),
    Compare(compare::Args),
    Render(render::Args),
    Fuse(fuse::Args),
    View(view::Args),
    Doctor(doctor::Args),
    Bench(bench::Args),
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.kind() == ErrorKind::ValueValidation => {
            // A bad value gets one line, without clap's hint about help, and clap's usual exit code.
            report(error.to_string().lines().next().unwrap_or_default());
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };

    let done = |outcome: ferro3d::Result<()>| outcome.map(|()| ExitCode::SUCCESS);
    let outcome = match cli.command {
        Command::Info(args) => done(info::run(&args)),
        Command::Convert(args) => done(convert::run(&args)),
        Command::Sample(args) => done(sample::run(&args)),
        Command::Compare(args) => done(compare::run(&args)),
        Command::Render(args) => render::run(&args),
        Command::Fuse(args) => done(fuse::run(&args)),
        Command::View(args) => done(view::run(&args)),
        Command::Bench(args) => bench::run(&args),
        Command::Doctor(args) => doctor::run(&args),
    };
    outcome.unwrap_or_else(|error| {
        report(format_args!("error: {error}"));
        ExitCode::FAILURE
    })
}
