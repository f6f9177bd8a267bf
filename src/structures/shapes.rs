//! Simple meshes, with vertices and faces in PyTorch3D's order so that its checkpoints carry over.

use std::f64::consts::TAU;

use glam::Vec3;

use super::{Meshes, Ragged, TexturesUv, Topology};
use crate::array::Array;
use crate::device::host;
use crate::error::ensure;
use crate::{Device, Result};

/// Keeps an absurd size from exhausting the host's memory before any array is made.
const MAX_FACES: usize = 100_000_000;

/// A unit sphere: an icosahedron whose faces are split in four `level` times, at most 11.
///
/// ```
/// let sphere = ferro3d::ico_sphere(3, &ferro3d::Device::cpu())?;
/// assert_eq!(sphere.verts_padded()?.shape(), [1, 642, 3]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub fn ico_sphere(level: usize, device: &Device) -> Result<Meshes> {
    ensure!(level <= 11, "level", "expected at most 11, got {level}");
    let (mut verts, mut faces) = icosahedron();
    for _ in 0..level {
        let topology =
            Topology::new(Ragged::new("level", [verts.len()])?, Ragged::new("level", [faces.len()])?, faces);
        let ends: &[[u32; 2]] = topology.edges()?.ends.host();
        let midpoints = ends.iter().map(|&[a, b]| verts[a as usize].midpoint(verts[b as usize]));
        faces = topology.split_faces(0)?;
        verts = host::collected(
            verts.len() + ends.len(),
            verts.iter().copied().chain(midpoints).map(Vec3::normalize),
        )?;
    }
    Meshes::single(&Array::from_points(verts, device)?, faces)
}

fn icosahedron() -> (Vec<Vec3>, Vec<[u32; 3]>) {
    // Three golden rectangles. PyTorch3D rounds their sides to four digits, and so must we.
    let (short, long) = (0.5257, 0.8507);
    let signs = [(-1.0, 1.0), (1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)];
    let rectangles = [
        signs.map(|(u, v)| Vec3::new(u * short, v * long, 0.0)),
        signs.map(|(u, v)| Vec3::new(0.0, u * short, v * long)),
        signs.map(|(u, v)| Vec3::new(v * long, 0.0, u * short)),
    ];
    // Rings of five vertices around the poles 0 and 3 give two caps, each with its half of the belt.
    let (upper, lower) = ([11, 5, 1, 7, 10], [9, 4, 2, 6, 8]);
    let at = |ring: [u32; 5], index: usize| ring[index % 5];
    let bands: [&dyn Fn(usize) -> [u32; 3]; 4] = [
        &|i| [0, at(upper, i), at(upper, i + 1)],
        &|i| [at(upper, 7 - i), at(upper, 6 - i), at(lower, i)],
        &|i| [3, at(lower, i), at(lower, i + 1)],
        &|i| [at(lower, i + 1), at(lower, i), at(upper, 6 - i)],
    ];
    (rectangles.concat(), bands.into_iter().flat_map(|band| (0..5).map(band)).collect())
}

/// A ring around the z axis: a tube of `tube_radius` with `sides` vertices around it, at `rings`
/// places along a circle of `ring_radius`.
pub fn torus(
    tube_radius: f32,
    ring_radius: f32,
    sides: usize,
    rings: usize,
    device: &Device,
) -> Result<Meshes> {
    ensure!(sides > 0, "sides", "expected at least 1");
    ensure!(rings > 0, "rings", "expected at least 1");
    ensure!(
        sides.saturating_mul(rings) <= MAX_FACES / 2,
        "rings",
        "{sides} sides times {rings} rings is too many"
    );
    let grid = || (0..rings).flat_map(|ring| (0..sides).map(move |side| (ring, side)));
    let verts = grid().map(|(ring, side)| {
        let (along, around) = (TAU * ring as f64 / rings as f64, TAU * side as f64 / sides as f64);
        let reach = f64::from(ring_radius) + f64::from(tube_radius) * around.cos();
        [reach * along.cos(), reach * along.sin(), f64::from(tube_radius) * around.sin()]
            .map(|value| value as f32)
    });
    let faces = grid().flat_map(|(ring, side)| {
        // Each quad ends at its grid point.
        let corner = |forward, up| {
            ((ring + rings - 1 + forward) % rings * sides + (side + sides - 1 + up) % sides) as u32
        };
        [[corner(0, 0), corner(1, 0), corner(1, 1)], [corner(1, 1), corner(0, 1), corner(0, 0)]]
    });
    Meshes::single(&Array::from_points(verts, device)?, host::collected(2 * sides * rings, faces)?)
}

/// Unit squares in the xy plane, from `-radius` to `radius`, in two RGB colours. The square at
/// (`-radius`, `-radius`) has the first.
pub fn checkerboard(
    radius: usize,
    color1: impl Into<[f32; 3]>,
    color2: impl Into<[f32; 3]>,
    device: &Device,
) -> Result<Meshes> {
    let largest = (MAX_FACES / 8).isqrt();
    ensure!((1..=largest).contains(&radius), "radius", "expected 1 to {largest}, got {radius}");
    let side = 2 * radius as u32;
    let grid = |len: u32| (0..len).flat_map(move |y| (0..len).map(move |x| (x, y)));
    let verts = grid(side + 1).map(|(x, y)| [x as f32 - radius as f32, y as f32 - radius as f32, 0.0]);
    let faces = grid(side).flat_map(|(x, y)| {
        let (below, above) = (y * (side + 1) + x, (y + 1) * (side + 1) + x);
        [[below, below + 1, above + 1], [below, above + 1, above]]
    });
    let count = 2 * (side * side) as usize;
    let mesh = Meshes::single(&Array::from_points(verts, device)?, host::collected(count, faces)?)?;

    // Each colour is a map of one texel.
    let face_maps = host::collected(count, grid(side).flat_map(|(x, y)| [(x + y) % 2; 2]))?;
    let (colors, uvs) =
        (Array::from_rows(&[color1.into(), color2.into()], device)?, Array::zeros(&[1, 2], device)?);
    let textures = TexturesUv::assemble(colors, &[[1, 1]; 2], uvs, &host::zeros(count)?, &face_maps)?;
    mesh.with_textures(textures)
}
