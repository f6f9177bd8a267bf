//! Runs the cases recorded from PyTorch3D, MinkowskiEngine and gsplat through the public API, on every device
//! and on tch tensors.
//!
//! `FERRO3D_CASES` names another folder of cases, and `FERRO3D_ONLY` some back ends. `README.md` describes the format.

mod cameras;
mod case;
mod geometry;
mod neighbors;
mod raster;
mod render;
mod sparse;
mod splats;
mod structures;
mod subject;
#[path = "../support/mod.rs"]
mod support;
mod transforms;
mod volumes;

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use case::{Case, Inputs, Outputs};
use ferro3d::{Array, Device};
use subject::Subject;
use support::Outcome;

fn run_op<A: Subject>(op: &str, inputs: &Inputs<'_, A>) -> Outcome<Outputs<A>> {
    let families = [
        structures::run,
        cameras::run,
        raster::run,
        render::run,
        neighbors::run,
        transforms::run,
        sparse::run,
        geometry::run,
        volumes::run,
        splats::run,
    ];
    for family in families {
        if let Some(outputs) = family(op, inputs)? {
            return Ok(outputs);
        }
    }
    Err(format!("unknown op {op}").into())
}

fn case_files(folder: &Path) -> Outcome<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir().map_err(|error| format!("{}: {error}", folder.display()))? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(case_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "safetensors") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// Prints a line for each case, and returns the number that failed.
fn run_all<A: Subject>(files: &[PathBuf], device: &Device, label: &str) -> usize {
    let fails = |file: &&PathBuf| {
        let family = file.parent().and_then(Path::file_name).unwrap_or_default().display();
        let name = format!("{family}/{} {label}", file.file_stem().unwrap_or_default().display());
        let outcome = catch_unwind(AssertUnwindSafe(|| Case::read(file)?.check::<A>(device, run_op)));
        let outcome = outcome.unwrap_or_else(|_| Err("panicked".into()));
        match &outcome {
            Ok(()) => println!("PASS {name}"),
            Err(problem) => println!("FAIL {name}\n    {problem}"),
        }
        outcome.is_err()
    };
    files.iter().filter(fails).count()
}

/// It writes past the test harness, which would hide this line unless the test failed.
fn report_not_run(backend: &str, reason: &str) -> Outcome {
    support::assert_not_required(backend, reason);
    Ok(writeln!(std::io::stdout(), "\nNOT RUN {backend}: {reason}")?)
}

#[test]
fn recorded_cases() -> Outcome {
    let folder = std::env::var_os("FERRO3D_CASES").unwrap_or("tests/reference/cases".into());
    let files = case_files(Path::new(&folder))?;
    assert!(!files.is_empty(), "no cases in {folder:?}");
    let only = std::env::var("FERRO3D_ONLY").ok();
    let is_chosen = |label: &str| only.as_ref().is_none_or(|only| only.split(',').any(|name| name == label));
    // The test harness may have left its own line open.
    println!();

    let mut failures = 0;
    for backend in support::BACKENDS.into_iter().filter(|backend| is_chosen(&backend.to_string())) {
        // Each device is closed before the end, because Khronos's validation layer can abort if one is open at exit.
        match support::open(backend) {
            Ok(device) => {
                println!("DEVICE {backend}: {}", device.info().adapter);
                failures += run_all::<Array>(&files, &device, &backend.to_string());
            }
            Err(reason) => report_not_run(&backend.to_string(), &reason)?,
        }
    }
    #[cfg(feature = "torch")]
    {
        let has_cuda = is_chosen("torch-cuda") && ferro3d::torch::cuda_is_available();
        if is_chosen("torch") {
            failures += run_all::<tch::Tensor>(&files, &Device::from_tch(tch::Device::Cpu)?, "torch");
        }
        if has_cuda {
            failures +=
                run_all::<tch::Tensor>(&files, &Device::from_tch(tch::Device::Cuda(0))?, "torch-cuda");
        } else if is_chosen("torch-cuda") {
            report_not_run("torch-cuda", "libtorch sees no GPU")?;
        }
    }
    assert_eq!(failures, 0, "cases failed");
    Ok(())
}
