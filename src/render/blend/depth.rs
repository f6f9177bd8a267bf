//! The expected depth of a pixel whose faces each cover it with some probability.

use super::soft::{SoftFragments, soft_fragments};
use super::{BlendParams, Planes};
use crate::array::{Data, differentiable};
use crate::formula::{Float, Int, Outputs, element_index};
use crate::math::Real;
use crate::primitives::{Running, running};
use crate::render::Fragments;
use crate::{Cameras, Result};

/// The probability that each fragment's face covers its pixel.
#[apply(differentiable!)]
fn cover_chances(out: &mut Outputs, fragments: SoftFragments) {
    out.store("chances", [fragments.coverage()]);
}

/// Weights each layer's depth by its probability of coverage, cut short so that a pixel's weights add up to at most 1.
/// `taken` is the sum of the `chances` of the nearer layers.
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

/// The expected depth of each pixel, as `[N, H, W, 1]`. The far plane gets the weight that no layer takes.
pub(in crate::render) fn soft_depth<A: Data>(
    fragments: &Fragments<A>,
    cameras: &Cameras<A>,
    params: &BlendParams<A>,
) -> Result<A> {
    let ids = &fragments.pix_to_face;
    let shape = fragments.shape_with(1);
    let zfar = Planes::new(params, cameras, fragments.batch_size())?.zfar.on(ids.device())?;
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

    let far_weights = totals.affine(-1.0, 1.0)?;
    let zfar = zfar.reshape(&[zfar.shape().iter().product(), 1, 1, 1])?;
    sums.add(&far_weights.mul(&zfar)?)
}
