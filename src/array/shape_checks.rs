//! Checks the shapes of arguments, with errors that name them.

use std::fmt;

use super::Data;
use crate::error::ensure;
use crate::{Device, Error, Result};

/// What one axis of an argument must be.
#[derive(Clone, Copy)]
pub(crate) enum Axis {
    /// Any length will do. Errors call it by this name.
    Named(&'static str),
    Fixed(usize),
}

impl From<&'static str> for Axis {
    fn from(name: &'static str) -> Self {
        Self::Named(name)
    }
}

impl From<usize> for Axis {
    fn from(len: usize) -> Self {
        Self::Fixed(len)
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Fixed(len) => len.fmt(f),
        }
    }
}

/// An array of [`Axis`] from names and lengths, as in `axes!["N", count, 3]`.
macro_rules! axes {
    ($($axis:expr),+) => { [$(Into::<$crate::array::Axis>::into($axis)),+] };
}
pub(crate) use axes;

/// Checks that `data` has these axes, and returns its shape. `argument` is its name in the error.
pub(crate) fn ensure_shape<const R: usize>(
    argument: &str,
    data: &impl Data,
    axes: [Axis; R],
) -> Result<[usize; R]> {
    let shape = data.shape();
    let allows = |(axis, &len): (&Axis, &usize)| !matches!(*axis, Axis::Fixed(fixed) if fixed != len);
    if let Ok(lens) = <[usize; R]>::try_from(&shape[..])
        && axes.iter().zip(&lens).all(allows)
    {
        return Ok(lens);
    }
    let expected = axes.map(|axis| axis.to_string()).join(", ");
    Err(Error::invalid(argument, format_args!("expected shape [{expected}], got {shape:?}")))
}

/// Checks that data which a container holds still has these axes, and is on its device. A tensor can be
/// resized or replaced through any other handle to it, and kernels trust their container's layout.
pub(crate) fn ensure_unresized(
    argument: &str,
    data: &impl Data,
    axes: &[usize],
    device: &Device,
) -> Result<()> {
    let shape = data.shape();
    let advice = "a tensor must keep its shape while a container holds it";
    ensure!(shape == axes, argument, "had shape {axes:?}, and now has {shape:?}; {advice}");
    data.ensure_on(argument, device)
}
