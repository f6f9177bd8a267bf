//! How the time of each kind of kernel grows with ten times the points, on every device, software ones too.
//!
//! `cargo bench --bench scaling -- [DEVICE] [POINTS] [WORKLOAD]` prints the table of `docs/performance.md`.

use std::time::Instant;

use ferro3d::sparse::{Kernel, Pooling, Voxelization};
use ferro3d::*;

const ROUNDS: usize = 5;

type Scene = (Meshes, Pointclouds, Pointclouds);
type Workload = fn(&Meshes, &Pointclouds, &Pointclouds) -> Result<()>;

const WORKLOADS: [(&str, Workload); 8] = [
    ("knn", |_, x, y| knn_points(x, y, 8).map(drop)),
    ("chamfer", |_, x, y| chamfer_distance(&x.points_packed().tracked(), y)?.backward().map(drop)),
    ("fps", |_, x, _| sample_farthest_points(x, 4096).map(drop)),
    ("point_mesh", |mesh, x, _| point_face_distance(mesh, x).map(drop)),
    ("raster", |mesh, x, _| MeshRasterizer::new(side(x)).rasterize(mesh, &cameras(x)?).map(drop)),
    ("silhouette", |mesh, x, _| {
        let renderer = SilhouetteRenderer::new(side(x)).with_sigma(0.5 / side(x).pow(2) as f32);
        renderer
            .render(&mesh.with_verts(&mesh.verts_packed().tracked())?, &cameras(x)?)?
            .mean()?
            .backward()
            .map(drop)
    }),
    ("points", |_, x, _| {
        let settings = PointsRasterizationSettings::new(side(x)).with_radius(2.0 / side(x) as f32);
        PointsRasterizer::new(settings.with_points_per_pixel(8)).rasterize(x, &cameras(x)?).map(drop)
    }),
    ("sparse_conv", |_, x, _| {
        let voxels =
            Voxelization::from_points(x, 8.0 / side(x) as f32)?.merge(x.points_packed(), Pooling::Average)?;
        let weights = Array::full(&[27, 3, 16], 1.0, x.device())?.tracked();
        voxels.convolve(&Kernel::cube(3), &weights, None)?.features().mean()?.backward().map(drop)
    }),
];

/// Of a picture with a pixel for each point, so that both grow alike.
fn side(points: &Pointclouds) -> usize {
    points.points_packed().shape()[0].isqrt().max(1)
}

fn cameras(points: &Pointclouds) -> Result<Cameras> {
    Cameras::orbit(2.7, 40.0, 0.0, points.device())
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    let device: Device = args.first().map_or("cpu", String::as_str).parse()?;
    let count: usize = args
        .get(1)
        .map_or(Ok(100_000), |count| count.parse())
        .map_err(|error| Error::invalid("POINTS", error))?;
    println!(
        "| Workload on {} | {count} points | {} points | Ratio |\n|---|---|---|---|",
        device.info().adapter,
        10 * count
    );
    let scenes = [scene(count, &device)?, scene(10 * count, &device)?];
    for (name, workload) in
        WORKLOADS.into_iter().filter(|workload| args.get(2).is_none_or(|only| only == workload.0))
    {
        let [small, large] = milliseconds(workload, &scenes, &device)?;
        println!("| `{name}` | {small:.0} ms | {large:.0} ms | {:.1} |", large / small);
    }
    Ok(())
}

/// A torus of about `count` faces, and two samples of that many points on it.
fn scene(count: usize, device: &Device) -> Result<Scene> {
    let sides = (count / 6).isqrt().max(3);
    let (mesh, rng) = (torus(0.3, 0.9, sides, 3 * sides, device)?, &mut Rng::new(0));
    let (x, y) =
        (sample_points_from_meshes(&mesh, count, rng)?, sample_points_from_meshes(&mesh, count, rng)?);
    Ok((mesh, x, y))
}

/// The median time of each scene. They take turns, so that a busy machine slows both alike.
fn milliseconds(workload: Workload, scenes: &[Scene; 2], device: &Device) -> Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for ((mesh, x, y), times) in scenes.iter().zip(&mut times) {
            let start = Instant::now();
            workload(mesh, x, y)?;
            device.synchronize()?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    Ok(times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1))
}
