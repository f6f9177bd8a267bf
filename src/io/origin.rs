//! Positions that are too far from zero for `f32`, such as those of a survey in map coordinates.

use std::fmt;

use glam::{DVec3, Vec3};

use super::parts::Parts;

/// Floats that are further apart than this share of a model's size may have lost what its file says.
const COARSEST_STEP: f64 = 1e-5;
/// Some thousands of vertices tell a model's size and its rounding well enough.
const SAMPLES: usize = 4096;

/// A coordinate as it is written: a float as it is, or the sum of one and an origin.
#[derive(Clone, Copy)]
pub(super) struct Coordinate {
    value: f32,
    origin: f64,
}

impl Coordinate {
    pub(super) fn to_f64(self) -> f64 {
        // Adding zero would turn -0 into 0.
        if self.origin == 0.0 { self.value.into() } else { self.origin + f64::from(self.value) }
    }
}

/// In the fewest digits that read back the same, from the same origin.
impl fmt::Display for Coordinate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.origin == 0.0 {
            return self.value.fmt(f);
        }
        let digits = self.value.to_string();
        let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        if self.origin.fract() == 0.0 {
            write!(f, "{:.decimals$}", self.to_f64())
        } else {
            self.to_f64().fmt(f)
        }
    }
}

/// A position of a file, as the floats that are kept.
pub(super) fn from_file(position: [f64; 3], origin: DVec3) -> [f32; 3] {
    (DVec3::from(position) - origin).as_vec3().to_array()
}

impl Parts {
    pub(super) fn has_origin(&self) -> bool {
        self.origin != DVec3::ZERO
    }

    /// Where a vertex is in the file.
    pub(super) fn position(&self, vertex: usize) -> [Coordinate; 3] {
        [0, 1, 2].map(|axis| Coordinate { value: self.verts[vertex][axis], origin: self.origin[axis] })
    }

    /// A round point in the middle of a model whose floats are coarse for its size. There is at least one vertex.
    pub(super) fn better_origin(&self) -> Option<DVec3> {
        let (low, high) = self.sampled_bounds();
        let (size, step) =
            ((high - low).max_element(), low.abs().max(high.abs()).max_element() * f64::from(f32::EPSILON));
        let unit = 10f64.powf(size.max(step).log10().floor());
        // It is a float itself, so that formats which have no doubles can hold it.
        let middle = (((self.origin + low.midpoint(high)) / unit).round() * unit).as_vec3();
        (step > COARSEST_STEP * size && middle.is_finite()).then(|| middle.as_dvec3())
    }

    /// How far these vertices are from the same ones read with a better origin, if that is more than those may be off.
    pub(super) fn loss_against(&self, better: &Self) -> Option<f64> {
        let gap =
            |(own, other): (DVec3, DVec3)| ((self.origin - better.origin) + own - other).abs().max_element();
        let loss = self.samples().zip(better.samples()).map(gap).fold(0.0, f64::max);
        let (low, high) = better.sampled_bounds();
        let size = (high - low).max_element();
        (size > 0.0 && loss > 4.0 * size * f64::from(f32::EPSILON)).then_some(loss)
    }

    /// The size of the model, and the spacing of floats where it is, if that is so coarse that it shows.
    pub(super) fn visible_rounding(&self) -> Option<(f32, f32)> {
        let (low, high) = self.sampled_bounds();
        let (size, step) = (
            (high - low).max_element() as f32,
            low.abs().max(high.abs()).max_element() as f32 * f32::EPSILON,
        );
        (size > 0.0 && step > 1e-3 * size).then_some((size, step))
    }

    fn samples(&self) -> impl Iterator<Item = DVec3> + '_ {
        self.verts
            .iter()
            .step_by(self.verts.len().div_ceil(SAMPLES))
            .map(|&vertex| Vec3::from(vertex).as_dvec3())
    }

    fn sampled_bounds(&self) -> (DVec3, DVec3) {
        (self.samples().fold(DVec3::MAX, DVec3::min), self.samples().fold(DVec3::MIN, DVec3::max))
    }
}
