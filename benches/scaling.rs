//! How the time of each search grows with ten times the points, on every device, software ones too.
//!
//! `cargo bench --bench scaling -- [DEVICE] [POINTS] [WORKLOAD]` prints the table of `docs/performance.md`.

use std::time::Instant;

use ferro3d::*;

type Workload = fn(&Meshes, &Pointclouds, &Pointclouds) -> Result<()>;

const WORKLOADS: [(&str, Workload); 4] = [
    ("knn", |_, x, y| knn_points(x, y, 8).map(drop)),
    ("chamfer", |_, x, y| chamfer_distance(&x.points_packed().tracked(), y)?.backward().map(drop)),
    ("fps", |_, x, _| sample_farthest_points(x, 4096).map(drop)),
    ("point_mesh", |mesh, x, _| point_face_distance(mesh, x, &PointMeshOptions::default()).map(drop)),
];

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
    for (name, workload) in
        WORKLOADS.into_iter().filter(|workload| args.get(2).is_none_or(|only| only == workload.0))
    {
        let (small, large) =
            (milliseconds(workload, count, &device)?, milliseconds(workload, 10 * count, &device)?);
        println!("| `{name}` | {small:.0} ms | {large:.0} ms | {:.1} |", large / small);
    }
    Ok(())
}

/// The median of five runs after a warm-up, on two samples of a torus with about as many faces.
fn milliseconds(workload: Workload, count: usize, device: &Device) -> Result<f64> {
    let sides = (count / 6).isqrt().max(3);
    let (mesh, rng) = (torus(0.3, 0.9, sides, 3 * sides, device)?, &mut Rng::new(0));
    let (x, y) =
        (sample_points_from_meshes(&mesh, count, rng)?, sample_points_from_meshes(&mesh, count, rng)?);
    let timed = |_| {
        let start = Instant::now();
        workload(&mesh, &x, &y)?;
        device.synchronize().map(|()| start.elapsed().as_secs_f64() * 1e3)
    };
    let mut times = (0..6).map(timed).collect::<Result<Vec<_>>>()?.split_off(1);
    times.sort_by(f64::total_cmp);
    Ok(times[2])
}
