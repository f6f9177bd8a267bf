//! A model on the host, as parsers leave it and writers take it.

use std::sync::Arc;

use glam::DVec3;

use super::columns::{Column, Scalar, triples};
use super::context::ReadContext;
use super::maps::{self, Maps};
use super::{Geometry, Model, Parsed, Property, Uvs, text};
use crate::array::{Array, Element, checked_len};
use crate::device::host;
use crate::device::host::first_non_finite;
use crate::structures::{Ragged, Topology};
use crate::{Device, Meshes, Pointclouds, Result, TexturesUv, TexturesVertex};

/// The UV index of a corner that has none.
pub(super) const NO_UV: u32 = u32::MAX;
pub(super) const NORMALS: [&str; 3] = ["nx", "ny", "nz"];
const COLOR_NAMES: [[&str; 3]; 3] =
    [["red", "green", "blue"], ["diffuse_red", "diffuse_green", "diffuse_blue"], ["r", "g", "b"]];

/// Indices are in range. Each list is empty, or has an entry for every vertex or for every face.
#[derive(Debug, Default)]
pub struct Parts {
    /// The point of the file from which `verts` are measured.
    pub(super) origin: DVec3,
    pub(super) verts: Vec<[f32; 3]>,
    pub(super) faces: Vec<[u32; 3]>,
    /// From 0 to 1.
    pub(super) colors: Vec<[f32; 3]>,
    pub(super) uvs: Vec<[f32; 2]>,
    pub(super) face_uvs: Vec<[u32; 3]>,
    pub(super) maps: Maps,
    /// A cloud's normals are among these.
    pub(super) vertex_properties: Vec<Property>,
    pub(super) face_properties: Vec<Property>,
    /// What exporting has given up already.
    pub(super) lost: Vec<String>,
}

/// Named columns of one length.
pub(super) struct Table<'a>(pub(super) Vec<(String, Column<'a>)>);

impl<'a> Table<'a> {
    /// Removes the columns of these names, in any letter case, if all are there.
    pub(super) fn take<const N: usize>(&mut self, names: [&str; N]) -> Option<[Column<'a>; N]> {
        let place =
            |table: &Self, name: &str| table.0.iter().position(|column| column.0.eq_ignore_ascii_case(name));
        let has_all = names.iter().all(|name| place(self, name).is_some());
        has_all.then(|| names.map(|name| self.0.remove(place(self, name).expect("the names differ")).1))
    }

    pub(super) fn take_colors(&mut self) -> Parsed<Vec<[f32; 3]>> {
        let Some(columns) = COLOR_NAMES.into_iter().find_map(|names| self.take(names)) else {
            return Ok(Vec::new());
        };
        let scale = match columns[0].kind {
            Scalar::F32 | Scalar::F64 => 1.0,
            Scalar::U16 if columns.iter().flat_map(Column::values).any(|value| value > 255.0) => 65_535.0,
            _ => 255.0,
        };
        let mut colors = triples(columns.each_ref(), DVec3::ZERO, scale)?;
        maps::normalize(&mut colors);
        Ok(colors)
    }

    pub(super) fn into_properties(self) -> Parsed<Vec<Property>> {
        let property = |(name, column): (String, Column<'_>)| {
            let values = host::collected(column.len(), column.values()).map_err(|_| text::no_memory())?;
            Ok(Property { name, values, kind: column.kind })
        };
        self.0.into_iter().map(property).collect()
    }
}

impl Parts {
    /// Vertices with their colours, and every other column as a property.
    pub(super) fn from_vertices(mut table: Table<'_>, origin: DVec3) -> Parsed<Self> {
        let verts = triples(
            table.take(["x", "y", "z"]).ok_or("the vertices have no x, y and z")?.each_ref(),
            origin,
            1.0,
        )?;
        Ok(Self {
            verts,
            colors: table.take_colors()?,
            vertex_properties: table.into_properties()?,
            ..Self::default()
        })
    }

