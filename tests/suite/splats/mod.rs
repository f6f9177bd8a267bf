//! Gaussian splats: drawing, files and training.

mod compositing;
mod files;
mod scenes;
mod training;

use ferro3d::*;

use crate::checks::random;

/// The means, quaternions, scales, opacities and colours of random splats in the cube from -1 to 1.
pub fn random_parts(
    rng: &mut fastrand::Rng,
    count: usize,
    color: &[usize],
    device: &Device,
) -> Result<[Array; 5]> {
    Ok([
        random(rng, &[count, 3], -1.0, 1.0, device)?,
        random(rng, &[count, 4], -1.0, 1.0, device)?,
        random(rng, &[count, 3], 0.05, 0.3, device)?,
        random(rng, &[count], 0.1, 0.9, device)?,
        random(rng, &[&[count], color].concat(), if color.len() == 1 { 0.0 } else { -0.3 }, 0.8, device)?,
    ])
}

pub fn assemble([means, quaternions, scales, opacities, colors]: &[Array; 5]) -> Result<Gaussians> {
    Gaussians::new(means, quaternions, scales, opacities, colors)
}
