//! The blending of Soft Rasterizer (Liu et al., 2019): every layer counts by the probability that its face covers the
//! pixel.

use super::{BlendParams, DepthRanges, Planes, channels_of, nearest_colors};
use crate::array::{Array, Data, Param, argument_group, axes, differentiable, ensure_shape, gather_rows};
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::render::Fragments;
use crate::render::channels::ChannelGroup;
use crate::render::rasterize::{PackedPixels, PackedPixelsArgs};
use crate::{Cameras, Result};

/// The background never weighs less than this, so that no sum of weights is zero.
pub(in crate::render) const MIN_BACKGROUND_WEIGHT: f32 = 1e-10;

/// Bounds the exponent of a softmax weight, so that the weight cannot overflow.
pub(in crate::render) const MAX_EXPONENT: f32 = 60.0;

/// Bounds the log-odds of coverage, so that their exponential cannot overflow.
const MAX_LOG_ODDS: f32 = 80.0;

/// The arguments of a formula with one element for each fragment.
#[apply(argument_group!)]
pub(super) struct SoftFragments {
    #[guard]
    pix_to_face: Int,
    dists: Float,
    /// The reciprocal of sigma.
    #[uniform]
    sharpness: Float,
    #[uniform]
    layers: Int,
    packing: PackedPixels,
}

impl SoftFragments {
    /// The log-odds that this fragment's face covers its pixel.
    fn log_odds(self) -> Float {
        (-self.dists * self.sharpness).clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS)
    }

    /// The probability that this fragment's face covers its pixel, which is the sigmoid of the log-odds.
    pub(super) fn coverage(self) -> Float {
        ((-self.log_odds()).exp() + 1.0).recip()
    }

    /// The logarithm of the probability that this fragment's face does not cover its pixel.
    fn log_transmittance(self) -> Float {
        let odds = self.log_odds();
        let is_likely = odds.is_positive();
        // This is ln(1 + exp(odds)), in a form that cannot overflow.
        let softplus = odds.keep_if(is_likely, 0.0) + (is_likely.select(-odds, odds).exp() + 1.0).ln();
        -softplus
    }

    fn pixel(self) -> Int {
        self.packing.pixel(element_index() / self.layers)
    }
}

pub(super) fn soft_fragments<'a, A: Data>(
    fragments: &'a Fragments<A>,
    params: &BlendParams<A>,
) -> Result<SoftFragmentsArgs<'a, A>> {
    Ok(SoftFragmentsArgs {
        pix_to_face: &fragments.pix_to_face,
        dists: fragments.dists(),
        sharpness: params.sharpness()?,
        layers: fragments.faces_per_pixel(),
        packing: PackedPixelsArgs::of(fragments.packing()),
    })
}

/// The logarithm of the probability that no face covers each pixel: the sum of `ln(1 - coverage)` over its layers.
#[apply(differentiable!)]
fn log_transmittance(out: &mut Outputs, fragments: SoftFragments) {
    out.accumulate("sums", &[(fragments.pixel(), [fragments.log_transmittance()])]);
}

/// The probability that some face covers each pixel, as `[N, H, W, 1]`.
pub(in crate::render) fn soft_alpha<A: Data>(fragments: &Fragments<A>, params: &BlendParams<A>) -> Result<A> {
    alpha_of(soft_fragments(fragments, params)?, &fragments.shape_with(1))
}

fn alpha_of<A: Data>(fragments: SoftFragmentsArgs<'_, A>, shape: &[usize]) -> Result<A> {
    let ids = fragments.pix_to_face;
    let transmittance = LogTransmittanceArgs { fragments }.call(ids.device(), ids.len()).run(shape)?.exp()?;
    transmittance.affine(-1.0, 1.0)
}

/// `[N, H, W]`: the alpha of [`sigmoid_alpha_blend`] alone, from the `pix_to_face` and `dists [N, H, W, K]` of fragments.
/// It is a step of that op, which also returns the colours.
///
/// # Errors
///
/// Fails if the two differ in shape or device, if `pix_to_face` is not integers, or if sigma is not finite and above 0.
pub fn sigmoid_alpha<A: Data>(pix_to_face: &A, dists: &A, params: &BlendParams<A>) -> Result<A> {
    let [n, h, w, layers] = ensure_shape("pix_to_face", pix_to_face, axes!["N", "H", "W", "K"])?;
    ensure_shape("dists", dists, axes![n, h, w, layers])?;
    let pix_to_face = &pix_to_face.as_array()?;
    let sharpness = params.sharpness()?;
    let packing = PackedPixelsArgs::of(None);
    alpha_of(SoftFragmentsArgs { pix_to_face, dists, sharpness, layers, packing }, &[n, h, w])
}

/// Returns the nearest layer of `colors [N, H, W, K, C]`, with no background, and a soft alpha.
///
/// The result is `[N, H, W, C + 1]`. Its last channel is alpha: the probability that some face covers the pixel.
///
/// # Errors
///
/// Fails if the shape of `colors` does not match the fragments, or if sigma is not finite and above 0.
pub fn sigmoid_alpha_blend<A: Data>(
    colors: &A,
    fragments: &Fragments<A>,
    params: &BlendParams<A>,
) -> Result<A> {
    channels_of(colors, fragments)?;
    A::concat(&[&nearest_colors(colors)?, &soft_alpha(fragments, params)?], 3)
}

/// What [`softmax_sums`] adds up at each pixel: three weighted channels, the weights, the logarithm of the transmittance,
/// and the depth of the nearest layer alone.
const SUMS: usize = 6;

