//! The ways in which a preview can shade its model.

use crate::{
    Array, BlendParams, Cameras, Data, Fragments, HardFlatShader, HardGouraudShader, HardPhongShader, Lights,
    Materials, Meshes, Result, Shader, hard_rgb_blend,
};
use glam::Vec3;

use super::framing::to_view;

/// The colour of a model that has none. It shows on both white and black pages.
pub(super) const CLAY: [f32; 3] = [0.72, 0.76, 0.84];
/// The direction toward the light in view space, which is above the camera's left shoulder.
const KEY_LIGHT: Vec3 = Vec3::new(0.4, 0.6, -1.0);
/// The grey of the farthest surface, which keeps it apart from the black background.
const FARTHEST_GREY: f32 = 0.15;

/// How a [`Preview`](super::Preview) is shaded. The light follows the camera, and both sides of a face are lit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Look {
    /// Lit at each pixel.
    Phong,
    /// Lit at each vertex.
    Gouraud,
    /// Lit at each face.
    Flat,
    /// The model's own colours.
    Unlit,
    /// White on black.
    Silhouette,
    /// From white for the nearest surface to dark grey for the farthest.
    Depth,
    /// World-space normals, with -1 to 1 as 0 to 1.
    Normals,
}

impl Look {
    /// The grey level, from 0 to 1, of the background that this look shows best on.
    pub fn backdrop(self) -> f32 {
        if matches!(self, Self::Silhouette | Self::Depth | Self::Normals) { 0.0 } else { 1.0 }
    }
}

/// Draws over black.
impl Shader for Look {
    fn shade(&self, fragments: &Fragments, mesh: &Meshes, cameras: &Cameras) -> Result<Array> {
        let color = if mesh.textures().is_some() { [1.0; 3] } else { CLAY };
        let materials = Materials::default()
            .with_ambient_color(color)
            .with_diffuse_color(color)
            .with_shininess(32.0)
            .with_two_sided(true);
        let lights = Lights::directional(to_view(cameras)?.transpose() * KEY_LIGHT)
            .with_ambient_color([0.35; 3])
            .with_diffuse_color([0.65; 3])
            .with_specular_color([0.2; 3]);

        macro_rules! lit {
            ($shader:ident, $lights:expr) => {
                Box::new(
                    $shader::default()
                        .with_lights($lights)
                        .with_materials(materials)
                        .with_blend_params(black()),
                )
            };
        }

        let shader: Box<dyn Shader> = match self {
            Self::Phong => lit!(HardPhongShader, lights),
            Self::Gouraud => lit!(HardGouraudShader, lights),
            Self::Flat => lit!(HardFlatShader, lights),
            Self::Unlit => lit!(HardFlatShader, Lights::ambient()),
            Self::Silhouette => return grey(&fragments.zbuf().affine(0.0, 1.0)?, fragments),
            Self::Depth => return grey(&stretched_depth(fragments.zbuf())?, fragments),
            Self::Normals => {
                let colors = fragments.interpolate_normals(mesh)?.affine(0.5, 0.5)?;
                return hard_rgb_blend(&colors, fragments, &black());
            }
        };
        shader.shade(fragments, mesh, cameras)
    }

    fn blends_by_opacity(&self) -> bool {
        matches!(self, Self::Phong | Self::Gouraud | Self::Flat | Self::Unlit)
    }
}

/// Maps depths to grey levels, from white for the nearest in the image to [`FARTHEST_GREY`] for the farthest.
pub(super) fn stretched_depth(zbuf: &Array) -> Result<Array> {
    let depths = zbuf.values::<f32>()?;
    let seen = || depths.iter().copied().filter(|&depth| depth >= 0.0);
    let near = seen().reduce(f32::min).unwrap_or(1.0);
    let far = seen().fold(0.0, f32::max);
    // The range has a lower limit, so that rounding errors on a flat surface are not stretched into noise.
    let slope = (FARTHEST_GREY - 1.0) / (far - near).max(near * 1e-4);
    zbuf.affine(1.0, -near)?.affine(slope, 1.0)
}

/// Turns one grey level for each fragment into an RGBA image over black.
fn grey(levels: &Array, fragments: &Fragments) -> Result<Array> {
    let levels = levels.reshape(&[levels.shape(), &[1]].concat())?;
    hard_rgb_blend(&Array::concat(&[&levels; 3], 4)?, fragments, &black())
}

fn black() -> BlendParams {
    BlendParams::default().with_background_color([0.0; 3])
}
