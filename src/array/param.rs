//! Camera, light and material values: plain numbers, or data to be fitted.

use std::fmt;

use super::binding::Binding;
use super::{Array, Data, Mirrored, gather_rows};
use crate::error::ensure;
use crate::{Device, Result};

/// One field of a camera, a light or a material.
///
/// Builders take `impl Into<Param>`, so pass any of these:
///
/// - a number, an array of numbers or a glam vector, which serves the whole batch on any device;
/// - a slice or `Vec` of those, with one for each element of the batch;
/// - a reference to an [`Array`] or a tensor, with a row for each element or one for all. It must be
///   on the device that does the work, and it gets gradients.
///
/// ```
/// use ferro3d::prelude::*;
///
/// use ferro3d::Param;
///
/// let for_all: Param = 60.0.into();
/// let for_each: Param = vec![40.0, 60.0].into();
/// assert_eq!(format!("{for_all:?} {for_each:?}"), "[60.0] [40.0, 60.0]");
///
/// // This one can be fitted, since gradients reach `fov`.
/// let fov = Array::from_slice(&[60.0], &[1], &Device::cpu())?.tracked();
/// let fitted: Param = (&fov).into();
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub struct Param<A = Array>(Storage<A>);

enum Storage<A> {
    Host(Mirrored),
    Data(A),
}

impl<A: Data> Param<A> {
    pub(crate) fn data(data: A) -> Self {
        Self(Storage::Data(data))
    }

    pub(crate) fn host(values: &[f32], shape: &[usize]) -> Self {
        Self(Storage::Host(Mirrored::new(values.to_vec(), shape)))
    }

    /// The batch size, after checking that the shape is `row` or `[N, ..row]`, and that plain numbers are finite.
    /// Scalars may also be given as `[N, 1]`.
    pub(crate) fn batch_size(&self, argument: &str, row: &[usize]) -> Result<usize> {
        if let Some(values) = self.numbers() {
            ensure!(values.iter().all(|value| value.is_finite()), argument, "must be finite, got {values:?}");
        }

        let shape = self.shape();
        match &shape[..] {
            whole if whole == row => Ok(1),
            [batch, rest @ ..] if rest == row || (row.is_empty() && rest == [1]) => Ok(*batch),
            _ => {
                let batched: String = row.iter().map(|len| format!(", {len}")).collect();
                Err(crate::Error::invalid(
                    argument,
                    format_args!("expected shape {row:?} or [N{batched}], got {shape:?}"),
                ))
            }
        }
    }

    /// Checks that there is one number for all of `count` things, or one for each.
    pub(crate) fn ensure_one_or_each(&self, argument: &str, count: usize, things: &str) -> Result<()> {
        let got = self.batch_size(argument, &[])?;
        ensure!(
            got == 1 || got == count,
            argument,
            "expected one value, or one for each of {count} {things}, got {got}"
        );
        Ok(())
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        match &self.0 {
            Storage::Host(values) => values.shape().to_vec(),
            Storage::Data(data) => data.shape(),
        }
    }

    /// The values, if they were given as plain numbers.
    pub(crate) fn numbers(&self) -> Option<&[f32]> {
        match &self.0 {
            Storage::Host(values) => Some(values.host()),
            Storage::Data(_) => None,
        }
    }

    /// Whether each value is below its partner in `high`. Values given as data are not read, and pass.
    pub(crate) fn is_below(&self, high: &Self) -> bool {
        let (Some(low), Some(high)) = (self.numbers(), high.numbers()) else { return true };
        // A single value is compared with every value of the other side.
        let pairs = low.iter().cycle().zip(high.iter().cycle());
        pairs.take(low.len().max(high.len())).all(|(low, high)| low < high)
    }

