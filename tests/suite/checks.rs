//! Random inputs, and the assertions that tests share.

use std::fmt::Debug;

use fastrand::Rng;
use ferro3d::{Array, Data, Device, Result};

use crate::Outcome;

/// A seeded stream. `FERRO3D_SEED` moves every test to other inputs.
pub fn seeded(seed: u64) -> Rng {
    Rng::with_seed(
        seed + 1000 * std::env::var("FERRO3D_SEED").map_or(0, |seed| seed.parse().expect("a number")),
    )
}

pub fn between(rng: &mut Rng, low: f32, high: f32) -> f32 {
    low + rng.f32() * (high - low)
}

pub fn random(rng: &mut Rng, shape: &[usize], low: f32, high: f32, device: &Device) -> Result<Array> {
    let values: Vec<f32> = (0..shape.iter().product()).map(|_| between(rng, low, high)).collect();
    Array::from_slice(&values, shape, device)
}

/// Each value must be within `tolerance * (1 + |want|)`.
#[track_caller]
pub fn assert_close(got: &Array, want: &[f32], tolerance: f32) {
    let got = got.to_vec::<f32>().expect("floats");
    assert_eq!(got.len(), want.len());
    for (at, (got, want)) in got.iter().zip(want).enumerate() {
        assert!((got - want).abs() <= tolerance * (1.0 + want.abs()), "value {at} is {got}, not {want}");
    }
}

#[track_caller]
pub fn assert_finite(array: &Array) {
    assert!(array.to_vec::<f32>().expect("floats").iter().all(|value| value.is_finite()));
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, expected: &str) {
    let message = result.expect_err(expected).to_string();
    assert!(message.contains(expected) && !message.contains('\n'), "{message:?} does not say {expected:?}");
}

/// Compares the gradient of `function` at `input`, under random weights, with central differences.
///
/// An output that jumps or kinks within `step`, as a pixel does when an edge crosses it, has no derivative
/// there and gets no weight. At most one in ten of those that move may do so.
#[track_caller]
pub fn check_gradient(input: &Array, step: f32, function: impl Fn(&Array) -> Result<Array>) -> Outcome {
    const DIRECTIONS: usize = 3;
    let (rng, device) = (&mut seeded(7), input.device());
    let variable = input.tracked();
    let output = function(&variable)?;
    let (mut moving, mut rough) = (0, 0);
    for _ in 0..DIRECTIONS {
        let direction = random(rng, input.shape(), -step, step, device)?;
        let mut samples = vec![[0.0; 5]; output.len()];
        for (place, share) in [-1.0, -0.5, 0.0, 0.5, 1.0].into_iter().enumerate() {
            let values = function(&input.add_scaled(&direction, share)?)?.to_vec::<f32>()?;
            samples.iter_mut().zip(values).for_each(|(samples, value)| samples[place] = value.into());
        }
        let changes =
            Vec::from_iter(samples.iter().map(|&[first, .., last]: &[f64; 5]| (last - first) / 2.0));
        let typical_change = median_of_nonzero(&changes);

        let mut weights = vec![0.0; output.len()];
        for ((weight, samples), change) in weights.iter_mut().zip(samples).zip(&changes) {
            let is_smooth =
                roughness(samples) <= 0.04 * (change.abs() + typical_change) + 1e-6 * samples[2].abs();
            *weight = if is_smooth { between(rng, -1.0, 1.0) } else { 0.0 };
            moving += usize::from(*change != 0.0);
            rough += usize::from(!is_smooth);
        }

        let terms = || weights.iter().zip(&changes).map(|(&weight, change)| f64::from(weight) * change);
        let (want, size) = (terms().sum::<f64>(), terms().map(|term| term * term).sum::<f64>().sqrt());
        let loss = output.mul(&Array::from_slice(&weights, output.shape(), device)?)?.sum()?;
        let got = f64::from(loss.backward()?.of(&variable)?.mul(&direction)?.sum()?.item()?);
        assert!(
            (got - want).abs() <= 0.02 * size,
            "the slope is {got}, and differences give {want} (of size {size})"
        );
    }
    assert!(moving > 0 && 10 * rough <= moving, "{rough} of {moving} outputs do not change smoothly");
    Ok(())
}

/// How far five evenly spaced values are from a parabola: the larger of their third and fourth differences.
fn roughness([a, b, c, d, e]: [f64; 5]) -> f64 {
    let third = e - a - 2.0 * (d - b);
    let fourth = a + e - 4.0 * (b + d) + 6.0 * c;
    third.abs().max(fourth.abs())
}

fn median_of_nonzero(values: &[f64]) -> f64 {
    let mut sizes = Vec::from_iter(values.iter().map(|value| value.abs()).filter(|&size| size > 0.0));
    sizes.sort_by(f64::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
}
