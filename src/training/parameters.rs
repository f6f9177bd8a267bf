//! The variables that are fitted, with their optimizer.

use std::collections::BTreeMap;

use crate::device::host;
use crate::structures::logit_of;
use crate::{Adam, Array, Data, Error, Gaussians, Gradients, Result};

/// Adam's epsilon. Gradients of single splats are tiny, and must not be drowned by it.
const EPSILON: f32 = 1e-15;
/// The higher harmonics learn this many times more slowly than the first.
const SLOWDOWN_OF_REST: f32 = 20.0;
/// Opacities are kept this far from 0 and 1, where the logit is infinite.
const OPACITY_MARGIN: f32 = 1e-6;

/// The names of the variables in a saved state, in the order in which Adam gets them.
const NAMES: [&str; 6] = [
    "gaussians.means",
    "gaussians.log_scales",
    "gaussians.quaternions",
    "gaussians.logits",
    "gaussians.base_colors",
    "gaussians.rest_colors",
];
/// The position of the logits among the variables.
const LOGITS: usize = 3;

/// The learning rates that stay the same throughout.
#[derive(Clone, Debug)]
pub(super) struct Rates {
    pub(super) log_scales: f32,
    pub(super) quaternions: f32,
    pub(super) logits: f32,
    pub(super) colors: f32,
}

#[derive(Clone, Debug)]
pub(super) struct Parameters {
    pub(super) means: Array,
    pub(super) log_scales: Array,
    pub(super) quaternions: Array,
    pub(super) logits: Array,
    /// `[P, 1, 3]` coefficients of degree 0, or `[P, C]` plain channels.
    base_colors: Array,
    /// `[P, K - 1, 3]` other coefficients, or `[P, 0]`.
    rest_colors: Array,
    pub(super) is_antialiased: bool,
    adam: Adam,
}

/// The geometry of one splat, on the host.
#[derive(Clone, Copy)]
pub(super) struct Splat {
    /// The splat that it takes its rotation and its colours from.
    pub(super) source: usize,
    /// Whether its moments in Adam start from zero. Otherwise it keeps those of its source.
    pub(super) is_new: bool,
    pub(super) mean: [f32; 3],
    pub(super) log_scale: [f32; 3],
    pub(super) logit: f32,
}

impl Parameters {
    pub(super) fn new(gaussians: &Gaussians) -> Result<Self> {
        let opacities = gaussians.opacities_packed().clamp(OPACITY_MARGIN, 1.0 - OPACITY_MARGIN)?;
        let colors = gaussians.colors_packed();
        let base_len = if gaussians.degree().is_some() { 1 } else { colors.shape()[1] };
        let variables = [
            gaussians.means_packed().clone(),
            gaussians.scales_packed().abs()?.clamp(f32::MIN_POSITIVE, f32::MAX)?.log()?,
            gaussians.quaternions_packed().clone(),
            opacities.div(&opacities.affine(-1.0, 1.0)?)?.log()?,
            colors.narrow(1, 0, base_len)?,
            colors.narrow(1, base_len, colors.shape()[1] - base_len)?,
        ];
        Ok(Self::assemble(variables, Adam::new(0.0), gaussians.is_antialiased()))
    }

