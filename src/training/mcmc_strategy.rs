//! Gaussian splatting as Markov chain Monte Carlo (Kheradmand et al., 2024).

use std::ops::Range;

use super::parameters::{Parameters, Splat};
use super::schedule::Schedule;
use crate::array::forward_only;
use crate::device::host;
use crate::error::ensure;
use crate::formula::{Float, Outputs};
use crate::math::{Real, Vector3};
use crate::structures::{logit_of, opacity_of};
use crate::transforms::Quaternion;
use crate::{Array, Data, Device, Gaussians, Result, Rng};

/// A splat with no more opacity is dead, and is moved.
const DEAD_OPACITY: f32 = 0.005;
/// The number of splats grows by one in this many at a time.
const SPLATS_PER_NEW_ONE: usize = 20;
/// More splats in one place are dimmed as this many would be.
const MAX_SHARERS: usize = 51;
/// How sharply the noise fades as a splat's opacity rises past that of a dead one.
const NOISE_SHARPNESS: f32 = 100.0;

/// Adds noise with a splat's own covariance to its mean. Only splats that are nearly dead get much of it.
#[apply(forward_only!)]
fn jostle_means(
    out: &mut Outputs,
    mean: [Float; 3],
    log_scale: [Float; 3],
    quaternion: [Float; 4],
    logit: Float,
    noise: [Float; 3],
    #[uniform] strength: Float,
) {
    let sigmoid = |value: Float| ((-value).exp() + 1.0).recip();
    let weight = strength * sigmoid((-sigmoid(logit) + DEAD_OPACITY) * NOISE_SHARPNESS);
    let rotation = Quaternion::from(quaternion).to_matrix();
    let axes = [0, 1, 2]
        .map(|axis| Vector3::from([0, 3, 6].map(|row| rotation[row + axis])) * log_scale[axis].exp());
    let step = Vector3::blend(axes, axes.map(|axis| axis.dot(noise.into()) * weight));
    out.store("new_mean", (Vector3::from(mean) + step).to_array());
}

/// The MCMC strategy, with gsplat's defaults. Dead splats are moved onto live ones, more are added in the same way up to a
/// budget, and faint ones wander. A small penalty on opacity and size lets useless splats die.
///
/// gsplat's numbers suit a scene of scale 1. Here the noise and the penalty measure sizes in units of the scene's scale, so
/// they suit any scene.
#[derive(Clone, Debug)]
pub struct McmcStrategy {
    schedule: Schedule,
    max_gaussians: usize,
    noise: f32,
    opacity_penalty: f32,
    scale_penalty: f32,
}

impl Default for McmcStrategy {
    fn default() -> Self {
        Self {
            schedule: Schedule { steps: 500..25_000, every: 100 },
            max_gaussians: 1_000_000,
            noise: 5e5,
            opacity_penalty: 0.01,
            scale_penalty: 0.01,
        }
    }
}

impl McmcStrategy {
    /// Changes the splats after each multiple of `every` steps within `steps`. The defaults are 500 to 25,000, and 100.
    pub fn with_schedule(self, steps: Range<usize>, every: usize) -> Self {
        Self { schedule: Schedule { steps, every }, ..self }
    }

    /// Sets the budget. Each change adds 5% more splats until it is reached. The default is a million.
    pub fn with_max_gaussians(self, max_gaussians: usize) -> Self {
        Self { max_gaussians, ..self }
    }

    /// Sets the strength of the noise, as a multiple of the learning rate of the means. The default is 5e5.
    pub fn with_noise(self, noise: f32) -> Self {
        Self { noise, ..self }
    }

    /// Sets the weights of the mean opacity and of the mean scale in the loss. Both defaults are 0.01.
    pub fn with_penalties(self, opacity_penalty: f32, scale_penalty: f32) -> Self {
        Self { opacity_penalty, scale_penalty, ..self }
    }

    pub(super) fn ensure_valid(&self) -> Result<()> {
        for (name, value) in [
            ("noise", self.noise),
            ("opacity_penalty", self.opacity_penalty),
            ("scale_penalty", self.scale_penalty),
        ] {
            ensure!((0.0..=f32::MAX).contains(&value), name, "must be finite and at least 0, got {value}");
        }
        self.schedule.ensure_valid()
    }

    pub(super) fn penalty(&self, gaussians: &Gaussians, scene_scale: f32) -> Result<Array> {
        let of_opacities = gaussians.opacities_packed().mean()?.affine(self.opacity_penalty, 0.0)?;
        of_opacities.add_scaled(&gaussians.scales_packed().mean()?, self.scale_penalty / scene_scale)
    }

