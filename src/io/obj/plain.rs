//! The fast path for nearly all lines of a large OBJ file: vertices and triangles in the usual spelling.
//!
//! Each parser returns its result with the text that follows it. It returns `None` for anything unusual, which the
//! general parser then reads.

use super::numbers::Numbers;

/// The rest of the text after a line's end, if that comes next.
#[inline(always)]
fn after_line(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b'\n', rest @ ..]
        | [b'\r', b'\n', rest @ ..]
        | [b' ', b'\n', rest @ ..]
        | [b' ', b'\r', b'\n', rest @ ..] => Some(rest),
        _ => None,
    }
}

/// The value and the count of the digits that `text` starts with, up to eight. It returns `None` if fewer than eight
/// bytes are left.
///
/// The eight bytes are converted together in one `u64`, a technique known as SWAR (SIMD within a register).
#[inline(always)]
fn digits(text: &[u8]) -> Option<(u64, usize)> {
    const EACH_BYTE: u64 = u64::MAX / 255;
    // The exclusive or turns each digit into its value, and any other byte into a value above 9.
    let word = u64::from_le_bytes(*text.first_chunk()?) ^ (EACH_BYTE * u64::from(b'0'));
    // Adding 0x76 sets the top bit of a byte above 9. Its carry spoils only later bytes, which are not counted.
    let count = ((word | word.wrapping_add(EACH_BYTE * 0x76)) & (EACH_BYTE * 0x80)).trailing_zeros() / 8;
    // The shift drops the bytes after the digits, and puts leading zeros before them.
    let word = word.checked_shl(64 - 8 * count).unwrap_or(0);
    // Each multiplication merges neighbours: digits into pairs, pairs into fours, and fours into the number.
    let pairs = (word.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(1 + (10_000 << 32)) >> 32, count as usize))
}

/// Parses a decimal of up to 15 digits with no exponent, correctly rounded.
///
/// fast-float2 parses every other number. It is not used here because it takes 1.2 times as long for six decimal
/// places, and 1.6 times for eight.
#[inline(always)]
fn decimal(text: &[u8]) -> Option<(f32, &[u8])> {
    const POWERS: [u64; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let is_negative = *text.first()? == b'-';
    let text = &text[usize::from(is_negative)..];
    let (mut mantissa, mut len) = digits(text).filter(|whole| whole.1 > 0)?;
    let mut divisor = 1;
    if text.get(len) == Some(&b'.') {
        len += 1;
        while let Some(b'0'..=b'9') = text.get(len) {
            let (value, count) = digits(&text[len..]).filter(|more| len + more.1 <= 16)?;
            (mantissa, divisor, len) =
                (mantissa * POWERS[count] + value, divisor * POWERS[count], len + count);
        }
    }
    // Both are exact, so the quotient is correctly rounded. Rounding again is right unless that is a tie.
    let value = mantissa as i64 as f64 / divisor as i64 as f64;
    let is_tie = value.to_bits() << 35 == 1 << 63;
    let signed = f32::from_bits((value as f32).to_bits() | u32::from(is_negative) << 31);
    let is_whole = text.get(len).is_some_and(u8::is_ascii_whitespace);
    (is_whole && !is_tie).then(|| (signed, &text[len..]))
}

/// Parses any finite number, such as one with an exponent.
#[inline(never)]
fn any_number(text: &[u8]) -> Option<(f32, &[u8])> {
    let (value, len) = fast_float2::parse_partial::<f32, _>(text).ok()?;
    value.is_finite().then(|| (value, &text[len..]))
}

/// Parses up to six numbers, with single spaces between them, and the end of their line.
#[inline(always)]
pub(super) fn numbers(mut text: &[u8]) -> Option<(Numbers, &[u8])> {
    let mut values = [0.0; 6];
    for count in 1..=values.len() {
        (values[count - 1], text) = decimal(text).or_else(|| any_number(text))?;
        match after_line(text) {
            Some(rest) => return Some(((values, count), rest)),
            None => text = text.strip_prefix(b" ")?,
        }
    }
    None
}

/// Parses the three corners of a face and the end of their line. It returns the indices of the vertices, of the UVs and of
/// the normals as they are written, counted from 1. A missing index is 0.
#[inline(always)]
pub(super) fn triangle(mut text: &[u8]) -> Option<([[u32; 3]; 3], &[u8])> {
    let mut verts = [0; 3];
    let mut uvs = [0; 3];
    let mut normals = [0; 3];
    for corner in 0..3 {
        text = if corner == 0 { text } else { text.strip_prefix(b" ")? };
        let (vertex, len) = digits(text).filter(|&(value, _)| value > 0)?;
        verts[corner] = vertex as u32;
        text = &text[len..];
        if let [b'/', rest @ ..] = text {
            // The UV index may be absent, as in `1//2`, but may not be a written 0.
            let (uv, len) = digits(rest).filter(|&(value, len)| value > 0 || len == 0)?;
            uvs[corner] = uv as u32;
            text = &rest[len..];
            if let [b'/', rest @ ..] = text {
                let (normal, len) = digits(rest)?;
                normals[corner] = normal as u32;
                text = &rest[len..];
            }
        }
    }

    // Either all corners have a UV index, or none has.
    let has_uvs = uvs.map(|index| index > 0);
    after_line(text).filter(|_| has_uvs == [has_uvs[0]; 3]).map(|rest| ([verts, uvs, normals], rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_those_of_the_standard_library() {
        let (mut rng, mut read) = (fastrand::Rng::with_seed(0), 0);
        for _ in 0..100_000 {
            // Half of them are near a tie between two floats.
            let float = rng.f32() * 10f32.powi(rng.i32(-4..9));
            let value = f64::from(float).midpoint(if rng.bool() { float.next_up().into() } else { 0.0 });
            let word = format!("{:.*}", rng.usize(..17), if rng.bool() { value } else { -value });
            if let Some((got, _)) = decimal(format!("{word}\n# padding").as_bytes()) {
                assert_eq!(Ok(got.to_bits()), word.parse().map(f32::to_bits), "{word}");
                read += 1;
            }
        }
        assert!(read > 50_000, "only {read} took the short way");
    }
}
