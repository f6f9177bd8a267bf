//! Selecting, subdividing and joining the faces of UV textures.

use std::collections::HashMap;
use std::sync::Arc;

use super::{MapTable, TexturesUv};
use crate::Result;
use crate::array::{Array, Data, Mirrored, gather_rows};
use crate::device::host;
use crate::structures::Ragged;
use crate::structures::topology::split_in_four;

impl<A: Data> TexturesUv<A> {
    /// The textures of these packed faces. They share the maps and the coordinates.
    pub(in crate::structures) fn subset(&self, faces: impl ExactSizeIterator<Item = usize>) -> Result<Self> {
        let faces = host::collected(faces.len(), faces.map(|face| self.face_rows()[face]))?;
        Ok(Self { faces: Mirrored::rows(faces), ..self.clone() })
    }

    /// The textures of faces that take their UVs from these packed corners, and their maps from the first of each three.
    pub(in crate::structures) fn at_corners(&self, corners: &[[u32; 3]]) -> Result<Self> {
        let rows = self.face_rows();
        let faces = host::generated(corners.len(), |face| {
            let [a, b, c] = corners[face].map(|corner| rows[corner as usize / 3][corner as usize % 3]);
            [a, b, c, rows[corners[face][0] as usize / 3][3]]
        })?;
        Ok(Self { faces: Mirrored::rows(faces), ..self.clone() })
    }

    /// The textures of faces that [`Topology::split_faces`](crate::structures::Topology::split_faces) has split.
    pub(crate) fn split_faces(&self, layout: &Ragged) -> Result<Self> {
        // Each face gets three new coordinates: the midpoint of the side opposite each corner.
        let device = self.uvs.location()?;
        let ends = |step: usize| {
            let corners = |face: &[u32; 4]| [0, 1, 2].map(|corner| face[(corner + step) % 3] as usize);
            Mirrored::indices(self.face_rows().iter().flat_map(corners))?.on(&device)
        };
        let [starts, ends] = [ends(1)?, ends(2)?];
        let with_midpoint_rows = |rows: &A| {
            let midpoints = gather_rows(rows, &starts)?.add(&gather_rows(rows, &ends)?)?.affine(0.5, 0.0)?;
            A::concat(&[rows, &midpoints], 0)
        };

        let first_midpoint = self.uvs.shape()[0];
        let with_midpoints = |face: usize| {
            let [a, b, c, _] = self.face_rows()[face];
            ([a, b, c], [0, 1, 2].map(|corner| (first_midpoint + 3 * face + corner) as u32))
        };
        let mut faces = Vec::new();
        for range in layout.ranges() {
            let corners = split_in_four(&host::all_of(range.clone().map(with_midpoints))?)?;
            host::reserve(&mut faces, corners.len())?;

            // A mesh's new faces are four runs in the order of its old ones, whose maps they keep.
            let maps = self.face_rows()[range].iter().map(|&[.., map]| map).cycle();
            faces.extend(corners.into_iter().zip(maps).map(|([a, b, c], map)| [a, b, c, map]));
        }
        Ok(Self {
            uvs: with_midpoint_rows(&self.uvs)?,
            tints: self.tints.as_ref().map(with_midpoint_rows).transpose()?,
            faces: Mirrored::rows(faces),
            source: Arc::default(),
            ..self.clone()
        })
    }

    /// Joins textures that have the same sampling and alignment. Parts with one `source` share their maps and
    /// coordinates in the result.
    pub(in crate::structures) fn join(parts: &[&Self]) -> Result<Self> {
        let mut faces = Vec::new();
        let mut sizes = Vec::new();
        let mut styles = Vec::new();
        let mut first_uv = 0;
        let mut sources = Vec::new();
        let mut shifts_by_source = HashMap::new();

        for &part in parts {
            // What to add to each column of this part's faces. The first part of each source also adds its maps.
            let shifts = *shifts_by_source.entry(Arc::as_ptr(&part.source)).or_insert_with(|| {
                let shifts = [first_uv, first_uv, first_uv, sizes.len() as u32];
                sizes.extend(part.maps.sizes());
                styles.extend_from_slice(&part.maps.styles);
                first_uv += part.uvs.shape()[0] as u32;
                sources.push(part);
                shifts
            });

            host::reserve(&mut faces, part.face_rows().len())?;
            faces.extend(
                part.face_rows().iter().map(|face| [0, 1, 2, 3].map(|column| face[column] + shifts[column])),
            );
        }

        Ok(Self {
            texels: A::concat(&Vec::from_iter(sources.iter().map(|part| &part.texels)), 0)?,
            uvs: A::concat(&Vec::from_iter(sources.iter().map(|part| &part.uvs)), 0)?,
            opacities: join_factors(sources.iter().map(|part| (&part.opacities, &part.texels)))?,
            tints: join_factors(sources.iter().map(|part| (&part.tints, &part.uvs)))?,
            faces: Mirrored::rows(faces),
            maps: MapTable::new(&sizes, styles)?,
            source: Arc::default(),
            ..*parts[0]
        })
    }
}

/// Joins optional factors, each of which has a row for each row of the array beside it. A part without any gets ones.
fn join_factors<'a, A: Data>(
    parts: impl Iterator<Item = (&'a Option<A>, &'a A)> + Clone,
) -> Result<Option<A>> {
    let Some(example) = parts.clone().find_map(|(factors, _)| factors.as_ref()) else { return Ok(None) };
    let own_or_ones = |(factors, rows): (&Option<A>, &A)| match factors {
        Some(factors) => Ok(factors.share()),
        None => {
            let ones = Array::full(&[rows.shape()[0], example.shape()[1]], 1.0, &example.location()?)?;
            A::from_array(&ones)?.cast(example.element_type())
        }
    };
    let all = parts.map(own_or_ones).collect::<Result<Vec<_>>>()?;
    A::concat(&Vec::from_iter(&all), 0).map(Some)
}
