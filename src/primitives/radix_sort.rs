//! A stable radix sort of 32-bit keys with their values, on a GPU.

use super::scan::running_totals;
use crate::Result;
use crate::array::{Array, DType};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Int, Shared, kernel, kernel_module};

/// The bits that one pass sorts by.
const DIGIT_BITS: usize = 8;
/// The values of a digit. A workgroup has a thread for each.
const DIGITS: usize = 1 << DIGIT_BITS;
/// The keys that one workgroup takes.
const BLOCK_LEN: usize = 8 * DIGITS;

/// Without `has_values`, each key's value is its index.
#[apply(kernel_module!)]
fn radix(shared: &mut Shared, len: Int, blocks: Int, shift: Int, has_values: Int) {
    shared.int("DIGITS", DIGITS as i32);
    shared.int("BLOCK_LEN", BLOCK_LEN as i32);
}

kernel!(static COUNT_DIGITS = RadixArgs, "count_digits", DIGITS, ["radix/digits", "radix/count"]);
kernel!(static SCATTER_BY_DIGIT = RadixArgs, "scatter_by_digit", DIGITS, ["radix/digits", "radix/scatter"]);

/// Sorts `keys` as unsigned numbers of `bits` bits, and returns them with their `values` in the same order. Without
/// values, it returns the index that each key had. There must be a key, and all must fit one binding.
///
/// Each pass counts the digits of every block, scans the counts to find where each block's keys of each digit go, and
/// scatters them there. No workgroup waits for another, which WebGPU does not allow.
pub(crate) fn radix_sort(
    gpu: &dyn Gpu,
    keys: &Array,
    values: Option<&Array>,
    bits: u32,
) -> Result<(Array, Array)> {
    let (device, len) = (keys.device(), keys.len());
    let blocks = len.div_ceil(BLOCK_LEN);
    let integers = |len| Buffer::new(device, len).map(|buffer| Array::new(buffer, &[len], DType::I32));

    // Values that are absent are not read, so any array can be bound for them.
    let mut sorted = (keys.clone(), values.unwrap_or(keys).clone());
    for shift in (0..bits.max(1) as usize).step_by(DIGIT_BITS) {
        let has_values = usize::from(values.is_some() || shift > 0);
        let params = RadixArgs { len, blocks, shift, has_values }.params();
        let [keys, values] = [&sorted.0, &sorted.1].map(|array| Arg::read(array.buffer()));

        let counts = integers(DIGITS * blocks)?;
        COUNT_DIGITS.launch(gpu, DIGITS * blocks, &[keys.clone(), Arg::write(counts.buffer())], &params)?;
        let ends = running_totals(gpu, &counts)?;

        let next = (integers(len)?, integers(len)?);
        let args = [
            keys,
            values,
            Arg::read(ends.buffer()),
            Arg::write(next.0.buffer()),
            Arg::write(next.1.buffer()),
        ];
        SCATTER_BY_DIGIT.launch(gpu, DIGITS * blocks, &args, &params)?;
        sorted = next;
    }
    Ok(sorted)
}
