//! [`Table`], the named columns from which the vertices of a model are made.

use glam::DVec3;

use super::columns::{Column, Scalar, triples};
use super::parts::Parts;
use super::{Parsed, Property, maps, text};
use crate::device::host;

/// The names that files give to the columns of a colour, in order of preference.
const COLOR_NAMES: [[&str; 3]; 3] =
    [["red", "green", "blue"], ["diffuse_red", "diffuse_green", "diffuse_blue"], ["r", "g", "b"]];

/// Named columns of one length.
pub(super) struct Table<'a>(pub(super) Vec<(String, Column<'a>)>);

impl<'a> Table<'a> {
    /// Removes and returns the columns of these names, in any letter case. If one is missing, it removes none.
    pub(super) fn take<const N: usize>(&mut self, names: [&str; N]) -> Option<[Column<'a>; N]> {
        if !names.iter().all(|name| self.position(name).is_some()) {
            return None;
        }
        Some(names.map(|name| {
            let position = self.position(name).expect("the names differ");
            self.0.remove(position).1
        }))
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|(own_name, _)| own_name.eq_ignore_ascii_case(name))
    }

    /// Removes the colour columns and scales them to run from 0 to 1. The result is empty if there are none.
    pub(super) fn take_colors(&mut self) -> Parsed<Vec<[f32; 3]>> {
        let Some(columns) = COLOR_NAMES.into_iter().find_map(|names| self.take(names)) else {
            return Ok(Vec::new());
        };
        let scale = match columns[0].kind {
            Scalar::F32 | Scalar::F64 => 1.0,
            // Some scanners store 8-bit colours in 16-bit fields, so the values decide.
            Scalar::U16 if columns.iter().flat_map(Column::values).any(|value| value > 255.0) => 65_535.0,
            _ => 255.0,
        };
        let mut colors = triples(columns.each_ref(), DVec3::ZERO, scale)?;
        maps::normalize(&mut colors);
        Ok(colors)
    }

    /// Turns each remaining column into a property.
    pub(super) fn into_properties(self) -> Parsed<Vec<Property>> {
        let property = |(name, column): (String, Column<'_>)| {
            let values = host::collected(column.len(), column.values()).map_err(|_| text::no_memory())?;
            Ok(Property { name, values, kind: column.kind })
        };
        self.0.into_iter().map(property).collect()
    }
}

impl Parts {
    /// Makes a cloud from a table with a row for each vertex. Columns other than position and colour become properties.
    pub(super) fn from_vertices(mut table: Table<'_>, origin: DVec3) -> Parsed<Self> {
        let positions = table.take(["x", "y", "z"]).ok_or("the vertices have no x, y and z")?;
        let verts = triples(positions.each_ref(), origin, 1.0)?;
        // A text file's columns own their values, which are freed before the next copies are made.
        drop(positions);

        let colors = table.take_colors()?;
        let vertex_properties = table.into_properties()?;
        Ok(Self { verts, colors, vertex_properties, ..Self::default() })
    }
}
