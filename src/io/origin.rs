//! Positions that are too far from zero for `f32`, such as those of a survey in map coordinates.

use std::fmt;

use glam::{DVec3, Vec3};

use super::columns::Column;
use super::context::ReadContext;
use super::parts::Parts;
use super::{Parsed, text, vectors};

/// If the spacing of floats at a model is above this share of its size, the model is read again with an origin.
const COARSEST_STEP: f64 = 1e-5;
/// The most vertices that are examined to estimate a model's size and rounding.
const SAMPLES: usize = 4096;
/// If the spacing of floats at a model is above this share of its size, the rounding can be seen.
const VISIBLE_STEP: f32 = 1e-3;

/// One coordinate of a vertex, for writing: the stored float, and the origin that is added back to it.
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

/// Writes the fewest digits that give the same float when they are read with the same origin.
impl fmt::Display for Coordinate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.origin == 0.0 {
            return self.value.fmt(f);
        }
        if self.origin.fract() != 0.0 {
            return self.to_f64().fmt(f);
        }
        // A whole origin adds no decimals, so those of the float are enough.
        let digits = self.value.to_string();
        let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        write!(f, "{:.decimals$}", self.to_f64())
    }
}

/// Subtracts the origin from a position in a file, and only then rounds it to floats.
pub(super) fn from_file(position: [f64; 3], origin: DVec3) -> [f32; 3] {
    (DVec3::from(position) - origin).as_vec3().to_array()
}

/// The position that `words` start with, measured from `origin`.
///
/// The caller has already parsed the words as the floats `rounded`, which are the answer if the origin is zero.
/// Otherwise they are parsed again as doubles, so that the subtraction comes before the rounding.
pub(super) fn from_words<'a>(
    rounded: [f32; 3],
    words: impl Iterator<Item = &'a [u8]>,
    origin: DVec3,
) -> Parsed<[f32; 3]> {
    if origin == DVec3::ZERO {
        return Ok(rounded);
    }
    let mut exact = [0.0; 3];
    for (value, word) in exact.iter_mut().zip(words) {
        *value = text::number(word)?;
    }
    Ok(from_file(exact, origin))
}

/// Chooses the origin, or warns of the rounding, from a sample of the exact positions. A reader that has them as
/// columns calls this before it rounds them, which spares it reading the file a second time.
pub(super) fn settle(positions: &[Column<'_>; 3], context: &mut ReadContext<'_>) {
    let count = positions[0].len();
    let rows = (0..count).step_by(count.div_ceil(SAMPLES).max(1));
    let exact = Vec::from_iter(rows.map(|row| positions.each_ref().map(|column| column.value(row))));
    let sample_from = |origin: DVec3| {
        let rounded = exact.iter().map(|&position| from_file(position, origin));
        let verts = rounded.filter(|&vertex| Vec3::from(vertex).is_finite()).collect();
        Parts { origin, verts, ..Parts::default() }
    };

    let sample = sample_from(context.origin);
    if sample.verts.is_empty() {
        return;
    }
    context.is_origin_settled = true;
    if let Some(better) = sample.better_origin().map(sample_from)
        && !better.verts.is_empty()
        && sample.should_give_way_to(&better, context)
    {
        context.origin = better.origin;
    }
}

impl Parts {
    /// Whether the same vertices, read with a `better` origin, should replace these. If not, it warns of any precision
    /// that these have lost.
    pub(super) fn should_give_way_to(&self, better: &Self, context: &mut ReadContext<'_>) -> bool {
        match (self.loss_against(better), self.visible_rounding()) {
            (Some(_), _) if context.options.finds_origin => return true,
            (Some(loss), _) => context.warn(format!(
                "the model is so far from the origin that 32-bit floats round it by up to {loss:.2e}; read it with an origin of its own"
            )),
            (None, Some((size, step))) => context.warn(format!(
                "the model is {size} across and so far from the origin that 32-bit floats round it by up to {step}"
            )),
            (None, None) => {}
        }
        false
    }

    pub(super) fn has_origin(&self) -> bool {
        self.origin != DVec3::ZERO
    }

    /// The position of a vertex in the file's coordinates.
    pub(super) fn position(&self, vertex: usize) -> [Coordinate; 3] {
        [0, 1, 2].map(|axis| Coordinate { value: self.verts[vertex][axis], origin: self.origin[axis] })
    }

    /// Proposes an origin if floats are coarse for the model's size where it lies: a round point near its middle.
    ///
    /// The model must have at least one vertex.
    pub(super) fn better_origin(&self) -> Option<DVec3> {
        let [low, high] = vectors::bounds(self.samples());
        let size = (high - low).max_element();
        let step = low.abs().max(high.abs()).max_element() * f64::from(f32::EPSILON);

        // The middle is rounded to a multiple of the power of ten below the model's size.
        let unit = 10f64.powf(size.max(step).log10().floor());
        let middle = ((self.origin + low.midpoint(high)) / unit).round() * unit;
        // It is then rounded to floats, so that formats which have no doubles can hold it.
        let middle = middle.as_vec3();
        (step > COARSEST_STEP * size && middle.is_finite()).then(|| middle.as_dvec3())
    }

    /// The greatest difference in a coordinate between these vertices and the same ones read with a better origin.
    ///
    /// It is `None` if the rounding of the better ones could account for it, so that nothing was lost.
    fn loss_against(&self, better: &Self) -> Option<f64> {
        let origin_shift = self.origin - better.origin;
        let difference = |(own, other): (DVec3, DVec3)| (origin_shift + own - other).abs().max_element();
        let loss = self.samples().zip(better.samples()).map(difference).fold(0.0, f64::max);

        let [low, high] = vectors::bounds(better.samples());
        let size = (high - low).max_element();
        let tolerance = 4.0 * size * f64::from(f32::EPSILON);
        (size > 0.0 && loss > tolerance).then_some(loss)
    }

    /// The size of the model and the spacing of floats where it lies, if that spacing is coarse enough to be seen.
    fn visible_rounding(&self) -> Option<(f32, f32)> {
        let [low, high] = vectors::bounds(self.samples());
        let size = (high - low).max_element() as f32;
        let step = low.abs().max(high.abs()).max_element() as f32 * f32::EPSILON;
        (size > 0.0 && step > VISIBLE_STEP * size).then_some((size, step))
    }

    /// At most [`SAMPLES`] vertices, evenly spaced through the list.
    fn samples(&self) -> impl Iterator<Item = DVec3> + '_ {
        let step = self.verts.len().div_ceil(SAMPLES);
        self.verts.iter().step_by(step).map(|&vertex| Vec3::from(vertex).as_dvec3())
    }
}
