//! Files of Gaussian splats.
//!
//! A model holds splats as a cloud with the vertex properties of the usual PLY file. The other formats are decoded to
//! those properties and encoded from them, so limits, origins and conversions work as for any cloud.

pub(super) mod compressed_ply;
pub(super) mod dot_splat;
mod gaussians;
pub(super) mod spz;

use std::array;
use std::mem::offset_of;

use glam::Vec4;

pub use gaussians::load_gaussians;

use super::columns::{Column, Scalar};
use super::context::ReadContext;
use super::memory::OrNoMemory;
use super::parts::Parts;
use super::sink::Sink;
use super::table::{BASE_NAMES, Table, base_color};
use super::{Parsed, Property};
use crate::device::host;
use crate::structures::{HARMONIC_0, MAX_DEGREE, harmonics_count, logit_of, opacity_of};

/// The coefficients of one colour channel beyond the first, at the highest degree.
const MAX_REST: usize = harmonics_count(MAX_DEGREE) - 1;

/// The line of a PLY header by which Brush marks splats that were trained in the antialiased mode.
pub(super) const ANTIALIASED_COMMENT: &str = "comment SplatRenderMode: mip";

const OPACITY_NAME: &str = "opacity";
const SCALE_NAMES: [&str; 3] = ["scale_0", "scale_1", "scale_2"];
const ROTATION_NAMES: [&str; 4] = ["rot_0", "rot_1", "rot_2", "rot_3"];

fn rest_name(index: usize) -> String {
    format!("f_rest_{index}")
}

/// One splat, in the units of the usual PLY file.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Splat {
    mean: [f32; 3],
    /// The coefficient of degree 0, for red, green and blue.
    base: [f32; 3],
    /// The other coefficients. Those beyond the file's degree are zeros.
    rest: [[f32; 3]; MAX_REST],
    logit: f32,
    log_scale: [f32; 3],
    /// `(w, x, y, z)`, of any length.
    quaternion: [f32; 4],
}

impl Splat {
    /// The colour that the coefficient of degree 0 gives. It is not clamped.
    fn color(&self) -> [f32; 3] {
        self.base.map(|coefficient| 0.5 + HARMONIC_0 * coefficient)
    }

    fn opacity(&self) -> f32 {
        opacity_of(self.logit)
    }

    /// The rotation at unit length. A quaternion of zeros is no rotation, as it is to the renderer.
    fn unit_quaternion(&self) -> [f32; 4] {
        Vec4::from(self.quaternion)
            .as_dvec4()
            .try_normalize()
            .map_or(Vec4::X, |unit| unit.as_vec4())
            .to_array()
    }

    /// Whether the renderer could draw it. An infinite logit is an opacity of 0 or 1, and a scale may be 0.
    fn is_sound(&self) -> bool {
        let plain = [&self.mean[..], &self.base, self.rest.as_flattened(), &self.quaternion];
        plain.iter().all(|values| host::first_non_finite(values).is_none())
            && !self.logit.is_nan()
            && self.log_scale.iter().all(|log| log.exp().is_finite())
    }
}

/// The coefficient of degree 0 that gives this channel of a colour.
fn base_of(channel: f32) -> f32 {
    (channel - 0.5) / HARMONIC_0
}

/// The logarithm of a scale, which is kept finite for a scale of 0.
fn log_of(scale: f32) -> f32 {
    scale.abs().clamp(f32::MIN_POSITIVE, f32::INFINITY).ln()
}

/// The nearest byte. The cast saturates.
fn to_byte(value: f32) -> u8 {
    value.round() as u8
}

/// Splits a unit quaternion into the position of its largest part, and the three others in order. Their signs are those
/// with which the largest is positive.
fn smallest_three(quaternion: [f32; 4]) -> (usize, [f32; 3]) {
    let largest = Vec4::from(quaternion).abs().max_position();
    (largest, array::from_fn(|at| quaternion[at + usize::from(at >= largest)] * quaternion[largest].signum()))
}

/// The inverse of [`smallest_three`].
fn with_largest(largest: usize, others: [f32; 3]) -> [f32; 4] {
    let rest = 1.0 - others.iter().map(|part| part * part).sum::<f32>();
    array::from_fn(
        |at| if at == largest { rest.max(0.0).sqrt() } else { others[at - usize::from(at > largest)] },
    )
}

/// The splats of one file.
struct Splats {
    list: Vec<Splat>,
    degree: usize,
    is_antialiased: bool,
}

impl Splats {
    /// Makes `count` splats in parallel, if the limits allow as many.
    fn decode(
        count: usize,
        degree: usize,
        context: &ReadContext<'_>,
        splat: impl Fn(usize) -> Splat + Sync,
    ) -> Parsed<Self> {
        context.ensure_within_limits(count, 0)?;
        let list = host::generated(count, splat).or_no_memory()?;
        Ok(Self { list, degree, is_antialiased: false })
    }

    /// The coefficients of one channel beyond the first.
    fn rest_len(&self) -> usize {
        harmonics_count(self.degree) - 1
    }

