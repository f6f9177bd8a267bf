//! How the time and the peak memory of each kind of op grow with ten times the input.
//!
//! `cargo bench --bench scaling -- [DEVICE] [POINTS] [WORKLOAD]` prints a table of `docs/performance.md`. Each cell has
//! the time at the larger size, and then the growth of the time and of the memory.

mod scenes;
#[path = "../../src/bin/ferro3d/timing.rs"]
mod timing;
mod workloads;

use std::time::Duration;

use ferro3d::{Device, Error, Result};
use scenes::{DISTRIBUTIONS, Scene};
use timing::time_jobs;
use workloads::{WORKLOADS, Workload};

const MOST_ROUNDS: usize = 5;
const TIME_PER_CELL: Duration = Duration::from_secs(1);

fn main() -> Result<()> {
    // Cargo adds `--bench`.
    let args = Vec::from_iter(std::env::args().skip(1).filter(|arg| !arg.starts_with("--")));
    let device: Device = args.first().map_or("cpu", String::as_str).parse()?;
    let count = args.get(1).map_or(Ok(10_000), |count| count.parse::<usize>());
    let count = count.map_err(|error| Error::invalid("POINTS", error))?;

    let mut scenes = Vec::new();
    for distribution in DISTRIBUTIONS {
        scenes.push([
            Scene::new(distribution, count, &device)?,
            Scene::new(distribution, 10 * count, &device)?,
        ]);
    }
    let names = String::from_iter(DISTRIBUTIONS.map(|distribution| format!(" {distribution:?} |")));
    println!("| {count} to {} points on {} |{names}", 10 * count, device.info().adapter);
    println!("|---|{}", "---|".repeat(DISTRIBUTIONS.len()));
    for &(name, workload) in WORKLOADS.iter().filter(|(name, _)| args.get(2).is_none_or(|only| only == name))
    {
        print!("| `{name}` |");
        for pair in &scenes {
            let [small, large] = milliseconds(workload, pair, &device)?;
            print!(" {large:.0} ms, {:.0}×", large / small);
            if let [Some(small), Some(large)] =
                [peak_bytes(workload, &pair[0])?, peak_bytes(workload, &pair[1])?]
            {
                print!(", {:.0}×", large as f64 / small.max(1) as f64);
            }
            print!(" |");
        }
        println!();
    }
    Ok(())
}

/// The median time of each scene.
fn milliseconds(workload: Workload, scenes: &[Scene; 2], device: &Device) -> Result<[f64; 2]> {
    let timings = time_jobs(device, 1..=MOST_ROUNDS, TIME_PER_CELL, |scene| workload(&scenes[scene]))?;
    Ok(timings.map(|timing| timing.median_seconds * 1e3))
}

#[global_allocator]
static HEAP: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

/// The most memory that a workload adds. The heap holds it only on the CPU.
fn peak_bytes(workload: Workload, scene: &Scene) -> Result<Option<usize>> {
    let device = scene.meshes.device();
    if device.backend() != ferro3d::Backend::Cpu {
        return Ok(None);
    }
    device.release_cached_memory();
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    workload(scene)?;
    Ok(Some(HEAP.peak_usage().saturating_sub(before)))
}
