//! Functions from rows to rows, over any leading axes.

use crate::array::{Array, Data, broadcast_shape, checked_len};
use crate::error::ensure;
use crate::{Device, Error, Result};

/// Declares a public function of one or two arrays together with its formula. The formula gets each
/// argument's row, flattened, and gives the result's.
macro_rules! row_function {
    (
        $(#[$doc:meta])+
        fn $name:ident($($argument:ident: [$($axis:literal),+]),+) -> [$($result:literal),*] $body:block
    ) => {
        $(#[$doc])+
        pub fn $name<A: $crate::Data>($($argument: &A),+) -> $crate::Result<A> {
            use $crate::formula::{Float, Outputs, Table, element_index};
            use $crate::transforms::rows::RowBatch;

            $crate::array::differentiable! {
                fn $name(out: &mut Outputs $(, $argument: Table<Float, { 1 $(* $axis)+ }>)+) {
                    $(let $argument = $argument.row(element_index());)+
                    out.store::<_, { 1 $(* $result)* }>("result", $body);
                }
            }

            let batch = RowBatch::new(&[$((stringify!($argument), $argument, &[$($axis),+])),+])?;
            $(let $argument = &batch.table($argument, &[$($axis),+])?;)+
            let args = pastey::paste!([<$name:camel Args>] { $($argument),+ });
            args.call(&batch.device, batch.count).run(&batch.shape_with(&[$($result),*]))
        }
    };
}
pub(super) use row_function;

/// The leading axes that some arrays of rows broadcast to.
pub(super) struct RowBatch {
    pub(super) device: Device,
    pub(super) count: usize,
    leading: Vec<usize>,
}

impl RowBatch {
    /// Each of `arguments` is a name, the data and the shape of one row.
    pub(super) fn new<A: Data>(arguments: &[(&str, &A, &[usize])]) -> Result<Self> {
        let device = arguments[0].1.location()?;
        let mut leading = Vec::new();
        for (name, data, row) in arguments {
            let shape = data.shape();
            ensure!(shape.ends_with(row), name, "expected a shape that ends in {row:?}, got {shape:?}");
            let mismatch = |_| {
                Error::invalid(
                    name,
                    format_args!("shape {shape:?} does not broadcast with leading axes {leading:?}"),
                )
            };
            leading = broadcast_shape(&leading, &shape[..shape.len() - row.len()]).map_err(mismatch)?;
        }
        Ok(Self { count: checked_len(&leading, &device)?, device, leading })
    }

    /// The leading axes, followed by the shape of one row.
    pub(super) fn shape_with(&self, row: &[usize]) -> Vec<usize> {
        [&self.leading[..], row].concat()
    }

    /// Prepares an argument to be read as a formula's table. A single row needs no copy, since a table clamps its
    /// index. Any other broadcast is expanded to the full shape.
    pub(super) fn table<A: Data>(&self, data: &A, row: &[usize]) -> Result<A> {
        let rows = data.shape().iter().product::<usize>() / row.iter().product::<usize>();
        if rows == 1 || rows == self.count {
            return Ok(data.share());
        }
        data.add(&A::from_array(&Array::zeros(&self.shape_with(row), &self.device)?)?)
    }
}
