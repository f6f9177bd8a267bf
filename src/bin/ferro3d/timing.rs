//! The one timing loop, of `ferro3d bench` and of every benchmark in `benches/`.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use ferro3d::Device;

/// How long a job takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    pub(crate) median_seconds: f64,
    #[allow(dead_code, reason = "only the comparison with peers reports it")]
    pub(crate) runs: usize,
}

/// Times `N` jobs, by calling `run` with the index of each. A time includes the wait for `device` to finish.
///
/// The jobs take turns, so that a busy machine slows them all alike. After the least number of `rounds`, further
/// ones start only while there is time left of `budget`. Nothing is run to warm up.
pub(crate) fn time_jobs<const N: usize, E: From<ferro3d::Error>>(
    device: &Device,
    rounds: RangeInclusive<usize>,
    budget: Duration,
    mut run: impl FnMut(usize) -> Result<(), E>,
) -> Result<[Timing; N], E> {
    let mut times = [const { Vec::new() }; N];
    let first_start = Instant::now();
    for round in 0..*rounds.end() {
        if round >= *rounds.start() && first_start.elapsed() >= budget {
            break;
        }
        for (job, times) in times.iter_mut().enumerate() {
            let start = Instant::now();
            run(job)?;
            device.synchronize()?;
            times.push(start.elapsed());
        }
    }
    Ok(times.map(|mut times| {
        times.sort();
        Timing { median_seconds: times[times.len() / 2].as_secs_f64(), runs: times.len() }
    }))
}
