//! One argument of a formula.

use super::{Array, Mirrored};

/// What a caller supplies for one array that a formula reads.
pub(crate) enum Binding<'a, A> {
    /// An optional input that is left out.
    Absent,
    /// An input that gets no gradient.
    Constant(&'a Array),
    /// Host values that get no gradient, and are uploaded when the call runs.
    Mirrored(&'a Mirrored),
    /// An input that may need a gradient.
    Data(&'a A),
}
