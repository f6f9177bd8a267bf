//! Makes the models in `assets/`: `cargo run --release --example make_assets [FOLDER]`.

use std::error::Error;
use std::f32::consts::TAU;
use std::fmt::Write;
use std::path::Path;

use ferro3d::glam::Vec3;
use ferro3d::{Array, Device, TexturesVertex, ico_sphere, io};

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    let folder = std::env::args().nth(1).unwrap_or("assets".into());
    std::fs::create_dir_all(&folder)?;
    knot(Path::new(&folder))?;
    braid(&Path::new(&folder).join("knot.png"))?;
    pawn(&Path::new(&folder).join("pawn.obj"))?;
    planet(&Path::new(&folder).join("planet.ply"))
}

/// A tube around a trefoil, with a texture that repeats along it.
fn knot(folder: &Path) -> Outcome {
    const RINGS: usize = 192;
    const SIDES: usize = 20;
    const REPEATS: f32 = 12.0;
    let curve = |t: f32| {
        let angle = TAU * t;
        Vec3::new(
            angle.sin() + 2.0 * (2.0 * angle).sin(),
            2.0 * (2.0 * angle).cos() - angle.cos(),
            -1.3 * (3.0 * angle).sin(),
        ) * 0.265
    };
    let grid =
        |extra| (0..RINGS + extra).flat_map(move |ring| (0..SIDES + extra).map(move |side| (ring, side)));

    let mut obj = String::from("mtllib knot.mtl\nusemtl braid\n");
    for (ring, side) in grid(0) {
        let (t, around) = (ring as f32 / RINGS as f32, TAU * side as f32 / SIDES as f32);
        let tangent = (curve(t + 1e-3) - curve(t - 1e-3)).normalize();
        let outward = tangent.cross(Vec3::Z).normalize();
        let Vec3 { x, y, z } =
            curve(t) + 0.17 * (outward * around.cos() + outward.cross(tangent) * around.sin());
        writeln!(obj, "v {x:.5} {y:.5} {z:.5}")?;
    }
    for (ring, side) in grid(1) {
        writeln!(obj, "vt {} {}", REPEATS * ring as f32 / RINGS as f32, side as f32 / SIDES as f32)?;
    }
    for (ring, side) in grid(0) {
        let corner = |(ring, side)| {
            format!("{}/{}", ring % RINGS * SIDES + side % SIDES + 1, ring * (SIDES + 1) + side + 1)
        };
        let quad = [(ring, side), (ring + 1, side), (ring + 1, side + 1), (ring, side + 1)];
        writeln!(obj, "f {}", quad.map(corner).join(" "))?;
    }
    std::fs::write(folder.join("knot.obj"), obj)?;
    Ok(std::fs::write(folder.join("knot.mtl"), "newmtl braid\nKd 1 1 1\nmap_Kd knot.png\n")?)
}

/// Bands of rust and steel, woven on the diagonal.
fn braid(path: &Path) -> Outcome {
    const SIDE: usize = 256;
    const BANDS: f32 = 4.0;
    let texel = |index: usize| {
        let [u, v] = [index % SIDE, index / SIDE].map(|texel| BANDS * texel as f32 / (SIDE - 1) as f32);
        let (rising, falling) = (u + v, u - v + BANDS);
        let (color, across, along) = match (rising.floor() + falling.floor()) % 2.0 == 0.0 {
            true => (Vec3::new(0.93, 0.42, 0.14), rising.fract(), falling.fract()),
            false => (Vec3::new(0.27, 0.47, 0.62), falling.fract(), rising.fract()),
        };
        let arch = |position: f32| (4.0 * position * (1.0 - position)).sqrt();
        color * (0.45 + 0.55 * arch(across)) * (0.7 + 0.3 * arch(along))
    };
    let texels: Vec<f32> = (0..SIDE * SIDE).flat_map(|index| texel(index).to_array()).collect();
    Ok(io::save_image(path, &Array::from_slice(&texels, &[SIDE, SIDE, 3], &Device::cpu())?)?)
}

