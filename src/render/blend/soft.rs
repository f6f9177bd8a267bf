//! Blending every layer by how likely its face is to cover the pixel (Liu et al., 2019).

use std::f32::consts::{LN_10, LOG10_E};

use super::{
    Background, BlendParams, LayerValues, channels_of, ensure_batch, ensure_positive, nearest_colors,
    sum_layers,
};
use crate::array::{Data, Param, argument_group, differentiable, forward_only, greatest};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::primitives::{Running, running};
use crate::render::Fragments;
use crate::{Cameras, Result};

/// The background never weighs less than this, so that no sum of weights is zero.
pub(in crate::render) const LEAST_BACKGROUND: f32 = 1e-10;

/// The arguments of a formula with one element for each fragment.
#[apply(argument_group!)]
struct SoftFragments {
    #[guard]
    pix_to_face: Int,
    dists: Float,
    #[uniform]
    sharpness: Float,
    #[uniform]
    layers: Int,
}

impl SoftFragments {
    /// The log-odds that this fragment's face covers its pixel.
    fn log_odds(self) -> Float {
        (-self.dists * self.sharpness).clamp(-80.0, 80.0)
    }

    fn pixel(self) -> Int {
        element_index() / self.layers
    }
}

fn soft_fragments<'a, A: Data>(
    fragments: &'a Fragments<A>,
    params: &BlendParams<A>,
) -> Result<SoftFragmentsArgs<'a, A>> {
    Ok(SoftFragmentsArgs {
        pix_to_face: &fragments.pix_to_face,
        dists: fragments.dists(),
        sharpness: params.sharpness()?,
        layers: fragments.faces_per_pixel(),
    })
}

fn sigmoid(x: Float) -> Float {
    ((-x).exp() + 1.0).recip()
}

/// The logarithm of the chance that no face covers each pixel.
#[apply(differentiable!)]
fn log_transmittance(out: &mut Outputs, fragments: SoftFragments) {
    let odds = fragments.log_odds();
    let is_likely = odds.is_positive();
    // This is ln(1 + exp(odds)), in a form that cannot overflow.
    let softplus = odds.keep_if(is_likely, 0.0) + (is_likely.select(-odds, odds).exp() + 1.0).ln();
    out.accumulate("sums", &[(fragments.pixel(), [-softplus])]);
}

/// `[N, H, W, 1]`: the chance that some face covers each pixel.
pub(in crate::render) fn soft_alpha<A: Data>(fragments: &Fragments<A>, params: &BlendParams<A>) -> Result<A> {
    let ids = &fragments.pix_to_face;
    let args = LogTransmittanceArgs { fragments: soft_fragments(fragments, params)? };
    let transmittance = args.call(ids.device(), ids.len()).run(&fragments.shape_with(1))?.exp()?;
    transmittance.affine(-1.0, 1.0)
}

/// `[N, H, W, C + 1]`: the nearest layer of `colors [N, H, W, K, C]` with no background, and then alpha,
/// which is the chance that some face covers the pixel.
pub fn sigmoid_alpha_blend<A: Data>(
    colors: &A,
    fragments: &Fragments<A>,
    params: &BlendParams<A>,
) -> Result<A> {
    channels_of(colors, fragments)?;
    A::concat(&[&nearest_colors(colors)?, &soft_alpha(fragments, params)?], 3)
}

/// The depths between which layers are weighed, and gamma.
pub(in crate::render) struct Planes<A> {
    planes: [Param<A>; 2],
    gamma: f32,
}

/// The default far plane if all depths are before it, and otherwise the first tenfold of it beyond twice theirs.
#[apply(forward_only!)]
fn far_planes(out: &mut Outputs, #[constant] farthest: Float, #[param] defaults: Table<Float, 1>) {
    let default = defaults.at(0.into());
    let least_factor = (farthest.min(1e36.into()) * 2.0 / default).max(1.0.into());
    let tenfolds = (least_factor.ln() * LOG10_E).floor() + 1.0;
    out.store("zfar", [default * (tenfolds * LN_10).exp().keep_if(default.less(farthest), 1.0)]);
}

