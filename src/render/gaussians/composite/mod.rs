//! Blends ellipses into images, from front to back.
//!
//! The splats are sorted into a list for each tile of the images, and a kernel then blends four channels at a time. Only
//! those lists and the images are kept for the backward pass, which blends again. Formulas do the rest.

mod blend;
mod cpu;
mod gpu;

use std::array;
use std::sync::Arc;

pub(super) use blend::MIN_ALPHA;

use super::{ScreenGaussians, are_sound};
use crate::array::{Array, Data, Op, checked_len, differentiable, forward_only};
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::structures::Ragged;
use crate::{ImageSize, Result};

/// The channels that one pass blends.
const CHANNELS: usize = 4;
/// The floats in a splat's row: x and y, the conic, the opacity, its colour, and two that only have gradients.
const SPLAT_LEN: usize = 12;
/// The position of the colour in a splat's row.
const COLOR: usize = 6;
/// The position of the two absolute gradients in a row of gradients or of moments.
const ABSOLUTE: usize = COLOR + CHANNELS;

/// Gathers what the kernels read of a splat into one row. A splat with unsound geometry gets an opacity of 0, and an
/// unsound channel becomes 0.
#[apply(differentiable!)]
fn pack_splats<const C: usize>(
    out: &mut Outputs,
    mean: [Float; 2],
    conic: [Float; 3],
    opacity: Float,
    #[optional] color: [Float; C],
    #[optional] probe: [Float; 4],
    #[constant] depth: Float,
) {
    let probe = probe.map(|value| (value - value.detach()).keep_if(are_sound(&[value]), 0.0));
    let geometry = [mean[0] + probe[0], mean[1] + probe[1], conic[0], conic[1], conic[2], opacity];
    let is_sound = are_sound(&geometry) & are_sound(&[depth]);

    let mut row = [Float::from(0.0); SPLAT_LEN];
    row[..COLOR].copy_from_slice(&geometry.map(|value| value.keep_if(is_sound, 0.0)));
    row[COLOR..COLOR + C].copy_from_slice(&color.map(|value| value.keep_if(are_sound(&[value]), 0.0)));
    row[ABSOLUTE..].copy_from_slice(&probe[2..]);
    out.store("splat", row);
}

/// The first and the last pixel that a splat can reach, as `[x, y, x, y]`, and a key whose order as an unsigned number is
/// that of the depths. A splat that reaches no pixel has its last before its first.
#[apply(forward_only!)]
fn bound_splats(
    out: &mut Outputs,
    splat: [Float; SPLAT_LEN],
    depth_bits: Int,
    #[uniform] width: Float,
    #[uniform] height: Float,
) {
    let [x, y, a, b, c, opacity, ..] = splat;
    // The two small terms widen the box by more than rounding could narrow it.
    let max_falloff = (opacity / MIN_ALPHA).max(1.0.into()).ln() + 1e-3;
    let determinant = a * c * (1.0 - 4.0 * f32::EPSILON) - b * b;
    let is_ellipse = determinant.is_positive() & a.is_positive();

    let span = |center: Float, across: Float, side: Float| {
        let radius = (max_falloff * 2.0 * across / determinant).sqrt().keep_if(is_ellipse, f32::MAX);
        let first = -(-center + radius + 0.5).floor();
        let last = (center + radius - 0.5).floor();
        (first.max(0.0.into()), last.min(side - 1.0))
    };
    let ((left, right), (top, bottom)) = (span(x, c, width), span(y, a, height));
    let is_seen = Float::from(MIN_ALPHA).at_most(opacity) & left.at_most(right) & top.at_most(bottom);
    let bounds = [(left, 0.0), (top, 0.0), (right, -1.0), (bottom, -1.0)];
    out.store("bounds", bounds.map(|(pixel, unseen)| pixel.keep_if(is_seen, unseen).to_int()));

    // Negative floats are ordered backward by their bits. The two zeros get one key.
    let is_negative = depth_bits.less(0) & !depth_bits.equals(i32::MIN);
    let magnitude = depth_bits.equals(i32::MIN).select(0.into(), depth_bits);
    out.store("keys", [is_negative.select(depth_bits ^ -1, magnitude ^ i32::MIN)]);
}