    /// The columns of the usual PLY file, in its order.
    fn table(&self) -> Parsed<Table<'_>> {
        let run = |names: &[&str], start: usize| {
            Vec::from_iter((0..).zip(names).map(|(at, &name)| (name.to_owned(), start + 4 * at)))
        };
        // The file has all of red's coefficients, then green's, then blue's.
        let rest = (0..3 * self.rest_len()).map(|index| {
            let (channel, harmonic) = (index / self.rest_len(), index % self.rest_len());
            (rest_name(index), offset_of!(Splat, rest) + 4 * (3 * harmonic + channel))
        });
        let fields = [
            run(&["x", "y", "z"], offset_of!(Splat, mean)),
            run(&BASE_NAMES, offset_of!(Splat, base)),
            rest.collect(),
            run(&[OPACITY_NAME], offset_of!(Splat, logit)),
            run(&SCALE_NAMES, offset_of!(Splat, log_scale)),
            run(&ROTATION_NAMES, offset_of!(Splat, quaternion)),
        ];
        let records = bytemuck::cast_slice(&self.list);
        let column = |(name, offset)| {
            Ok((name, Column::of_records(records, size_of::<Splat>(), offset, Scalar::F32)?))
        };
        fields.into_iter().flatten().map(column).collect::<Parsed<_>>().map(Table)
    }

    fn into_parts(self, context: &mut ReadContext<'_>) -> Parsed<Parts> {
        Ok(Parts { is_antialiased: self.is_antialiased, ..Parts::from_points(self.table()?, context)? })
    }

    /// The splats that a format of whole numbers can hold. The others are recorded in `sink` as lost.
    fn for_writing(parts: &Parts, sink: &mut Sink<'_>) -> std::io::Result<Self> {
        let invalid = |problem: String| std::io::Error::new(std::io::ErrorKind::InvalidInput, problem);
        let properties = SplatProperties::find(&parts.vertex_properties).map_err(invalid)?;
        let splat = |row: usize| properties.splat(row, parts.position(row).map(|axis| axis.to_f64() as f32));
        let mut list =
            host::generated(parts.verts.len(), splat).map_err(|_| std::io::ErrorKind::OutOfMemory)?;

        list.retain(Splat::is_sound);
        if list.is_empty() {
            return Err(invalid("every splat has a value that is NaN or infinite".to_owned()));
        }
        if parts.has_origin() {
            sink.lose("the precision of positions, as the format has no doubles");
        }
        sink.lose_some(parts.verts.len() - list.len(), "splats with values that are NaN or infinite");
        Ok(Self { list, degree: properties.degree, is_antialiased: parts.is_antialiased })
    }
}

impl Parts {
    /// The properties that describe splats, if the model is a cloud that has them.
    pub(super) fn splats(&self) -> Option<SplatProperties<'_>> {
        SplatProperties::find(&self.vertex_properties).ok().filter(|_| self.faces.is_empty())
    }
}

/// Those of a model's vertex properties that describe splats.
pub(super) struct SplatProperties<'a> {
    base: [&'a Property; 3],
    /// The other coefficients of each channel, up to the highest degree that can be drawn.
    rest: [Vec<&'a Property>; 3],
    logit: &'a Property,
    log_scale: [&'a Property; 3],
    quaternion: [&'a Property; 4],
    degree: usize,
}

impl<'a> SplatProperties<'a> {
    /// The error says why the properties are not those of splats.
    pub(super) fn find(properties: &'a [Property]) -> Parsed<Self> {
        let named = |name: &str| properties.iter().find(|property| property.name.eq_ignore_ascii_case(name));
        let mut required =
            BASE_NAMES.iter().chain(&SCALE_NAMES).chain(&ROTATION_NAMES).chain(&[OPACITY_NAME]);
        if let Some(name) = required.find(|name| named(name).is_none()) {
            return Err(format!("the model has no Gaussian splats, as its vertices have no {name}"));
        }
        let present = |name: &str| named(name).expect("it was found above");

        let rest = Vec::from_iter((0..).map_while(|index| named(&rest_name(index))));
        let per_channel = rest.len() / 3;
        let stored_degree = (per_channel + 1).isqrt() - 1;
        if rest.len() != 3 * (harmonics_count(stored_degree) - 1) {
            return Err(format!(
                "the splats have {} f_rest properties, and a whole degree has 0, 9, 24 or 45",
                rest.len()
            ));
        }
        let degree = stored_degree.min(MAX_DEGREE);
        Ok(Self {
            base: BASE_NAMES.map(present),
            rest: array::from_fn(|channel| {
                rest[channel * per_channel..][..harmonics_count(degree) - 1].to_vec()
            }),
            logit: present(OPACITY_NAME),
            log_scale: SCALE_NAMES.map(present),
            quaternion: ROTATION_NAMES.map(present),
            degree,
        })
    }

    /// Whether the property of this name is one of these.
    pub(super) fn contains(&self, name: &str) -> bool {
        let fixed = self.base.iter().chain([&self.logit]).chain(&self.log_scale).chain(&self.quaternion);
        fixed.chain(self.rest.iter().flatten()).any(|property| property.name == name)
    }

    /// Whether `colors` are only what a reader derives from the coefficients of degree 0.
    pub(super) fn imply(&self, colors: &[[f32; 3]]) -> bool {
        let implied = |row: usize| self.base.map(|channel| base_color(channel.values[row] as f32));
        colors.iter().enumerate().all(|(row, color)| *color == implied(row))
    }

    fn splat(&self, row: usize, mean: [f32; 3]) -> Splat {
        let value = |property: &Property| property.values[row] as f32;
        let rest = |harmonic: usize| {
            self.rest.each_ref().map(|channel| channel.get(harmonic).map_or(0.0, |property| value(property)))
        };
        Splat {
            mean,
            base: self.base.map(value),
            rest: array::from_fn(rest),
            logit: value(self.logit),
            log_scale: self.log_scale.map(value),
            quaternion: self.quaternion.map(value),
        }
    }
}
