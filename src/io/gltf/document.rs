//! A glTF file's JSON and the bytes behind it. The crate's own readers panic on indices and ranges that
//! are wrong, so every one is checked here.

use std::borrow::Cow;

use gltf::json::accessor::sparse::Sparse;
use gltf::json::accessor::{ComponentType, GenericComponentType};
use gltf::json::root::Get;
use gltf::json::validation::Checked::Valid;
use gltf::json::{self, Index, Root};

use super::buffers::Buffers;
use crate::io::columns::{Column, Scalar};
use crate::io::context::ReadContext;
use crate::io::{Parsed, text};

/// Prefixes of the extensions that a file may require. The first two are implemented. The others only refine how
/// surfaces are lit, and can be ignored.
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
        let bad_json = |error: json::Error| {
            if error.is_eof() { text::truncated() } else { format!("bad glTF: {error}") }
        };
        // A compressed file lacks fields that `Root` requires. So the JSON is first read without types, to name the
        // extension and not a missing field.
        ensure_supported(&serde_json::from_slice(&json).map_err(bad_json)?)?;

        let mut root: Root = serde_json::from_slice(&json).map_err(bad_json)?;
        let buffers = Buffers::read(&mut root.buffers, chunk, context);
        Ok(Self { root, buffers })
    }

    /// Looks up an object by its index. `noun` is what the error calls it.
    pub(super) fn get<T>(&self, noun: &str, index: Index<T>) -> Parsed<&T>
    where
        Root: Get<T>,
    {
        self.root.get(index).ok_or_else(|| format!("{noun} index {} is out of range", index.value()))
    }

    /// The bytes of a buffer view, and its stride if it has one.
    pub(super) fn view(&self, index: Index<json::buffer::View>) -> Parsed<(&[u8], Option<usize>)> {
        let view = self.get("buffer view", index)?;
        // This checks the index, which `Buffers::get` trusts.
        self.get("buffer", view.buffer)?;
        let buffer = self.buffers.get(view.buffer.value())?;

        let start = view.byte_offset.map_or(0, |offset| offset.0) as usize;
        let len = view.byte_length.0 as usize;
        let Some(bytes) = buffer.get(start..).and_then(|rest| rest.get(..len)) else {
            return Err(format!(
                "buffer view {} is outside its buffer, so the file may be truncated",
                index.value()
            ));
        };
        Ok((bytes, view.byte_stride.map(|stride| stride.0)))
    }

    /// The number of rows of an accessor, after checking that the file holds them.
    pub(super) fn count(&self, index: Index<json::Accessor>) -> Parsed<usize> {
        self.accessor(index, 1).map(|(accessor, _)| accessor.count.0 as usize)
    }

    /// Reads the first `W` values of each row of an accessor. Normalized integers become fractions.
    pub(super) fn read<T: Copy, const W: usize>(
        &self,
        index: Index<json::Accessor>,
        convert: fn(f64) -> T,
    ) -> Parsed<Vec<[T; W]>> {
        let (accessor, dense) = self.accessor(index, W)?;
        let read_row = |column: &Column<'_>, row: usize| {
            let mut values = column.row(row);
            let is_fraction = accessor.normalized && !column.kind.is_float();
            let scale =
                |value: f64| if is_fraction { (value / column.kind.full_scale()).max(-1.0) } else { value };
            [(); W].map(|()| convert(values.next().map_or(0.0, scale)))
        };
        let dense_row = |row: usize| match &dense {
            Some(dense) => read_row(dense, row),
            None => [convert(0.0); W],
        };
        let mut rows = Vec::from_iter((0..accessor.count.0 as usize).map(dense_row));

        // A sparse accessor then replaces some of those rows.
        if let Some(sparse) = &accessor.sparse {
            let in_accessor = |problem| format!("accessor {}: {problem}", index.value());
            let (targets, replacements) = self.sparse_columns(accessor, sparse).map_err(in_accessor)?;
            for (at, target) in targets.values().enumerate() {
                let target = text::index(target, rows.len()).map_err(in_accessor)?;
                rows[target as usize] = read_row(&replacements, at);
            }
        }
        Ok(rows)
    }

    /// The indices of the rows that a sparse accessor replaces, and their new values.
    fn sparse_columns(&self, accessor: &json::Accessor, sparse: &Sparse) -> Parsed<(Column<'_>, Column<'_>)> {
        let Sparse { indices, values, count, .. } = sparse;
        let Valid(index_type) = indices.component_type else {
            return Err("its indices have an unknown type".to_owned());
        };
        let value_layout = layout(accessor)?;
        let indices =
            self.column(indices.buffer_view, indices.byte_offset.0, count.0, (scalar(index_type.0), 1))?;
        let values = self.column(values.buffer_view, values.byte_offset.0, count.0, value_layout)?;
        Ok((indices, values))
    }

    /// Looks up an accessor whose rows have at least `least_width` values, with its [`Self::dense_column`].
    fn accessor(
        &self,
        index: Index<json::Accessor>,
        least_width: usize,
    ) -> Parsed<(&json::Accessor, Option<Column<'_>>)> {
        let accessor = self.get("accessor", index)?;
        let dense = self.dense_column(accessor, least_width);
        Ok((accessor, dense.map_err(|problem| format!("accessor {}: {problem}", index.value()))?))
    }

    /// The rows that an accessor has in its buffer view, or `None` for a sparse accessor that starts from zeros.
    fn dense_column(&self, accessor: &json::Accessor, least_width: usize) -> Parsed<Option<Column<'_>>> {
        let (kind, width) = layout(accessor)?;
        if width < least_width {
            return Err(format!("it has {width} values in a row, and needs {least_width}"));
        }

        let count = accessor.count.0;
        let offset = accessor.byte_offset.map_or(0, |offset| offset.0);
        match accessor.buffer_view {
            Some(view) => self.column(view, offset, count, (kind, width)).map(Some),
            // Rows of zeros take no room in the file. The bound keeps a tiny file from claiming billions of them.
            None if accessor.sparse.is_some() && count <= self.buffers.size() as u64 => Ok(None),
            None => Err(format!("the file holds no data for its {count} rows")),
        }
    }

    /// Makes a column of `count` rows that starts `offset` bytes into a buffer view.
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

