//! [`Table`], the named columns from which the vertices of a model are made.

use glam::DVec3;

use super::columns::{Column, ROWS_PER_BLOCK, ROWS_PER_TASK, Scalar, triples};
use super::context::ReadContext;
use super::memory::OrNoMemory;
use super::parts::Parts;
use super::{Parsed, Property, maps, origin};
use crate::device::{host, parallel};
use crate::structures::HARMONIC_0;

/// The names that files give to the columns of a colour, in order of preference.
const COLOR_NAMES: [[&str; 3]; 3] =
    [["red", "green", "blue"], ["diffuse_red", "diffuse_green", "diffuse_blue"], ["r", "g", "b"]];
/// The names of the columns that hold a splat's coefficients of degree 0.
pub(super) const BASE_NAMES: [&str; 3] = ["f_dc_0", "f_dc_1", "f_dc_2"];

/// Named columns of one length.
pub(super) struct Table<'a>(pub(super) Vec<(String, Column<'a>)>);

impl<'a> Table<'a> {
    /// Removes and returns the columns of these names, in any letter case. If one is missing, it removes none.
    pub(super) fn take<const N: usize>(&mut self, names: [&str; N]) -> Option<[Column<'a>; N]> {
        if !names.iter().all(|name| self.has(name)) {
            return None;
        }
        Some(names.map(|name| {
            let position = self.position(name).expect("the names differ");
            self.0.remove(position).1
        }))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// The number of values in all columns together.
    pub(super) fn value_count(&self) -> usize {
        self.0.iter().map(|(_, column)| column.len()).sum()
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|(own_name, _)| own_name.eq_ignore_ascii_case(name))
    }

    /// Removes the colour columns and scales them to run from 0 to 1. The result is empty if there are none.
    pub(super) fn take_colors(&mut self) -> Parsed<Vec<[f32; 3]>> {
        let Some(columns) = COLOR_NAMES.into_iter().find_map(|names| self.take(names)) else {
            return Ok(Vec::new());
        };
        let kind = columns[0].value_kind();
        let are_below = |limit: f64| columns.iter().all(|column| column.all(|value| value < limit));
        // Colours are often stored in fields that are wider than they need, so the values decide.
        let scale = match kind {
            Scalar::F32 | Scalar::F64 => 1.0,
            Scalar::I8 | Scalar::U8 => 255.0,
            Scalar::U16 if !are_below(256.0) => 65_535.0,
            _ if are_below(maps::LEAST_OF_16_BITS.into()) => 255.0,
            _ if are_below(65_536.0) => 65_535.0,
            _ => kind.full_scale(),
        };
        let mut colors = triples(columns.each_ref(), DVec3::ZERO, scale)?;
        if kind.is_float() {
            maps::normalize(&mut colors);
        }
        Ok(colors)
    }

    /// Turns each remaining column into a property.
    pub(super) fn into_properties(self) -> Parsed<Vec<Property>> {
        let len = self.0.first().map_or(0, |(_, column)| column.len());
        let mut properties = Vec::new();
        for (name, column) in &self.0 {
            let values = host::zeros(len).or_no_memory()?;
            properties.push(Property { name: name.clone(), values, kind: column.value_kind() });
        }

        // A task reads its rows of all the columns, so that a file of records is fetched from memory only once.
        let mut shares =
            Vec::from_iter(properties.iter_mut().map(|property| property.values.chunks_mut(ROWS_PER_TASK)));
        let tasks = (0..len)
            .step_by(ROWS_PER_TASK)
            .map(|start| (start, Vec::from_iter(shares.iter_mut().flat_map(Iterator::next))));
        parallel::map(tasks, |(start, mut shares)| {
            let share_len = ROWS_PER_TASK.min(len - start);
            for first in (0..share_len).step_by(ROWS_PER_BLOCK) {
                let end = share_len.min(first + ROWS_PER_BLOCK);
                for (share, (_, column)) in shares.iter_mut().zip(&self.0) {
                    column.read_into(start + first, &mut share[first..end]);
                }
            }
        });
        Ok(properties)
    }

    /// The colours of Gaussian splats, from the constant term of their spherical harmonics. Its columns stay in the
    /// table, since they also hold values beyond the range of a colour. The result is empty if there are none.
    pub(super) fn splat_colors(&self) -> Parsed<Vec<[f32; 3]>> {
        let [Some(red), Some(green), Some(blue)] = BASE_NAMES.map(|name| self.position(name)) else {
            return Ok(Vec::new());
        };
        let mut colors = triples([red, green, blue].map(|position| &self.0[position].1), DVec3::ZERO, 1.0)?;
        colors.as_flattened_mut().iter_mut().for_each(|value| *value = base_color(*value));
        Ok(colors)
    }
}

/// The channel of a colour that a splat's coefficient of degree 0 gives.
pub(super) fn base_color(coefficient: f32) -> f32 {
    // Training can leave a splat with NaN coefficients, which is no reason to refuse the others.
    let coefficient = if coefficient.is_nan() { 0.0 } else { coefficient };
    (0.5 + HARMONIC_0 * coefficient).clamp(0.0, 1.0)
}

impl Parts {
    /// Makes vertices from a table with a row for each. Columns other than position and colour become properties.
    pub(super) fn from_vertices(mut table: Table<'_>, context: &mut ReadContext<'_>) -> Parsed<Self> {
        let positions = table.take(["x", "y", "z"]).ok_or("the vertices have no x, y and z")?;
        context.ensure_within_limits(positions[0].len(), 0)?;
        origin::settle(&positions, context);
        let verts = triples(positions.each_ref(), context.origin, 1.0)?;
        // A text file's columns own their values, which are freed before the next copies are made.
        drop(positions);

        let mut colors = table.take_colors()?;
        if colors.is_empty() {
            colors = table.splat_colors()?;
        }
        let vertex_properties = table.into_properties()?;
        Ok(Self { verts, colors, vertex_properties, ..Self::default() })
    }

    /// As [`Self::from_vertices`], for a cloud. No face refers to its points, so it can do without those that a sensor
    /// has marked as not measured, by a position that is NaN or infinite.
    pub(super) fn from_points(table: Table<'_>, context: &mut ReadContext<'_>) -> Parsed<Self> {
        let mut parts = Self::from_vertices(table, context)?;
        let is_finite = |points: &[[f32; 3]]| host::first_non_finite(points.as_flattened()).is_none();
        if !parallel::map(parts.verts.chunks(ROWS_PER_TASK), is_finite).contains(&false) {
            return Ok(parts);
        }

        let total = parts.verts.len();
        let is_measured = parts.verts.iter().map(|point| point.iter().all(|value| value.is_finite()));
        let is_measured = host::collected(total, is_measured).or_no_memory()?;
        keep_marked(&mut parts.verts, &is_measured);
        keep_marked(&mut parts.colors, &is_measured);
        parallel::map(&mut parts.vertex_properties, |property| {
            keep_marked(&mut property.values, &is_measured)
        });

        if parts.verts.is_empty() {
            return Err("vertex 0 is NaN or infinite, and so is every other".to_owned());
        }
        let dropped = total - parts.verts.len();
        context.warn(format!("{dropped} of {total} points are NaN or infinite, and were dropped"));
        Ok(parts)
    }
}

fn keep_marked<T>(values: &mut Vec<T>, marks: &[bool]) {
    let mut marks = marks.iter();
    values.retain(|_| marks.next() == Some(&true));
}
