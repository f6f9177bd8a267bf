//! Scores of how well two batches of images agree.

use crate::Result;
use crate::array::{Array, DType, Data, Op, axes, differentiable, ensure_shape, forward_only};
use crate::device::{Buffer, parallel};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;

/// The side of SSIM's Gaussian window, and its standard deviation, in pixels.
const WINDOW: usize = 11;
const SIGMA: f32 = 1.5;
/// The constants that keep SSIM's two quotients stable, for values from 0 to 1.
const LUMINANCE_FLOOR: f32 = 0.01 * 0.01;
const CONTRAST_FLOOR: f32 = 0.03 * 0.03;
/// The approximate number of values that one CPU task blurs.
const VALUES_PER_TASK: usize = 1 << 14;

/// `[N]`: the peak signal-to-noise ratio of each image in decibels, which is `-10 log10` of its mean squared error.
///
/// Both arguments are `[N, H, W, C]`, with values from 0 to 1. Equal images give infinity. It has gradients.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let image = Array::full(&[1, 16, 16, 3], 0.5, &Device::cpu())?;
/// assert!((psnr(&image, &(&image + 0.01)?)?.item()? - 40.0).abs() < 0.01);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the images have another shape or no values, or if they differ in shape or device.
pub fn psnr<A: Data>(images: &A, targets: &A) -> Result<A> {
    ensure_pair(images, targets, 1)?;
    let squares = images.cast(DType::F32)?.sub(targets)?.square()?;
    mean_of_each(&squares)?.log()?.affine(-10.0 / std::f32::consts::LN_10, 0.0)
}

/// `[N]`: the structural similarity of each image (Wang et al., 2004), which is 1 for equal images.
///
/// Both arguments are `[N, H, W, C]`, with values from 0 to 1. The result is the mean over the channels and over every
/// place where a Gaussian window of 11 pixels fits, as in scikit-image with `gaussian_weights`. It has gradients.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let image: Array = Rng::new(0).uniform(&[1, 16, 16, 3], &Device::cpu())?;
/// assert!(ssim(&image, &image)?.item()? > 0.9999);
/// assert!(ssim(&image, &(1.0 - &image)?)?.item()? < 0.0);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the images have another shape or a side below 11, or if they differ in shape or device.
pub fn ssim<A: Data>(images: &A, targets: &A) -> Result<A> {
    let [batch, height, width, channels] = ensure_pair(images, targets, WINDOW)?;
    let device = images.location()?;
    let moments = SsimMomentsArgs { images, targets }
        .call(&device, batch * height * width * channels)
        .run(&[batch, height, width, 4 * channels])?;
    let means = A::apply(Box::new(WindowMeans), &[&moments])?.remove(0);

    let shape = [batch, height - (WINDOW - 1), width - (WINDOW - 1), channels];
    mean_of_each(&SsimOfMeansArgs { means: &means }.call(&device, shape.iter().product()).run(&shape)?)
}

/// One minus the mean of [`ssim`] over the batch, with shape `[]`.
///
/// # Errors
///
/// Fails as [`ssim`] does.
pub fn ssim_loss<A: Data>(images: &A, targets: &A) -> Result<A> {
    ssim(images, targets)?.affine(-1.0, 1.0)?.mean()
}

/// Checks that both are images of one shape, whose sides are at least `least_side`, and returns that shape.
fn ensure_pair<A: Data>(images: &A, targets: &A, least_side: usize) -> Result<[usize; 4]> {
    let shape @ [batch, height, width, channels] = ensure_shape("images", images, axes!["N", "H", "W", "C"])?;
    ensure_shape("targets", targets, axes![batch, height, width, channels])?;
    targets.ensure_on("targets", &images.location()?)?;
    ensure!(
        height.min(width) >= least_side && channels > 0,
        "images",
        "need a channel and sides of at least {least_side}, got shape {shape:?}"
    );
    Ok(shape)
}

/// `[N]`: the mean of each of `images [N, H, W, C]`.
fn mean_of_each<A: Data>(images: &A) -> Result<A> {
    let shape = images.shape();
    let len: usize = shape[1..].iter().product();
    images.reshape(&[shape[0], len])?.summed(1, 1.0 / len as f32)
}

