//! Checks that take long or need a memory cap. `scripts/release-check.sh stress` runs them under one.
//!
//! `cargo bench --bench stress -- large | crowd DEVICE | exhaust DEVICE | soak DEVICE STEPS`

use std::error::Error;

use ferro3d::sparse::{Kernel, Pooling, Voxelization};
use ferro3d::*;

type Outcome<T = ()> = std::result::Result<T, Box<dyn Error>>;

const MOST_GROWTH_KB: usize = 4000;

fn main() -> Outcome {
    // Cargo adds `--bench`.
    let args = Vec::from_iter(std::env::args().skip(1).filter(|arg| !arg.starts_with("--")));
    match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["large"] => large(),
        ["crowd", device] => crowd(&device.parse()?),
        ["exhaust", device] => exhaust(&device.parse()?),
        ["soak", device, steps] => soak(&device.parse()?, steps.parse()?),
        _ => Err(
            "usage: cargo bench --bench stress -- large | crowd DEVICE | exhaust DEVICE | soak DEVICE STEPS"
                .into(),
        ),
    }
}

/// A line of `/proc/self/status`, in kB.
fn memory(field: &str) -> Outcome<usize> {
    let status = std::fs::read_to_string("/proc/self/status").map_err(|_| "memory is read only on Linux")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).ok_or("no such field")?;
    Ok(line.trim_matches(|letter: char| !letter.is_ascii_digit()).parse()?)
}

/// Round splats of one size and opacity, in random colours.
fn splats_at(means: &Array, scale: f32, opacity: f32, rng: &mut Rng) -> Result<Gaussians> {
    let (count, device) = (means.shape()[0], means.device());
    let quaternions = Array::full(&[count, 4], 0.5, device)?;
    let scales = Array::full(&[count, 3], scale, device)?;
    let opacities = Array::full(&[count], opacity, device)?;
    Gaussians::new(means, &quaternions, &scales, &opacities, &rng.uniform(&[count, 3], device)?)
}

/// Ten times the sizes of the benchmarks, on the CPU.
fn large() -> Outcome {
    let (cpu, rng) = (&Device::cpu(), &mut Rng::new(0));
    let cameras = Cameras::orbit(2.7, 40.0, 0.0, cpu)?;
    let check = |name: &str, result: Array| -> Outcome {
        let sum = result.sum()?.item()?;
        println!("{name}: peak {} MB so far", memory("VmHWM")? / 1024);
        drop(result);
        cpu.release_cached_memory();
        if sum.is_finite() && sum != 0.0 { Ok(()) } else { Err(format!("{name} sums to {sum}").into()) }
    };
    let gradient = |loss: Array, of: &Array| loss.backward()?.of(of)?.abs();

    let renderer = MeshRenderer::new(3238, HardPhongShader::default());
    check("11M faces at 3238²", renderer.render(&torus(0.3, 0.9, 1354, 4062, cpu)?, &cameras)?)?;
    let mesh = torus(0.3, 0.9, 99, 297, cpu)?;
    let verts = mesh.verts_packed().tracked();
    let silhouettes = SilhouetteRenderer::new(RasterizationSettings::new(810).with_faces_per_pixel(50));
    check("silhouette", gradient(silhouettes.render(&mesh.with_verts(&verts)?, &cameras)?.mean()?, &verts)?)?;

    let (x, y) = (
        sample_points_from_meshes(&mesh, 1_000_000, rng)?,
        sample_points_from_meshes(&mesh, 1_000_000, rng)?,
    );
    let points = x.points_packed().tracked();
    check("points", PointsRasterizer::new(810).rasterize(&x, &cameras)?.zbuf().clone())?;
    check("knn", knn_points(&x, &y, 8)?.dists)?;
    check("chamfer", gradient(chamfer_distance(&points, &y)?, &points)?)?;
    check("fps", sample_farthest_points(&x, 40_960)?.points.abs()?)?;
    let fine_mesh = torus(0.29, 0.9, 339, 1017, cpu)?;
    check("point to mesh", point_face_distance(&fine_mesh, &x)?.dists)?;

    let index = MeshIndex::new(&fine_mesh)?;
    let scattered = rng.normal::<Array>(&[10_000_000, 3], cpu)?.affine(0.5, 0.0)?;
    check("rays", index.cast_rays(&scattered, &rng.normal(&[10_000_000, 3], cpu)?)?.distances)?;
    check("signed distances", index.signed_distances(&scattered)?)?;
    drop((index, scattered));
    let decimated = fine_mesh.clean(1e-6)?.then(|mesh| mesh.decimate(DecimateOptions::share(0.1)))?;
    check("clean-up", decimated.meshes.faces_areas_packed()?)?;
    let filtered = x.remove_statistical_outliers(10, 2.0)?.clouds.voxel_downsample(0.005)?;
    check("filters", filtered.clouds.points_packed().abs()?)?;

    let depths = MeshRasterizer::new(1620).rasterize(&mesh, &cameras)?.zbuf().reshape(&[1, 1620, 1620])?;
    let mut tsdf = Tsdf::new([-1.3; 3], [1.3; 3], 2.6 / 384.0, cpu)?;
    tsdf.integrate(&depths, None, &cameras)?;
    check("fusion", tsdf.mesh()?.faces_areas_packed()?)?;
    drop(tsdf);

    let means = sample_points_from_meshes(&mesh, 1_500_000, rng)?.points_packed().tracked();
    let images = GaussianRenderer::new(1620).render(&splats_at(&means, 0.002, 0.3, rng)?, &cameras)?;
    check("splats", gradient(images.colors.mean()?, &means)?)?;
    drop(images);

    let voxels = Voxelization::from_points(&x, 0.0008)?
        .merge(&rng.normal::<Array>(&[1_000_000, 64], cpu)?, Pooling::Average)?;
    let weights = rng.normal::<Array>(&[27, 64, 64], cpu)?.tracked();
    let loss = voxels.convolve(&Kernel::cube(3), &weights, None)?.features().square()?.mean()?;
    check("sparse convolution", gradient(loss, &weights)?)
}

