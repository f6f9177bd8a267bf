//! Accessors, which give the bytes of buffer views a type and a shape.

use bytemuck::Pod;

use super::document::Document;
use super::schema::{self, Accessor, Sparse, get};
use crate::device::host;
use crate::io::columns::{Column, Scalar, collect};
use crate::io::memory::OrNoMemory;
use crate::io::{Parsed, text};

/// The type of the values in a row, and their number.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) kind: Scalar,
    pub(super) width: usize,
}

impl Accessor {
    pub(super) fn layout(&self) -> Parsed<Layout> {
        let width = match self.shape.as_str() {
            "SCALAR" => 1,
            "VEC2" => 2,
            "VEC3" => 3,
            "VEC4" => 4,
            "MAT4" => 16,
            other => return Err(format!("its type {other:?} is not one that it can have")),
        };
        Ok(Layout { kind: scalar(self.component_type)?, width })
    }

    /// Turns a stored value into the one that it stands for, which is a fraction if it is a normalized integer.
    pub(super) fn dequantize(&self, value: f64, kind: Scalar) -> f64 {
        if self.normalized && !kind.is_float() { (value / kind.full_scale()).max(-1.0) } else { value }
    }
}

impl Document<'_> {
    pub(super) fn accessor(&self, index: usize) -> Parsed<&Accessor> {
        get(&self.root.accessors, "accessor", index)
    }

    /// The number of rows of an accessor, after checking that the file can hold them. Nothing is decompressed.
    pub(super) fn count(&self, index: usize) -> Parsed<usize> {
        let accessor = self.accessor(index)?;
        self.ensure_held(accessor).map_err(in_accessor(index))?;
        Ok(accessor.count)
    }

    /// Reads the first `W` values of each row of an accessor, which must have `count` rows.
    pub(super) fn floats<const W: usize>(&self, index: usize, count: usize) -> Parsed<Vec<[f32; W]>> {
        let accessor = self.accessor(index)?;
        if accessor.count != count {
            return Err(format!("accessor {index} has {} rows, where {count} are needed", accessor.count));
        }
        self.rows(accessor, Scalar::F32, |value| value as f32).map_err(in_accessor(index))
    }

    /// Reads an accessor of indices, each of which must be below `vertex_count`.
    pub(super) fn indices(&self, index: usize, vertex_count: usize) -> Parsed<Vec<u32>> {
        self.count(index)?;
        let accessor = self.accessor(index)?;
        if !matches!(
            accessor.component_type,
            schema::UNSIGNED_BYTE | schema::UNSIGNED_SHORT | schema::UNSIGNED_INT
        ) {
            return Err(format!("accessor {index} holds indices, and its type is not an unsigned integer"));
        }
        if accessor.shape != "SCALAR" {
            return Err(format!("accessor {index} holds indices, and is {:?}, not SCALAR", accessor.shape));
        }

        let rows = self.rows::<u32, 1>(accessor, Scalar::U32, |value| value as u32);
        let indices = rows.map_err(in_accessor(index))?.into_flattened();
        if let Some(&greatest) = indices.iter().max() {
            text::index(greatest.into(), vertex_count)?;
        }
        Ok(indices)
    }

    fn ensure_held(&self, accessor: &Accessor) -> Parsed<()> {
        let count = accessor.count;
        match accessor.buffer_view {
            Some(view) => self.stride(view, accessor.byte_offset, count, accessor.layout()?).map(drop),
            // Rows of zeros take no room in the file. The bound keeps a tiny file from claiming billions of them.
            None if count <= self.stored_size() => Ok(()),
            None => Err(format!("the file holds no data for its {count} rows")),
        }
    }

    /// Reads the rows of an accessor as `T`, which is the 32-bit type `own_kind`.
    fn rows<T: Pod + Send, const W: usize>(
        &self,
        accessor: &Accessor,
        own_kind: Scalar,
        convert: impl Fn(f64) -> T + Sync + Copy,
    ) -> Parsed<Vec<[T; W]>> {
        let layout = accessor.layout()?;
        if layout.width < W {
            return Err(format!("it has {} values in a row, and needs {W}", layout.width));
        }
        let read_row = move |column: &Column<'_>, row: usize| {
            let mut values = column.row(row).map(|value| accessor.dequantize(value, layout.kind));
            [(); W].map(|()| convert(values.next().unwrap_or_default()))
        };

        let count = accessor.count;
        let mut rows = match accessor.buffer_view {
            Some(view) => {
                let column = &self.column(view, accessor.byte_offset, count, layout)?;
                match column.word_reader::<W>().filter(|_| layout.kind == own_kind && !accessor.normalized) {
                    Some(words) => collect(count, move |row| words(row).map(bytemuck::cast), |_| ())?.0,
                    None => collect(count, move |row| read_row(column, row), |_| ())?.0,
                }
            }
            None => host::zeros(count).or_no_memory()?,
        };

        // A sparse accessor then replaces some of those rows.
        if let Some(Sparse { count, indices, values }) = &accessor.sparse {
            let index_layout = Layout { kind: scalar(indices.component_type)?, width: 1 };
            let targets = self.column(indices.buffer_view, indices.byte_offset, *count, index_layout)?;
            let replacements = self.column(values.buffer_view, values.byte_offset, *count, layout)?;
            for (at, target) in targets.values().enumerate() {
                let target = text::index(target, rows.len())?;
                rows[target as usize] = read_row(&replacements, at);
            }
        }
        Ok(rows)
    }

    /// Makes a column of `count` rows that starts `offset` bytes into a buffer view.
    fn column(&self, view: usize, offset: usize, count: usize, layout: Layout) -> Parsed<Column<'_>> {
        let stride = self.stride(view, offset, count, layout)?;
        let bytes = &self.view(view)?[offset..];
        let column = Column::strided(bytes, layout.kind, false, [count, layout.width, stride]);
        Ok(column.expect("the rows were found to fit"))
    }

    /// The bytes from one row to the next, after checking that `count` rows from `offset` on fit the buffer view.
    fn stride(&self, view: usize, offset: usize, count: usize, layout: Layout) -> Parsed<usize> {
        let len = self.view_len(view)?;
        let row_len = layout.width * layout.kind.size();
        let stride = self.root.buffer_views[view].byte_stride.max(row_len);

        let span = count.checked_sub(1).map_or(0, |last| last.saturating_mul(stride).saturating_add(row_len));
        if offset.saturating_add(span) > len {
            return Err(format!("its {count} rows do not fit buffer view {view}"));
        }
        Ok(stride)
    }
}

/// For `map_err`: puts an accessor's index in front of a problem.
pub(super) fn in_accessor(index: usize) -> impl Fn(String) -> String {
    move |problem| format!("accessor {index}: {problem}")
}

fn scalar(component_type: u32) -> Parsed<Scalar> {
    match component_type {
        schema::BYTE => Ok(Scalar::I8),
        schema::UNSIGNED_BYTE => Ok(Scalar::U8),
        schema::SHORT => Ok(Scalar::I16),
        schema::UNSIGNED_SHORT => Ok(Scalar::U16),
        schema::UNSIGNED_INT => Ok(Scalar::U32),
        schema::FLOAT => Ok(Scalar::F32),
        other => Err(format!("its component type {other} is unknown")),
    }
}
