//! Small scenes that the rendering tests share.

use fastrand::Rng;
use ferro3d::*;

use crate::checks::between;

/// Four corners in order, of one colour.
pub fn quad(corners: [[f32; 3]; 4], color: [f32; 3], device: &Device) -> Result<Meshes> {
    let colors = TexturesVertex::new(&Array::from_rows(&[color; 4], device)?)?;
    Meshes::from_triangles(corners, &[[0, 1, 2], [0, 2, 3]], device)?.with_textures(colors)
}

pub fn on_black() -> BlendParams {
    BlendParams::default().with_background_color([0.0; 3])
}

/// The mean of each block of `samples` by `samples` pixels.
pub fn shrink(images: &Array, samples: usize) -> Result<Array> {
    let &[count, height, width, channels] = images.shape() else { panic!("not images: {images:?}") };
    let blocks = images.reshape(&[count, height / samples, samples, width / samples, samples, channels])?;
    blocks.sum_axis(4)?.sum_axis(2)?.affine(((samples * samples) as f32).recip(), 0.0)
}

/// Faces that share no vertex.
pub fn triangles(corners: &[[f32; 3]], device: &Device) -> Result<Meshes> {
    let faces: Vec<[u32; 3]> =
        (0..corners.len() as u32 / 3).map(|face| [0, 1, 2].map(|corner| 3 * face + corner)).collect();
    Meshes::from_triangles(corners.iter().copied(), &faces, device)
}

/// Triangles of both windings and of sizes from `smallest` to beyond the image.
pub fn soup(rng: &mut Rng, count: usize, smallest: f32, nearest: f32, device: &Device) -> Result<Meshes> {
    let mut triangle = || {
        let (x, y, radius) = (
            between(rng, -1.5, 1.5),
            between(rng, -1.2, 1.2),
            smallest * (2.5 / smallest).powf(rng.f32().powi(2)),
        );
        let (turn, winding) = (between(rng, 0.0, 6.3), if rng.bool() { 2.1 } else { -2.1 });
        [0.0, 1.0, 2.0].map(|corner| {
            let angle = turn + winding * corner + between(rng, -0.5, 0.5);
            [x + radius * angle.cos(), y + radius * angle.sin(), between(rng, nearest, 3.0)]
        })
    };
    triangles(&(0..count).flat_map(|_| triangle()).collect::<Vec<_>>(), device)
}

/// Looks along +z from the origin, so view space is world space.
pub fn at_origin(lens: impl Into<Lens>, device: &Device) -> Result<Cameras> {
    Cameras::look_at(&LookAt::from_eye([0.0; 3]).with_at([0.0, 0.0, 1.0]), lens, device)
}

pub fn covering(depth: f32) -> [[f32; 3]; 3] {
    [[-3.0, -2.0, depth], [3.0, -2.0, depth], [0.0, 4.0, depth]]
}
