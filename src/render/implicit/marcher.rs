//! From the densities and features along rays to pixels.

use crate::array::{Data, checked_len, differentiable};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::primitives::{Running, running};
use crate::{Error, Result};

/// It has one element for each step of each channel of each ray, so that neighbours add to one value.
/// A step is dimmed by the transmittance `lag` steps before it.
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

/// Sums along rays. A density is the share of light that a step stops, and is held from 0 to 1.
#[derive(Clone, Copy, Debug)]
pub struct Raymarcher {
    /// `None` if nothing is emitted.
    surface_thickness: Option<usize>,
}

impl Raymarcher {
    /// Gives each ray's features, weighted by what each step stops of the light that reaches it, and then its opacity.
    pub fn emission_absorption() -> Self {
        Self { surface_thickness: Some(1) }
    }

    /// Lets a step dim only those at least this far behind it. The default is 1. Without emission it has no effect.
    pub fn with_surface_thickness(self, surface_thickness: usize) -> Self {
        Self { surface_thickness: self.surface_thickness.and(Some(surface_thickness)) }
    }

    /// Gives only each ray's opacity.
    pub fn absorption_only() -> Self {
        Self { surface_thickness: None }
    }

    /// From `densities [..., S, 1]` and `features [..., S, C]` to `[..., C + 1]`, or to `[..., 1]` for absorption only.
    pub fn march<A: Data>(&self, densities: &A, features: Option<&A>) -> Result<A> {
        let shape = densities.shape();
        let [rays @ .., steps @ (1..), 1] = &shape[..] else {
            return Err(Error::invalid(
                "densities",
                format_args!("expected shape [..., S, 1], got {shape:?}"),
            ));
        };
        let (axis, steps) = (rays.len(), *steps);
        let densities = &densities.clamp(0.0, 1.0)?;
        let passes = densities.reshape(&shape[..=axis])?.affine(-1.0, 1.0)?;
        let transmittance = running(Running::Product, &passes)?;
        let opacities = transmittance
            .narrow(axis, steps - 1, 1)?
            .mul(&passes.narrow(axis, steps - 1, 1)?)?
            .affine(-1.0, 1.0)?;
        let Some(thickness) = self.surface_thickness else { return Ok(opacities) };
        ensure!(thickness > 0, "surface_thickness", "must be at least 1");

        let features = features.ok_or_else(|| Error::invalid("features", "are needed for emission"))?;
        let (given, device) = (features.shape(), densities.location()?);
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
