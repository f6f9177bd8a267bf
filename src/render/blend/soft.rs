//! Blending every layer by how likely its face is to cover the pixel (Liu et al., 2019).

use std::f32::consts::{LN_10, LOG10_E};

use super::{
    Background, BlendParams, LayerValues, channels_of, ensure_batch, ensure_positive, nearest_colors,
    pixel_of_fragment, sum_layers,
};
use crate::array::{Call, Data, Param, Running, greatest, running};
use crate::error::ensure;
use crate::formula::{Float, Formula, Int, Recorder, formula};
use crate::math::Real;
use crate::render::Fragments;
use crate::{Cameras, Result};

/// The background never weighs less than this, so that no sum of weights is zero.
pub(in crate::render) const LEAST_BACKGROUND: f32 = 1e-10;

/// The log-odds that this fragment's face covers its pixel.
fn log_odds(f: &mut Recorder) -> Float {
    f.guard("pix_to_face");
    let [distance] = f.input::<Float, 1>("dists");
    (-distance * f.uniform::<Float>("sharpness")).clamp(-80.0, 80.0)
}

fn sigmoid(x: Float) -> Float {
    ((-x).exp() + 1.0).recip()
}

/// Starts a formula that calls [`log_odds`] and [`pixel_of_fragment`].
fn over_fragments<'a, A: Data>(
    formula: &'static Formula,
    fragments: &'a Fragments<A>,
    params: &BlendParams<A>,
) -> Result<Call<'a, A>> {
    Ok(formula
        .call(fragments.pix_to_face.device(), fragments.pix_to_face.len())
        .constant("pix_to_face", &fragments.pix_to_face)
        .data("dists", fragments.dists())
        .float("sharpness", params.sharpness()?)
        .int("layers", fragments.faces_per_pixel()))
}

formula! {
    /// The logarithm of the chance that no face covers each pixel.
    static LOG_CLEAR = differentiable("log_clear", |f| {
        let (odds, (pixel, _)) = (log_odds(f), pixel_of_fragment(f));
        let likely = odds.is_positive();
        f.accumulate("sums", &[(pixel, [-(odds.keep_if(likely, 0.0) + (likely.select(-odds, odds).exp() + 1.0).ln())])]);
    });
}

