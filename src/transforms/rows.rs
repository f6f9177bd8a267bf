//! Functions from rows to rows, over any leading axes.

use crate::array::{Array, Call, Data, broadcast_shape, checked_len};
use crate::error::ensure;
use crate::formula::Formula;
use crate::{Error, Result};

/// Declares a public function of one or two arrays together with its formula. The formula gets each
/// argument's row, flattened, and gives the result's.
macro_rules! row_function {
    ($(#[$doc:meta])+ fn $name:ident($($argument:ident: [$($axis:literal),+]),+) -> [$($result:literal),*] $body:block) => {
        $(#[$doc])+
        pub fn $name<A: $crate::Data>($($argument: &A),+) -> $crate::Result<A> {
            $crate::formula::formula! {
                static FORMULA = differentiable(stringify!($name), |f| {
                    $(let $argument = f.table::<$crate::formula::Float, { 1 $(* $axis)+ }>(stringify!($argument)).row(f.element());)+
                    f.output::<_, { 1 $(* $result)* }>("result", $body);
                });
            }
            $crate::transforms::rows::map_rows(&FORMULA, &[$((stringify!($argument), $argument, &[$($axis),+])),+], &[$($result),*], |call| call)
        }
    };
}
pub(super) use row_function;

/// Runs a formula that reads each of `arguments` (a name, the data and the shape of one row) as a table.
pub(super) fn map_rows<A: Data>(
    formula: &'static Formula,
    arguments: &[(&str, &A, &[usize])],
    result: &[usize],
    configure: impl for<'a> FnOnce(Call<'a, A>) -> Call<'a, A>,
) -> Result<A> {
    let (device, mut leading) = (arguments[0].1.location()?, Vec::new());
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
    let count = checked_len(&leading, &device)?;
    // A table of one row serves every element as it is. Other broadcasts are spelled out.
    let expand = |&(_, data, row): &(&str, &A, &[usize])| match data.shape().iter().product::<usize>()
        / row.iter().product::<usize>()
    {
        rows if rows == 1 || rows == count => Ok(data.share()),
        _ => data.add(&A::from_array(&Array::zeros(&[&leading[..], row].concat(), &device)?)?),
    };
    let tables = arguments.iter().map(expand).collect::<Result<Vec<_>>>()?;
    let call = arguments
        .iter()
        .zip(&tables)
        .fold(formula.call(&device, count), |call, ((name, ..), table)| call.data(name, table));
    configure(call).run(&[&leading[..], result].concat())
}
