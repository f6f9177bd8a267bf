//! Exclusive prefix sums and products along the last axis, such as over the layers of a pixel.

use crate::Result;
use crate::array::{Array, DType, Data, Op};
use crate::device::{Arg, Buffer, Gpu, parallel};
use crate::formula::{Int, Shared, kernel, kernel_module};

const VALUES_PER_TASK: usize = 1 << 15;

/// Whether values are added or multiplied. It is also the op that does so.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Running {
    Sum,
    Product,
}

/// Returns, for each value, the sum or the product of the values before it in its row.
pub(crate) fn running<A: Data>(kind: Running, values: &A) -> Result<A> {
    Ok(A::apply(Box::new(kind), &[values])?.remove(0))
}

impl Op for Running {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![self.run(&inputs[0], None)?])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        Ok(vec![grads[0].as_ref().map(|grad| self.run(&inputs[0], Some(grad))).transpose()?])
    }
}

/// The parameters of the kernel, which has one thread for each row of `width` values.
///
/// `zero` is always 0, which keeps compilers from simplifying the compensated sums.
#[apply(kernel_module!)]
fn running_rows(shared: &mut Shared, width: Int, multiplies: Int, is_backward: Int, zero: Int) {}

kernel!(static RUN_ROWS = RunningRowsArgs, "run_rows", 64, ["compensated", "running_rows"]);

impl Running {
    /// Computes the running values or, given their gradient `grad`, the gradient of `values`.
    fn run(self, values: &Array, grad: Option<&Array>) -> Result<Array> {
        let mut results = Buffer::new(values.device(), values.len())?;
        let width = values.shape().last().map_or(1, |&width| width.max(1));
        if let Some(gpu) = values.device().gpu() {
            self.launch(gpu, [values, grad.unwrap_or(values)], &results, width, grad.is_some())?;
        } else {
            let len = VALUES_PER_TASK.next_multiple_of(width);
            let tasks = bytemuck::cast_slice_mut(results.host_mut()).chunks_mut(len).zip((0..).step_by(len));
            parallel::map(tasks, |(results, first)| {
                for (results, start) in results.chunks_mut(width).zip((first..).step_by(width)) {
                    self.run_row(&values.host()[start..], grad.map(|grad| &grad.host()[start..]), results);
                }
            });
        }
        Ok(Array::new(results, values.shape(), DType::F32))
    }

    /// Does for one row what [`Self::run`] does, with totals in `f64`. The length of the row is that of `results`.
    fn run_row(self, values: &[f32], grad: Option<&[f32]>, results: &mut [f32]) {
        let multiplies = self == Self::Product;
        let mut total = f64::from(multiplies);
        for (result, &value) in results.iter_mut().zip(values) {
            *result = total as f32;
            total = if multiplies { total * f64::from(value) } else { total + f64::from(value) };
        }

        // The backward pass, which is skipped without `grad`. `later` is the gradient of the running value that
        // follows this one. Nothing is divided, so a factor of zero gets its true gradient.
        let mut later = 0.0;
        for ((result, &value), &grad) in results.iter_mut().zip(values).zip(grad.unwrap_or_default()).rev() {
            *result = if multiplies { *result * later as f32 } else { later as f32 };
            later = f64::from(grad) + if multiplies { f64::from(value) * later } else { later };
        }
    }

    /// Launches the kernel. `reads` are the values and the gradient. A forward pass has no gradient, and binds the
    /// values twice.
    fn launch(
        self,
        gpu: &dyn Gpu,
        reads: [&Array; 2],
        results: &Buffer,
        width: usize,
        is_backward: bool,
    ) -> Result<()> {
        let multiplies = (self == Self::Product).into();
        let params = RunningRowsArgs { width, multiplies, is_backward: is_backward.into(), zero: 0 }.params();
        for band in gpu.features().bands(results.words() / width, width, 8 * width) {
            let args = [Arg::read(reads[0].buffer()), Arg::read(reads[1].buffer()), Arg::write(results)];
            RUN_ROWS.launch(gpu, band.len(), &args.map(|arg| arg.rows(&band, width)), &params)?;
        }
        Ok(())
    }
}
