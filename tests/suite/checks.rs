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
/// An output that jumps or bends within `step`, as a pixel does when an edge crosses it, has no
/// derivative there and gets no weight. Most must be smooth.
pub fn check_gradient(input: &Array, step: f32, function: impl Fn(&Array) -> Result<Array>) -> Outcome {
    let (rng, device) = (&mut seeded(7), input.device());
    let variable = input.tracked();
    let output = function(&variable)?;
    let center = output.to_vec::<f32>()?;
    for _ in 0..3 {
        let direction = random(rng, input.shape(), -step, step, device)?;
        let (ahead, behind) = (
            function(&input.add(&direction)?)?.to_vec::<f32>()?,
            function(&input.sub(&direction)?)?.to_vec::<f32>()?,
        );
        let is_smooth = |at: usize| {
            (ahead[at] + behind[at] - 2.0 * center[at]).abs()
                <= 0.03 * (ahead[at] - behind[at]).abs() + 1e-6 * center[at].abs()
        };
        let moved = || (0..center.len()).filter(|&at| ahead[at] != behind[at]);
        assert!(
            2 * moved().filter(|&at| is_smooth(at)).count() > moved().count(),
            "too few outputs change smoothly"
        );

        let weights: Vec<f32> =
            (0..center.len()).map(|at| if is_smooth(at) { between(rng, -1.0, 1.0) } else { 0.0 }).collect();
        let terms = || (0..center.len()).map(|at| f64::from(weights[at] * (ahead[at] - behind[at])) / 2.0);
        let (want, size) = (terms().sum::<f64>(), terms().map(|term| term * term).sum::<f64>().sqrt());
        let loss = output.mul(&Array::from_slice(&weights, output.shape(), device)?)?.sum()?;
        let got = f64::from(loss.backward()?.of(&variable)?.mul(&direction)?.sum()?.item()?);
        assert!(
            (got - want).abs() <= 0.02 * size,
            "the slope is {got}, and differences give {want} (of size {size})"
        );
    }
    Ok(())
}
