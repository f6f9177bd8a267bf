//! Ops that only move values: reshaping, slicing, joining and changing device.

use super::{apply, around};
use crate::Result;
use crate::array::{Array, Engine, Op, checked_len};
use crate::device::{Arg, Buffer, Device, Gpu, WINDOW_ALIGNMENT, parallel};
use crate::error::ensure;
use crate::formula::{Int, Shared, kernel, kernel_module};

/// The approximate number of values that one CPU task copies.
const VALUES_PER_TASK: usize = 1 << 15;

pub(in crate::array) fn reshape(array: &Array, shape: &[usize]) -> Result<Array> {
    checked_len(shape, array.device())?;
    apply(Reshape(shape.to_vec()), &[array])
}

pub(in crate::array) fn transfer(array: &Array, device: &Device) -> Result<Array> {
    apply(Transfer(device.clone()), &[array])
}

pub(in crate::array) fn narrow(array: &Array, axis: usize, start: usize, len: usize) -> Result<Array> {
    apply(Narrow { axis, start, len }, &[array])
}

/// Splits an array into consecutive runs of rows, of these lengths.
pub(in crate::array) fn part(array: &Array, lens: &[usize]) -> Result<Vec<Array>> {
    match lens {
        [_] => Ok(vec![array.clone()]),
        _ => Array::apply(Box::new(Part(lens.to_vec())), &[array]),
    }
}

pub(in crate::array) fn concat(parts: &[&Array], axis: usize) -> Result<Array> {
    for (index, part) in parts.iter().enumerate() {
        part.ensure_on(&format!("parts[{index}]"), parts[0].device())?;
        ensure!(
            part.dtype == parts[0].dtype,
            "parts",
            "part {index} is {:?}, and part 0 {:?}",
            part.dtype,
            parts[0].dtype
        );
    }
    apply(Concat { axis }, parts)
}

struct Reshape(Vec<usize>);

impl Op for Reshape {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![inputs[0].view(&self.0)])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        Ok(vec![grads[0].as_ref().map(|grad| grad.view(inputs[0].shape()))])
    }
}

struct Transfer(Device);

impl Op for Transfer {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![inputs[0].copy_to(&self.0)?])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        Ok(vec![grads[0].as_ref().map(|grad| grad.copy_to(inputs[0].device())).transpose()?])
    }
}

/// A slice along one axis. As an op it takes that slice, and [`Part`] and [`Concat`] use it to place their parts.
struct Narrow {
    axis: usize,
    start: usize,
    len: usize,
}

impl Narrow {
    /// Copies the slice out of `whole`.
    fn slice(&self, whole: &Array) -> Result<Array> {
        let mut shape = whole.shape().to_vec();
        shape[self.axis] = self.len;
        let mut part = Buffer::new(whole.device(), shape.iter().product())?;
        let (rows, width, in_whole) = self.place_in(whole.shape());
        copy_block(whole.buffer(), in_whole, &mut part, Place { start: 0, pitch: width }, rows, width)?;
        Ok(Array::new(part, &shape, whole.dtype))
    }

    /// Copies `part` into the slice of `whole`, which has this `shape`.
    fn paste(&self, part: &Array, whole: &mut Buffer, shape: &[usize]) -> Result<()> {
        let (rows, width, in_whole) = self.place_in(shape);
        copy_block(part.buffer(), Place { start: 0, pitch: width }, whole, in_whole, rows, width)
    }

    /// Describes the slice as a 2D block of an array of `shape`: its number of rows, its width and its place.
    fn place_in(&self, shape: &[usize]) -> (usize, usize, Place) {
        let [outer, len, inner] = around(shape, self.axis);
        (outer, self.len * inner, Place { start: self.start * inner, pitch: len * inner })
    }
}

impl Op for Narrow {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![self.slice(&inputs[0])?])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let input = &inputs[0];
        let Some(grad) = &grads[0] else { return Ok(vec![None]) };
        let mut whole = Buffer::zeroed(input.device(), input.len())?;
        self.paste(grad, &mut whole, input.shape())?;
        Ok(vec![Some(Array::new(whole, input.shape(), input.dtype))])
    }
}

/// The slices of these `lens` that follow one another along `axis`.
fn consecutive(axis: usize, lens: impl Iterator<Item = usize>) -> impl Iterator<Item = Narrow> {
    lens.scan(0, move |end, len| {
        *end += len;
        Some(Narrow { axis, start: *end - len, len })
    })
}

/// Splits an array along its first axis, into parts with these numbers of rows.
struct Part(Vec<usize>);

