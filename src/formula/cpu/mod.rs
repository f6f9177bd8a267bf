//! Runs a formula on the CPU, a block of elements at a time, on every core.
//!
//! Rows are moved by SIMD transposes into and out of [`Register`]s, which are buffers of one value for each element
//! of a block. The arithmetic between those moves is compiled to machine code where the CPU has AVX2, and is
//! interpreted with SIMD elsewhere.
//!
//! Elements are split into tasks of a fixed size, and sums are added in task order, so the result
//! has the same bits at any thread count.

mod code;
mod machine;
mod moves;
#[cfg_attr(not(target_arch = "x86_64"), path = "no_native.rs")]
mod native;
mod step;
mod summed;
mod sums;

pub(super) use code::Code;

use super::Launch;
use super::program::{Program, Rows};
use crate::Result;
use crate::device::parallel;
use machine::{Machine, Task};
use summed::Summed;
use sums::Totals;

/// The elements that one instruction covers: enough to hide the cost of decoding it, and few enough
/// for the registers to stay in the first-level cache.
const BLOCK: usize = 64;
/// The elements in one task. It does not depend on the number of threads, so neither does the order of sums.
const TASK: usize = 32 * BLOCK;
/// A launch of fewer cycles stays on the calling thread, since it would end before another thread woke.
const MIN_PARALLEL_CYCLES: usize = 100_000;
/// Threads take tasks in batches. Several batches for each thread balance the load.
const BATCHES_PER_THREAD: usize = 8;
/// The most tasks in a batch. Memory streams faster through long batches.
const MAX_BATCH_LEN: usize = 32;
/// The most tasks in a batch that adds to shared rows, whose terms are best applied while they are still in cache.
const MAX_SUMMING_BATCH_LEN: usize = 4;

/// One value for each element of a block: the bits of floats or integers, or all-ones masks.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Register([u32; BLOCK]);

impl Register {
    /// Whether all lanes are equal. The fold has no early exit, so it compiles to SIMD.
    #[inline(always)]
    fn is_all_equal(&self) -> bool {
        self.0[0] == self.0[BLOCK - 1] && self.0.iter().fold(0, |bits, lane| bits | (lane ^ self.0[0])) == 0
    }

    /// Whether each lane is one more than the lane before it.
    #[inline(always)]
    fn is_consecutive(&self) -> bool {
        let offsets = self.0.iter().zip(0..).map(|(value, lane)| value.wrapping_sub(lane));
        self.0[BLOCK - 1].wrapping_sub(self.0[0]) == BLOCK as u32 - 1
            && offsets.fold(0, |bits, first| bits | (first ^ self.0[0])) == 0
    }
}

/// Runs `code` for every element of the launch. The arrays that it adds to must already hold their first values.
pub(super) fn run(code: &Code, program: &Program, launch: Launch<'_>) -> Result<()> {
    let reads: Vec<&[u32]> =
        launch.reads.iter().map(|buffer| buffer.map_or(&[][..], |buffer| buffer.host())).collect();
    let mut tasks: Vec<Task<'_>> = (0..launch.count)
        .step_by(TASK)
        .map(|first| Task { elements: first..launch.count.min(first + TASK), stores: Vec::new() })
        .collect();

    // An output with a row per element is split among the tasks. Any other output is shared, and is summed.
    let mut summed_arrays = Vec::new();
    for (slot, buffer) in program.interface.writes.iter().zip(launch.writes) {
        let words = buffer.as_mut().map_or(&mut [][..], |buffer| buffer.host_mut());
        let (stored, summed): (&mut [u32], &mut [u32]) = match slot.rows {
            Rows::PerElement => (words, &mut []),
            Rows::Indexed { .. } => (&mut [], words),
        };
        let mut pieces = stored.chunks_mut(TASK * slot.width);
        for task in &mut tasks {
            task.stores.push(pieces.next().unwrap_or_default());
        }
        summed_arrays.push(Summed::new(bytemuck::cast_slice_mut(summed), slot.width)?);
    }

    let accumulates = program.accumulates();
    let is_parallel = launch.count / BLOCK * code.cycles_per_block >= MIN_PARALLEL_CYCLES;
    let max_batch_len = if accumulates { MAX_SUMMING_BATCH_LEN } else { MAX_BATCH_LEN };
    let batch_len = (tasks.len() / (BATCHES_PER_THREAD * parallel::threads())).clamp(1, max_batch_len);

    let totals = Totals::new(summed_arrays);
    let machine = || Machine::new(code, program, &reads, &launch.params.words);
    let run = |machine: &mut _, (index, batch): (usize, &mut [Task<'_>])| {
        let sums = batch.iter_mut().flat_map(|task| Machine::run(machine, task)).collect();
        if accumulates {
            totals.hand_in(index, sums);
        }
    };

    let batches = tasks.chunks_mut(batch_len).enumerate();
    if is_parallel {
        parallel::map_with(batches, machine, run);
    } else {
        let mut machine = machine();
        batches.for_each(|batch| run(&mut machine, batch));
    }
    totals.finish();
    Ok(())
}
