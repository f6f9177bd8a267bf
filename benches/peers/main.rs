//! Times ferro3d and the peers that Rust can call, and prints the JSON lines of `time_peers.py`.
//! `docs/performance.md` has the method.

mod inputs;
mod steps;
#[path = "../../src/bin/ferro3d/timing.rs"]
mod timing;
mod with_kiddo;
#[cfg(feature = "torch")]
mod with_libtorch;
mod workloads;

use std::error::Error;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use ferro3d::{Backend, Device};
use inputs::Inputs;
use timing::{Timing, time_jobs};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;
type Run = Box<dyn FnMut() -> Outcome>;
/// A name, and what prepares a run on a device.
type Workload = (&'static str, fn(&Inputs, &Device) -> Outcome<Run>);

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench peers --")]
struct Args {
    /// The folder of inputs. They are made if it has none.
    inputs: PathBuf,
    /// [default: all]
    workloads: Vec<String>,
    /// Makes the inputs from the public models in this folder, not from the project's assets.
    #[arg(long)]
    models: Option<PathBuf>,
    /// [default: every hardware device]
    #[arg(long)]
    device: Vec<Device>,
    /// Opens only the devices of this back end: cpu, wgpu or cuda.
    #[arg(long, conflicts_with = "device", value_parser = ["cpu", "wgpu", "cuda"])]
    backend: Option<String>,
    /// Times only this contender, such as `ferro3d-cpu`.
    #[arg(long)]
    only: Option<String>,
    /// Tries every workload once on tiny inputs, on software devices too. Its times mean nothing.
    #[arg(long)]
    trial: bool,
    /// How often to time each workload, as for a profiler [default: up to 15 times in about 3 s]
    #[arg(long)]
    runs: Option<NonZero<usize>>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// One implementation on one device.
struct Contender {
    name: String,
    device: Device,
    workloads: Vec<Workload>,
}

fn main() -> Outcome<ExitCode> {
    let args = Args::parse();
    let contenders = contenders(&args)?;
    let known =
        Vec::from_iter(contenders.iter().flat_map(|contender| &contender.workloads).map(|known| known.0));
    if let Some(unknown) = args.workloads.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("no workload is called {unknown}, or it needs `--features torch`").into());
    }

    let inputs = Inputs::open(&args.inputs, args.models.as_deref(), args.trial)?;
    let mut status = ExitCode::SUCCESS;
    for Contender { name: peer, device, workloads } in contenders {
        let is_wanted =
            |name: &str| args.workloads.is_empty() || args.workloads.iter().any(|only| only == name);
        for (name, setup) in workloads.into_iter().filter(|workload| is_wanted(workload.0)) {
            match setup(&inputs, &device).and_then(|mut run| measure(&mut run, &device, &args)) {
                Ok(Timing { median_seconds: seconds, runs }) => {
                    println!(
                        r#"{{"workload": "{name}", "peer": "{peer}", "seconds": {seconds}, "runs": {runs}}}"#
                    );
                }
                Err(error) => {
                    eprintln!("failed: {name} by {peer}: {error}");
                    status = ExitCode::FAILURE;
                }
            }
            device.release_cached_memory();
        }
    }
    Ok(status)
}

fn contenders(args: &Args) -> Outcome<Vec<Contender>> {
    let mut contenders = Vec::new();
    for device in if args.device.is_empty() { all_devices(args) } else { args.device.clone() } {
        let place = device.to_string().trim_end_matches(":0").to_owned();
        let mut enter = |name, device: &Device, workloads| {
            contenders.push(Contender { name, device: device.clone(), workloads });
        };
        enter(format!("ferro3d-{place}"), &device, [&workloads::ALL[..], &steps::ON_ARRAYS].concat());
        if device.backend() == Backend::Cpu {
            enter("kiddo".to_owned(), &device, with_kiddo::ALL.to_vec());
        }
        #[cfg(feature = "torch")]
        if let Some(of_tensors) = tensor_device(&device) {
            let tensors = Device::from_tch(of_tensors)?;
            enter(format!("ferro3d-tch-{place}"), &tensors, steps::tensors::ALL.to_vec());
            let is_fast = args.trial || of_tensors.is_cuda();
            enter(format!("libtorch-{place}"), &tensors, with_libtorch::workloads(is_fast));
        }
    }
    contenders.retain(|contender| args.only.as_ref().is_none_or(|only| *only == contender.name));
    Ok(contenders)
}

fn all_devices(args: &Args) -> Vec<Device> {
    let is_chosen = |backend: &Backend| args.backend.as_ref().is_none_or(|name| *name == backend.to_string());
    let opened =
        [Backend::Cuda, Backend::Wgpu, Backend::Cpu].into_iter().filter(is_chosen).flat_map(Device::all);
    let usable = opened.filter_map(|opened| {
        match opened {
            Ok(device) if args.trial || !device.info().is_software => return Some(device),
            Ok(device) => eprintln!("not run: {device} is software ({})", device.info().adapter),
            Err(error) => eprintln!("not run: {error}"),
        }
        None
    });
    usable.collect()
}

/// Where tensors live that stand for `device`, if they can.
#[cfg(feature = "torch")]
fn tensor_device(device: &Device) -> Option<tch::Device> {
    match device.backend() {
        Backend::Cpu => Some(tch::Device::Cpu),
        Backend::Cuda if ferro3d::torch::cuda_is_available() => Some(tch::Device::Cuda(device.info().index)),
        Backend::Cuda => {
            eprintln!("not run: tensors on {device}, as libtorch has no CUDA here");
            None
        }
        _ => None,
    }
}

/// The time of a run, taken as `time_peers.py` takes it, after a warm-up.
fn measure(run: &mut Run, device: &Device, args: &Args) -> Outcome<Timing> {
    let mut time =
        |runs: usize| time_jobs(device, runs..=runs, Duration::ZERO, |_| run()).map(|[timing]| timing);
    let first = time(1)?;
    if args.trial {
        return Ok(first);
    }
    // A GPU compiles its kernels in the first run, so the second tells how many fit.
    let runs_that_fit = (3.0 / time(1)?.median_seconds) as usize;
    time(args.runs.map_or(runs_that_fit.clamp(3, 15), NonZero::get))
}
