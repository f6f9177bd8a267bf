//! Which axis of an array counts the points, and which holds their values.

use super::layout::{Element, Layout};
use crate::io::columns::Column;
use crate::io::context::ReadContext;
use crate::io::table::Table;
use crate::io::{Parsed, column_names, unnamed};

/// The most values that a point may have.
const MAX_WIDTH: usize = 256;
/// The most values that a point usually has: a position, a colour, a normal and one more.
const USUAL_WIDTH: usize = 10;

/// An array of two axes, seen with a point in each row.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub(super) points: usize,
    pub(super) width: usize,
    point_stride: usize,
    value_stride: usize,
}

impl Matrix {
    /// Views an array of shape `[P]`, `[P, C]` or `[1, P, C]`.
    pub(super) fn of(layout: &Layout) -> Option<Self> {
        match (&layout.shape[..], &layout.strides[..]) {
            (&[points], &[point_stride]) => Some(Self { points, width: 1, point_stride, value_stride: 0 }),
            (&[points, width] | &[1, points, width], &[.., point_stride, value_stride]) => {
                Some(Self { points, width, point_stride, value_stride })
            }
            _ => None,
        }
    }

    /// Views an array whose shape is that of a cloud, with either of its axes first.
    pub(super) fn of_cloud(layout: &Layout) -> Option<Self> {
        let matrix = Self::of(layout).filter(|matrix| matrix.points > 0)?;
        if matches!(layout.element, Element::Record(_)) {
            return (matrix.width == 1).then_some(matrix);
        }
        match (matrix.points, matrix.width) {
            (3, width) if width > USUAL_WIDTH => Some(matrix.transposed()),
            (_, 3..=MAX_WIDTH) => Some(matrix),
            (4..=USUAL_WIDTH, width) if width > MAX_WIDTH => Some(matrix.transposed()),
            _ => None,
        }
    }

    pub(super) fn transposed(self) -> Self {
        Self {
            points: self.width,
            width: self.points,
            point_stride: self.value_stride,
            value_stride: self.point_stride,
        }
    }

    /// A column for each value of a point, or for each field of a record.
    pub(super) fn columns<'a>(self, layout: &Layout, data: &'a [u8]) -> Parsed<Vec<Column<'a>>> {
        let mut columns = Vec::new();
        match &layout.element {
            Element::Number(number) => {
                for index in 0..self.width {
                    columns.push(number.column(
                        data,
                        index * self.value_stride,
                        self.points,
                        self.point_stride,
                    )?);
                }
            }
            Element::Record(fields) => {
                let mut offset = 0;
                for (_, number) in fields {
                    columns.push(number.column(data, offset, self.points, self.point_stride)?);
                    offset += number.kind.size();
                }
            }
        }
        Ok(columns)
    }
}

/// The named columns of an array that is a cloud.
pub(super) fn table<'a>(layout: &Layout, data: &'a [u8], context: &mut ReadContext<'_>) -> Parsed<Table<'a>> {
    let shape = &layout.shape;
    let matrix = Matrix::of_cloud(layout).ok_or_else(|| {
        format!(
            "a cloud has shape [P, 3] or [3, P], or up to {MAX_WIDTH} columns, and this array has {shape:?}"
        )
    })?;
    let columns = matrix.columns(layout, data)?;
    if let Element::Record(fields) = &layout.element {
        let mut names = Vec::from_iter(fields.iter().map(|(name, _)| name.clone()));
        column_names::standardize(&mut names)?;
        return Ok(Table(names.into_iter().zip(columns).collect()));
    }

    // With few points, either axis could count them.
    let Matrix { points, width, .. } = matrix;
    let is_in_doubt = match shape[..] {
        [.., 3, columns] => (4..=MAX_WIDTH).contains(&columns),
        [.., 4..=USUAL_WIDTH, columns] => (USUAL_WIDTH + 1..=MAX_WIDTH).contains(&columns),
        _ => false,
    };
    if is_in_doubt {
        context.warn(format!(
            "shape {shape:?} was read as {points} points of {width} values, and could be {width} points of {points}"
        ));
    }
    unnamed::table(columns, false, context)
}