/// Weights each fragment by its coverage and by a softmax over depth, and adds it to the [`SUMS`] of its pixel.
///
/// To keep the exponentials in range, depths are measured from the `nearest` layer, or from the far plane if that is
/// nearer. That reference has no gradient here, as [`softmax_colors`] accounts for it. `firsts` is given for packed
/// fragments.
#[apply(differentiable!)]
fn softmax_sums(
    out: &mut Outputs,
    fragments: SoftFragments,
    zbuf: Float,
    colors: [Float; 3],
    ranges: DepthRanges,
    #[constant] nearest: Table<Float, 1>,
    #[optional] firsts: Table<Int, 1>,
) {
    let pixel = fragments.pixel();
    let [_, zfar, falloff] = ranges.at(pixel);
    let reference = nearest.at(pixel).min(zfar).detach();
    // Rounding can put a layer a little before the first, which a small gamma turns into a large exponent.
    let exponent = ((reference - zbuf) * falloff).min(MAX_EXPONENT.into());
    let weight = fragments.coverage() * exponent.exp();
    let [red, green, blue] = colors.map(|color| color * weight);

    let first = fragments.packing.select(firsts.at(pixel), pixel * fragments.layers);
    let depth_if_first = zbuf.keep_if(element_index().equals(first), 0.0);
    let terms: [Float; SUMS] = [red, green, blue, weight, fragments.log_transmittance(), depth_if_first];
    out.accumulate("sums", &[(pixel, terms)]);
}

/// Each pixel's weighted mean of its layers and of the background, which lies at the far plane, and its alpha.
#[apply(differentiable!)]
fn softmax_colors(
    out: &mut Outputs,
    sums: [Float; SUMS],
    ranges: DepthRanges,
    #[param] background: Table<Float, 3>,
) {
    let [red, green, blue, weights, log_transmittance, nearest] = sums;
    let [_, zfar, falloff] = ranges.at(element_index());
    let reference = nearest.min(zfar);
    let background_weight = ((reference - zfar) * falloff).exp().max(MIN_BACKGROUND_WEIGHT.into());
    // Moving the reference would scale every layer's weight. This factor of 1 has the same effect on the gradients.
    let background_weight = background_weight * ((reference.detach() - reference) * falloff).exp();

    let total = weights + background_weight;
    let background = background.row(element_index() / ranges.pixels_per_image);
    let [red, green, blue] = std::array::from_fn(|channel| {
        [red, green, blue][channel] / total + background[channel] * (background_weight / total)
    });
    out.store("rgba", [red, green, blue, -log_transmittance.exp() + 1.0]);
}

/// Blends the layers of `colors [N, H, W, K, C]` and the background. Each layer is weighted by its probability of
/// covering the pixel, and by a softmax over depth.
///
/// The result is `[N, H, W, C + 1]`. Its last channel is the alpha of [`sigmoid_alpha_blend`].
///
/// ```
/// use ferro3d::prelude::*;
/// use ferro3d::softmax_rgb_blend;
///
/// let device = Device::cpu();
/// let sphere = ico_sphere(1, &device)?;
/// let cameras = Cameras::orbit(3.0, 0.0, 0.0, &device)?;
/// let params = BlendParams::default();
/// let settings = RasterizationSettings::new(8).with_blur_radius(params.blur_radius()).with_faces_per_pixel(4);
/// let fragments = MeshRasterizer::new(settings).rasterize(&sphere, &cameras)?;
/// let image = softmax_rgb_blend(&fragments.sample_textures(&sphere)?, &fragments, &cameras, &params)?;
/// assert_eq!(image.shape(), [1, 8, 8, 4]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the shape of `colors` or of the background colour does not match, if sigma or gamma is not finite and above
/// 0, if the near plane is not before the far one, or if a batch size is neither 1 nor N.
pub fn softmax_rgb_blend<A: Data>(
    colors: &A,
    fragments: &Fragments<A>,
    cameras: &Cameras<A>,
    params: &BlendParams<A>,
) -> Result<A> {
    let ids = &fragments.pix_to_face;
    let device = ids.device();
    let channels = channels_of(colors, fragments)?;
    let background = params.background(fragments.batch_size(), channels)?;
    let nearest = &nearest_depths(fragments)?;
    let planes = Planes::around(nearest, params, cameras)?;

    let blend = |colors: &A, background: &Param<A>| {
        let ranges = planes.args(nearest.shape()[1] * nearest.shape()[2]);
        let args = SoftmaxSumsArgs {
            fragments: soft_fragments(fragments, params)?,
            zbuf: fragments.zbuf(),
            colors,
            ranges,
            nearest,
            firsts: fragments.packing().map(|packing| &packing.firsts),
        };
        let sums = &args.call(device, ids.len()).run(&fragments.shape_with(SUMS))?;
        SoftmaxColorsArgs { sums, ranges, background }
            .call(device, nearest.len())
            .run(&fragments.shape_with(4))
    };
    if channels == 3 {
        return blend(colors, &background.color);
    }

    let background = background.broadcastable(device)?;
    let mut parts = Vec::new();
    for group in ChannelGroup::all(channels) {
        let blended = blend(&group.extract(colors)?, &Param::data(group.extract(&background)?))?;
        parts.push(blended.narrow(3, 0, group.len())?);
        if group.is_last() {
            parts.push(blended.narrow(3, 3, 1)?);
        }
    }
    A::concat(&Vec::from_iter(&parts), 3)
}

/// `[N, H, W, 1]`: the depth of each pixel's nearest layer, without history. It is not above 0 in an empty pixel.
fn nearest_depths<A: Data>(fragments: &Fragments<A>) -> Result<Array> {
    let depths = fragments.zbuf().as_array()?;
    match fragments.packing() {
        Some(packing) => gather_rows(&depths.view(&[depths.len()]), &packing.firsts),
        None => depths.narrow(3, 0, 1),
    }
}
