//! The settings of training.

use super::default_strategy::DefaultStrategy;
use super::mcmc_strategy::McmcStrategy;
use super::parameters::Rates;
use crate::Result;
use crate::error::ensure;
use crate::structures::MAX_DEGREE;

/// The share of its first value that the rate of the means decays to.
const LAST_MEANS_RATE: f32 = 0.01;

/// How a [`GaussianTrainer`](crate::GaussianTrainer) adds, moves and removes splats.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum GaussianStrategy {
    /// The splats that it starts with are all that there are.
    Fixed,
    /// Splats are added where their gradients in the image are large.
    Default(DefaultStrategy),
    /// Faint splats are moved onto solid ones, up to a fixed budget.
    Mcmc(McmcStrategy),
}

impl From<DefaultStrategy> for GaussianStrategy {
    fn from(strategy: DefaultStrategy) -> Self {
        Self::Default(strategy)
    }
}

impl From<McmcStrategy> for GaussianStrategy {
    fn from(strategy: McmcStrategy) -> Self {
        Self::Mcmc(strategy)
    }
}

/// The options of a [`GaussianTrainer`](crate::GaussianTrainer). The defaults are gsplat's, for 30,000 steps. A number
/// converts to them, as the scene's scale.
#[derive(Clone, Debug)]
pub struct GaussianTrainingOptions {
    pub(super) scene_scale: f32,
    pub(super) strategy: GaussianStrategy,
    pub(super) degree: usize,
    pub(super) steps_per_degree: usize,
    pub(super) is_antialiased: bool,
    pub(super) rates: Rates,
    pub(super) seed: u64,
    means_rate: f32,
    steps: usize,
}

impl From<f32> for GaussianTrainingOptions {
    fn from(scene_scale: f32) -> Self {
        Self::new(scene_scale)
    }
}

impl GaussianTrainingOptions {
    /// The options for a scene of this size, which sets how fast means move and which splats count as large. gsplat takes
    /// 1.1 times the greatest distance of a camera from the cameras' mean.
    pub fn new(scene_scale: f32) -> Self {
        Self {
            scene_scale,
            strategy: DefaultStrategy::default().into(),
            degree: MAX_DEGREE,
            steps_per_degree: 1000,
            is_antialiased: false,
            rates: Rates { log_scales: 5e-3, quaternions: 1e-3, logits: 5e-2, colors: 2.5e-3 },
            seed: 0,
            means_rate: 1.6e-4,
            steps: 30_000,
        }
    }

    /// Sets the strategy. The default is [`DefaultStrategy`].
    pub fn with_strategy(self, strategy: impl Into<GaussianStrategy>) -> Self {
        Self { strategy: strategy.into(), ..self }
    }

    /// Sets the steps over which the rate of the means decays to a hundredth. A strategy has a schedule of its own.
    pub fn with_steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// Sets the degree of the spherical harmonics of splats that start [from points](crate::GaussianTrainer::from_points).
    /// The default is 3.
    pub fn with_degree(self, degree: usize) -> Self {
        Self { degree, ..self }
    }

    /// Sets the steps after which one more degree is used. The default is 1,000.
    pub fn with_steps_per_degree(self, steps_per_degree: usize) -> Self {
        Self { steps_per_degree, ..self }
    }

    /// Sets whether splats that start from points are [antialiased](crate::Gaussians::with_antialiasing).
    pub fn with_antialiasing(self, is_antialiased: bool) -> Self {
        Self { is_antialiased, ..self }
    }

    /// Sets the first learning rate of the means, in units of the scene's scale. The default is 1.6e-4.
    pub fn with_means_rate(self, means_rate: f32) -> Self {
        Self { means_rate, ..self }
    }

    /// Sets the learning rates of the logarithms of the scales, and of the quaternions. The defaults are 5e-3 and 1e-3.
    pub fn with_shape_rates(self, log_scales: f32, quaternions: f32) -> Self {
        Self { rates: Rates { log_scales, quaternions, ..self.rates }, ..self }
    }

    /// Sets the learning rate of the logits of the opacities. The default is 5e-2.
    pub fn with_opacity_rate(self, logits: f32) -> Self {
        Self { rates: Rates { logits, ..self.rates }, ..self }
    }

    /// Sets the learning rate of plain colours, or of the coefficients of degree 0. The other coefficients get a twentieth
    /// of it. The default is 2.5e-3.
    pub fn with_color_rate(self, colors: f32) -> Self {
        Self { rates: Rates { colors, ..self.rates }, ..self }
    }

    /// Sets the seed of the strategy's random choices. The default is 0.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The learning rate of the means after this many steps.
    pub(super) fn means_rate(&self, steps_done: usize) -> f32 {
        self.means_rate
            * self.scene_scale
            * LAST_MEANS_RATE.powf((steps_done as f32 / self.steps as f32).min(1.0))
    }

    pub(super) fn ensure_valid(&self) -> Result<()> {
        let Self { scene_scale, degree, .. } = *self;
        ensure!(
            scene_scale > 0.0 && scene_scale.is_finite(),
            "scene_scale",
            "must be finite and above 0, got {scene_scale}"
        );
        ensure!(degree <= MAX_DEGREE, "degree", "must be at most {MAX_DEGREE}, got {degree}");
        ensure!(self.steps > 0, "steps", "must be above 0");
        ensure!(self.steps_per_degree > 0, "steps_per_degree", "must be above 0");
        for (name, rate) in [
            ("means_rate", self.means_rate),
            ("shape_rates", self.rates.log_scales),
            ("shape_rates", self.rates.quaternions),
            ("opacity_rate", self.rates.logits),
            ("color_rate", self.rates.colors),
        ] {
            ensure!((0.0..=f32::MAX).contains(&rate), name, "must be finite and at least 0, got {rate}");
        }
        match &self.strategy {
            GaussianStrategy::Fixed => Ok(()),
            GaussianStrategy::Default(strategy) => strategy.ensure_valid(),
            GaussianStrategy::Mcmc(strategy) => strategy.ensure_valid(),
        }
    }
}
