//! Drawing from a piecewise constant distribution for each ray.

use crate::array::{Array, Call, Data, Running, checked_len, running};
use crate::error::ensure;
use crate::formula::{Float, Int, Recorder, formula};
use crate::math::Real;
use crate::random::uniforms;
use crate::{Result, Rng};

/// The bits of a bin's index that are searched only if there are that many bins.
const WIDE_BITS: [(&str, usize); 2] = [("over_8_bits", 8), ("over_16_bits", 16)];

formula! {
    static INVERT = forward_only("invert_cdf", |f| {
        let (count, bins) = (f.uniform::<Int>("samples"), f.uniform::<Int>("len"));
        let ((row, sample), [random]) = (f.element().div_rem(count), uniforms(f));
        let even = sample.to_float().div_or_zero(count.to_float() - 1.0);
        let (start, is_random) = (row * (bins + 1), f.flag("is_random"));
        let (bin, share) = search(f, start, bins, is_random.select(random, even));
        let edges = f.table::<Float, 1>("edges");
        f.output("drawn", [edges.at(start + bin) + (edges.at(start + bin + 1) - edges.at(start + bin)) * share]);
        f.output("bins", [bin]);
    });
}

/// The bin in which a share of a row's total falls, and how far into it.
fn search(f: &mut Recorder, start: Int, bins: Int, share: Float) -> (Int, Float) {
    let (totals, wide) = (f.table::<Float, 1>("totals"), WIDE_BITS.map(|(name, bits)| (f.flag(name), bits)));
    let wanted = share * totals.at(start + bins);
    let bin = (0..31).rev().fold(Int::from(0), |bin, bit| {
        let further = bin + (1 << bit);
        let moved = (further.less(bins)
            & totals.at(start + further.less(bins).select(further, 0.into())).at_most(wanted))
        .select(further, bin);
        wide.iter().rfind(|(_, bits)| bit >= *bits).map_or(moved, |(is_wide, _)| is_wide.select(moved, bin))
    });
    let (low, high) = (totals.at(start + bin), totals.at(start + bin + 1));
    (bin, (wanted - low).div_or_zero(high - low).clamp(0.0, 1.0))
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

/// `[..., S]` draws from each row of `weights [..., B]`, spread evenly between the edges `bins [..., B + 1]`.
/// Without an `rng`, they are the quantiles from 0 to 1. They have no gradient.
pub fn sample_pdf<A: Data>(
    bins: &A,
    weights: &A,
    options: impl Into<PdfOptions>,
    rng: Option<&mut Rng>,
) -> Result<A> {
    let (PdfOptions { samples, epsilon }, mut shape) = (options.into(), weights.shape());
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
    let (call, _) = draws("weights", &rows.affine(1.0, epsilon)?, samples, rng)?;
    call.constant("edges", &bins.as_array()?).run_all([&shape; 2]).map(|[drawn, _]| drawn)
}

/// `[N, S]` columns of `weights [N, B]`, each as likely as its weight.
pub(super) fn draw_indices(argument: &str, weights: &Array, samples: usize, rng: &mut Rng) -> Result<Array> {
    let ((call, totals), [rows, len]) =
        (draws(argument, weights, samples, Some(rng))?, [0, 1].map(|axis| weights.shape()[axis]));
    let empty = totals.narrow(1, len, 1)?.values::<f32>()?.iter().position(|&total| total == 0.0);
    ensure!(empty.is_none(), argument, "element {} is all zeros", empty.unwrap_or(0));
    call.run_all([&[rows, samples]; 2]).map(|[_, bins]| bins)
}

/// The call, and the running totals that it searches.
fn draws<'a, A: Data>(
    argument: &str,
    weights: &Array,
    samples: usize,
    rng: Option<&mut Rng>,
) -> Result<(Call<'a, A>, Array)> {
    let ([rows, len], device) = ([0, 1].map(|axis| weights.shape()[axis]), weights.device());
    let negatives = weights.clamp(f32::MIN, 0.0)?.sum()?.item()?;
    ensure!(
        weights.first_non_finite()?.is_none() && negatives == 0.0,
        argument,
        "must be finite and at least 0"
    );
    let totals = running(Running::Sum, &Array::concat(&[weights, &Array::zeros(&[rows, 1], device)?], 1)?)?;
    let call =
        INVERT.call(device, checked_len(&[rows, samples], device)?).int("samples", samples).int("len", len);
    let call = WIDE_BITS
        .iter()
        .fold(call, |call, (name, bits)| call.flag(name, len > 1 << bits))
        .constant("totals", &totals);
    Ok((rng.into_iter().fold(call, |call, rng| rng.bind(call).flag("is_random", true)), totals))
}
