//! Stream compaction and binary search, over arrays of integers.

use super::scan::{last_of, running_totals};
use crate::Result;
use crate::array::{Array, DType, Data, forward_only};
use crate::device::Gpu;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;

/// A lower bound by branch-free binary search. Element `i` stores `offset` plus the index of the first of the `len`
/// rows of `sorted` whose first value is at least `lowest + i`.
#[apply(forward_only!)]
fn search_sorted(
    out: &mut Outputs,
    sorted: Table<Int, 1>,
    #[uniform] len: Int,
    #[uniform] width: Int,
    #[uniform] lowest: Int,
    #[uniform] offset: Int,
) {
    let wanted = element_index() + lowest;

    // Build the number of rows below `wanted` bit by bit, from the highest.
    let mut below = Int::from(0);
    for bit in (0..31).rev() {
        let further = below + (1 << bit);
        let fits = !len.less(further);
        let last_passed = sorted.at(fits.select(further - 1, 0.into()) * width);
        below = (fits & last_passed.less(wanted)).select(further, below);
    }
    out.store("places", [below + offset]);
}

/// Stores 1 for each value above 0, and otherwise 0. Exactly one of `floats` and `integers` is given.
#[apply(forward_only!)]
fn flag_positive(out: &mut Outputs, #[optional] floats: Float, #[optional] integers: Int) {
    let is_positive = floats.is_positive() | Int::from(0).less(integers);
    out.store("flags", [is_positive.select(Int::from(1), 0.into())]);
}

/// Returns the indices of the floats or integers that are above 0, in ascending order.
pub(crate) fn positive_places(values: &Array) -> Result<Array> {
    let is_integer = values.dtype() == DType::I32;
    let args =
        FlagPositiveArgs { floats: (!is_integer).then_some(values), integers: is_integer.then_some(values) };
    let flags = &args.call(values.device(), values.len()).run(&[values.len()])?;

    if let Some(gpu) = flags.device().gpu() {
        return flagged_places(gpu, flags);
    }
    let kept: Vec<i32> =
        (0..).zip(flags.host::<i32>()).filter(|(_, flag)| **flag != 0).map(|(at, _)| at).collect();
    Array::from_slice(&kept, &[kept.len()], flags.device())
}

/// Returns the indices of the flags that are 1. The `n`th of them is where the prefix sum of the flags first reaches
/// `n`.
///
/// A scan binds all its values at once, so flags that exceed one binding are compacted band by band.
fn flagged_places(gpu: &dyn Gpu, flags: &Array) -> Result<Array> {
    let compact = |flags: &Array, offset: usize| -> Result<Array> {
        let totals = running_totals(gpu, flags)?;
        let count = last_of(&totals)?;
        SearchSortedArgs { sorted: &totals, len: totals.len(), width: 1, lowest: 1, offset }
            .call(flags.device(), count)
            .run(&[count])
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

/// For each of the `count` numbers from `lowest` up, returns the index of the first row of `sorted` whose first
/// value is at least that number.
pub(crate) fn first_at_least(sorted: &Array, lowest: usize, count: usize) -> Result<Array> {
    let width = sorted.shape()[1..].iter().product();
    let args = SearchSortedArgs { sorted, len: sorted.shape()[0], width, lowest, offset: 0 };
    args.call(sorted.device(), count).run(&[count])
}
