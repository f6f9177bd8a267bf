//! The `ferro3d` binary, run as a user runs it.

mod cleanup;
mod compare;
mod devices;
mod folders;
mod forms;
mod models;
mod paths;
mod released;
mod render;
mod splats;
#[cfg(target_os = "linux")]
mod streams;
mod surveys;

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

use crate::Outcome;

fn ferro3d() -> Command {
    // The GPU bundle has the binary elsewhere.
    let mut command =
        Command::new(std::env::var_os("FERRO3D_BINARY").unwrap_or(env!("CARGO_BIN_EXE_ferro3d").into()));
    command.env_remove("FERRO3D_DEVICE");
    command
}

/// Runs a command line in a folder.
fn run_in(folder: &Path, line: &str) -> Outcome<Output> {
    Ok(ferro3d().current_dir(folder).args(line.split_whitespace()).output()?)
}

#[track_caller]
fn assert_succeeds(output: Output) -> Output {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output
}

#[track_caller]
fn json_of(output: Output) -> Outcome<Value> {
    Ok(serde_json::from_slice(&assert_succeeds(output).stdout)?)
}

#[track_caller]
fn assert_one_line_error(output: &Output, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)), "{message}");
    assert!(
        message.starts_with("error: ") && message.lines().count() == 1 && message.contains(cause),
        "{message}"
    );
}

/// A tetrahedron, scaled and then moved.
fn write_model(path: &Path, scale: f64, offset: f64) -> Outcome {
    let vertex = |point: [f64; 3]| {
        format!("v {}\n", point.map(|value| (value * scale + offset).to_string()).join(" "))
    };
    let verts = [[0.0, 0.0, 0.0], [2.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(vertex).concat();
    Ok(std::fs::write(path, verts + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")?)
}

fn read_npy(path: &Path, shape: &[u64]) -> Outcome<Vec<f32>> {
    let file = npyz::NpyFile::new(std::fs::File::open(path)?)?;
    assert_eq!(file.shape(), shape);
    Ok(file.into_vec()?)
}