/// Adds the background to one pass's sums, and gives alpha.
#[apply(differentiable!)]
fn finish_splats<const C: usize>(
    out: &mut Outputs,
    sums: [Float; CHANNELS],
    transmittance: Float,
    #[optional] background: Table<Float, C>,
    #[uniform] image_len: Int,
) {
    let background = background.row(element_index() / image_len);
    out.store::<_, C>(
        "colors",
        array::from_fn(|channel| sums[channel] + transmittance * background[channel]),
    );
    out.store("alpha", [-transmittance + 1.0]);
}

/// The first `behind` of each pixel, as [`blend::Blend::falloff_gradient`] takes it.
#[apply(forward_only!)]
fn total_influence(
    out: &mut Outputs,
    sums: [Float; CHANNELS],
    transmittance: Float,
    sums_grad: [Float; CHANNELS],
    #[optional] transmittance_grad: Float,
) {
    let terms = (0..CHANNELS).map(|channel| sums[channel] * sums_grad[channel]);
    out.store("behind", [terms.fold(transmittance * transmittance_grad, |total, term| total + term)]);
}

/// The gradient of a splat's row, from the *moments* that the kernels sum over its pixels. With `g` as the gradient of the
/// falloff, the first six are the sums of `g` times `dx`, `dy`, `dx²`, `dx dy`, `dy²` and 1. The rest are gradients already.
#[apply(forward_only!)]
fn gradients_of_moments(out: &mut Outputs, splat: [Float; SPLAT_LEN], moments: [Float; SPLAT_LEN]) {
    let [_, _, a, b, c, opacity, ..] = splat;
    let [x, y, xx, xy, yy, total, ..] = moments;
    let mut gradients = moments;
    gradients[..COLOR].copy_from_slice(&[
        a * x + b * y,
        b * x + c * y,
        xx * 0.5,
        xy,
        yy * 0.5,
        -total.div_or_zero(opacity),
    ]);
    out.store("gradients", gradients);
}

/// The colours `[N, H, W, C]` and the alphas `[N, H, W]`. The caller has checked the shapes of `colors [M, C]` and of
/// `background`, which is `[N, C]` or `[1, C]`.
pub(super) fn composite<A: Data>(
    splats: &ScreenGaussians<A>,
    colors: &A,
    background: Option<&A>,
    size: ImageSize,
) -> Result<(A, A)> {
    let (device, count, channels) = (&splats.device, splats.layout.total(), colors.shape()[1]);
    let shape = [splats.layout.len(), size.height, size.width];
    let pixels = checked_len(&[&shape[..], &[CHANNELS]].concat(), device)? / CHANNELS;
    let depths = splats.depths.as_array()?;

    let mut lists = None;
    let mut passes = Vec::new();
    // Even without channels, one pass is needed for alpha.
    for first in (0..channels.max(1)).step_by(CHANNELS) {
        let len = CHANNELS.min(channels - first);
        let part = |data: &A| data.narrow(1, first, len);
        let [color, background] =
            [Some(colors), background].map(|data| data.filter(|_| len > 0).map(part).transpose());
        let (color, background, len) = (color?, background?, len.max(1));

        let ScreenGaussians { means: mean, conics: conic, opacities: opacity, probe, .. } = splats;
        let args = PackSplatsArgs {
            mean,
            conic,
            opacity,
            color: color.as_ref(),
            probe: probe.as_ref(),
            depth: &depths,
        };
        let rows: A = args.call(len, device, count).run(&[count, SPLAT_LEN])?;

        let pass = Pass::run(&rows.as_array()?, &depths, &splats.layout, size, lists.take())?;
        lists = Some(Arc::clone(&pass.lists));
        let op = Composite { pass, wants_absolute: probe.is_some() };
        let outputs = A::apply(Box::new(op), &[&rows])?;

        let (sums, transmittance) = (&outputs[0], &outputs[1]);
        let args = FinishSplatsArgs {
            sums,
            transmittance,
            background: background.as_ref(),
            image_len: size.width * size.height,
        };
        passes.push(args.call(len, device, pixels).run_all([&[&shape[..], &[len]].concat(), &shape])?);
    }
    let colors = A::concat(&Vec::from_iter(passes.iter().map(|[colors, _]| colors)), 3)?;
    let [_, alphas] = passes.swap_remove(0);
    Ok((colors.narrow(3, 0, channels)?, alphas))
}

/// The images, and where the splats are in them. It is all that sorting needs.
struct Layout<'a> {
    /// The splats of each image.
    splats: &'a Ragged,
    size: ImageSize,
    /// The two results of [`bound_splats`].
    bounds: Array,
    keys: Array,
}