    fn assemble(variables: [Array; 6], adam: Adam, is_antialiased: bool) -> Self {
        let [means, log_scales, quaternions, logits, base_colors, rest_colors] =
            variables.map(|variable| variable.tracked());
        Self {
            means,
            log_scales,
            quaternions,
            logits,
            base_colors,
            rest_colors,
            is_antialiased,
            adam: adam.with_epsilon(EPSILON),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.logits.len()
    }

    /// The splats, with gradients to the variables. Without `uses_rest`, they have only the harmonics of degree 0.
    pub(super) fn gaussians(&self, uses_rest: bool) -> Result<Gaussians> {
        let colors = match uses_rest && self.rest_colors.shape().get(1) != Some(&0) {
            true => Array::concat(&[&self.base_colors, &self.rest_colors], 1)?,
            false => self.base_colors.clone(),
        };
        let gaussians = Gaussians::new(
            &self.means,
            &self.quaternions,
            &self.log_scales.exp()?,
            &self.logits.sigmoid()?,
            &colors,
        )?;
        Ok(gaussians.with_antialiasing(self.is_antialiased))
    }

    pub(super) fn descend(&mut self, gradients: &Gradients, means_rate: f32, rates: &Rates) -> Result<()> {
        let Self { means, log_scales, quaternions, logits, base_colors, rest_colors, adam, .. } = self;
        let rest_rate = rates.colors / SLOWDOWN_OF_REST;
        adam.set_learning_rates(&[
            means_rate,
            rates.log_scales,
            rates.quaternions,
            rates.logits,
            rates.colors,
            rest_rate,
        ]);
        adam.step(&mut [means, log_scales, quaternions, logits, base_colors, rest_colors], gradients)
    }

    /// Every splat, as its own source.
    pub(super) fn splats(&self) -> Result<Vec<Splat>> {
        let (means, log_scales, logits) =
            (self.means.to_rows()?, self.log_scales.to_rows()?, self.logits.values()?);
        let splat = |source: usize| Splat {
            source,
            is_new: false,
            mean: means[source],
            log_scale: log_scales[source],
            logit: logits[source],
        };
        host::collected(self.len(), (0..self.len()).map(splat))
    }

    /// Makes these the splats.
    pub(super) fn replace(&mut self, splats: &[Splat]) -> Result<()> {
        let device = self.means.device();
        let indices = |index: fn(&Splat) -> i32| {
            Array::from_slice(&host::all_of(splats.iter().map(index))?, &[splats.len()], device)
        };
        let vectors = |vector: fn(&Splat) -> [f32; 3]| {
            Array::from_rows(&host::all_of(splats.iter().map(vector))?, device)
        };
        let sources = indices(|splat| splat.source as i32)?;
        let variables = [
            vectors(|splat| splat.mean)?,
            vectors(|splat| splat.log_scale)?,
            self.quaternions.detach().gather(&sources)?,
            Array::from_slice(
                &host::all_of(splats.iter().map(|splat| splat.logit))?,
                &[splats.len()],
                device,
            )?,
            self.base_colors.detach().gather(&sources)?,
            self.rest_colors.detach().gather(&sources)?,
        ];
        let mut adam = self.adam.clone();
        adam.gather_rows(&indices(|splat| if splat.is_new { -1 } else { splat.source as i32 })?)?;
        *self = Self::assemble(variables, adam, self.is_antialiased);
        Ok(())
    }

    /// Lowers every opacity to at most this one, and resets Adam's moments of the opacities to zero.
    pub(super) fn cap_opacities(&mut self, opacity: f32) -> Result<()> {
        self.logits = self.logits.clamp(f32::MIN, logit_of(opacity))?.tracked();
        self.adam.clear_means(LOGITS)
    }

    pub(super) fn state(&self) -> Result<BTreeMap<String, Array>> {
        let Self { means, log_scales, quaternions, logits, base_colors, rest_colors, .. } = self;
        let variables = [means, log_scales, quaternions, logits, base_colors, rest_colors].map(Array::detach);
        let mut state = self.adam.state()?;
        state.extend(NAMES.map(str::to_owned).into_iter().zip(variables));
        Ok(state)
    }

    pub(super) fn from_state(
        state: &BTreeMap<String, Array>,
        adam: Adam,
        is_antialiased: bool,
    ) -> Result<Self> {
        let variables = NAMES.iter().map(|name| entry(state, name).cloned()).collect::<Result<Vec<_>>>()?;
        let parameters =
            Self::assemble(variables.try_into().expect("there is one for each name"), adam, is_antialiased);
        // Making the splats checks the shapes.
        parameters.gaussians(true)?;
        Ok(parameters)
    }
}

/// One array of a trainer's state.
pub(super) fn entry<'a>(state: &'a BTreeMap<String, Array>, name: &str) -> Result<&'a Array> {
    state.get(name).ok_or_else(|| Error::invalid("state", format_args!("has no {name}")))
}
