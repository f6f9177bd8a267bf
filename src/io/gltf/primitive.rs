//! The vertex attributes and triangles of one primitive, whether they are in accessors or in Draco data.

use super::accessors::in_accessor;
use super::document::Document;
use super::draco::Decoded;
use super::schema::{self, POINTS, TRIANGLE_FAN, TRIANGLE_STRIP, TRIANGLES};
use crate::device::host;
use crate::io::Parsed;
use crate::io::memory::OrNoMemory;
use crate::io::polygons::{fan, strip};

/// Numbers of vertices and of triangles.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub(super) vertices: usize,
    pub(super) faces: usize,
}

impl Counts {
    pub(super) fn add(&mut self, more: Self) {
        self.vertices = self.vertices.saturating_add(more.vertices);
        self.faces = self.faces.saturating_add(more.faces);
    }

    /// What a primitive's accessors say that it has. The primitive must have positions.
    pub(super) fn declared(document: &Document<'_>, json: &schema::Primitive) -> Parsed<Self> {
        // The accessors of Draco data have no bytes against which their counts could be checked.
        let count = |index: usize| match json.extensions.draco {
            Some(_) => document.accessor(index).map(|accessor| accessor.count),
            None => document.count(index),
        };
        let vertices = count(json.attributes["POSITION"])?;
        let corners = json.indices.map_or(Ok(vertices), count)?;
        Ok(match json.mode() {
            TRIANGLES => Self { vertices, faces: corners / 3 },
            TRIANGLE_STRIP | TRIANGLE_FAN => Self { vertices, faces: corners.saturating_sub(2) },
            POINTS => Self { vertices: corners, faces: 0 },
            _ => Self { vertices, faces: 0 },
        })
    }
}

/// A primitive that is ready to be read.
pub(super) struct Primitive<'a> {
    document: &'a Document<'a>,
    pub(super) json: &'a schema::Primitive,
    draco: Option<Decoded>,
    /// The number of rows in each of its attributes.
    row_count: usize,
    /// The rows that are drawn, if the primitive is points with indices.
    chosen_rows: Option<Vec<u32>>,
    pub(super) counts: Counts,
}

impl<'a> Primitive<'a> {
    /// Decodes the primitive's Draco data, if it has any, since only that tells its true counts. `room` is what the
    /// limits leave for it, and its declared counts must be within the limits.
    pub(super) fn open(
        document: &'a Document<'a>,
        json: &'a schema::Primitive,
        room: Counts,
    ) -> Parsed<Self> {
        let mut counts = Counts::declared(document, json)?;
        if let Some(draco) = &json.extensions.draco {
            let stream = document.view(draco.buffer_view)?;
            let decoded = Decoded::new(stream, counts.vertices, counts.faces, [room.vertices, room.faces])?;
            let row_count = decoded.vertex_count();
            counts = Counts {
                vertices: row_count,
                faces: if json.is_surface() { decoded.face_count() } else { 0 },
            };
            return Ok(Self { document, json, draco: Some(decoded), row_count, chosen_rows: None, counts });
        }

        let row_count = document.count(json.attributes["POSITION"])?;
        let point_indices = json.indices.filter(|_| json.mode() == POINTS);
        let chosen_rows = point_indices.map(|indices| document.indices(indices, row_count)).transpose()?;
        Ok(Self { document, json, draco: None, row_count, chosen_rows, counts })
    }

    /// Reads the first `W` values of an attribute for each vertex, if the primitive has it.
    pub(super) fn attribute<const W: usize>(&self, name: &str) -> Parsed<Option<Vec<[f32; W]>>> {
        let Some(&index) = self.json.attributes.get(name) else { return Ok(None) };
        let draco_id = self.json.extensions.draco.as_ref().and_then(|draco| draco.attributes.get(name));
        match self.draco.as_ref().zip(draco_id) {
            Some((draco, &id)) => {
                draco.floats(id, self.document.accessor(index)?).map_err(in_accessor(index))
            }
            None => self.per_vertex(index),
        }
        .map(Some)
    }

    /// The RGBA colour of each vertex, or an empty list if the primitive has none.
    pub(super) fn colors(&self) -> Parsed<Vec<[f32; 4]>> {
        let Some(&index) = self.json.attributes.get("COLOR_0") else { return Ok(Vec::new()) };
        if self.document.accessor(index)?.shape == "VEC4" {
            return self.attribute("COLOR_0").map(Option::unwrap_or_default);
        }
        let colors = self.attribute("COLOR_0")?.unwrap_or_default();
        let opaque = colors.iter().map(|&[red, green, blue]| [red, green, blue, 1.0]);
        host::collected(colors.len(), opaque).or_no_memory()
    }

    /// Reads an accessor that has a row for each vertex, as those of morph targets do.
    pub(super) fn per_vertex<const W: usize>(&self, accessor: usize) -> Parsed<Vec<[f32; W]>> {
        let rows = self.document.floats(accessor, self.row_count)?;
        let Some(chosen) = &self.chosen_rows else { return Ok(rows) };
        host::collected(chosen.len(), chosen.iter().map(|&row| rows[row as usize])).or_no_memory()
    }

    /// The triangles, as indices among the primitive's own vertices. Points and lines have none.
    pub(super) fn faces(&self) -> Parsed<Vec<[u32; 3]>> {
        if !self.json.is_surface() {
            return Ok(Vec::new());
        }
        // Draco holds triangles, even where the mode is a strip.
        if let Some(draco) = &self.draco {
            return draco.faces();
        }

        let corners = match self.json.indices {
            Some(indices) => self.document.indices(indices, self.row_count)?,
            None => host::collected(self.row_count, 0..self.row_count as u32).or_no_memory()?,
        };
        let faces = match self.json.mode() {
            TRIANGLE_STRIP => host::collected(self.counts.faces, strip(&corners)),
            TRIANGLE_FAN => host::collected(self.counts.faces, fan(&corners)),
            _ if corners.len() % 3 != 0 => {
                return Err(format!("{} corners do not make whole triangles", corners.len()));
            }
            _ => bytemuck::try_cast_vec(corners).or_else(|(_, corners)| host::copied(corners.as_chunks().0)),
        };
        faces.or_no_memory()
    }
}