/// A million faces, or half as many splats, in a few tiles. Launches take equal shares, and their mean must be far from a watchdog's 2 s.
fn crowd(device: &Device) -> Outcome {
    const MOST_SECONDS: f64 = 0.5;
    let (mesh, cameras) = (torus(0.3, 0.9, 409, 1227, device)?, Cameras::orbit(2.7, 40.0, 0.0, device)?);
    let settings = RasterizationSettings::new(32).with_blur_radius(1e-3).with_faces_per_pixel(50);
    let rasterize = |mesh: &Meshes| MeshRasterizer::new(settings.clone()).rasterize(mesh, &cameras).map(drop);
    let silhouette =
        |mesh: &Meshes| SilhouetteRenderer::new(settings.clone()).render(mesh, &cameras).map(drop);
    let splats = |mesh: &Meshes| {
        // They are faint, so that few pixels become opaque and stop early.
        let scene = splats_at(mesh.verts_packed(), 0.001, 0.005, &mut Rng::new(0))?;
        GaussianRenderer::new(32).render(&scene, &cameras).map(drop)
    };
    type Job<'a> = &'a dyn Fn(&Meshes) -> Result<()>;
    let jobs: [(_, Job<'_>); 3] =
        [("fragments", &rasterize), ("silhouette", &silhouette), ("splats", &splats)];
    for (name, job) in jobs {
        let launches_for = |mesh| {
            let before = device.activity();
            job(mesh).and_then(|()| device.synchronize()).map(|()| (device.activity() - before).launches)
        };
        let few_faces = ico_sphere(0, device)?;
        let fixed_launches = launches_for(&few_faces)?;
        let start = std::time::Instant::now();
        let shares = launches_for(&mesh)? - fixed_launches + 1;
        let seconds = start.elapsed().as_secs_f64() / shares as f64;
        println!("{name}: {shares} launches of {:.0} ms", 1000.0 * seconds);
        if seconds > MOST_SECONDS {
            return Err("a launch is too long".into());
        }
    }
    Ok(())
}

/// Fills a device until it refuses, by kernels and then by uploads. It must say so, and work again once
/// memory is freed.
fn exhaust(device: &Device) -> Outcome {
    const BLOCK_MB: usize = 120;
    const MOST_MB: usize = 8000;
    let works = |device: &Device| -> Outcome {
        let sum = Array::from_slice(&[2.0; 1000], &[1000], device)?.square()?.sum()?.item()?;
        if sum == 4000.0 { Ok(()) } else { Err(format!("{device} gave {sum}").into()) }
    };
    works(device)?;
    works(&Device::cpu())?;
    let values = vec![1.0f32; BLOCK_MB << 18];
    for is_upload in [false, true] {
        let mut blocks = Vec::new();
        let error = loop {
            let block = match is_upload {
                true => Array::from_slice(&values, &[values.len()], device),
                false => Array::full(&[values.len()], 1.0, device),
            };
            match block {
                Ok(_) if blocks.len() * BLOCK_MB > MOST_MB => {
                    return Err("run this under a memory cap".into());
                }
                Ok(block) => blocks.push(block),
                Err(error) => break error,
            }
        };
        println!("after {} MB: {error}", blocks.len() * BLOCK_MB);
        if !matches!(error, ferro3d::Error::OutOfMemory { .. }) {
            return Err(error.into());
        }
        drop(blocks);
        // Another size, so that the pool must give its blocks back.
        Array::zeros(&[(BLOCK_MB - 20) << 18], device)?;
        works(device)?;
        works(&Device::cpu())?;
    }
    Ok(())
}

/// Training steps whose sizes vary, in memory that must stay flat.
fn soak(device: &Device, steps: usize) -> Outcome {
    let (sphere, rng) = (ico_sphere(2, device)?, &mut Rng::new(0));
    let (target, cameras) = (torus(0.3, 0.7, 8, 16, device)?, Cameras::orbit(2.7, 30.0, 0.0, device)?);
    let renderer = MeshRenderer::new(16, HardPhongShader::default()).with_antialiasing(true);
    let picture = renderer.render(&target, &cameras)?;
    let mut verts = sphere.verts_packed().tracked();
    let mut adam = Adam::new(0.01);
    ensure_flat_memory(&format!("a mesh on {device}"), steps, |step| {
        let (mesh, count) = (sphere.with_verts(&verts)?, 100 + step * 37 % 200);
        let samples =
            [sample_points_from_meshes(&mesh, count, rng)?, sample_points_from_meshes(&target, count, rng)?];
        let distances = MeshIndex::new(&mesh)?.signed_distances(samples[1].points_packed())?;
        let loss = chamfer_distance(&samples[0], &samples[1])?
            .add(&mse_loss(&renderer.render(&mesh, &cameras)?, &picture)?)?
            .add_scaled(&distances.square()?.mean()?, 0.1)?
            .add_scaled(&mesh_edge_loss(&mesh)?, 0.1)?;
        adam.step(&mut [&mut verts], &loss.backward()?)?;
        loss.item()
    })?;

    // The splats stop growing early, and are then still moved about.
    let strategy = McmcStrategy::default().with_schedule(0..steps, 10).with_max_gaussians(200);
    let options = GaussianTrainingOptions::new(2.7).with_strategy(strategy).with_steps_per_degree(10);
    let mut trainer = GaussianTrainer::from_points(&sample_points_from_meshes(&target, 100, rng)?, options)?;
    let splat_renderer = GaussianRenderer::new(16).with_background_color([1.0; 3]);
    let colors = picture.narrow(3, 0, 3)?;
    ensure_flat_memory(&format!("splats on {device}"), steps, |_| {
        trainer.step(&splat_renderer, &cameras, &colors)?.item()
    })
}

/// Runs steps that each return their loss. The loss must fall, and memory must not grow after a fifth of them.
fn ensure_flat_memory(name: &str, steps: usize, mut take_step: impl FnMut(usize) -> Result<f32>) -> Outcome {
    let mut losses = Vec::new();
    let mut warm = 0;
    for step in 0..steps {
        losses.push(take_step(step)?);
        if step == steps / 5 {
            warm = memory("VmRSS")?;
        }
    }

    let end = memory("VmRSS")?;
    let [first, .., last] = losses[..] else { return Err("too few steps".into()) };
    println!(
        "{steps} steps of {name}: loss {first} to {last}; memory {warm} kB after a fifth, and {end} kB at the end"
    );
    if last < first && end <= warm + MOST_GROWTH_KB {
        Ok(())
    } else {
        Err("the loss did not fall, or memory grew".into())
    }
}