    pub(super) fn normals(&self) -> Option<impl Iterator<Item = [f32; 3]> + '_> {
        let find =
            |name| self.vertex_properties.iter().find(|property| property.name.eq_ignore_ascii_case(name));
        let axes = [find(NORMALS[0])?, find(NORMALS[1])?, find(NORMALS[2])?];
        Some((0..self.verts.len()).map(move |vertex| axes.map(|axis| axis.values[vertex] as f32)))
    }

    /// Whether an image's padding shows, as some texture coordinate is clearly outside it.
    pub(super) fn shows_padding(&self) -> bool {
        self.uvs.as_flattened().iter().any(|value| !(-1e-3..=1.001).contains(value))
    }

    pub(super) fn add_normals(&mut self, normals: &[[f32; 3]]) {
        for (axis, name) in NORMALS.into_iter().enumerate() {
            let values = normals.iter().map(|normal| normal[axis].into()).collect();
            self.vertex_properties.push(Property { name: name.to_owned(), values, kind: Scalar::F32 });
        }
    }

    /// What is checked alike for every format.
    pub(super) fn check(&self, context: &ReadContext<'_>) -> Parsed<()> {
        context.allow(self.verts.len(), self.faces.len())?;
        if self.verts.is_empty() {
            return Err("the file has no vertices".to_owned());
        }
        self.ensure_finite()
    }

    pub(super) fn ensure_finite(&self) -> Parsed<()> {
        let lists = [
            ("vertex", self.verts.as_flattened(), 3),
            ("the colour of vertex", self.colors.as_flattened(), 3),
            ("texture coordinate", self.uvs.as_flattened(), 2),
            ("the colour of texel or face", self.maps.texels.as_flattened(), 3),
        ];
        for (noun, values, width) in lists {
            if let Some(at) = first_non_finite(values) {
                return Err(format!("{noun} {} is NaN or infinite", at / width));
            }
        }
        Ok(())
    }

    pub(super) fn upload(mut self, context: ReadContext<'_>, device: &Device) -> Result<Model> {
        let normals = self.normals().filter(|_| self.faces.is_empty());
        let normals = normals.map(|normals| host::collected(self.verts.len(), normals)).transpose()?;
        let has_colors = !self.colors.is_empty();
        let (layout, verts) = (Ragged::new("verts", [self.verts.len()])?, rows(self.verts, device)?);
        let colors = has_colors.then(|| rows(self.colors, device)).transpose()?;
        let has_uvs = self.face_uvs.iter().any(|face| face[0] != NO_UV);
        let uvs = has_uvs.then(|| -> Result<Uvs> {
            let faces_uvs = Array::from_rows::<i32, 3>(bytemuck::cast_slice(&self.face_uvs), device)?;
            Ok(Uvs { verts_uvs: Array::from_rows(&self.uvs, device)?, faces_uvs })
        });
        let uvs = uvs.transpose()?;

        let geometry = if self.faces.is_empty() {
            let mut cloud = Pointclouds::assemble(verts, layout)?;
            if let Some(normals) = normals {
                cloud = cloud.with_normals(&rows(normals, device)?)?;
                self.vertex_properties
                    .retain(|property| !NORMALS.contains(&&*property.name.to_ascii_lowercase()));
            }
            Geometry::Cloud(colors.iter().try_fold(cloud, |cloud, colors| cloud.with_features(colors))?)
        } else {
            // Colours at the vertices say more than plain materials, and less than images.
            let textures = if !self.maps.of_faces.is_empty() && (self.maps.has_images() || !has_colors) {
                Some(uv_textures(self.maps, self.uvs, self.face_uvs, device)?.into())
            } else {
                colors.as_ref().map(TexturesVertex::new).transpose()?.map(Into::into)
            };
            let topology = Topology::new(layout, Ragged::new("faces", [self.faces.len()])?, self.faces);
            Geometry::Mesh(Meshes::assemble(verts, Arc::new(topology), textures)?)
        };
        let (vertex_properties, face_properties) = (self.vertex_properties, self.face_properties);
        let ReadContext { images, texture_files, side_files, warnings, .. } = context;
        Ok(Model {
            geometry,
            origin: self.origin.to_array(),
            uvs,
            vertex_properties,
            face_properties,
            has_colors,
            textures: images.len(),
            texture_files,
            side_files: Vec::from_iter(side_files.into_inner()),
            warnings,
        })
    }
}

fn uv_textures(
    maps: Maps,
    mut uvs: Vec<[f32; 2]>,
    mut face_uvs: Vec<[u32; 3]>,
    device: &Device,
) -> Result<TexturesUv> {
    // A face without coordinates has a map of one texel, for which any will do.
    uvs.resize(uvs.len().max(1), [0.0; 2]);
    let missing = maps.of_faces.len().saturating_sub(face_uvs.len());
    host::reserve(&mut face_uvs, missing)?;
    face_uvs.resize(maps.of_faces.len(), [0; 3]);
    face_uvs.iter_mut().filter(|face| face[0] == NO_UV).for_each(|face| *face = [0; 3]);
    let sizes = Vec::from_iter(maps.list.iter().map(|map| map.size));
    let textures = TexturesUv::assemble(
        rows(maps.texels, device)?,
        &sizes,
        rows(uvs, device)?,
        &face_uvs,
        &maps.of_faces,
    )?;
    Ok(textures.with_paddings(maps.list.iter().map(|map| map.padding)))
}

/// On the CPU, the array takes over the rows.
fn rows<T: Element, const W: usize>(rows: Vec<[T; W]>, device: &Device) -> Result<Array> {
    let shape = [rows.len(), W];
    checked_len(&shape, device)?;
    Array::from_vec(rows.into_flattened(), &shape).to_device(device)
}
