//! A glTF file's JSON and the bytes behind it. The crate's own readers panic on indices and ranges that
//! are wrong, so every one is checked here.

use std::borrow::Cow;

use gltf::json::accessor::{ComponentType, GenericComponentType};
use gltf::json::root::Get;
use gltf::json::validation::Checked::Valid;
use gltf::json::{self, Index, Root};

use super::buffers::Buffers;
use crate::io::columns::{Column, Scalar};
use crate::io::context::ReadContext;
use crate::io::{Parsed, text};

/// Those that a file may require. All but the first two only refine how surfaces are lit.
const EXTENSIONS: [&str; 4] =
    ["KHR_mesh_quantization", "KHR_texture_transform", "KHR_materials_", "KHR_lights_punctual"];

pub(super) struct Document<'a> {
    pub(super) root: Root,
    buffers: Buffers<'a>,
}

impl<'a> Document<'a> {
    pub(super) fn parse(file: &'a [u8], context: &ReadContext<'_>) -> Parsed<Self> {
        let (json, chunk) = match file {
            [b'g', b'l', b'T', b'F', ..] => split_glb(file)?,
            _ => (text::without_bom(file), None),
        };
        // A compressed file lacks fields that others must have, so its extensions are looked at first.
        let bad_json = |error: json::Error| {
            if error.is_eof() { text::truncated() } else { format!("bad glTF: {error}") }
        };
        let value: json::Value = serde_json::from_slice(&json).map_err(bad_json)?;
        let required =
            value["extensionsRequired"].as_array().into_iter().flatten().filter_map(json::Value::as_str);
        if let Some(name) =
            required.into_iter().find(|name| !EXTENSIONS.iter().any(|known| name.starts_with(known)))
        {
            return Err(format!(
                "it needs the extension {}, which is not supported; export it without",
                name.escape_debug()
            ));
        }
        if let Some(version) = value["asset"]["version"].as_str().filter(|version| !version.starts_with('2'))
        {
            return Err(format!("glTF version {version:?} is not supported, only 2"));
        }
        drop(value);
        let mut root: Root = serde_json::from_slice(&json).map_err(bad_json)?;
        let buffers = Buffers::read(&mut root.buffers, chunk, context);
        Ok(Self { root, buffers })
    }

    pub(super) fn get<T>(&self, noun: &str, index: Index<T>) -> Parsed<&T>
    where
        Root: Get<T>,
    {
        self.root.get(index).ok_or_else(|| format!("{noun} index {} is out of range", index.value()))
    }

    pub(super) fn view(&self, index: Index<json::buffer::View>) -> Parsed<(&[u8], Option<usize>)> {
        let view = self.get("buffer view", index)?;
        self.get("buffer", view.buffer)?;
        let buffer = self.buffers.get(view.buffer.value())?;
        let bytes = buffer
            .get(view.byte_offset.map_or(0, |offset| offset.0) as usize..)
            .and_then(|rest| rest.get(..view.byte_length.0 as usize));
        let bytes = bytes.ok_or_else(|| {
            format!("buffer view {} is outside its buffer, so the file may be truncated", index.value())
        })?;
        Ok((bytes, view.byte_stride.map(|stride| stride.0)))
    }

    /// The number of rows, once the file is known to hold them.
    pub(super) fn count(&self, index: Index<json::Accessor>) -> Parsed<usize> {
        self.accessor(index, 1).map(|(accessor, _)| accessor.count.0 as usize)
    }

