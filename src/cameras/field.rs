//! What each kind of lens tells the code that checks and batches it.

use crate::array::Param;

/// A parameter of a lens: its name, its value, and the shape of that value for one camera.
pub(super) type Field<'a, A> = (&'static str, &'a Param<A>, &'static [usize]);
