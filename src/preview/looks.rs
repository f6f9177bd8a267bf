//! The ways in which a preview can shade its model.

use std::str::FromStr;

use crate::{
    Array, BlendParams, Cameras, Data, Error, Fragments, HardFlatShader, HardGouraudShader, HardPhongShader,
    Lights, Materials, Meshes, Result, Shader, hard_rgb_blend,
};
use glam::Vec3;

use super::Background;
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
    /// The opaque background that this look shows best on, which is white or black.
    pub fn background(self) -> Background {
        Background::Color([self.background_grey(); 3])
    }

    /// The grey level of [`background`](Self::background), from 0 to 1.
    pub(super) fn background_grey(self) -> f32 {
        if matches!(self, Self::Silhouette | Self::Depth | Self::Normals) { 0.0 } else { 1.0 }
    }
}

/// Parses a look's name in lower case, as `ferro3d render --shader` takes it.
///
/// ```
/// use ferro3d::preview::Look;
///
/// assert_eq!("unlit".parse::<Look>()?, Look::Unlit);
/// # Ok::<(), ferro3d::Error>(())
/// ```
impl FromStr for Look {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = || {
            let choices = NAMES.map(|(name, _)| name).join(", ");
            Error::invalid(
                "look",
                format_args!("there is no shader named {name:?}; the choices are {choices}"),
            )
        };
        NAMES.into_iter().find(|&(known, _)| known == name).map(|(_, look)| look).ok_or_else(unknown)
    }
}

const NAMES: [(&str, Look); 7] = [
    ("phong", Look::Phong),
    ("gouraud", Look::Gouraud),
    ("flat", Look::Flat),
    ("unlit", Look::Unlit),
    ("silhouette", Look::Silhouette),
    ("depth", Look::Depth),
    ("normals", Look::Normals),
];

/// Draws a mesh in one look, over black.
pub(super) struct LookShader(pub(super) Look);

impl Shader for LookShader {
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

        let shader: Box<dyn Shader> = match self.0 {
            Look::Phong => lit!(HardPhongShader, lights),
            Look::Gouraud => lit!(HardGouraudShader, lights),
            Look::Flat => lit!(HardFlatShader, lights),
            Look::Unlit => lit!(HardFlatShader, Lights::ambient()),
            Look::Silhouette => return grey(&fragments.zbuf().affine(0.0, 1.0)?, fragments),
            Look::Depth => return grey(&stretched_depth(fragments.zbuf())?, fragments),
            Look::Normals => {
                let colors = fragments.interpolate_normals(mesh)?.affine(0.5, 0.5)?;
                return hard_rgb_blend(&colors, fragments, &black());
            }
        };
        shader.shade(fragments, mesh, cameras)
    }

    fn blends_by_opacity(&self) -> bool {
        matches!(self.0, Look::Phong | Look::Gouraud | Look::Flat | Look::Unlit)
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

/// The error for [`Look::Normals`] of a model that has none. It names no parameter, since Rust, Python and the command
/// line each have their own name for the look.
pub(super) fn lacks_normals(reason: &str) -> Error {
    Error::invalid(
        "normals",
        format_args!("can be drawn only for a mesh or a cloud with normals, and {reason}"),
    )
}

fn black() -> BlendParams {
    BlendParams::default().with_background_color([0.0; 3])
}
