//! Measures what the manual states about memory, large inputs and the deterministic mode.
//!
//! `cargo bench --bench costs` lists the jobs.

#[path = "../src/bin/ferro3d/timing.rs"]
mod timing;

use std::error::Error;
use std::time::{Duration, Instant};

use ferro3d::*;
use timing::time_jobs;

const ROUNDS: usize = 9;
const JOBS: &str = "chamfer | blob | matmul | lists | mesh FACES | cloud POINTS | splats COUNT HEIGHT | frames MODEL | silhouette MODEL | sparse VOXELS | deterministic DEVICE | write FACES FILE | load FILE";

fn main() -> std::result::Result<(), Box<dyn Error>> {
    // Cargo adds `--bench`.
    let args = Vec::from_iter(std::env::args().skip(1).filter(|arg| !arg.starts_with("--")));
    match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["chamfer"] => chamfer()?,
        ["blob"] => blob()?,
        ["matmul"] => matmul()?,
        ["lists"] => lists()?,
        ["mesh", faces] => mesh_pipeline(faces.parse()?)?,
        ["cloud", points] => cloud_pipeline(points.parse()?)?,
        ["splats", count, height] => splats(count.parse()?, height.parse()?)?,
        ["frames", model] => frames(model)?,
        ["silhouette", model] => silhouette(model)?,
        ["sparse", voxels] => sparse_convolution(voxels.parse()?)?,
        ["deterministic", device] => return Ok(deterministic(&device.parse()?)?),
        ["write", faces, file] => return Ok(write(faces.parse()?, file)?),
        ["load", file] => load(file)?,
        _ => return Err(format!("usage: cargo bench --bench costs -- {JOBS}").into()),
    }
    let status =
        std::fs::read_to_string("/proc/self/status").map_err(|_| "peak memory is read only on Linux")?;
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no peak in /proc/self/status")?;
    println!("peak resident memory: {}", peak.trim());
    Ok(())
}

/// A million points against a million, forward and backward.
fn chamfer() -> Result<()> {
    let (mesh, rng) = (torus(0.3, 0.9, 30, 90, &Device::cpu())?, &mut Rng::new(0));
    let mut points = || {
        Ok::<_, ferro3d::Error>(sample_points_from_meshes(&mesh, 1_000_000, rng)?.points_packed().tracked())
    };
    chamfer_distance(&points()?, &points()?)?.backward().map(drop)
}

/// Chamfer of 100k points, from a shape's own surface and then from a blob a thousandth its size inside it.
fn blob() -> Result<()> {
    let (cpu, rng) = (&Device::cpu(), &mut Rng::new(0));
    let blob = rng.normal::<Array>(&[100_000, 3], cpu)?.affine(1e-3, 0.0)?;
    let shapes = [
        ("sphere", ico_sphere(6, cpu)?),
        ("torus", torus(0.3, 0.9, 100, 300, cpu)?),
        ("knot", io::load_mesh("assets/knot.obj", cpu)?),
    ];
    for (name, shape) in shapes {
        let mut sample = || sample_points_from_meshes(&shape, 100_000, rng);
        let (surface, target) = (sample()?, sample()?);
        for (start, points) in [("surface", surface.points_packed()), ("blob", &blob)] {
            print!("{name}, from the {start}: ");
            print_median(|| chamfer_distance(&points.tracked(), &target)?.backward())?;
        }
    }
    Ok(())
}

/// 4,000 by 256 times 256 by 256, forward and backward, and the same by libtorch if it is there.
fn matmul() -> Result<()> {
    let (cpu, rng) = (&Device::cpu(), &mut Rng::new(0));
    let (left, right) =
        (rng.normal::<Array>(&[4000, 256], cpu)?.tracked(), rng.normal::<Array>(&[256, 256], cpu)?.tracked());
    print_median(|| left.matmul(&right)?.sum()?.backward())?;
    #[cfg(feature = "torch")]
    {
        let variable = |array| tch::Tensor::from_array(array).map(|tensor| tensor.set_requires_grad(true));
        let (left, right) = (variable(&left)?, variable(&right)?);
        print!("libtorch: ");
        print_median(|| Data::sum(&Data::matmul(&left, &right)?).map(|loss| loss.backward()))?;
    }
    Ok(())
}

/// The backward pass through the lists of vertices of 1,000 meshes, and of 10,000.
fn lists() -> Result<()> {
    for count in [1000, 10_000] {
        let meshes = ico_sphere(1, &Device::cpu())?.extend(count)?;
        let meshes = meshes.with_verts(&meshes.verts_packed().tracked())?;
        print_median(|| Array::concat(&Vec::from_iter(&meshes.verts_list()?), 0)?.sum()?.backward())?;
    }
    Ok(())
}