    /// Returns whether it has added, removed or reordered splats.
    pub(super) fn after_step(
        &self,
        step: usize,
        scene_scale: f32,
        means_rate: f32,
        parameters: &mut Parameters,
        rng: &mut Rng,
    ) -> Result<bool> {
        let is_due = self.schedule.is_due(step);
        if is_due {
            self.relocate_and_grow(parameters, rng)?;
        }

        let (count, device) = (parameters.len(), parameters.means.device());
        let args = JostleMeansArgs {
            mean: &parameters.means,
            log_scale: &parameters.log_scales,
            quaternion: &parameters.quaternions,
            logit: &parameters.logits,
            noise: &rng.normal(&[count, 3], device)?,
            strength: self.noise * means_rate / scene_scale.powi(2),
        };
        parameters.means = args.call(device, count).run(&[count, 3])?.tracked();
        Ok(is_due)
    }

    fn relocate_and_grow(&self, parameters: &mut Parameters, rng: &mut Rng) -> Result<()> {
        let mut splats = parameters.splats()?;
        let count = splats.len();
        splats.retain(|splat| opacity_of(splat.logit) > DEAD_OPACITY);
        // With no live splat, the dead ones have nowhere to go.
        if splats.is_empty() {
            return Ok(());
        }
        let dead = count - splats.len();
        // A splat that dead ones move onto starts afresh in Adam. One that only gains new copies does not.
        for drawn in add_copies(&mut splats, dead, rng)? {
            splats[drawn].is_new = true;
        }
        add_copies(
            &mut splats,
            (count / SPLATS_PER_NEW_ONE).min(self.max_gaussians.saturating_sub(count)),
            rng,
        )?;
        parameters.replace(&splats)
    }
}

/// Adds `count` splats on top of others, which are drawn by opacity. The splats that then share a place are made fainter
/// and smaller, so that together they look as the one did. It returns the indices of those that were drawn.
fn add_copies(splats: &mut Vec<Splat>, count: usize, rng: &mut Rng) -> Result<Vec<usize>> {
    let mut total = 0.0;
    let running_totals = splats.iter().map(|splat| {
        total += f64::from(opacity_of(splat.logit));
        total
    });
    let running_totals = host::collected(splats.len(), running_totals)?;

    let mut copies = host::zeros::<usize>(splats.len())?;
    for &share in rng.uniform::<Array>(&[count], &Device::cpu())?.values::<f32>()?.iter() {
        let drawn = running_totals.partition_point(|&before| before <= f64::from(share) * total);
        copies[drawn.min(splats.len() - 1)] += 1;
    }

    host::reserve(splats, count)?;
    let drawn = host::all_of((0..copies.len()).filter(|&index| copies[index] > 0))?;
    for &index in &drawn {
        splats[index] = shared_by(splats[index], copies[index] + 1);
        splats.extend(std::iter::repeat_n(Splat { is_new: true, ..splats[index] }, copies[index]));
    }
    Ok(drawn)
}

/// The splat of which `sharers` in one place have the peak of `splat`, and its integral along any line through the centre.
fn shared_by(splat: Splat, sharers: usize) -> Splat {
    let (whole, sharers) = (f64::from(opacity_of(splat.logit)), sharers.min(MAX_SHARERS));
    let opacity = 1.0 - (1.0 - whole).powf(1.0 / sharers as f64);

    // By the binomial theorem, their alpha is a sum of powers of one Gaussian. The kth power is √k times narrower.
    let (mut integral, mut term) = (0.0, -1.0);
    for power in 1..=sharers {
        term *= -opacity * (sharers + 1 - power) as f64 / power as f64;
        integral += term / (power as f64).sqrt();
    }
    let log_scale = splat.log_scale.map(|log| log + (whole / integral).ln() as f32);
    let logit = logit_of((opacity as f32).clamp(DEAD_OPACITY, 1.0 - f32::EPSILON));
    Splat { log_scale, logit, ..splat }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sharers_keep_the_peak_and_the_integral() {
        let whole = Splat { source: 0, is_new: false, mean: [0.0; 3], log_scale: [0.3; 3], logit: 2.0 };
        let alpha = |splat: Splat, sharers: usize, x: f32| {
            let one = opacity_of(splat.logit) * (-0.5 * (x / splat.log_scale[0].exp()).powi(2)).exp();
            1.0 - (1.0 - one).powi(sharers as i32)
        };
        let integral = |splat, sharers| {
            (-1000..1000).map(|step| 0.01 * alpha(splat, sharers, 0.01 * step as f32)).sum::<f32>()
        };
        for sharers in [1, 2, 7, MAX_SHARERS] {
            let part = shared_by(whole, sharers);
            assert!((alpha(part, sharers, 0.0) - alpha(whole, 1, 0.0)).abs() < 1e-4);
            assert!((integral(part, sharers) - integral(whole, 1)).abs() < 1e-3);
        }
    }
}
