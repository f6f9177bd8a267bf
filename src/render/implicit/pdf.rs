//! Drawing from a piecewise constant distribution for each ray.

use crate::array::{Array, Data, checked_len, forward_only};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::primitives::{Running, running};
use crate::random::RandomKey;
use crate::{Result, Rng};

/// The binary search is unrolled over the bits of a bin's index, in three tiers. The tiers that start at these bits are
/// switched on only if there are enough bins to need them.
const WIDE_BITS: [usize; 2] = [8, 16];

/// Inverse transform sampling: finds where a row's cumulative distribution reaches a random value or a quantile.
///
/// Each row of `totals` holds the `len + 1` running totals of its weights, from 0 to their sum.
#[apply(forward_only!)]
fn invert_cdf(
    out: &mut Outputs,
    #[constant] totals: Table<Float, 1>,
    #[optional] edges: Table<Float, 1>,
    #[optional] quantiles: Table<Float, 1>,
    #[uniform] has_quantiles: Bool,
    #[uniform] samples: Int,
    #[uniform] len: Int,
    #[uniform] key: RandomKey,
    #[uniform] is_random: Bool,
    #[uniform] is_wide: [Bool; 2],
) {
    let (row, sample) = element_index().div_rem(samples);
    let [random] = key.uniforms();
    let evenly_spaced = sample.to_float().div_or_zero(samples.to_float() - 1.0);
    let quantile = has_quantiles.select(quantiles.at(element_index()), evenly_spaced);
    let start = row * (len + 1);
    let wanted = is_random.select(random, quantile) * totals.at(start + len);

    // A binary search, from the highest bit down, finds the last bin that starts at or before the wanted total.
    let mut bin = Int::from(0);
    for bit in (0..31).rev() {
        let further = bin + (1 << bit);
        let exists = further.less(len);
        let starts_before = totals.at(start + exists.select(further, 0.into())).at_most(wanted);
        let moved = (exists & starts_before).select(further, bin);
        bin = match WIDE_BITS.iter().rposition(|&first_bit| bit >= first_bit) {
            Some(tier) => is_wide[tier].select(moved, bin),
            None => moved,
        };
    }

    // The distribution is uniform within the bin.
    let ends = [start + bin, start + bin + 1];
    let [low, high] = ends.map(|end| totals.at(end));
    let fraction = (wanted - low).div_or_zero(high - low).clamp(0.0, 1.0);
    let [left, right] = ends.map(|end| edges.at(end));
    out.store("drawn", [left + (right - left) * fraction]);
    out.store("bins", [bin]);
}

/// The options of [`sample_pdf`]. A number converts to them, as the number of samples.
#[derive(Clone, Copy, Debug)]
pub struct PdfOptions {
    samples: usize,
    epsilon: f32,
}

impl From<usize> for PdfOptions {
    fn from(samples: usize) -> Self {
        Self { samples, epsilon: 1e-5 }
    }
}

impl PdfOptions {
    /// Sets what is added to each weight. The default is 1e-5.
    pub fn with_epsilon(self, epsilon: f32) -> Self {
        Self { epsilon, ..self }
    }
}

/// Draws S samples from the histogram in each row of `weights [..., B]`, whose bins have the edges `bins [..., B + 1]`.
/// This is the hierarchical sampling of NeRF.
///
/// The result is `[..., S]`, and has no gradient. Without an `rng`, it holds evenly spaced quantiles from 0 to 1.
///
/// ```
/// use ferro3d::{Array, Device, sample_pdf};
///
/// let device = Device::cpu();
/// let edges = Array::from_rows(&[[0.0, 1.0, 2.0]], &device)?;
/// let weights = Array::from_rows(&[[0.0, 1.0]], &device)?;
/// let quantiles = sample_pdf(&edges, &weights, 3, None)?.to_vec::<f32>()?;
/// assert!((quantiles[1] - 1.5).abs() < 1e-3);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if `bins` does not have one more column than `weights`, if epsilon is negative or not finite, or if a weight
/// plus epsilon is.
pub fn sample_pdf<A: Data>(
    bins: &A,
    weights: &A,
    options: impl Into<PdfOptions>,
    rng: Option<&mut Rng>,
) -> Result<A> {
    sample_bins(bins, weights, options.into(), rng.map_or(Quantiles::Even, Quantiles::Random))
}

