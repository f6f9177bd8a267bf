//! Sums over the elements of an uneven batch, at a cost that follows its packed size.

use super::{FAN_IN, Ragged};
use crate::Result;
use crate::array::{Array, Op};
use crate::formula::{Float, Int, formula};
use crate::math::Real;

formula! {
    /// One element for each column of each node of a level of [`Ragged::levels`].
    static SUM_NODES = forward_only("sum_nodes", |f| {
        let width = f.uniform("width");
        let (node, column) = f.element().div_rem(width);
        let ([start, end], terms) = (f.table::<Int, 2>("nodes").row(node), f.table::<Float, 1>("terms"));
        let sum = (0..FAN_IN as i32).fold(Float::from(0.0), |sum, step| {
            let is_inside = (start + step).less(end);
            sum + terms.at(is_inside.select(start + step, start) * width + column).keep_if(is_inside, 0.0)
        });
        f.output("sums", [sum]);
    });
}

/// From `[total, ...]` to `[N, ...]`.
pub(super) struct ElementSums(pub(super) Ragged);

impl Op for ElementSums {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let (device, row) = (inputs[0].device(), &inputs[0].shape()[1..]);
        let width = row.iter().product();
        let sums = self.0.levels().iter().try_fold(inputs[0].clone(), |terms, level| {
            let nodes = level.shape()[0];
            let call = SUM_NODES.call(device, nodes * width).int("width", width);
            call.constant("nodes", &level.on(device)?)
                .constant("terms", &terms)
                .run(&[&[nodes], row].concat())
        });
        Ok(vec![sums?])
    }

    fn backward(&self, _: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        Ok(vec![grads[0].as_ref().map(|grad| self.0.spread(grad)).transpose()?])
    }
}
