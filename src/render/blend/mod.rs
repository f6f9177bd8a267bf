//! From the layers of each pixel to its colour.

mod depth;
mod hard;
mod layers;
mod planes;
mod soft;

pub(super) use depth::soft_depth;
pub(super) use hard::{hard_depth, over_background};
pub use hard::{hard_rgb_blend, hard_rgba_blend};
pub(super) use layers::{LayerValues, over_weights, sum_layers};
pub(super) use planes::{DepthRanges, Planes};
pub(super) use soft::{MAX_EXPONENT, MIN_BACKGROUND_WEIGHT, soft_alpha};
pub use soft::{sigmoid_alpha, sigmoid_alpha_blend, softmax_rgb_blend};

use super::Fragments;
use super::views::ensure_batch;
use crate::array::{Array, Data, Param, axes, ensure_shape};
use crate::error::ensure;
use crate::{Device, Result};

pub(super) const DEFAULT_SIGMA: f32 = 1e-4;
const DEFAULT_GAMMA: f32 = 1e-4;

/// How fragments are blended into an image. The defaults are PyTorch3D's.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let blue = BlendParams::default().with_background_color([0.0, 0.0, 1.0]);
/// let renderer = MeshRenderer::new(8, HardPhongShader::default().with_blend_params(blue));
/// let image = renderer.render(&ico_sphere(1, &device)?, &Cameras::orbit(5.0, 0.0, 0.0, &device)?)?;
/// assert_eq!(image.to_rows::<f32, 4>()?[0], [0.0, 0.0, 1.0, 0.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Debug)]
pub struct BlendParams<A: Data = Array> {
    sigma: f32,
    gamma: f32,
    background_color: Option<Param<A>>,
    planes: Option<[Param<A>; 2]>,
}

impl<A: Data> BlendParams<A> {
    /// Sets the *squared* NDC distance over which a face fades at its edges. The default is 1e-4.
    pub fn with_sigma(self, sigma: f32) -> Self {
        Self { sigma, ..self }
    }

    /// Sets the temperature of the softmax over depth: how far behind the nearest layer others still show, as a
    /// fraction of the distance from the near plane to the far one. The default is 1e-4.
    pub fn with_gamma(self, gamma: f32) -> Self {
        Self { gamma, ..self }
    }

    /// Sets what shows where nothing is drawn, with a value for each channel. The default is 1 in each.
    pub fn with_background_color(self, color: impl Into<Param<A>>) -> Self {
        Self { background_color: Some(color.into()), ..self }
    }

    /// Sets the near and far planes of soft blending. The background lies at the far one.
    ///
    /// By default they are the camera's, or 1 and 100 if its lens has none. That 100 grows by powers of ten for an
    /// image whose depths exceed it.
    pub fn with_planes(self, znear: impl Into<Param<A>>, zfar: impl Into<Param<A>>) -> Self {
        Self { planes: Some([znear.into(), zfar.into()]), ..self }
    }

    /// The blur radius to rasterize with: the squared NDC distance at which a face's coverage has fallen to 1e-4.
    pub fn blur_radius(&self) -> f32 {
        blur_radius_for(self.sigma)
    }

    /// The background for `images` images of `channels` channels.
    pub(super) fn background(&self, images: usize, channels: usize) -> Result<Background<A>> {
        let white = || Param::host(&vec![1.0; channels], &[channels]);
        Background::new(self.background_color.clone().unwrap_or_else(white), images, channels)
    }

    /// The reciprocal of sigma, after checking it.
    fn sharpness(&self) -> Result<f32> {
        ensure_positive("sigma", self.sigma)?;
        Ok(self.sigma.recip())
    }
}

impl<A: Data> Default for BlendParams<A> {
    fn default() -> Self {
        Self { sigma: DEFAULT_SIGMA, gamma: DEFAULT_GAMMA, background_color: None, planes: None }
    }
}

impl<A: Data> Clone for BlendParams<A> {
    fn clone(&self) -> Self {
        Self { background_color: self.background_color.clone(), planes: self.planes.clone(), ..*self }
    }
}

/// A background colour whose shape has been checked against a batch of images.
pub(super) struct Background<A> {
    color: Param<A>,
    /// The number of colours: 1, or the number of images.
    count: usize,
    channels: usize,
}

impl<A: Data> Background<A> {
    pub(super) fn new(color: Param<A>, images: usize, channels: usize) -> Result<Self> {
        let count = match color.shape()[..] {
            [] if channels == 1 => 1,
            _ => color.batch_size("background_color", &[channels])?,
        };
        ensure_batch("background_color", count, images)?;
        Ok(Self { color, count, channels })
    }

    /// The colour, shaped to broadcast over `[N, H, W, C]`.
    pub(super) fn broadcastable(&self, device: &Device) -> Result<A> {
        let color = self.color.on(device)?;
        color.ensure_on("background_color", device)?;
        color.reshape(&[self.count, 1, 1, self.channels])
    }
}

/// The squared distance `d` at which `sigmoid(-d / sigma)` is 1e-4, which is odds of 1 to 9999.
pub(super) fn blur_radius_for(sigma: f32) -> f32 {
    9999f32.ln() * sigma
}

pub(super) fn ensure_positive(argument: &str, value: f32) -> Result<()> {
    ensure!(value.is_normal() && value > 0.0, argument, "must be finite and above 0, got {value}");
    Ok(())
}

/// Checks that `colors` is `[N, H, W, K, C]` for these fragments, and returns C.
fn channels_of<A: Data>(colors: &A, fragments: &Fragments<A>) -> Result<usize> {
    let [n, h, w, k] = [0, 1, 2, 3].map(|axis| fragments.shape()[axis]);
    let [.., channels] = ensure_shape("colors", colors, axes![n, h, w, k, "C"])?;
    ensure!(channels > 0, "colors", "expected at least one channel");
    Ok(channels)
}

/// The nearest layer of `colors [N, H, W, K, C]`, as `[N, H, W, C]`.
fn nearest_colors<A: Data>(colors: &A) -> Result<A> {
    let shape = colors.shape();
    colors.narrow(3, 0, 1)?.reshape(&[shape[0], shape[1], shape[2], shape[4]])
}
