//! `ferro3d bench`.

use std::process::ExitCode;
use std::time::Duration;

use ferro3d::sparse::{Kernel, Pooling, Voxelization};
use ferro3d::*;
use serde_json::json;

use crate::shared::{count, print, progress_bar, report};
use crate::timing::time_jobs;

const MOST_RUNS: usize = 15;
const TIME_PER_JOB: Duration = Duration::from_millis(500);

/// Times typical jobs on this machine's devices
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d bench
  ferro3d bench --device cuda:0 --device cuda:1 --json")]
pub(crate) struct Args {
    /// cpu, wgpu[:N] or cuda[:N], once for each column [default: every device but software GPUs]
    #[arg(long)]
    device: Vec<Device>,
    /// Makes every job this many times smaller
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count::<1000>)]
    shrink: usize,
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

type Job = (String, Box<dyn Fn() -> Result<()>>);

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let hardware = [Backend::Cpu, Backend::Wgpu, Backend::Cuda].into_iter().flat_map(Device::all).flatten();
    let devices = match &args.device[..] {
        [] => hardware.filter(|device| !device.info().is_software).collect(),
        chosen => chosen.to_vec(),
    };
    let (bar, mut columns, mut status) = (progress_bar(devices.len()), Vec::new(), ExitCode::SUCCESS);
    for device in bar.wrap_iter(devices.iter()) {
        let time = |(name, job): Job| {
            bar.set_message(format!("{device}: {name}"));
            Ok((name, milliseconds(job, device)?))
        };
        match jobs(device, args.shrink)
            .and_then(|jobs| jobs.into_iter().map(time).collect::<Result<Vec<_>>>())
        {
            Ok(times) => columns.push((device, times)),
            Err(error) => {
                bar.suspend(|| report(format_args!("error: {device}: {error}")));
                status = ExitCode::FAILURE;
            }
        }
    }
    drop(bar);
    if args.json { print_json(&columns) } else { print_table(&columns) }.map(|()| status)
}

fn jobs(device: &Device, shrink: usize) -> Result<Vec<Job>> {
    fn job<T>(name: String, work: impl Fn() -> Result<T> + 'static) -> Job {
        (name, Box::new(move || work().map(drop)))
    }
    let (rng, cameras) = (&mut Rng::new(0), Cameras::orbit(2.7, 40.0, 0.0, device)?);
    let side = |full: usize| ((full * full / shrink).isqrt()).max(3);
    let ring = |sides: usize| torus(0.3, 0.9, side(sides), 3 * side(sides), device);
    let (fine, coarse, points) = (ring(128)?, ring(32)?, 100_000 / shrink);
    let coarse = coarse.with_verts(&coarse.verts_packed().tracked())?;
    let mut cloud = |count| sample_points_from_meshes(&fine, count, rng);
    let (x, y, dense) = (cloud(points)?, cloud(points)?, cloud(5 * points)?);
    let (queries, targets, moving, spread) = (x.clone(), y.clone(), x.points_packed().tracked(), y.clone());

    let voxels = Voxelization::from_points(&dense, 4.0 / side(256) as f32)?;
    let voxels = voxels.merge(&rng.normal::<Array>(&[5 * points, 32], device)?, Pooling::Average)?;
    let (voxels, weights) = (
        voxels.map(|features| Ok(features.tracked()))?,
        rng.normal::<Array>(&[27, 32, 32], device)?.tracked(),
    );
    let (faces, few_faces, cells) =
        (fine.num_faces_per_mesh()[0], coarse.num_faces_per_mesh()[0], voxels.features().shape()[0]);
    let (large, small, samples, views) = (side(1024), side(256), points.div_ceil(25), cameras.clone());
    Ok(vec![
        job(format!("Phong, {faces} faces at {large}x{large}"), move || {
            MeshRenderer::new(large, HardPhongShader::default()).render(&fine, &cameras)
        }),
        job(format!("Silhouette and gradient, {few_faces} faces at {small}x{small}"), move || {
            SilhouetteRenderer::new(small).render(&coarse, &views)?.mean()?.backward()
        }),
        job(format!("8 nearest neighbours, {points} points"), move || knn_points(&queries, &targets, 8)),
        job(format!("Chamfer and gradient, {points} points"), move || {
            chamfer_distance(&moving, &y)?.backward()
        }),
        job(format!("Farthest {samples} of {points} points"), move || {
            sample_farthest_points(&spread, samples)
        }),
        job(format!("Sparse convolution and gradients, {cells} voxels"), move || {
            voxels.convolve(&Kernel::cube(3), &weights, None)?.features().mean()?.backward()
        }),
    ])
}

/// The median, after a first run in which kernels are compiled.
fn milliseconds(job: impl Fn() -> Result<()>, device: &Device) -> Result<f64> {
    job()?;
    device.synchronize()?;
    let [timing] = time_jobs(device, 1..=MOST_RUNS, TIME_PER_JOB, |_| job())?;
    Ok(timing.median_seconds * 1e3)
}

type Column<'a> = (&'a Device, Vec<(String, f64)>);

fn print_table(columns: &[Column<'_>]) -> Result<()> {
    let Some((_, jobs)) = columns.first() else { return Ok(()) };
    let width = jobs.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let line = |name: &str, cell: &dyn Fn(&Column<'_>) -> String| {
        print(format_args!(
            "{name:width$}{}",
            String::from_iter(columns.iter().map(|column| format!("{:>10}", cell(column))))
        ))
    };
    line("Milliseconds", &|(device, _)| device.to_string())?;
    for (row, (name, _)) in jobs.iter().enumerate() {
        line(name, &|(_, times)| format!("{:.2}", times[row].1))?;
    }
    for (device, _) in columns {
        let detail = match device.backend() {
            Backend::Cpu => format!(", {} threads", rayon::current_num_threads()),
            _ if device.info().is_software => ", which is software".to_owned(),
            _ => String::new(),
        };
        print(format_args!("{device} is {}{detail}", device.info().adapter))?;
    }
    Ok(())
}

fn print_json(columns: &[Column<'_>]) -> Result<()> {
    let devices = columns.iter().map(|(device, times)| {
        let jobs = Vec::from_iter(times.iter().map(|(job, time)| json!({ "job": job, "milliseconds": time })));
        let info = device.info();
        json!({ "device": device.to_string(), "adapter": info.adapter, "software": info.is_software, "jobs": jobs })
    });
    print(format_args!("{:#}", json!({ "devices": Vec::from_iter(devices) })))
}
