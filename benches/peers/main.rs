//! Times the workloads of `time_peers.py` on every hardware device, and prints the same JSON lines.
//!
//! `cargo bench --bench peers -- INPUTS [WORKLOAD...]`. `docs/performance.md` has the method.

mod workloads;

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use ferro3d::{Backend, Device};
use workloads::{Inputs, Run, WORKLOADS};

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    // Cargo adds `--bench`.
    let mut args = std::env::args().skip(1).filter(|arg| !arg.starts_with("--"));
    let folder = args.next().ok_or("usage: cargo bench --bench peers -- INPUTS [WORKLOAD...]")?;
    let only: Vec<String> = args.collect();
    if let Some(unknown) = only.iter().find(|name| WORKLOADS.iter().all(|workload| workload.0 != *name)) {
        return Err(format!(
            "no workload is called {unknown}; there are {:?}",
            WORKLOADS.map(|workload| workload.0)
        )
        .into());
    }

    let file = std::fs::read(Path::new(&folder).join("inputs.safetensors"))?;
    for device in hardware_devices() {
        let inputs = Inputs::new(Path::new(&folder), &file, &device)?;
        for (name, setup) in WORKLOADS
            .into_iter()
            .filter(|workload| only.is_empty() || only.iter().any(|name| name == workload.0))
        {
            let times = measure(&mut setup(&inputs)?, &device)?;
            let peer = format!("ferro3d-{}", device.to_string().trim_end_matches(":0"));
            let (seconds, runs) = (times[times.len() / 2], times.len());
            println!(r#"{{"workload": "{name}", "peer": "{peer}", "seconds": {seconds}, "runs": {runs}}}"#);
        }
    }
    Ok(())
}

fn hardware_devices() -> impl Iterator<Item = Device> {
    [Backend::Cpu, Backend::Wgpu, Backend::Cuda].into_iter().flat_map(Device::all).filter_map(|opened| {
        match opened {
            Ok(device) if !device.info().is_software => return Some(device),
            Ok(device) => eprintln!("not run: {device} is software ({})", device.info().adapter),
            Err(error) => eprintln!("not run: {error}"),
        }
        None
    })
}

/// Sorted times, taken as `time_peers.py` takes them: up to 15 runs in about 3 s, after a warm-up.
fn measure(run: &mut Run, device: &Device) -> Outcome<Vec<f64>> {
    let mut timed = || -> Outcome<f64> {
        let start = Instant::now();
        run()?;
        device.synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    };
    let runs = ((3.0 / timed()?) as usize).clamp(3, 15);
    let mut times = (0..runs).map(|_| timed()).collect::<Outcome<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times)
}
