//! From the densities and features along rays to pixels.

use crate::array::{Data, checked_len, differentiable};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::primitives::{Running, running};
use crate::{Error, Result};

/// Sums the light that the steps of each ray emit. A step's light is dimmed by the transmittance `lag` steps before it.
///
/// There is one element for each step of each channel of each ray. Steps vary fastest, so that neighbouring elements
/// add to the same output value.
#[apply(differentiable!)]
fn emit_along_rays(
    out: &mut Outputs,
    densities: Table<Float, 1>,
    transmittance: Table<Float, 1>,
    features: Table<Float, 1>,
    #[uniform] steps: Int,
    #[uniform] channels: Int,
    #[uniform] lag: Int,
) {
    let (value, step) = element_index().div_rem(steps);
    let (ray, channel) = value.div_rem(channels);
    let here = ray * steps + step;
    let earlier = ray * steps + step.less(lag).select(0.into(), step - lag);
    let emitted = densities.at(here) * transmittance.at(earlier) * features.at(here * channels + channel);
    out.accumulate("colors", &[(value, [emitted])]);
}

/// Integrates densities and features along rays. A density is the fraction of light that one step stops, and is clamped
/// from 0 to 1.
///
/// ```
/// use ferro3d::{Array, Device, Raymarcher};
///
/// // One ray has two steps, and each stops half of the light.
/// let densities = Array::full(&[1, 2, 1], 0.5, &Device::cpu())?;
/// let opacity = Raymarcher::absorption_only().march(&densities, None)?;
/// assert_eq!(opacity.to_vec::<f32>()?, [0.75]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Raymarcher {
    /// `None` if nothing is emitted.
    surface_thickness: Option<usize>,
}

impl Raymarcher {
    /// A marcher that returns each ray's features and then its opacity. Each step's features are weighted by its
    /// density times the transmittance of the steps before it.
    pub fn emission_absorption() -> Self {
        Self { surface_thickness: Some(1) }
    }

    /// Lets a step dim only those that are at least this many steps behind it. The default is 1. Without emission it
    /// has no effect.
    pub fn with_surface_thickness(self, surface_thickness: usize) -> Self {
        Self { surface_thickness: self.surface_thickness.and(Some(surface_thickness)) }
    }

    /// A marcher that returns only each ray's opacity.
    pub fn absorption_only() -> Self {
        Self { surface_thickness: None }
    }

    /// Integrates `densities [..., S, 1]` and `features [..., S, C]` over their S steps. The result is `[..., C + 1]`
    /// with the opacity last, or `[..., 1]` for absorption only.
    ///
    /// # Errors
    ///
    /// Fails if `densities` has another shape or no steps. With emission, it also fails if `features` is missing or
    /// does not match, or if the surface thickness is 0.
    pub fn march<A: Data>(&self, densities: &A, features: Option<&A>) -> Result<A> {
        let shape = densities.shape();
        let [rays @ .., steps @ (1..), 1] = &shape[..] else {
            return Err(Error::invalid(
                "densities",
                format_args!("expected shape [..., S, 1], got {shape:?}"),
            ));
        };
        let steps = *steps;
        let axis = rays.len();

        // The running product leaves out each step itself, so it is the light that reaches that step.
        let densities = &densities.clamp(0.0, 1.0)?;
        let step_transmittance = densities.reshape(&shape[..=axis])?.affine(-1.0, 1.0)?;
        let transmittance = running(Running::Product, &step_transmittance)?;
        let last_step = |values: &A| values.narrow(axis, steps - 1, 1);
        let ray_transmittance = last_step(&transmittance)?.mul(&last_step(&step_transmittance)?)?;
        let opacities = ray_transmittance.affine(-1.0, 1.0)?;

        let Some(thickness) = self.surface_thickness else { return Ok(opacities) };
        ensure!(thickness > 0, "surface_thickness", "must be at least 1");

        let features = features.ok_or_else(|| Error::invalid("features", "are needed for emission"))?;
        let given = features.shape();
        let device = densities.location()?;
        ensure!(
            given.len() == shape.len() && given[..=axis] == shape[..=axis],
            "features",
            "shape {given:?} does not match the densities' {shape:?}"
        );
        let args = EmitAlongRaysArgs {
            densities,
            transmittance: &transmittance,
            features,
            steps,
            channels: given[axis + 1],
            lag: (thickness - 1).min(steps),
        };
        let colors =
            args.call(&device, checked_len(&given, &device)?).run(&[rays, &given[axis + 1..]].concat())?;
        A::concat(&[&colors, &opacities], axis)
    }
}