    /// The values as a formula's argument. Plain numbers become a constant, so no gradient is computed for them.
    pub(super) fn binding(&self) -> Binding<'_, A> {
        match &self.0 {
            Storage::Host(values) => Binding::Mirrored(values),
            Storage::Data(data) => Binding::Data(data),
        }
    }

    /// The values for use on `device`.
    pub(crate) fn on(&self, device: &Device) -> Result<A> {
        match &self.0 {
            Storage::Host(values) => A::from_array(&values.on(device)?),
            Storage::Data(data) => Ok(data.share()),
        }
    }

    /// Converts the values with `map` if they are data, and keeps them if they are plain numbers.
    pub(crate) fn map_data<B>(&self, map: &dyn Fn(&A) -> Result<B>) -> Result<Param<B>> {
        Ok(Param(match &self.0 {
            Storage::Host(values) => Storage::Host(values.clone()),
            Storage::Data(data) => Storage::Data(map(data)?),
        }))
    }

    /// Joins `parts` into one batch, and picks its elements at `indices`. Each part comes with its batch size, and
    /// has rows of shape `row`. If all parts are plain numbers, so is the result.
    pub(crate) fn pick(
        parts: &[(Self, usize)],
        row: &[usize],
        indices: &[usize],
        device: &Device,
    ) -> Result<Self> {
        let width: usize = row.iter().product();
        let rows_in = |part: &Self| part.shape().iter().product::<usize>() / width;

        // For each element of the joined batch, its row among all the parts' rows. One row may serve a whole part.
        let mut sources = Vec::new();
        let mut first_row = 0;
        for (part, batch_size) in parts {
            let rows = rows_in(part);
            sources.extend((0..*batch_size).map(|index| first_row + index.min(rows - 1)));
            first_row += rows;
        }
        let picked = indices.iter().map(|&index| sources[index]);

        // Scalars get the shape `[N, 1]`, since `[2]` could also be read as one row of two.
        let row_shape = if row.is_empty() { &[1] } else { row };
        let shape = [&[indices.len()][..], row_shape].concat();

        let numbers: Option<Vec<&[f32]>> = parts.iter().map(|(part, _)| part.numbers()).collect();
        if let Some(numbers) = numbers {
            let numbers = numbers.concat();
            let values: Vec<f32> = picked.flat_map(|row| &numbers[row * width..][..width]).copied().collect();
            return Ok(Self::host(&values, &shape));
        }

        let as_table = |(part, _): &(Self, usize)| part.on(device)?.reshape(&[rows_in(part), width]);
        let tables = parts.iter().map(as_table).collect::<Result<Vec<_>>>()?;
        let table = A::concat(&Vec::from_iter(&tables), 0)?;
        let rows = gather_rows(&table, &Mirrored::indices(picked)?.on(device)?)?;
        Ok(Self::data(rows.reshape(&shape)?))
    }

    /// The values on the host. Reading data back from a GPU waits for it.
    pub(crate) fn to_vec(&self) -> Result<Vec<f32>> {
        match &self.0 {
            Storage::Host(values) => Ok(values.host().to_vec()),
            Storage::Data(data) => data.as_array()?.to_vec(),
        }
    }
}

impl<A: Data> Clone for Param<A> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Storage::Host(values) => Storage::Host(values.clone()),
            Storage::Data(data) => Storage::Data(data.share()),
        })
    }
}

impl<A: fmt::Debug> fmt::Debug for Param<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Storage::Host(values) => values.host::<f32>().fmt(f),
            Storage::Data(data) => data.fmt(f),
        }
    }
}

impl<A: Data> From<&A> for Param<A> {
    fn from(data: &A) -> Self {
        Self::data(data.share())
    }
}

/// For each type and its shape, implements `From` for one value, and for a slice or a `Vec` of values.
macro_rules! from_numbers {
    ($($type:ty: [$($axis:literal),*]),+) => {$(
        impl<A: Data> From<$type> for Param<A> {
            fn from(value: $type) -> Self {
                Self::host(bytemuck::cast_slice(&[value]), &[$($axis),*])
            }
        }

        impl<A: Data> From<&[$type]> for Param<A> {
            fn from(values: &[$type]) -> Self {
                Self::host(bytemuck::cast_slice(values), &[values.len() $(, $axis)*])
            }
        }

        impl<A: Data> From<Vec<$type>> for Param<A> {
            fn from(values: Vec<$type>) -> Self {
                values.as_slice().into()
            }
        }
    )+};
}

from_numbers!(
    f32: [],
    [f32; 2]: [2],
    [f32; 3]: [3],
    [f32; 4]: [4],
    [f32; 5]: [5],
    [f32; 6]: [6],
    [f32; 7]: [7],
    [f32; 8]: [8],
    [[f32; 3]; 3]: [3, 3],
    glam::Vec2: [2],
    glam::Vec3: [3]
);
