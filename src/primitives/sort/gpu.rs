//! Sorting and finding rows on wgpu and CUDA. Indices are merge-sorted by their rows, and each thread finds its row
//! by binary search. Only the number of groups is read back.

use super::Groups;
use crate::Result;
use crate::array::{Array, DType};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Entry, Int, Shared, kernel, kernel_module};
use crate::primitives::scan::{last_of, running_totals};

/// The items that one thread sorts or merges.
const LEAF: usize = 8;
/// A rough count of the operations of one binary search, by which long launches are split into bands.
const OPERATIONS_PER_SEARCH: usize = 64;

/// The parameters of all the kernels. There are `len` rows of `width` integers. A merge joins sorted runs of `run`
/// rows, and a search tries `volume` offsets.
#[apply(kernel_module!)]
fn sort_rows(shared: &mut Shared, len: Int, width: Int, run: Int, volume: Int) {
    shared.int("LEAF", LEAF as i32);
}

kernel!(static SORT_FEW = SortRowsArgs, "sort_few", 128, ["merge", "sort/merge_sort"]);
kernel!(static MERGE_ORDERS = SortRowsArgs, "merge_orders", 128, ["merge", "sort/merge_sort"]);
kernel!(static MARK_HEADS = SortRowsArgs, "mark_heads", 128, ["merge", "sort/merge_sort"]);
kernel!(static COLLECT_GROUPS = SortRowsArgs, "collect_groups", 128, ["sort/groups"]);
kernel!(static FIND_ROWS = SortRowsArgs, "find_rows", 128, ["sort/find"]);

pub(super) fn group(gpu: &dyn Gpu, rows: &Array) -> Result<Groups> {
    let device = rows.device();
    let (len, width) = (rows.shape()[0], rows.shape()[1]);
    let params = |run| SortRowsArgs { len, width, run, volume: 0 }.params();
    let step = |entry: &Entry, threads, order: &Buffer, target: &Buffer, run| {
        let args = [Arg::read(rows.buffer()), Arg::read(order), Arg::write(target)];
        entry.launch(gpu, threads, &args, &params(run))
    };

    // Sort each leaf, and then merge runs of doubling length back and forth between two buffers.
    let (mut order, mut spare) = (Buffer::new(device, len)?, Buffer::new(device, len)?);
    step(&SORT_FEW, len.div_ceil(LEAF), &spare, &order, 0)?;
    for run in (0..).map(|level| LEAF << level).take_while(|&run| run < len) {
        step(&MERGE_ORDERS, len.div_ceil(LEAF), &order, &spare, run)?;
        std::mem::swap(&mut order, &mut spare);
    }

    // A head is the first row of a group. The prefix sum of the heads numbers the groups.
    step(&MARK_HEADS, len, &order, &spare, 0)?;
    let heads_so_far = running_totals(gpu, &Array::new(spare, &[len], DType::I32))?;

    let count = last_of(&heads_so_far)?;
    let distinct = Buffer::new(device, count * width)?;
    let inverse = Buffer::new(device, len)?;
    let spans = Buffer::new(device, 2 * count)?;
    let reads = [rows.buffer(), &order, heads_so_far.buffer()].map(Arg::read);
    let args = [reads, [&distinct, &inverse, &spans].map(Arg::write)].concat();
    COLLECT_GROUPS.launch(gpu, len, &args, &params(0))?;
    Ok(Groups {
        rows: Array::new(distinct, &[count, width], DType::I32),
        inverse: Array::new(inverse, &[len], DType::I32),
        order: Array::new(order, &[len], DType::I32),
        spans: Array::new(spans, &[count, 2], DType::I32),
    })
}

pub(super) fn find(
    gpu: &dyn Gpu,
    sorted: &Array,
    queries: &Array,
    offsets: &[i32],
    table: &Buffer,
) -> Result<()> {
    let (len, width) = (sorted.shape()[0], sorted.shape()[1]);
    let volume = offsets.len() / width;
    let offsets = Array::from_slice(offsets, &[offsets.len()], sorted.device())?;
    let params = SortRowsArgs { len, width, run: 0, volume }.params();

    // WGSL has no empty bindings, and with a length of 0 the rows are never read.
    let sorted = if len == 0 { &offsets } else { sorted };
    for band in gpu.features().bands(queries.shape()[0], volume.max(width), OPERATIONS_PER_SEARCH * volume) {
        let args = [
            Arg::read(sorted.buffer()),
            Arg::read(queries.buffer()).rows(&band, width),
            Arg::read(offsets.buffer()),
            Arg::write(table).rows(&band, volume),
        ];
        FIND_ROWS.launch(gpu, band.len() * volume, &args, &params)?;
    }
    Ok(())
}