/// As [`sample_pdf`], but it finds where each row's distribution reaches the given `quantiles [..., S]`, which run from
/// 0 to 1. `epsilon` is added to each weight. It is the step of that op that follows the drawing of random numbers.
///
/// # Errors
///
/// Fails as [`sample_pdf`] does, and if `quantiles` does not have a row for each row of `weights`.
pub fn sample_pdf_at<A: Data>(bins: &A, weights: &A, quantiles: &A, epsilon: f32) -> Result<A> {
    let (mut rows, theirs) = (quantiles.shape(), weights.shape());
    let samples = rows.pop().unwrap_or(0);
    let fits = theirs.split_last().is_some_and(|(_, theirs)| theirs == rows) && !quantiles.shape().is_empty();
    ensure!(fits, "quantiles", "shape {:?} does not have the rows of weights {theirs:?}", quantiles.shape());
    sample_bins(bins, weights, PdfOptions { samples, epsilon }, Quantiles::Given(quantiles))
}

/// Where a distribution is sampled.
enum Quantiles<'a, A> {
    Even,
    Random(&'a mut Rng),
    Given(&'a A),
}

fn sample_bins<A: Data>(
    bins: &A,
    weights: &A,
    options: PdfOptions,
    quantiles: Quantiles<'_, A>,
) -> Result<A> {
    let PdfOptions { samples, epsilon } = options;
    let mut shape = weights.shape();
    let len = shape.pop().unwrap_or(0);
    ensure!(
        len > 0 && bins.shape() == [&shape[..], &[len + 1]].concat(),
        "bins",
        "shape {:?} does not have the edges of weights {:?}",
        bins.shape(),
        weights.shape()
    );
    ensure!(epsilon >= 0.0 && epsilon.is_finite(), "epsilon", "must be finite and at least 0, got {epsilon}");

    let rows = weights.as_array()?.view(&[shape.iter().product(), len]);
    shape.push(samples);
    let totals = checked_totals("weights", &rows.affine(1.0, epsilon)?)?;
    let [drawn, _] = draw(&totals, Some(bins), &shape, quantiles)?;
    Ok(drawn)
}

/// Draws `[N, S]` column indices from the rows of `weights [N, B]`, each with a probability in proportion to its
/// weight.
pub(super) fn draw_indices(argument: &str, weights: &Array, samples: usize, rng: &mut Rng) -> Result<Array> {
    let [rows, len] = [0, 1].map(|axis| weights.shape()[axis]);
    let totals = checked_totals(argument, weights)?;
    let empty = totals.narrow(1, len, 1)?.values::<f32>()?.iter().position(|&total| total == 0.0);
    ensure!(empty.is_none(), argument, "element {} is all zeros", empty.unwrap_or(0));
    let [_, bins] = draw(&totals, None, &[rows, samples], Quantiles::Random(rng))?;
    Ok(bins)
}

/// Checks `weights [N, B]`, and returns their running totals `[N, B + 1]`, which start at 0.
fn checked_totals(argument: &str, weights: &Array) -> Result<Array> {
    let negatives = weights.clamp(f32::MIN, 0.0)?.sum()?.item()?;
    ensure!(
        weights.first_non_finite()?.is_none() && negatives == 0.0,
        argument,
        "must be finite and at least 0"
    );
    let zeros = Array::zeros(&[weights.shape()[0], 1], weights.device())?;
    running(Running::Sum, &Array::concat(&[weights, &zeros], 1)?)
}

/// Returns samples between the `edges`, and the indices of the bins that they fall in. Both have `shape [..., S]`.
fn draw<A: Data>(
    totals: &Array,
    edges: Option<&A>,
    shape: &[usize],
    quantiles: Quantiles<'_, A>,
) -> Result<[A; 2]> {
    let (rng, quantiles) = match quantiles {
        Quantiles::Even => (None, None),
        Quantiles::Random(rng) => (Some(rng), None),
        Quantiles::Given(values) => (None, Some(values)),
    };
    let len = totals.shape()[1] - 1;
    let args = InvertCdfArgs {
        totals,
        edges,
        quantiles,
        has_quantiles: quantiles.is_some(),
        samples: shape[shape.len() - 1],
        len,
        is_random: rng.is_some(),
        key: rng.map_or(0, Rng::next_key),
        is_wide: WIDE_BITS.map(|bits| len > 1 << bits),
    };
    args.call(totals.device(), checked_len(shape, totals.device())?).run_all([shape; 2])
}
