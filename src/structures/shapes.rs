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
/// The level above this one would have more than [`MAX_FACES`] faces.
const MAX_ICO_LEVEL: usize = 11;

/// A unit sphere: an icosahedron whose faces are split in four `level` times, at most 11.
///
/// ```
/// let sphere = ferro3d::ico_sphere(3, &ferro3d::Device::cpu())?;
/// assert_eq!(sphere.verts_padded()?.shape(), [1, 642, 3]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if `level` is above 11.
pub fn ico_sphere(level: usize, device: &Device) -> Result<Meshes> {
    ensure!(level <= MAX_ICO_LEVEL, "level", "expected at most {MAX_ICO_LEVEL}, got {level}");
    let (mut verts, mut faces) = icosahedron();
    for _ in 0..level {
        let vert_layout = Ragged::new("level", [verts.len()])?;
        let face_layout = Ragged::new("level", [faces.len()])?;
        let topology = Topology::new(vert_layout, face_layout, faces);

        // Add the midpoint of each edge, and project all vertices onto the sphere.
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

/// The 12 vertices and the 20 faces of an icosahedron.
fn icosahedron() -> (Vec<Vec3>, Vec<[u32; 3]>) {
    // The vertices are the corners of three golden rectangles. Their half sides have PyTorch3D's four digits.
    let (short, long) = (0.5257, 0.8507);
    let signs = [(-1.0, 1.0), (1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)];
    let rectangles = [
        signs.map(|(u, v)| Vec3::new(u * short, v * long, 0.0)),
        signs.map(|(u, v)| Vec3::new(0.0, u * short, v * long)),
        signs.map(|(u, v)| Vec3::new(v * long, 0.0, u * short)),
    ];

    // A ring of five vertices surrounds each of the poles 0 and 3. The faces are four bands of five: the upper cap,
    // the belt's faces that hang from it, the lower cap, and the belt's faces that stand on that.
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

/// A torus around the z axis. Its tube has the radius `tube_radius`, and follows a circle of `ring_radius`. There
/// are `rings` rings of `sides` vertices each.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let torus = ferro3d::torus(0.25, 1.0, 8, 16, &Device::cpu())?;
/// assert_eq!(torus.num_faces_per_mesh(), [2 * 8 * 16]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if `sides` or `rings` is 0, if there would be over 100 million faces, or if a radius is not finite.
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
        let corner = |ring_step, side_step| {
            let ring = (ring + rings - 1 + ring_step) % rings;
            let side = (side + sides - 1 + side_step) % sides;
            (ring * sides + side) as u32
        };
        [[corner(0, 0), corner(1, 0), corner(1, 1)], [corner(1, 1), corner(0, 1), corner(0, 0)]]
    });
    Meshes::single(&Array::from_points(verts, device)?, host::collected(2 * sides * rings, faces)?)
}

/// A checkerboard of unit squares in the xy plane, from `-radius` to `radius`, in two RGB colours. The square at
/// (`-radius`, `-radius`) has the first colour.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let board = ferro3d::checkerboard(2, [0.0; 3], [1.0; 3], &Device::cpu())?;
/// assert_eq!(board.num_faces_per_mesh(), [2 * 4 * 4]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if `radius` is 0, or if there would be over 100 million faces.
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
    let colors = Array::from_rows(&[color1.into(), color2.into()], device)?;
    let uvs = Array::zeros(&[1, 2], device)?;
    let textures = TexturesUv::assemble(colors, &[[1, 1]; 2], uvs, &host::zeros(count)?, &face_maps)?;
    mesh.with_textures(textures)
}
