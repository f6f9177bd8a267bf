//! Shows the values of an array as nested lists, as NumPy does.

use std::fmt::{self, Formatter};

use super::{Array, DType};

/// An array of more values than this shows only the ends of its long axes.
const MAX_WHOLE: usize = 1000;
/// The number of entries that are then shown at each end of an axis.
const EDGE: usize = 3;

/// Shows the values, which a GPU must read back. A precision, as in `{:.3}`, applies to each float.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let array = Array::from_rows(&[[1.0, -2.5], [30.0, 0.25]], &Device::cpu())?;
/// assert_eq!(array.to_string(), "[[ 1.0, -2.5],\n [30.0, 0.25]]");
/// assert_eq!(format!("{:.1}", array.sum()?), "28.8");
/// # Ok::<(), ferro3d::Error>(())
/// ```
impl fmt::Display for Array {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_abridged = self.len() > MAX_WHOLE;
        let mut places = Vec::new();
        list_shown(self.shape(), 0, is_abridged, &mut places);
        let texts = match self.texts_at(&places, f.precision()) {
            Ok(texts) => texts,
            // Returning an error from here would make `println!` panic.
            Err(error) => return write!(f, "{self:?}, whose values cannot be read: {error}"),
        };

        let width = texts.iter().map(String::len).max().unwrap_or(0);
        let mut writer = ListWriter { texts: texts.into_iter(), width, is_abridged };
        writer.write(f, self.shape(), 0)
    }
}

impl Array {
    /// The text of the value at each of `places`.
    fn texts_at(&self, places: &[usize], precision: Option<usize>) -> crate::Result<Vec<String>> {
        if self.dtype == DType::I32 {
            let values = self.values::<i32>()?;
            return Ok(places.iter().map(|&place| values[place].to_string()).collect());
        }
        let values = self.values::<f32>()?;
        let text = |&place: &usize| match precision {
            Some(precision) => format!("{:.precision$}", values[place]),
            None => format!("{:?}", values[place]),
        };
        Ok(places.iter().map(text).collect())
    }
}

/// The entries of an axis that are shown, with `None` for the gap between its ends.
fn shown(len: usize, is_abridged: bool) -> Vec<Option<usize>> {
    if is_abridged && len > 2 * EDGE {
        (0..EDGE).map(Some).chain([None]).chain((len - EDGE..len).map(Some)).collect()
    } else {
        (0..len).map(Some).collect()
    }
}

/// Lists the places of the values that are shown of the `block`th block of this `shape`.
fn list_shown(shape: &[usize], block: usize, is_abridged: bool, places: &mut Vec<usize>) {
    let [len, inner @ ..] = shape else { return places.push(block) };
    if shape.contains(&0) {
        return;
    }
    for entry in shown(*len, is_abridged).into_iter().flatten() {
        list_shown(inner, block * len + entry, is_abridged, places);
    }
}

/// Writes the texts of the shown values, in order, within brackets.
struct ListWriter {
    texts: std::vec::IntoIter<String>,
    width: usize,
    is_abridged: bool,
}

impl ListWriter {
    /// Writes a block of this `shape`, which lies within `depth` brackets.
    fn write(&mut self, f: &mut Formatter<'_>, shape: &[usize], depth: usize) -> fmt::Result {
        let [len, inner @ ..] = shape else {
            return write!(f, "{:>1$}", self.texts.next().unwrap_or_default(), self.width);
        };
        if shape.contains(&0) {
            return f.write_str("[]");
        }

        // Each axis above the last adds a line break between its entries.
        let indent = if inner.is_empty() { 1 } else { depth + 1 };
        let separator = format!(",{}{}", "\n".repeat(inner.len()), " ".repeat(indent));
        f.write_str("[")?;
        for (position, entry) in shown(*len, self.is_abridged).into_iter().enumerate() {
            if position > 0 {
                f.write_str(&separator)?;
            }
            match entry {
                Some(_) => self.write(f, inner, depth + 1)?,
                None => f.write_str("...")?,
            }
        }
        f.write_str("]")
    }
}
