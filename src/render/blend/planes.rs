//! The near and far planes of soft blending.

use std::f32::consts::{LN_10, LOG10_E};

use super::{BlendParams, ensure_positive};
use crate::array::{Array, Data, Param, argument_group, forward_only, greatest};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table};
use crate::math::Real;
use crate::render::views::ensure_batch;
use crate::{Cameras, Result};

/// Bounds the depth that the default far plane moves out for, so that the plane stays finite.
const MAX_DEPTH: f32 = 1e36;

/// The near and far planes that normalize depths for the softmax, and its temperature gamma.
pub(in crate::render) struct Planes<A> {
    znear: Param<A>,
    pub(super) zfar: Param<A>,
    gamma: f32,
}

/// Each image's far plane, given its `farthest` depth. It is the default one, unless that depth lies beyond it. The
/// default is then multiplied by the least power of ten that puts it beyond twice the depth. So a default of 100 stays
/// for a depth of 80, becomes 1,000 for 300, and 10,000 for 700.
#[apply(forward_only!)]
fn far_planes(out: &mut Outputs, #[constant] farthest: Float, #[param] defaults: Table<Float, 1>) {
    let default = defaults.at(0.into());
    let least_factor = (farthest.min(MAX_DEPTH.into()) * 2.0 / default).max(1.0.into());
    // Formulas have only the natural logarithm and exponential, so the base is changed to ten and back.
    let exponent = (least_factor.ln() * LOG10_E).floor() + 1.0;
    let factor = (exponent * LN_10).exp();
    out.store("zfar", [default * factor.keep_if(default.less(farthest), 1.0)]);
}

impl<A: Data> Planes<A> {
    /// The planes for blending fragments at `depths [N, H, W, K]`.
    ///
    /// If neither `params` nor the lens has planes, the far one moves out beyond each image's depths. The background
    /// lies at that plane, and would otherwise hide a large scene, such as one in millimetres. The plane moves by
    /// powers of ten, so a small change of the depths leaves it in place and it needs no gradient.
    pub(in crate::render) fn around(
        depths: &Array,
        params: &BlendParams<A>,
        cameras: &Cameras<A>,
    ) -> Result<Self> {
        let shape = depths.shape();
        let mut result = Self::new(params, cameras, shape[0])?;
        if params.planes.is_none() && cameras.lens().znear().is_none() {
            let depths = depths.view(&[shape[0], shape[1..].iter().product()]);
            let args = FarPlanesArgs { farthest: &greatest(&depths, 1)?, defaults: &result.zfar };
            result.zfar = Param::data(args.call(depths.device(), shape[0]).run(&shape[..1])?);
        }
        Ok(result)
    }

    /// The checked planes of `params`, or else those of the cameras.
    pub(super) fn new(params: &BlendParams<A>, cameras: &Cameras<A>, images: usize) -> Result<Self> {
        ensure_positive("gamma", params.gamma)?;
        ensure_batch("cameras", cameras.len(), images)?;
        let [znear, zfar] = params.planes.clone().unwrap_or_else(|| cameras.lens().planes_or_default());
        for (name, plane) in [("znear", &znear), ("zfar", &zfar)] {
            ensure_batch(name, plane.batch_size(name, &[])?, images)?;
        }
        ensure!(znear.is_below(&zfar), "znear", "must be below zfar");
        Ok(Self { znear, zfar, gamma: params.gamma })
    }

    pub(in crate::render) fn args(&self, pixels_per_image: usize) -> DepthRangesArgs<'_, A> {
        DepthRangesArgs { znear: &self.znear, zfar: &self.zfar, gamma: self.gamma, pixels_per_image }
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
    pub(super) pixels_per_image: Int,
}

impl DepthRanges {
    /// The near and far planes at a pixel, and the falloff: how much a weight's exponent drops per unit of depth.
    pub(in crate::render) fn at(self, pixel: Int) -> [Float; 3] {
        let image = pixel / self.pixels_per_image;
        let [znear, zfar] = [self.znear, self.zfar].map(|plane| plane.at(image));
        [znear, zfar, ((zfar - znear) * self.gamma).recip()]
    }
}