impl<A: Data> Planes<A> {
    /// The planes for blending fragments at `depths [N, H, W, K]`. Where nobody has chosen any, the far one moves
    /// out behind an image that reaches beyond it, so that the background does not hide a scene in millimetres.
    /// It moves in steps, and so has no gradient.
    pub(in crate::render) fn around(
        depths: &A,
        params: &BlendParams<A>,
        cameras: &Cameras<A>,
    ) -> Result<Self> {
        let shape = depths.shape();
        let mut own = Self::new(params, cameras, shape[0])?;
        if params.planes.is_none() && cameras.lens().znear().is_none() {
            let depths = depths.as_array()?.view(&[shape[0], shape[1..].iter().product()]);
            let args = FarPlanesArgs { farthest: &greatest(&depths, 1)?, defaults: &own.planes[1] };
            own.planes[1] = Param::data(args.call(depths.device(), shape[0]).run(&shape[..1])?);
        }
        Ok(own)
    }

    fn new(params: &BlendParams<A>, cameras: &Cameras<A>, images: usize) -> Result<Self> {
        ensure_positive("gamma", params.gamma)?;
        ensure_batch("cameras", cameras.len(), images)?;
        let [znear, zfar] = params.planes.clone().unwrap_or_else(|| cameras.lens().planes_or_default());
        for (name, plane) in [("znear", &znear), ("zfar", &zfar)] {
            ensure_batch(name, plane.batch_size(name, &[])?, images)?;
        }
        ensure!(znear.is_below(&zfar), "znear", "must be below zfar");
        Ok(Self { planes: [znear, zfar], gamma: params.gamma })
    }

    pub(in crate::render) fn args(&self, pixels_per_image: usize) -> DepthRangesArgs<'_, A> {
        let [znear, zfar] = &self.planes;
        DepthRangesArgs { znear, zfar, gamma: self.gamma, pixels_per_image }
    }
}

/// [`Planes`] as the arguments of a formula.
#[apply(argument_group!)]
pub(in crate::render) struct DepthRanges {
    #[param]
    znear: Table<Float, 1>,
    #[param]
    zfar: Table<Float, 1>,
    #[uniform]
    gamma: Float,
    #[uniform]
    pixels_per_image: Int,
}

impl DepthRanges {
    /// The near and far planes at a pixel, and the inverse of the depth over which a weight falls by e.
    pub(in crate::render) fn at(self, pixel: Int) -> [Float; 3] {
        let image = pixel / self.pixels_per_image;
        let [znear, zfar] = [self.znear, self.zfar].map(|plane| plane.at(image));
        [znear, zfar, ((zfar - znear) * self.gamma).recip()]
    }
}

/// Weights are relative to the nearest layer, or to the background if that is nearer.
#[apply(differentiable!)]
fn softmax_weights(
    out: &mut Outputs,
    fragments: SoftFragments,
    zbuf: Float,
    ranges: DepthRanges,
    nearest: Table<Float, 1>,
) {
    let pixel = fragments.pixel();
    let [_, zfar, rate] = ranges.at(pixel);
    // Rounding can put a layer a little before the first.
    let exponent = ((nearest.at(pixel).min(zfar) - zbuf) * rate).min(60.0.into());
    let weight = sigmoid(fragments.log_odds()) * exponent.exp();
    out.store("weights", [weight]);
    out.accumulate("totals", &[(pixel, [weight])]);
}

#[apply(differentiable!)]
fn softmax_background(out: &mut Outputs, #[guard] pix_to_face: Int, nearest: Float, ranges: DepthRanges) {
    let [_, zfar, rate] = ranges.at(element_index());
    let weight = ((nearest.min(zfar) - zfar) * rate).exp();
    out.store_or("weights", [weight.max(LEAST_BACKGROUND.into())], 1.0);
}