/// Clean-up of a torus of about that many faces, and one query of each kind for every ten faces.
fn mesh_pipeline(faces: usize) -> Result<()> {
    let (cpu, rng, sides) = (&Device::cpu(), &mut Rng::new(0), (faces / 2).isqrt());
    let mesh = torus(0.3, 0.9, sides, sides, cpu)?;
    print_once("clean", || mesh.clean(WeldOptions::default()))?;
    print_once("weld within a tolerance", || mesh.weld(0.1 / sides as f32))?;
    print_once("report", || mesh.report())?;
    print_once("orient_faces", || mesh.orient_faces())?;
    print_once("decimate", || mesh.decimate(faces / 10))?;

    // The points stay a few faces away from the surface, as samples for a signed distance function do.
    let on_surface = sample_points_from_meshes(&mesh, faces / 10, rng)?;
    let directions = rng.normal::<Array>(&[faces / 10, 3], cpu)?;
    let points = on_surface.points_packed().add(&directions.affine(10.0 / sides as f32, 0.0)?)?;
    print_once("cast_rays", || MeshIndex::new(&mesh)?.cast_rays(&points, &directions))?;
    print_once("signed_distances", || MeshIndex::new(&mesh)?.signed_distances(&points))
}

/// Clean-up of that many points on a torus.
fn cloud_pipeline(points: usize) -> Result<()> {
    let mesh = torus(0.3, 0.9, 100, 300, &Device::cpu())?;
    let cloud =
        sample_points_from_meshes(&mesh, SampleOptions::new(points).with_normals(true), &mut Rng::new(0))?;
    let spacing = (10.0 / points as f32).sqrt();
    print_once("voxel_downsample", || cloud.voxel_downsample(3.0 * spacing))?;
    print_once("remove_statistical_outliers", || cloud.remove_statistical_outliers(10, 2.0))?;
    print_once("remove_radius_outliers", || cloud.remove_radius_outliers(5, 2.0 * spacing))?;
    print_once("orient_normals", || cloud.orient_normals(10))
}

/// Splats of degree 3 in a cloud that fills a picture of 16 by 9, forward and backward. Their sizes are log-normal.
fn splats(count: usize, height: usize) -> Result<()> {
    let (cpu, rng) = (&Device::cpu(), &mut Rng::new(0));
    let means = rng
        .uniform::<Array>(&[count, 3], cpu)?
        .affine(2.0, -1.0)?
        .mul(&Array::from_rows(&[[1.8, 1.0, 1.0]], cpu)?)?;
    let scales = rng.normal::<Array>(&[count, 3], cpu)?.affine(0.7, -6.0)?.exp()?;
    let parts = [
        means,
        rng.normal(&[count, 4], cpu)?,
        scales,
        rng.uniform(&[count], cpu)?,
        rng.normal(&[count, 16, 3], cpu)?,
    ];
    let [means, quaternions, scales, opacities, colors] = parts.map(|part| part.tracked());
    let scene = Gaussians::new(&means, &quaternions, &scales, &opacities, &colors)?;
    let renderer = GaussianRenderer::new(ImageSize { width: height * 16 / 9, height });
    let cameras = Cameras::orbit(2.5, 0.0, 0.0, cpu)?;
    print_median(|| renderer.render(&scene, &cameras)?.colors.mean()?.backward())
}

/// Four textured views of 256 by 256, with gradients to vertices and texels. Each line adds one more feature.
fn frames(model: &str) -> Result<()> {
    let mesh = io::load_mesh(model, &Device::cpu())?;
    let Some(Textures::Uv(maps)) = mesh.textures() else {
        return Err(ferro3d::Error::invalid("the model", "has no map"));
    };
    let maps = maps.clone().with_texels(&maps.texels().tracked())?;
    let mesh = mesh.with_verts(&mesh.verts_packed().tracked())?;
    let cameras = Cameras::orbit(2.7, 10.0, vec![0.0, 90.0, 180.0, 270.0], mesh.device())?;

    let one_light = Lights::point([2.0, 2.0, 3.0]);
    let three_lights =
        one_light.clone().and(Lights::point([-2.0, 1.0, 3.0])).and(Lights::directional([0.0, 1.0, -1.0]));
    for (name, antialiasing, lights, sampling) in [
        ("plain", false, &one_light, SamplingMode::Bilinear),
        ("and antialiased", true, &one_light, SamplingMode::Bilinear),
        ("and with three lights", true, &three_lights, SamplingMode::Bilinear),
        ("and trilinear", true, &three_lights, SamplingMode::Trilinear),
    ] {
        let mesh = mesh.with_textures(maps.clone().with_sampling(sampling))?;
        let shader = HardPhongShader::default().with_lights(lights.clone());
        let renderer = MeshRenderer::new(256, shader).with_antialiasing(antialiasing);
        print!("{name}: ");
        print_median(|| renderer.render(&mesh, &cameras)?.square()?.mean()?.backward())?;
    }
    Ok(())
}

