//! Showing the nearest layer, what shows through it, or the background.

use super::{Background, BlendParams, LayerValues, channels_of, nearest_colors, over_weights, sum_layers};
use crate::array::{Array, Data, argument_group, axes, differentiable, ensure_shape};
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::render::fragments::{Fragments, coverage_of};
use crate::{Cameras, Result};

/// What each pixel shows: its own `C` values, or those of its image's background.
#[apply(argument_group!)]
struct PixelOrBackground<const C: usize> {
    ids: Int,
    values: [Float; C],
    #[param]
    background: Table<Float, C>,
    #[uniform]
    pixels_per_image: Int,
    #[uniform]
    has_background_per_image: Bool,
}

impl<const C: usize> PixelOrBackground<C> {
    /// This pixel's values, and an alpha that is 0 where they are the background's and 1 elsewhere.
    fn get(self) -> ([Float; C], Float) {
        let image = element_index() / self.pixels_per_image;
        let background = self.background.row(self.has_background_per_image.select(image, 0.into()));
        let is_empty = self.ids.less(0);
        let shown = std::array::from_fn(|at| is_empty.select(background[at], self.values[at]));
        (shown, Float::from(0.0).keep_if(is_empty, 1.0))
    }
}

fn pixel_args<'a, A: Data, const C: usize>(
    ids: &'a Array,
    values: &'a A,
    background: &'a Background<A>,
) -> PixelOrBackgroundArgs<'a, A, C> {
    PixelOrBackgroundArgs {
        ids,
        values,
        background: &background.color,
        pixels_per_image: ids.shape()[1] * ids.shape()[2],
        has_background_per_image: background.count > 1,
    }
}

/// The whole of [`hard_rgb_blend`] for three channels, in one launch.
#[apply(differentiable!)]
fn hard_blend(out: &mut Outputs, cover: PixelOrBackground<3>) {
    let ([red, green, blue], alpha) = cover.get();
    out.store("rgba", [red, green, blue, alpha]);
}

#[apply(differentiable!)]
fn hard_depths(out: &mut Outputs, cover: PixelOrBackground<1>) {
    out.store("depth", cover.get().0);
}

/// Lays the nearest layer of `colors [N, H, W, K, C]` over the background.
///
/// The result is `[N, H, W, C + 1]`. Its last channel is alpha, which is 1 where a face covers the pixel's centre and 0
/// elsewhere. [`Shader`](crate::Shader) has an example.
///
/// # Errors
///
/// Fails if the shape of `colors` does not match the fragments, or if the background colour does not have C channels
/// and a batch size of 1 or N.
pub fn hard_rgb_blend<A: Data>(colors: &A, fragments: &Fragments<A>, params: &BlendParams<A>) -> Result<A> {
    let background = params.background(fragments.batch_size(), channels_of(colors, fragments)?)?;
    let ids = fragments.pix_to_face.narrow(3, 0, 1)?;
    let colors = nearest_colors(colors)?;
    if background.channels == 3 {
        let args = HardBlendArgs { cover: pixel_args(&ids, &colors, &background) };
        return args.call(ids.device(), ids.len()).run(&[&ids.shape()[..3], &[4]].concat());
    }
    let (colors, alpha) = over_background(&colors, &ids, &background)?;
    A::concat(&[&colors, &alpha], 3)
}

/// Lays the layers of `colors [N, H, W, K, C]` over each other and over the background, by their
/// `opacities [N, H, W, K]`, such as [`Fragments::sample_opacities`] gives.
///
/// The result is `[N, H, W, C + 1]`. Its last channel is alpha, the fraction of the background that is hidden.
///
/// ```
/// use ferro3d::hard_rgba_blend;
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let rasterizer = MeshRasterizer::new(RasterizationSettings::new(8).with_faces_per_pixel(2));
/// let fragments = rasterizer.rasterize(&ico_sphere(1, &device)?, &Cameras::orbit(3.0, 0.0, 0.0, &device)?)?;
/// let black = Array::zeros(&[1, 8, 8, 2, 3], &device)?;
/// let opacities = Array::full(&[1, 8, 8, 2], 0.5, &device)?;
/// let image = hard_rgba_blend(&black, &opacities, &fragments, &BlendParams::default())?;
///
/// // The front and the back of the sphere each hide half of the white that is behind them.
/// let [red, .., alpha] = image.to_rows::<f32, 4>()?[4 * 8 + 4];
/// assert!((red - 0.25).abs() < 1e-5 && (alpha - 0.75).abs() < 1e-5);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails as [`hard_rgb_blend`] does, and if the shape of `opacities` does not match the fragments.
pub fn hard_rgba_blend<A: Data>(
    colors: &A,
    opacities: &A,
    fragments: &Fragments<A>,
    params: &BlendParams<A>,
) -> Result<A> {
    let background = params.background(fragments.batch_size(), channels_of(colors, fragments)?)?;
    let ids = &fragments.pix_to_face;
    let [n, h, w, k] = [0, 1, 2, 3].map(|axis| ids.shape()[axis]);
    ensure_shape("opacities", opacities, axes![n, h, w, k])?;

    let weights = over_weights(ids, &opacities.mul(&coverage_of(ids)?)?)?;
    let alpha = weights.sum_axis(3)?.reshape(&[n, h, w, 1])?;
    let behind = alpha.affine(-1.0, 1.0)?.mul(&background.broadcastable(ids.device())?)?;
    let colors = sum_layers(ids, &weights, LayerValues::OfFragments(colors))?.add(&behind)?;
    A::concat(&[&colors, &alpha], 3)
}

/// Replaces `colors [N, H, W, C]` by the background where `ids [N, H, W, 1]` is -1. Also returns alpha, which is 0
/// there and 1 elsewhere.
pub(in crate::render) fn over_background<A: Data>(
    colors: &A,
    ids: &Array,
    background: &Background<A>,
) -> Result<(A, A)> {
    let alpha: A = coverage_of(ids)?;
    let behind = alpha.affine(-1.0, 1.0)?.mul(&background.broadcastable(ids.device())?)?;
    Ok((colors.mul(&alpha)?.add(&behind)?, alpha))
}

/// The depth of each pixel's nearest fragment, or that of the far plane if it has none, as `[N, H, W, 1]`.
pub(in crate::render) fn hard_depth<A: Data>(fragments: &Fragments<A>, cameras: &Cameras<A>) -> Result<A> {
    fragments.ensure_batch("cameras", cameras.len())?;
    let nearest = fragments.nearest()?;
    let [_, zfar] = cameras.lens().planes_or_default();
    let background = Background { color: zfar, count: cameras.len(), channels: 1 };
    let ids = &nearest.pix_to_face;
    HardDepthsArgs { cover: pixel_args(ids, nearest.zbuf(), &background) }
        .call(ids.device(), ids.len())
        .run(nearest.shape())
}
