//! The numbers that follow the keyword of a statement.

use crate::io::{Parsed, text};

/// The first six numbers of a statement, padded with zeros, and how many of them it has.
pub(super) type Numbers = ([f32; 6], usize);

pub(super) fn numbers(rest: &[u8]) -> Parsed<Numbers> {
    let mut values = [0.0; 6];
    let mut count = 0;
    for (value, word) in values.iter_mut().zip(text::words(rest)) {
        *value = text::finite_number(word)?;
        count += 1;
    }
    Ok((values, count))
}