    /// The first `W` values of each row, with integers that stand for fractions as those.
    pub(super) fn read<T: Copy, const W: usize>(
        &self,
        index: Index<json::Accessor>,
        convert: fn(f64) -> T,
    ) -> Parsed<Vec<[T; W]>> {
        let (accessor, dense) = self.accessor(index, W)?;
        let row = |column: &Column<'_>, row: usize| {
            let mut values = column.row(row);
            let is_fraction = accessor.normalized && !column.kind.is_float();
            let scale =
                |value: f64| if is_fraction { (value / column.kind.full_scale()).max(-1.0) } else { value };
            [(); W].map(|()| convert(values.next().map_or(0.0, scale)))
        };
        let mut rows = Vec::from_iter(
            (0..accessor.count.0 as usize)
                .map(|at| dense.as_ref().map_or([convert(0.0); W], |dense| row(dense, at))),
        );
        if let Some(sparse) = &accessor.sparse {
            let in_context = |problem| format!("accessor {}: {problem}", index.value());
            let Valid(places_type) = sparse.indices.component_type else {
                return Err(in_context("its indices have an unknown type".to_owned()));
            };
            let (count, (kind, width)) = (sparse.count.0, layout(accessor).map_err(in_context)?);
            let places = self
                .column(
                    sparse.indices.buffer_view,
                    sparse.indices.byte_offset.0,
                    count,
                    (scalar(places_type.0), 1),
                )
                .map_err(in_context)?;
            let values = self
                .column(sparse.values.buffer_view, sparse.values.byte_offset.0, count, (kind, width))
                .map_err(in_context)?;
            for (at, place) in places.values().enumerate() {
                let place = text::index(place, rows.len()).map_err(in_context)?;
                rows[place as usize] = row(&values, at);
            }
        }
        Ok(rows)
    }

    fn accessor(
        &self,
        index: Index<json::Accessor>,
        least_width: usize,
    ) -> Parsed<(&json::Accessor, Option<Column<'_>>)> {
        let accessor = self.get("accessor", index)?;
        let column = || {
            let (kind, width) = layout(accessor)?;
            match accessor.buffer_view {
                _ if width < least_width => {
                    Err(format!("it has {width} values in a row, and needs {least_width}"))
                }
                Some(view) => self
                    .column(
                        view,
                        accessor.byte_offset.map_or(0, |offset| offset.0),
                        accessor.count.0,
                        (kind, width),
                    )
                    .map(Some),
                // Rows of zeros take no room in the file, and must not take much in memory.
                None if accessor.sparse.is_some() && accessor.count.0 <= self.buffers.size() as u64 => {
                    Ok(None)
                }
                None => Err(format!("the file holds no data for its {} rows", accessor.count.0)),
            }
        };
        Ok((accessor, column().map_err(|problem| format!("accessor {}: {problem}", index.value()))?))
    }

    fn column(
        &self,
        view: Index<json::buffer::View>,
        offset: u64,
        count: u64,
        (kind, width): (Scalar, usize),
    ) -> Parsed<Column<'_>> {
        let (bytes, stride) = self.view(view)?;
        let stride = stride.unwrap_or(0).max(width * kind.size());
        let column = bytes
            .get(offset as usize..)
            .and_then(|bytes| Column::strided(bytes, kind, false, [count as usize, width, stride]));
        column.ok_or_else(|| format!("its {count} rows do not fit buffer view {}", view.value()))
    }
}

/// The JSON and the binary chunk.
type Chunks<'a> = (Cow<'a, [u8]>, Option<Cow<'a, [u8]>>);

fn split_glb(file: &[u8]) -> Parsed<Chunks<'_>> {
    let stated = file
        .get(8..)
        .and_then(<[u8]>::first_chunk)
        .map(|&len| u32::from_le_bytes(len) as usize)
        .ok_or_else(text::truncated)?;
    let whole = file
        .get(..stated)
        .ok_or_else(|| format!("the file is truncated: it has {} of {stated} bytes", file.len()))?;
    let glb = gltf::Glb::from_slice(whole).map_err(|error| format!("bad GLB: {error}"))?;
    Ok((glb.json, glb.bin))
}

fn layout(accessor: &json::Accessor) -> Parsed<(Scalar, usize)> {
    match (accessor.component_type, accessor.type_) {
        (Valid(GenericComponentType(kind)), Valid(shape)) => Ok((scalar(kind), shape.multiplicity())),
        _ => Err("its type is unknown".to_owned()),
    }
}

fn scalar(kind: ComponentType) -> Scalar {
    match kind {
        ComponentType::I8 => Scalar::I8,
        ComponentType::U8 => Scalar::U8,
        ComponentType::I16 => Scalar::I16,
        ComponentType::U16 => Scalar::U16,
        ComponentType::U32 => Scalar::U32,
        ComponentType::F32 => Scalar::F32,
    }
}