/// The splats of each tile, from front to back.
enum Lists {
    Cpu(cpu::Lists),
    Gpu(gpu::Lists),
}

/// The gradients of one pass's pixels.
struct PixelGradients<'a> {
    /// `[N, H, W, 4]`.
    sums: &'a Array,
    /// `[N, H, W]`, from [`total_influence`].
    behind: &'a Array,
    /// Whether to sum absolute gradients too. Otherwise a back end may leave them as zeros.
    wants_absolute: bool,
}

/// The result of blending four channels.
struct Pass {
    lists: Arc<Lists>,
    /// `[N, H, W, 4]`.
    sums: Array,
    /// `[N, H, W]`.
    transmittance: Array,
}

impl Pass {
    /// Blends `rows`. The `lists` of an earlier pass over the same splats spare this one the sorting.
    fn run(
        rows: &Array,
        depths: &Array,
        splats: &Ragged,
        size: ImageSize,
        lists: Option<Arc<Lists>>,
    ) -> Result<Self> {
        let (device, count) = (rows.device(), splats.total());
        let Some(lists) = lists else {
            let (width, height) = (size.width as f32, size.height as f32);
            let args = BoundSplatsArgs { splat: rows, depth_bits: &depths.bits(), width, height };
            let [bounds, keys] = args.call(device, count).run_all([&[count, 4], &[count]])?;
            let layout = Layout { splats, size, bounds, keys };
            let (lists, [sums, transmittance]) = match device.gpu() {
                Some(gpu) => {
                    let lists = gpu::Lists::new(gpu, &layout)?;
                    let images = lists.blend(rows)?;
                    (Lists::Gpu(lists), images)
                }
                None => cpu::Lists::sort_and_blend(&layout, rows)
                    .map(|(lists, images)| (Lists::Cpu(lists), images))?,
            };
            return Ok(Self { lists: Arc::new(lists), sums, transmittance });
        };

        let [sums, transmittance] = match &*lists {
            Lists::Cpu(lists) => lists.blend(rows)?,
            Lists::Gpu(lists) => lists.blend(rows)?,
        };
        Ok(Self { lists, sums, transmittance })
    }
}

/// The op from the splats' rows to one pass's sums and transmittance. Its forward pass has already run.
struct Composite {
    pass: Pass,
    wants_absolute: bool,
}

impl Op for Composite {
    fn forward(&self, _: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![self.pass.sums.clone(), self.pass.transmittance.clone()])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let Pass { lists, sums, transmittance } = &self.pass;
        let (rows, device) = (&inputs[0], sums.device());
        let sums_grad = &grads[0].clone().map_or_else(|| Array::zeros(sums.shape(), device), Ok)?;
        let args =
            TotalInfluenceArgs { sums, transmittance, sums_grad, transmittance_grad: grads[1].as_ref() };
        let behind = &args.call(device, transmittance.len()).run(transmittance.shape())?;

        let pixels = PixelGradients { sums: sums_grad, behind, wants_absolute: self.wants_absolute };
        let moments = &match &**lists {
            Lists::Cpu(lists) => lists.moments(rows, &pixels)?,
            Lists::Gpu(lists) => lists.moments(rows, &pixels)?,
        };
        let args = GradientsOfMomentsArgs { splat: rows, moments };
        Ok(vec![Some(args.call(device, rows.shape()[0]).run(rows.shape())?)])
    }
}

/// A batch of images, cut into square tiles that are numbered image by image and row by row.
#[derive(Clone, Copy)]
struct Grid {
    images: usize,
    size: ImageSize,
    /// The tiles across and down one image.
    columns: usize,
    rows: usize,
}

impl Grid {
    fn new(layout: &Layout<'_>, tile_side: usize) -> Self {
        let (images, size) = (layout.splats.len(), layout.size);
        Self { images, size, columns: size.width.div_ceil(tile_side), rows: size.height.div_ceil(tile_side) }
    }

    fn tiles(&self) -> usize {
        self.images * self.rows * self.columns
    }

    /// The shapes of a pass's sums and of its transmittance.
    fn shapes(&self) -> ([usize; 4], [usize; 3]) {
        let ImageSize { width, height } = self.size;
        ([self.images, height, width, CHANNELS], [self.images, height, width])
    }
}
