//! The adaptive density control of Kerbl et al. (2023).

use std::ops::Range;

use glam::{Quat, Vec3, Vec4};

use super::parameters::{Parameters, Splat};
use super::schedule::Schedule;
use super::statistics::Statistics;
use crate::device::host;
use crate::error::ensure;
use crate::structures::opacity_of;
use crate::{Array, Device, Result, Rng};

/// A splat up to this size, in units of the scene's scale, is copied. A larger one is split.
const MAX_COPIED_SIZE: f32 = 0.01;
/// The two parts of a splat that is split are this many times smaller.
const SHRINKING: f32 = 1.6;
/// Fainter splats are removed.
const MIN_OPACITY: f32 = 0.005;
/// After the first reset, larger splats are removed.
const MAX_SIZE: f32 = 0.1;
/// A reset lowers all opacities to this. Splats that the pictures need recover, and the others are removed.
const RESET_OPACITY: f32 = 0.01;

/// The strategy of the original paper, with gsplat's defaults. A splat whose position in the image has a large gradient is
/// copied if it is small, and otherwise split in two. Faint and huge splats are removed.
#[derive(Clone, Debug)]
pub struct DefaultStrategy {
    schedule: Schedule,
    steps_per_reset: usize,
    threshold: Option<f32>,
    uses_absolute_gradients: bool,
    max_gaussians: usize,
}

impl Default for DefaultStrategy {
    fn default() -> Self {
        Self {
            schedule: Schedule { steps: 500..15_000, every: 100 },
            steps_per_reset: 3000,
            threshold: None,
            uses_absolute_gradients: false,
            max_gaussians: usize::MAX,
        }
    }
}

impl DefaultStrategy {
    /// Changes the splats after each multiple of `every` steps within `steps`. The defaults are 500 to 15,000, and 100.
    pub fn with_schedule(self, steps: Range<usize>, every: usize) -> Self {
        Self { schedule: Schedule { steps, every }, ..self }
    }

    /// Sets the steps after which opacities are lowered to 0.01, until the schedule ends. The default is 3,000.
    pub fn with_steps_per_reset(self, steps_per_reset: usize) -> Self {
        Self { steps_per_reset, ..self }
    }

    /// Sets the [screen gradient](crate::GaussianTrainer::screen_gradients) above which a splat is copied or split. The
    /// default is 2e-4, or 6e-4 for absolute gradients.
    pub fn with_threshold(self, threshold: f32) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// Sets whether to judge by absolute gradients, which also find large splats whose pixels' gradients cancel.
    pub fn with_absolute_gradients(self, uses_absolute_gradients: bool) -> Self {
        Self { uses_absolute_gradients, ..self }
    }

    /// Stops adding splats at this number. Those with the largest gradients come first. By default there is no limit.
    pub fn with_max_gaussians(self, max_gaussians: usize) -> Self {
        Self { max_gaussians, ..self }
    }

    pub(super) fn ensure_valid(&self) -> Result<()> {
        ensure!(self.steps_per_reset > 0, "steps_per_reset", "must be above 0");
        ensure!(self.threshold.is_none_or(|threshold| threshold >= 0.0), "threshold", "must be at least 0");
        self.schedule.ensure_valid()
    }

    /// Returns whether it has added, removed or reordered splats.
    pub(super) fn after_step(
        &self,
        step: usize,
        scene_scale: f32,
        parameters: &mut Parameters,
        statistics: &Statistics,
        rng: &mut Rng,
    ) -> Result<bool> {
        let is_due = self.schedule.is_due(step);
        if is_due {
            let mut splats = self.grown(parameters, statistics, scene_scale, rng)?;
            let max_size = if step > self.steps_per_reset { MAX_SIZE * scene_scale } else { f32::MAX };
            splats.retain(|splat| opacity_of(splat.logit) >= MIN_OPACITY && extent_of(splat) <= max_size);
            parameters.replace(&splats)?;
        }
        let resets = Schedule { steps: 0..self.schedule.steps.end, every: self.steps_per_reset };
        if resets.is_due(step) {
            parameters.cap_opacities(RESET_OPACITY)?;
        }
        Ok(is_due)
    }

    /// The splats after copying and splitting.
    fn grown(
        &self,
        parameters: &Parameters,
        statistics: &Statistics,
        scene_scale: f32,
        rng: &mut Rng,
    ) -> Result<Vec<Splat>> {
        let mut splats = parameters.splats()?;
        let gradients = statistics.means()?.to_rows::<f32, 2>()?;
        let gradient = |splat: usize| gradients[splat][usize::from(self.uses_absolute_gradients)];
        let threshold = self.threshold.unwrap_or(if self.uses_absolute_gradients { 6e-4 } else { 2e-4 });

        let mut chosen = host::all_of((0..splats.len()).filter(|&splat| gradient(splat) > threshold))?;
        chosen.sort_by(|&a, &b| gradient(b).total_cmp(&gradient(a)));
        chosen.truncate(self.max_gaussians.saturating_sub(splats.len()));

        let quaternions = parameters.quaternions.to_rows::<f32, 4>()?;
        let noise = rng.normal::<Array>(&[2 * chosen.len(), 3], &Device::cpu())?.to_rows::<f32, 3>()?;
        host::reserve(&mut splats, chosen.len())?;
        for (&index, noise) in chosen.iter().zip(noise.as_chunks::<2>().0) {
            let parent = Splat { is_new: true, ..splats[index] };
            if extent_of(&parent) <= MAX_COPIED_SIZE * scene_scale {
                splats.push(parent);
                continue;
            }
            let [first, second] = noise.map(|noise| part_of(parent, quaternions[index], noise));
            splats[index] = first;
            splats.push(second);
        }
        Ok(splats)
    }
}

/// A splat's greatest standard deviation.
fn extent_of(splat: &Splat) -> f32 {
    Vec3::from(splat.log_scale).max_element().exp()
}

/// A smaller splat at a point that is drawn from `parent`, given standard normal `noise`.
fn part_of(parent: Splat, [w, x, y, z]: [f32; 4], noise: [f32; 3]) -> Splat {
    let rotation = Quat::from_vec4(Vec4::new(x, y, z, w).normalize_or(Vec4::W));
    let offset = rotation * (Vec3::from(parent.log_scale).exp() * Vec3::from(noise));
    Splat {
        mean: (Vec3::from(parent.mean) + offset).to_array(),
        log_scale: parent.log_scale.map(|log| log - SHRINKING.ln()),
        ..parent
    }
}