/// The terms whose local means SSIM needs. It uses the two variances only as their sum.
#[apply(differentiable!)]
fn ssim_moments(out: &mut Outputs, images: Float, targets: Float) {
    out.store("moments", [images, targets, images * images + targets * targets, images * targets]);
}

#[apply(differentiable!)]
fn ssim_of_means(out: &mut Outputs, means: [Float; 4]) {
    let [x, y, squares, products] = means;
    let squared_means = x * x + y * y;
    let luminance = (x * y * 2.0 + LUMINANCE_FLOOR) / (squared_means + LUMINANCE_FLOOR);
    let structure = ((products - x * y) * 2.0 + CONTRAST_FLOOR) / (squares - squared_means + CONTRAST_FLOOR);
    out.store("similarities", [luminance * structure]);
}

/// The means of `[N, H, W, C]` under each window that fits. Its gradient is the same blur, over zeros beyond the edges.
struct WindowMeans;

impl Op for WindowMeans {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![blur(&blur(&inputs[0], 1, 0)?, 2, 0)?])
    }

    fn backward(&self, _: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let spread = |grad: &Array| blur(&blur(grad, 2, WINDOW - 1)?, 1, WINDOW - 1);
        Ok(vec![grads[0].as_ref().map(spread).transpose()?])
    }
}

fn window_weights() -> [f32; WINDOW] {
    let bell: [f32; WINDOW] =
        std::array::from_fn(|tap| (-0.5 * ((tap as f32 - (WINDOW / 2) as f32) / SIGMA).powi(2)).exp());
    bell.map(|weight| weight / bell.iter().sum::<f32>())
}

/// Blurs `[outer, len, inner]` along its middle axis, which becomes `new_len` long, after `padding` zeros at each end.
#[apply(forward_only!)]
fn blur_axis(
    out: &mut Outputs,
    values: Table<Float, 1>,
    #[uniform] len: Int,
    #[uniform] new_len: Int,
    #[uniform] inner: Int,
    #[uniform] padding: Int,
) {
    let (line, column) = element_index().div_rem(inner);
    let (outer, position) = line.div_rem(new_len);
    let mut sum = Float::from(0.0);
    for (tap, weight) in (0..).zip(window_weights()) {
        let source = position + tap - padding;
        let is_inside = !source.less(0) & source.less(len);
        sum = sum + values.at((outer * len + source) * inner + column).keep_if(is_inside, 0.0) * weight;
    }
    out.store("blurred", [sum]);
}

/// Convolves `axis` with the window, after `padding` zeros at each of its ends.
fn blur(values: &Array, axis: usize, padding: usize) -> Result<Array> {
    let mut shape = values.shape().to_vec();
    let len = shape[axis];
    let new_len = len + 2 * padding - (WINDOW - 1);
    let inner: usize = shape[axis + 1..].iter().product();
    shape[axis] = new_len;
    let count = shape.iter().product();
    if values.device().gpu().is_some() {
        return BlurAxisArgs { values, len, new_len, inner, padding }
            .call(values.device(), count)
            .run(&shape);
    }

    // On the CPU, each tap adds a shifted run of the input to a run of the output, which needs no index for each value.
    let mut blurred = Buffer::new(values.device(), count)?;
    let blocks = values.host::<f32>().chunks(len * inner).zip(blurred.host_mut().chunks_mut(new_len * inner));
    let mut tasks = Vec::new();
    for (source, block) in blocks {
        tasks.extend(
            (0..)
                .step_by(VALUES_PER_TASK)
                .zip(block.chunks_mut(VALUES_PER_TASK))
                .map(|(start, run)| (source, start, run)),
        );
    }
    let weights = window_weights();
    parallel::map(tasks, |(source, start, run): (&[f32], usize, &mut [u32])| {
        let run: &mut [f32] = bytemuck::cast_slice_mut(run);
        run.fill(0.0);
        for (tap, weight) in weights.into_iter().enumerate() {
            let first = start + tap * inner;
            let sums = run.iter_mut().skip((padding * inner).saturating_sub(first));
            let terms = source.get(first.saturating_sub(padding * inner)..).unwrap_or_default();
            sums.zip(terms).for_each(|(sum, term)| *sum += term * weight);
        }
    });
    Ok(Array::new(blurred, &shape, DType::F32))
}
