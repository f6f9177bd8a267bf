//! LZF, the compression of PCD files: runs of literal bytes, and references back into the output.

use crate::device::host;
use crate::io::Parsed;
use crate::io::memory::OrNoMemory;

/// The longest reference takes 3 bytes and stands for 264.
const GREATEST_RATIO: usize = 88;
/// Copies up to this length are made at exactly this length, which is much faster than a call to `memcpy`. What they
/// write beyond their end is overwritten by the next.
const SHORT_COPY: usize = 32;

/// Decompresses `input`, which must give exactly `len` bytes.
pub(super) fn decompress(input: &[u8], len: usize) -> Parsed<Vec<u8>> {
    let damaged = || format!("the compressed data is damaged: it does not unpack to {len} bytes");
    if len / GREATEST_RATIO > input.len() {
        return Err(damaged());
    }
    let mut output = host::zeros(len + SHORT_COPY).or_no_memory()?;
    fill(&mut output, len, input).ok_or_else(damaged)?;
    output.truncate(len);
    Ok(output)
}

/// Fills the first `len` bytes of `output`, which has room for a short copy after them.
fn fill(output: &mut [u8], len: usize, mut input: &[u8]) -> Option<()> {
    let mut filled = 0;
    while let Some(&control) = input.split_off_first() {
        // The upper 3 bits are 0 for literal bytes, and otherwise give the length of a reference.
        let length_code = usize::from(control >> 5);
        let low_bits = usize::from(control & 0x1f);
        if length_code == 0 {
            let count = low_bits + 1;
            match input.first_chunk::<SHORT_COPY>() {
                Some(bytes) => output[filled..][..SHORT_COPY].copy_from_slice(bytes),
                None => output[filled..][..count].copy_from_slice(input.get(..count)?),
            }
            input = &input[count..];
            filled += count;
        } else {
            let more_length = if length_code == 7 { usize::from(*input.split_off_first()?) } else { 0 };
            let count = length_code + more_length + 2;
            let distance = (low_bits << 8) + usize::from(*input.split_off_first()?) + 1;
            copy_back(output, filled, distance, count)?;
            filled += count;
        }
        if filled > len {
            return None;
        }
    }
    (filled == len).then_some(())
}

/// Copies `count` bytes to `at` from `distance` bytes before it.
#[inline]
fn copy_back(output: &mut [u8], at: usize, distance: usize, count: usize) -> Option<()> {
    let window = output.get_mut(at.checked_sub(distance)?..at + count.max(SHORT_COPY))?;
    if count <= distance && count <= SHORT_COPY {
        window.copy_within(..SHORT_COPY, distance);
    } else {
        // A reference may overlap what it writes, and then repeats it.
        for index in 0..count {
            window[distance + index] = window[index];
        }
    }
    Some(())
}
