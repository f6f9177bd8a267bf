//! Choosing among integers: compaction, binary search and gathering.

use crate::Result;
use crate::array::{Array, Call, DType, Data, checked_len};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Entry, Float, Int, formula, kernel, kernel_module};
use crate::math::Real;

/// The values that one thread of a scan adds up.
const CHUNK: usize = 32;

kernel_module! {
    static SCAN = ("scan", |f| {
        f.uniform::<Int>("len");
    });
}

kernel!(static SUM_CHUNKS = SCAN, "sum_chunks", 128, ["scan"]);
kernel!(static SCAN_CHUNKS = SCAN, "scan_chunks", 128, ["scan"]);

formula! {
    static PICK = forward_only("pick_integers", |f| {
        let width = f.uniform("width");
        let (row, column) = f.element().div_rem(width);
        let picked = f.table::<Int, 1>("indices").at(row);
        let value: Int = f.table("rows").at(picked * width + column);
        f.output("picked", [picked.less(0).select(0.into(), value)]);
    });
}

formula! {
    static FIRST_AT_LEAST = forward_only("first_at_least", |f| {
        let (wanted, sorted) = (f.element() + f.uniform::<Int>("lowest"), f.table::<Int, 1>("sorted"));
        let (len, width) = (f.uniform::<Int>("len"), f.uniform::<Int>("width"));
        let below = (0..31).rev().fold(Int::from(0), |below, bit| {
            let further = below + (1 << bit);
            let fits = !len.less(further);
            (fits & sorted.at(fits.select(further - 1, 0.into()) * width).less(wanted)).select(further, below)
        });
        let offset = f.uniform::<Int>("offset");
        f.output("places", [below + offset]);
    });
}

formula! {
    static FLAG_POSITIVE = forward_only("flag_positive", |f| {
        let ([float], [integer]) = (f.input::<Float, 1>("floats"), f.input::<Int, 1>("integers"));
        f.output("flags", [(float.is_positive() | Int::from(0).less(integer)).select(Int::from(1), 0.into())]);
    });
}

/// The positions of the floats or integers that are above 0.
pub(crate) fn positive_places(values: &Array) -> Result<Array> {
    let (input, len) = (if values.dtype() == DType::I32 { "integers" } else { "floats" }, values.len());
    let flags: &Array = &FLAG_POSITIVE.call(values.device(), len).constant(input, values).run(&[len])?;
    if let Some(gpu) = flags.device().gpu() {
        return flagged_places(gpu, flags);
    }
    let kept: Vec<i32> =
        (0..).zip(flags.host::<i32>()).filter(|(_, flag)| **flag != 0).map(|(at, _)| at).collect();
    Array::from_slice(&kept, &[kept.len()], flags.device())
}

/// A scan sees all its values at once, so flags beyond one binding are compacted band by band.
fn flagged_places(gpu: &dyn Gpu, flags: &Array) -> Result<Array> {
    let compact = |flags: &Array, offset: usize| {
        let totals = running_totals(gpu, flags)?;
        let count = last_of(&totals)?;
        search_sorted(&totals, 1, count).int("offset", offset).run(&[count])
    };
    if flags.len() <= gpu.features().max_window {
        return compact(flags, 0);
    }
    let mut places = Vec::new();
    for band in gpu.features().bands(flags.len(), 1, 1) {
        places.push(compact(&flags.narrow(0, band.start, band.len())?, band.start)?);
    }
    Array::concat(&Vec::from_iter(&places), 0)
}

/// The rows of an array of integers at `indices`. Negative ones give zeros.
pub(crate) fn pick_rows(rows: &Array, indices: &Array) -> Result<Array> {
    let (shape, width) =
        ([&[indices.len()], &rows.shape()[1..]].concat(), rows.shape()[1..].iter().product());
    let call = PICK.call(rows.device(), checked_len(&shape, rows.device())?).int("width", width);
    call.constant("rows", rows).constant("indices", indices).run(&shape)
}

/// For each of `count` numbers from `lowest` up, how many rows of `sorted` start with less.
pub(crate) fn first_at_least(sorted: &Array, lowest: usize, count: usize) -> Result<Array> {
    search_sorted(sorted, lowest, count).run(&[count])
}

fn search_sorted<'a>(sorted: &Array, lowest: usize, count: usize) -> Call<'a, Array> {
    let call = FIRST_AT_LEAST.call(sorted.device(), count).constant("sorted", sorted).int("lowest", lowest);
    call.int("len", sorted.shape()[0]).int("width", sorted.shape()[1..].iter().product())
}

/// The sum of each value and those before it.
pub(crate) fn running_totals(gpu: &dyn Gpu, values: &Array) -> Result<Array> {
    let (chunks, params) = (values.len().div_ceil(CHUNK), SCAN.params().int("len", values.len()));
    let launch = |entry: &Entry, earlier: &Array, len| {
        let totals = Buffer::new(values.device(), len)?;
        let args = [Arg::read(values.buffer()), Arg::read(earlier.buffer()), Arg::write(&totals)];
        entry.launch(gpu, chunks, &args, &params).map(|()| Array::new(totals, &[len], DType::I32))
    };
    // The first chunk does not read the totals of earlier ones.
    let earlier =
        if chunks > 1 { running_totals(gpu, &launch(&SUM_CHUNKS, values, chunks)?)? } else { values.clone() };
    launch(&SCAN_CHUNKS, &earlier, values.len())
}

pub(crate) fn last_of(totals: &Array) -> Result<usize> {
    let Some(last) = totals.len().checked_sub(1) else { return Ok(0) };
    Ok(totals.narrow(0, last, 1)?.values::<i32>()?[0] as usize)
}