/// A chess pawn, turned on a lathe.
fn pawn(path: &Path) -> Outcome {
    const SIDES: usize = 48;
    let foot =
        [[0.0, -0.85], [0.48, -0.85], [0.5, -0.8], [0.5, -0.7], [0.42, -0.62], [0.42, -0.56], [0.3, -0.46]];
    let stem =
        [[0.22, -0.3], [0.17, -0.1], [0.15, 0.15], [0.31, 0.2], [0.33, 0.24], [0.31, 0.28], [0.16, 0.33]];
    let head = (0..=14u8)
        .map(|step| (TAU * (f32::from(step) - 5.5) / 34.0).sin_cos())
        .map(|(sin, cos)| [0.29 * cos.max(0.0), 0.6 + 0.29 * sin]);
    let profile: Vec<[f32; 2]> = foot.into_iter().chain(stem).chain(head).collect();

    let mut obj = String::new();
    for ([radius, y], side) in profile.iter().flat_map(|point| (0..SIDES).map(move |side| (point, side))) {
        let (sin, cos) = (TAU * side as f32 / SIDES as f32).sin_cos();
        writeln!(obj, "v {:.4} {y:.4} {:.4}", radius * sin, radius * cos)?;
    }
    for (ring, side) in (1..profile.len()).flat_map(|ring| (0..SIDES).map(move |side| (ring, side))) {
        let [a, b, c, d] = [(ring - 1, side), (ring - 1, side + 1), (ring, side + 1), (ring, side)]
            .map(|(ring, side)| ring * SIDES + side % SIDES + 1);
        writeln!(obj, "f {a} {b} {c} {d}")?;
    }
    Ok(std::fs::write(path, obj)?)
}

/// A sphere with seas and mountains, coloured at its vertices.
fn planet(path: &Path) -> Outcome {
    let (cpu, sphere) = (&Device::cpu(), ico_sphere(5, &Device::cpu())?);
    let directions = sphere.verts_packed().to_rows()?.into_iter().map(Vec3::from_array);
    let verts =
        directions.clone().map(|direction| direction * (0.88 + 0.12 * terrain(direction).clamp(0.0, 1.0)));
    let colors = directions.map(|direction| ground_color(terrain(direction)) / 255.0);
    let textures = TexturesVertex::new(&Array::from_points(colors, cpu)?)?;
    Ok(io::save(path, &sphere.with_verts(&Array::from_points(verts, cpu)?)?.with_textures(textures)?)
        .map(drop)?)
}

/// Waves of rising frequency, in directions spread over the sphere by the golden angle.
fn terrain(point: Vec3) -> f32 {
    let wave = |index: u8| {
        let step = f32::from(index);
        let (z, turn, frequency) =
            (2.0 * (step * 0.754_877).fract() - 1.0, step * 2.399_963, 2.5 * 1.05f32.powf(step));
        let direction = (ferro3d::glam::Vec2::from_angle(turn) * (1.0 - z * z).sqrt()).extend(z);
        0.5 * (frequency * direction.dot(point) + step * step).sin() / frequency
    };
    (0..60).map(wave).sum()
}

fn ground_color(height: f32) -> Vec3 {
    let stops = [
        (-0.7, [18.0, 48.0, 110.0]),
        (-0.03, [52.0, 140.0, 190.0]),
        (0.03, [226.0, 210.0, 150.0]),
        (0.12, [96.0, 162.0, 72.0]),
        (0.45, [46.0, 104.0, 58.0]),
        (0.65, [130.0, 112.0, 98.0]),
        (0.85, [250.0, 250.0, 255.0]),
    ];
    stops.windows(2).fold(Vec3::from(stops[0].1), |color, pair| {
        color.lerp(pair[1].1.into(), ((height - pair[0].0) / (pair[1].0 - pair[0].0)).clamp(0.0, 1.0))
    })
}
