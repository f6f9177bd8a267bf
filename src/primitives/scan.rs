//! Inclusive prefix sums of integers on a GPU, by reduce-then-scan.

use crate::Result;
use crate::array::{Array, DType, Data};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Entry, Int, Shared, kernel, kernel_module};

/// The values that one thread of a scan adds up.
const CHUNK: usize = 32;

#[apply(kernel_module!)]
fn scan(shared: &mut Shared, len: Int) {
    shared.int("CHUNK", CHUNK as i32);
}

kernel!(static SUM_CHUNKS = ScanArgs, "sum_chunks", 128, ["scan"]);
kernel!(static SCAN_CHUNKS = ScanArgs, "scan_chunks", 128, ["scan"]);

/// Returns the sum of each value and all those before it.
///
/// It sums each chunk, scans those sums recursively, and then scans within each chunk from the total before it.
pub(crate) fn running_totals(gpu: &dyn Gpu, values: &Array) -> Result<Array> {
    let chunks = values.len().div_ceil(CHUNK);
    let params = ScanArgs { len: values.len() }.params();
    let launch = |entry: &Entry, earlier: &Array, len| -> Result<Array> {
        let totals = Buffer::new(values.device(), len)?;
        let args = [Arg::read(values.buffer()), Arg::read(earlier.buffer()), Arg::write(&totals)];
        entry.launch(gpu, chunks, &args, &params)?;
        Ok(Array::new(totals, &[len], DType::I32))
    };

    let earlier = if chunks > 1 {
        running_totals(gpu, &launch(&SUM_CHUNKS, values, chunks)?)?
    } else {
        // The first chunk does not read the totals of earlier ones, so any array can be bound.
        values.clone()
    };
    launch(&SCAN_CHUNKS, &earlier, values.len())
}

/// The total of all values, from their running totals. This waits for the device.
pub(crate) fn last_of(totals: &Array) -> Result<usize> {
    let Some(last) = totals.len().checked_sub(1) else { return Ok(0) };
    Ok(totals.narrow(0, last, 1)?.values::<i32>()?[0] as usize)
}