impl Op for Part {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        consecutive(0, self.0.iter().copied()).map(|slice| slice.slice(&inputs[0])).collect()
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let input = &inputs[0];
        let mut whole = Buffer::zeroed(input.device(), input.len())?;
        for (slice, grad) in consecutive(0, self.0.iter().copied()).zip(grads) {
            if let Some(grad) = grad {
                slice.paste(grad, &mut whole, input.shape())?;
            }
        }
        Ok(vec![Some(Array::new(whole, input.shape(), input.dtype))])
    }
}

struct Concat {
    axis: usize,
}

impl Concat {
    /// Where each part lies in the result.
    fn slices<'a>(&self, parts: &'a [Array]) -> impl Iterator<Item = Narrow> + 'a {
        let axis = self.axis;
        consecutive(axis, parts.iter().map(move |part| part.shape()[axis]))
    }
}

impl Op for Concat {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let device = inputs[0].device();
        let mut shape = inputs[0].shape().to_vec();
        shape[self.axis] = inputs.iter().map(|part| part.shape()[self.axis]).sum();
        let mut whole = Buffer::new(device, checked_len(&shape, device)?)?;
        for (slice, part) in self.slices(inputs).zip(inputs) {
            slice.paste(part, &mut whole, &shape)?;
        }
        Ok(vec![Array::new(whole, &shape, inputs[0].dtype)])
    }

    fn backward(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Array>>> {
        let mut gradients = Vec::with_capacity(inputs.len());
        for (slice, &is_wanted) in self.slices(inputs).zip(wanted) {
            gradients.push(match &grads[0] {
                Some(grad) if is_wanted => Some(slice.slice(grad)?),
                _ => None,
            });
        }
        Ok(gradients)
    }
}

/// Where a 2D block lies in a buffer: its first row starts at `start`, and its rows are `pitch` words apart.
#[derive(Clone, Copy)]
struct Place {
    start: usize,
    pitch: usize,
}

/// Copies a 2D block of `rows` by `width` words between two buffers on one device.
fn copy_block(
    source: &Buffer,
    from: Place,
    target: &mut Buffer,
    to: Place,
    rows: usize,
    width: usize,
) -> Result<()> {
    if rows * width == 0 {
        return Ok(());
    }
    if rows == 1 {
        return target.copy_from(to.start, source, from.start..from.start + width);
    }
    if let Some(gpu) = source.device().gpu() {
        return copy_block_on_gpu(gpu, source, from, target, to, rows, width);
    }

    let rows_per_task = VALUES_PER_TASK.div_ceil(width);
    let targets = target.host_mut()[to.start..].chunks_mut(rows_per_task * to.pitch);
    let sources = source.host()[from.start..].chunks(rows_per_task * from.pitch);
    parallel::map(targets.zip(sources), |(targets, sources)| {
        for (target, source) in targets.chunks_mut(to.pitch).zip(sources.chunks(from.pitch)) {
            target[..width].copy_from_slice(&source[..width]);
        }
    });
    Ok(())
}

#[apply(kernel_module!)]
fn strided_copy(
    shared: &mut Shared,
    width: Int,
    source_start: Int,
    source_pitch: Int,
    target_start: Int,
    target_pitch: Int,
) {
}

kernel!(static COPY_BLOCK = StridedCopyArgs, "copy_block", 256, ["strided_copy"]);

fn copy_block_on_gpu(
    gpu: &dyn Gpu,
    source: &Buffer,
    from: Place,
    target: &Buffer,
    to: Place,
    rows: usize,
    width: usize,
) -> Result<()> {
    // The block is copied in pieces that each fit a binding: several whole rows, or part of one row. A window may
    // start up to `WINDOW_ALIGNMENT` words early, so that much room is left.
    let room = gpu.features().max_window - WINDOW_ALIGNMENT;
    let rows_per_piece = (room / from.pitch.max(to.pitch)).max(1);
    for row in (0..rows).step_by(rows_per_piece) {
        for column in (0..width).step_by(room) {
            let rows = rows_per_piece.min(rows - row);
            let width = room.min(width - column);
            let span = |place: Place| {
                let start = place.start + row * place.pitch + column;
                start..start + (rows - 1) * place.pitch + width
            };
            let uniforms = StridedCopyArgs {
                width,
                source_start: span(from).start % WINDOW_ALIGNMENT,
                source_pitch: from.pitch,
                target_start: span(to).start % WINDOW_ALIGNMENT,
                target_pitch: to.pitch,
            };
            let args = [Arg::read(source).window(span(from)), Arg::write(target).window(span(to))];
            COPY_BLOCK.launch(gpu, rows * width, &args, &uniforms.params())?;
        }
    }
    Ok(())
}