/// `[N, H, W, C + 1]`: the layers of `colors [N, H, W, K, C]` and the background, each weighed by its
/// chance of covering the pixel and by its depth. Alpha is that of [`sigmoid_alpha_blend`].
pub fn softmax_rgb_blend<A: Data>(
    colors: &A,
    fragments: &Fragments<A>,
    cameras: &Cameras<A>,
    params: &BlendParams<A>,
) -> Result<A> {
    let (images, ids, shape) = (fragments.batch_size(), &fragments.pix_to_face, fragments.shape_with(1));
    let background = params.background(images, channels_of(colors, fragments)?)?;
    let (nearest, first_ids) = (fragments.zbuf().narrow(3, 0, 1)?, ids.narrow(3, 0, 1)?);
    let planes = Planes::around(&nearest, params, cameras)?;
    let ranges = planes.args(shape[1] * shape[2]);

    let args = SoftmaxWeightsArgs {
        fragments: soft_fragments(fragments, params)?,
        zbuf: fragments.zbuf(),
        ranges,
        nearest: &nearest,
    };
    let [weights, totals] = args.call(ids.device(), ids.len()).run_all([ids.shape(), &shape])?;
    let args = SoftmaxBackgroundArgs { pix_to_face: &first_ids, nearest: &nearest, ranges };
    let behind = args.call(ids.device(), first_ids.len()).run(&shape)?;
    let sums = sum_layers(ids, &weights, LayerValues::OfFragments(colors))?;
    A::concat(&[&normalize(&sums, &totals, &behind, &background)?, &soft_alpha(fragments, params)?], 3)
}

/// The mean colour, from weighted `sums [N, H, W, C]`, their `totals` and the background's weight.
pub(in crate::render) fn normalize<A: Data>(
    sums: &A,
    totals: &A,
    behind: &A,
    background: &Background<A>,
) -> Result<A> {
    sums.add(&behind.mul(&background.spread(&sums.location()?)?)?)?.div(&totals.add(behind)?)
}

#[apply(differentiable!)]
fn cover_chances(out: &mut Outputs, fragments: SoftFragments) {
    out.store("chances", [sigmoid(fragments.log_odds())]);
}

/// Each layer takes its chance out of what the nearer ones have left of 1.
#[apply(differentiable!)]
fn soft_depth_shares(
    out: &mut Outputs,
    #[guard] pix_to_face: Int,
    chances: Float,
    taken: Float,
    zbuf: Float,
    #[uniform] layers: Int,
) {
    let pixel = element_index() / layers;
    let share = (taken + chances).min(1.0.into()) - taken.min(1.0.into());
    out.accumulate("sums", &[(pixel, [share * zbuf])]);
    out.accumulate("totals", &[(pixel, [share])]);
}

/// `[N, H, W, 1]`: the expected depth, with the far plane for what no layer takes.
pub(in crate::render) fn soft_depth<A: Data>(
    fragments: &Fragments<A>,
    cameras: &Cameras<A>,
    params: &BlendParams<A>,
) -> Result<A> {
    let (ids, shape) = (&fragments.pix_to_face, fragments.shape_with(1));
    let zfar = Planes::new(params, cameras, fragments.batch_size())?.planes[1].on(ids.device())?;
    let args = CoverChancesArgs { fragments: soft_fragments(fragments, params)? };
    let chances = args.call(ids.device(), ids.len()).run(ids.shape())?;
    let args = SoftDepthSharesArgs {
        pix_to_face: ids,
        chances: &chances,
        taken: &running(Running::Sum, &chances)?,
        zbuf: fragments.zbuf(),
        layers: fragments.faces_per_pixel(),
    };
    let [sums, totals] = args.call(ids.device(), ids.len()).run_all([&shape; 2])?;
    sums.add(&totals.affine(-1.0, 1.0)?.mul(&zfar.reshape(&[zfar.shape().iter().product(), 1, 1, 1])?)?)
}
