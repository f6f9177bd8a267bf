//! `ferro3d bench`: how long typical jobs take on each device.

use std::process::ExitCode;
use std::time::Duration;

use ferro3d::sparse::{Kernel, Pooling, Voxelization};
use ferro3d::*;
use serde_json::json;

use crate::shared::{count, print, progress_bar, report};
use crate::timing::time_jobs;

const MAX_RUNS: usize = 15;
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

/// The name of a job, and the work to time.
type Job = (String, Box<dyn Fn() -> Result<()>>);

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let hardware = [Backend::Cpu, Backend::Wgpu, Backend::Cuda].into_iter().flat_map(Device::all).flatten();
    let devices = match &args.device[..] {
        [] => hardware.filter(|device| !device.info().is_software).collect(),
        chosen => chosen.to_vec(),
    };

    let bar = progress_bar(devices.len());
    let mut columns = Vec::new();
    let mut status = ExitCode::SUCCESS;
    for device in bar.wrap_iter(devices.iter()) {
        let time = |(name, job): Job| {
            bar.set_message(format!("{device}: {name}"));
            Ok((name, milliseconds(job, device)?))
        };
        let times =
            jobs(device, args.shrink).and_then(|jobs| jobs.into_iter().map(time).collect::<Result<Vec<_>>>());
        match times {
            Ok(times) => columns.push((device, times)),
            Err(error) => {
                bar.suspend(|| report(format_args!("error: {device}: {error}")));
                status = ExitCode::FAILURE;
            }
        }
    }
    drop(bar);

    if args.json {
        print_json(&columns)?;
    } else {
        print_table(&columns)?;
    }
    Ok(status)
}

fn job<T>(name: String, work: impl Fn() -> Result<T> + 'static) -> Job {
    (name, Box::new(move || work().map(drop)))
}

/// The side of a square that has `shrink` times less area than one with sides of `full`.
fn shrunk_side(full: usize, shrink: usize) -> usize {
    (full * full / shrink).isqrt().max(3)
}

/// Prepares every job's inputs on `device`, so that making them is not timed.
fn jobs(device: &Device, shrink: usize) -> Result<Vec<Job>> {
    let side = |full: usize| shrunk_side(full, shrink);
    let ring = |sides: usize| torus(0.3, 0.9, side(sides), 3 * side(sides), device);
    let cameras = Cameras::orbit(2.7, 40.0, 0.0, device)?;
    let fine = ring(128)?;
    let coarse = ring(32)?;

    let rng = &mut Rng::new(0);
    let points = 100_000 / shrink;
    let x = sample_points_from_meshes(&fine, points, rng)?;
    let y = sample_points_from_meshes(&fine, points, rng)?;
    let dense = sample_points_from_meshes(&fine, 5 * points, rng)?;

    Ok(vec![
        phong_job(fine, cameras.clone(), side(1024)),
        silhouette_job(&coarse, cameras, side(256))?,
        neighbors_job(x.clone(), y.clone()),
        chamfer_job(&x, y.clone()),
        farthest_job(y),
        convolution_job(&dense, 4.0 / side(256) as f32, rng)?,
    ])
}

fn phong_job(mesh: Meshes, cameras: Cameras, size: usize) -> Job {
    let faces = mesh.num_faces_per_mesh()[0];
    job(format!("Phong, {faces} faces at {size}x{size}"), move || {
        MeshRenderer::new(size, HardPhongShader::default()).render(&mesh, &cameras)
    })
}

fn silhouette_job(mesh: &Meshes, cameras: Cameras, size: usize) -> Result<Job> {
    let faces = mesh.num_faces_per_mesh()[0];
    let mesh = mesh.with_verts(&mesh.verts_packed().tracked())?;
    Ok(job(format!("Silhouette and gradient, {faces} faces at {size}x{size}"), move || {
        SilhouetteRenderer::new(size).render(&mesh, &cameras)?.mean()?.backward()
    }))
}

fn neighbors_job(queries: Pointclouds, targets: Pointclouds) -> Job {
    let points = queries.num_points_per_cloud()[0];
    job(format!("8 nearest neighbours, {points} points"), move || knn_points(&queries, &targets, 8))
}

fn chamfer_job(moving: &Pointclouds, target: Pointclouds) -> Job {
    let points = moving.num_points_per_cloud()[0];
    let moving = moving.points_packed().tracked();
    job(format!("Chamfer and gradient, {points} points"), move || {
        chamfer_distance(&moving, &target)?.backward()
    })
}

fn farthest_job(cloud: Pointclouds) -> Job {
    let points = cloud.num_points_per_cloud()[0];
    let samples = points.div_ceil(25);
    job(format!("Farthest {samples} of {points} points"), move || sample_farthest_points(&cloud, samples))
}

/// A 3×3×3 convolution of random features on the voxels that `cloud` touches.
fn convolution_job(cloud: &Pointclouds, voxel_size: f32, rng: &mut Rng) -> Result<Job> {
    const CHANNELS: usize = 32;
    let device = cloud.device();
    let voxelization = Voxelization::from_points(cloud, voxel_size)?;
    let features = rng.normal::<Array>(&[cloud.num_points_per_cloud()[0], CHANNELS], device)?;
    let voxels = voxelization.merge(&features, Pooling::Average)?.map(|features| Ok(features.tracked()))?;
    let weights = rng.normal::<Array>(&[27, CHANNELS, CHANNELS], device)?.tracked();

    let count = voxels.features().shape()[0];
    Ok(job(format!("Sparse convolution and gradients, {count} voxels"), move || {
        voxels.convolve(&Kernel::cube(3), &weights, None)?.features().mean()?.backward()
    }))
}

/// The median time of a job, after a first run in which its kernels are compiled.
fn milliseconds(job: impl Fn() -> Result<()>, device: &Device) -> Result<f64> {
    job()?;
    device.synchronize()?;
    let [timing] = time_jobs(device, 1..=MAX_RUNS, TIME_PER_JOB, |_| job())?;
    Ok(timing.median_seconds * 1e3)
}

/// A device, with the name and the milliseconds of each job on it.
type Column<'a> = (&'a Device, Vec<(String, f64)>);

fn print_table(columns: &[Column<'_>]) -> Result<()> {
    let Some((_, jobs)) = columns.first() else { return Ok(()) };
    let width = jobs.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let line = |name: &str, cell: &dyn Fn(&Column<'_>) -> String| {
        let cells = String::from_iter(columns.iter().map(|column| format!("{:>10}", cell(column))));
        print(format_args!("{name:width$}{cells}"))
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