/// Refuses another version of glTF, and a file that requires an extension which is not supported.
fn ensure_supported(root: &json::Value) -> Parsed<()> {
    let required = root["extensionsRequired"].as_array().into_iter().flatten();
    for name in required.filter_map(json::Value::as_str) {
        if !EXTENSIONS.iter().any(|known| name.starts_with(known)) {
            return Err(format!(
                "it needs the extension {}, which is not supported; export it without",
                name.escape_debug()
            ));
        }
    }
    match root["asset"]["version"].as_str() {
        Some(version) if !version.starts_with('2') => {
            Err(format!("glTF version {version:?} is not supported, only 2"))
        }
        _ => Ok(()),
    }
}

/// The JSON of a GLB file, and its binary chunk if it has one.
type Chunks<'a> = (Cow<'a, [u8]>, Option<Cow<'a, [u8]>>);

fn split_glb(file: &[u8]) -> Parsed<Chunks<'_>> {
    // The header is the signature, the version and the file's length, of four bytes each.
    let length_field = file.get(8..).and_then(<[u8]>::first_chunk).ok_or_else(text::truncated)?;
    let stated = u32::from_le_bytes(*length_field) as usize;
    let whole = file
        .get(..stated)
        .ok_or_else(|| format!("the file is truncated: it has {} of {stated} bytes", file.len()))?;
    let glb = gltf::Glb::from_slice(whole).map_err(|error| format!("bad GLB: {error}"))?;
    Ok((glb.json, glb.bin))
}

/// The type of an accessor's values, and how many of them a row has.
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
