//! The size of a batch in which a part of size 1 serves every element.

use crate::{Error, Result};

/// Returns the size of a batch that is made of named parts, each of which must have that size or 1.
pub(crate) fn batch_size<'a>(parts: impl IntoIterator<Item = (&'a str, usize)>) -> Result<usize> {
    let mut sized = parts.into_iter().filter(|(_, len)| *len != 1);
    let Some((first, size)) = sized.next() else { return Ok(1) };
    match sized.find(|(_, len)| *len != size) {
        Some((name, len)) => {
            Err(Error::invalid(name, format_args!("has batch size {len}, but {first} has {size}")))
        }
        None => Ok(size),
    }
}