/// Over all faces at 1024 by 1024, forward and backward.
fn silhouette(model: &str) -> Result<()> {
    let mesh = io::load_mesh(model, &Device::cpu())?.without_textures();
    let (mesh, cameras) =
        (mesh.with_verts(&mesh.verts_packed().tracked())?, Cameras::orbit(2.7, 10.0, 120.0, mesh.device())?);
    SilhouetteRenderer::new(1024).render(&mesh, &cameras)?.square()?.mean()?.backward().map(drop)
}

/// From the shuffled voxels of a wavy sheet, 32 to 32 channels, forward and backward.
fn sparse_convolution(voxels: usize) -> Result<()> {
    let (side, device, rng) = (voxels.isqrt().max(1), Device::cpu(), &mut Rng::new(0));
    let cell = |at: usize| {
        let [x, y] = [at % side, at / side].map(|place| place as f32);
        [0.0, x, y, 9.0 * ((x / 20.0).sin() + (y / 20.0).cos())].map(|value| value as i32)
    };
    let mut cells = Vec::from_iter((0..voxels).map(cell));
    fastrand::Rng::with_seed(0).shuffle(&mut cells);
    let cells = Array::from_rows(&cells, &device)?;
    let features = rng.normal::<Array>(&[voxels, 32], &device)?.tracked();
    let weights = rng.normal::<Array>(&[27, 32, 32], &device)?.tracked();
    print_median(|| {
        let result = sparse::SparseTensor::new(&cells, &features)?.convolve(
            &sparse::Kernel::cube(3),
            &weights,
            None,
        )?;
        result.features().mean()?.backward().map(drop)
    })
}

/// An antialiased, textured frame with gradients to vertices and texels, in each mode by turns.
fn deterministic(device: &Device) -> Result<()> {
    let mesh = io::load_mesh("assets/knot.obj", device)?;
    let Some(Textures::Uv(maps)) = mesh.textures() else {
        return Err(ferro3d::Error::invalid("the knot", "has no map"));
    };
    let mesh = mesh
        .with_textures(maps.clone().with_texels(&maps.texels().tracked())?)?
        .with_verts(&mesh.verts_packed().tracked())?;
    let (renderer, cameras) = (
        MeshRenderer::new(256, HardPhongShader::default()).with_antialiasing(true),
        Cameras::orbit(2.2, 10.0, 20.0, device)?,
    );
    let timings = time_jobs(device, ROUNDS..=ROUNDS, Duration::ZERO, |job| {
        device.set_deterministic(job == 1);
        renderer.render(&mesh, &cameras)?.square()?.mean()?.backward().map(drop)
    })?;
    let [plain, exact] = timings.map(|timing| timing.median_seconds * 1e3);
    println!(
        "on {}: {plain:.0} ms, and {exact:.0} ms when deterministic: {:.2} times",
        device.info().adapter,
        exact / plain
    );
    Ok(())
}

/// A torus of about that many faces.
fn write(faces: usize, file: &str) -> Result<()> {
    let sides = (faces / 2).isqrt();
    io::save(file, &torus(0.3, 0.9, sides, sides, &Device::cpu())?).map(drop)
}

fn load(file: &str) -> Result<()> {
    print_median(|| io::load(file, &Device::cpu()))
}

fn print_median<T>(job: impl Fn() -> Result<T>) -> Result<()> {
    let [timing] = time_jobs(&Device::cpu(), ROUNDS..=ROUNDS, Duration::ZERO, |_| job().map(drop))?;
    println!("{:.0} ms", timing.median_seconds * 1e3);
    Ok(())
}

/// For a job that is too long to repeat.
fn print_once<T>(name: &str, job: impl FnOnce() -> Result<T>) -> Result<()> {
    let start = Instant::now();
    job()?;
    println!("{name}: {:.0} ms", start.elapsed().as_secs_f64() * 1e3);
    Ok(())
}