/// `[N, H, W, 1]`: the chance that some face covers each pixel.
pub(in crate::render) fn soft_alpha<A: Data>(fragments: &Fragments<A>, params: &BlendParams<A>) -> Result<A> {
    over_fragments(&LOG_CLEAR, fragments, params)?.run(&fragments.shape_with(1))?.exp()?.affine(-1.0, 1.0)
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

formula! {
    /// The default far plane if all depths are before it, and otherwise the first tenfold of it beyond twice theirs.
    static FAR_PLANES = forward_only("far_planes", |f| {
        let ([farthest], default) = (f.input::<Float, 1>("farthest"), f.table::<Float, 1>("defaults").at(0.into()));
        let tenfolds = ((farthest.min(1e36.into()) * 2.0 / default).max(1.0.into()).ln() * LOG10_E).floor() + 1.0;
        f.output("zfar", [default * (tenfolds * LN_10).exp().keep_if(default.less(farthest), 1.0)]);
    });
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
            let call =
                FAR_PLANES.call(depths.device(), shape[0]).constant("farthest", &greatest(&depths, 1)?);
            own.planes[1] = Param::data(call.param("defaults", &own.planes[1])?.run(&shape[..1])?);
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

    /// Supplies what [`read`](Planes::read) reads, for images of this many pixels.
    pub(in crate::render) fn bind<'a>(&'a self, call: Call<'a, A>, pixels: usize) -> Result<Call<'a, A>> {
        let [znear, zfar] = &self.planes;
        call.float("gamma", self.gamma)
            .int("pixels_per_image", pixels)
            .param("znear", znear)?
            .param("zfar", zfar)
    }
}

impl Planes<()> {
    /// The near and far planes at a pixel, and the inverse of the depth over which a weight falls by e.
    pub(in crate::render) fn read(f: &mut Recorder, pixel: Int) -> [Float; 3] {
        let image = pixel / f.uniform::<Int>("pixels_per_image");
        let [znear, zfar] = ["znear", "zfar"].map(|name| f.table::<Float, 1>(name).at(image));
        [znear, zfar, ((zfar - znear) * f.uniform::<Float>("gamma")).recip()]
    }
}

formula! {
    /// Weights are relative to the nearest layer, or to the background if that is nearer.
    static SOFTMAX_WEIGHTS = differentiable("softmax_weights", |f| {
        let (odds, (pixel, _), [depth]) = (log_odds(f), pixel_of_fragment(f), f.input::<Float, 1>("zbuf"));
        let ([_, zfar, rate], nearest) = (Planes::read(f, pixel), f.table::<Float, 1>("nearest").at(pixel));
        // Rounding can put a layer a little before the first.
        let weight = sigmoid(odds) * ((nearest.min(zfar) - depth) * rate).min(60.0.into()).exp();
        f.output("weights", [weight]);
        f.accumulate("totals", &[(pixel, [weight])]);
    });
}

formula! {
    static SOFTMAX_BACKGROUND = differentiable("softmax_background", |f| {
        f.guard("pix_to_face");
        let ([nearest], [_, zfar, rate]) = (f.input::<Float, 1>("nearest"), Planes::read(f, f.element()));
        f.output_or("weights", [((nearest.min(zfar) - zfar) * rate).exp().max(LEAST_BACKGROUND.into())], 1.0);
    });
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
    let [weights, totals] = planes
        .bind(over_fragments(&SOFTMAX_WEIGHTS, fragments, params)?, shape[1] * shape[2])?
        .data("zbuf", fragments.zbuf())
        .data("nearest", &nearest)
        .run_all([ids.shape(), &shape])?;
    let behind = planes
        .bind(SOFTMAX_BACKGROUND.call(ids.device(), first_ids.len()), shape[1] * shape[2])?
        .constant("pix_to_face", &first_ids)
        .data("nearest", &nearest)
        .run(&shape)?;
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

formula! {
    static CHANCES = differentiable("cover_chances", |f| {
        let (odds, _) = (log_odds(f), pixel_of_fragment(f));
        f.output("chances", [sigmoid(odds)]);
    });
}

formula! {
    /// Each layer takes its chance out of what the nearer ones have left of 1.
    static DEPTH_SHARES = differentiable("soft_depth_shares", |f| {
        f.guard("pix_to_face");
        let ([[chance], [taken], [depth]], (pixel, _)) = (["chances", "taken", "zbuf"].map(|name| f.input::<Float, 1>(name)), pixel_of_fragment(f));
        let share = (taken + chance).min(1.0.into()) - taken.min(1.0.into());
        f.accumulate("sums", &[(pixel, [share * depth])]);
        f.accumulate("totals", &[(pixel, [share])]);
    });
}

/// `[N, H, W, 1]`: the expected depth, with the far plane for what no layer takes.
pub(in crate::render) fn soft_depth<A: Data>(
    fragments: &Fragments<A>,
    cameras: &Cameras<A>,
    params: &BlendParams<A>,
) -> Result<A> {
    let (ids, shape) = (&fragments.pix_to_face, fragments.shape_with(1));
    let zfar = Planes::new(params, cameras, fragments.batch_size())?.planes[1].on(ids.device())?;
    let chances = over_fragments(&CHANCES, fragments, params)?.run(ids.shape())?;
    let [sums, totals] = DEPTH_SHARES
        .call(ids.device(), ids.len())
        .constant("pix_to_face", ids)
        .int("layers", fragments.faces_per_pixel())
        .data("chances", &chances)
        .data("taken", &running(Running::Sum, &chances)?)
        .data("zbuf", fragments.zbuf())
        .run_all([&shape; 2])?;
    sums.add(&totals.affine(-1.0, 1.0)?.mul(&zfar.reshape(&[zfar.shape().iter().product(), 1, 1, 1])?)?)
}
