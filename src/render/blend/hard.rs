//! Showing the nearest layer, or the background where there is none.

use super::{Background, BlendParams, channels_of, nearest_colors};
use crate::array::{Array, Call, Data};
use crate::formula::{Float, Formula, Int, Recorder, formula};
use crate::math::Real;
use crate::render::Fragments;
use crate::{Cameras, Result};

/// This pixel's `values` if something covers it and its image's `background` if not, and which it is.
fn cover<const C: usize>(f: &mut Recorder) -> ([Float; C], Float) {
    let ([id], values) = (f.input::<Int, 1>("ids"), f.input::<Float, C>("values"));
    let image = f.element() / f.uniform::<Int>("pixels_per_image");
    let background = f.table::<Float, C>("background").row(f.flag("per_image").select(image, 0.into()));
    let empty = id.less(0);
    (std::array::from_fn(|at| empty.select(background[at], values[at])), Float::from(0.0).keep_if(empty, 1.0))
}

formula! {
    static HARD_BLEND = differentiable("hard_blend", |f| {
        let ([red, green, blue], alpha) = cover(f);
        f.output("rgba", [red, green, blue, alpha]);
    });
}

formula! {
    static HARD_DEPTH = differentiable("hard_depth", |f| {
        let (depth, _) = cover::<1>(f);
        f.output("depth", depth);
    });
}

formula! {
    static COVERAGE = forward_only("coverage", |f| {
        f.guard("ids");
        f.output("alpha", [Float::from(1.0)]);
    });
}

/// Starts a formula that calls [`cover`].
fn call<'a, A: Data>(
    formula: &'static Formula,
    ids: &Array,
    values: &'a A,
    background: &'a Background<A>,
) -> Result<Call<'a, A>> {
    formula
        .call(ids.device(), ids.len())
        .constant("ids", ids)
        .data("values", values)
        .int("pixels_per_image", ids.shape()[1] * ids.shape()[2])
        .flag("per_image", background.count > 1)
        .param("background", &background.color)
}

/// `[N, H, W, C + 1]`: the nearest layer of `colors [N, H, W, K, C]` over the background, and then
/// alpha, which is 1 where a face covers the pixel's centre and 0 elsewhere.
pub fn hard_rgb_blend<A: Data>(colors: &A, fragments: &Fragments<A>, params: &BlendParams<A>) -> Result<A> {
    let background = params.background(fragments.batch_size(), channels_of(colors, fragments)?)?;
    let (ids, colors) = (fragments.pix_to_face.narrow(3, 0, 1)?, nearest_colors(colors)?);
    if background.channels == 3 {
        return call(&HARD_BLEND, &ids, &colors, &background)?.run(&[&ids.shape()[..3], &[4]].concat());
    }
    let (colors, alpha) = over_background(&colors, &ids, &background)?;
    A::concat(&[&colors, &alpha], 3)
}

/// `colors [N, H, W, C]` with the background where `ids [N, H, W, 1]` is -1, and 1 where it is not.
pub(in crate::render) fn over_background<A: Data>(
    colors: &A,
    ids: &Array,
    background: &Background<A>,
) -> Result<(A, A)> {
    let alpha: A = COVERAGE.call(ids.device(), ids.len()).constant("ids", ids).run(ids.shape())?;
    let behind = alpha.affine(-1.0, 1.0)?.mul(&background.spread(ids.device())?)?;
    Ok((colors.mul(&alpha)?.add(&behind)?, alpha))
}

/// `[N, H, W, 1]`: the nearest depth, or that of the far plane.
pub(in crate::render) fn hard_depth<A: Data>(fragments: &Fragments<A>, cameras: &Cameras<A>) -> Result<A> {
    fragments.ensure_batch("cameras", cameras.len())?;
    let (nearest, [_, zfar]) = (fragments.nearest()?, cameras.lens().planes_or_default());
    let background = Background { color: zfar, count: cameras.len(), channels: 1 };
    call(&HARD_DEPTH, &nearest.pix_to_face, nearest.zbuf(), &background)?.run(nearest.shape())
}
