//! Runs a formula on the CPU, a block of elements at a time, on every core.
//!
//! Rows are moved into and out of registers by SIMD transposes. The arithmetic between those moves
//! is compiled to machine code where the CPU has AVX2, and is interpreted with SIMD elsewhere.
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
const TASK: usize = 32 * BLOCK;
/// Less work than this is done before another thread would wake.
const LEAST_SHARED_CYCLES: usize = 100_000;

/// One value for each element of a block: the bits of floats or integers, or all-ones masks.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Register([u32; BLOCK]);

impl Register {
    #[inline(always)]
    fn is_uniform(&self) -> bool {
        self.0[0] == self.0[BLOCK - 1] && self.0.iter().fold(0, |bits, lane| bits | (lane ^ self.0[0])) == 0
    }

    #[inline(always)]
    fn is_consecutive(&self) -> bool {
        let offsets = self.0.iter().zip(0..).map(|(value, lane)| value.wrapping_sub(lane));
        self.0[BLOCK - 1].wrapping_sub(self.0[0]) == BLOCK as u32 - 1
            && offsets.fold(0, |bits, first| bits | (first ^ self.0[0])) == 0
    }
}

pub(super) fn run(code: &Code, program: &Program, launch: Launch<'_>) -> Result<()> {
    let reads: Vec<&[u32]> =
        launch.reads.iter().map(|buffer| buffer.map_or(&[][..], |buffer| buffer.host())).collect();
    let mut tasks: Vec<Task<'_>> = (0..launch.count)
        .step_by(TASK)
        .map(|first| Task { elements: first..launch.count.min(first + TASK), stores: Vec::new() })
        .collect();
    let mut summed_arrays = Vec::new();
    for (slot, buffer) in program.interface.writes.iter().zip(launch.writes) {
        let words = buffer.as_mut().map_or(&mut [][..], |buffer| buffer.host_mut());
        let (stored, summed) =
            if slot.rows == Rows::PerElement { (words, &mut [][..]) } else { (&mut [][..], words) };
        let mut pieces = stored.chunks_mut(TASK * slot.width);
        tasks.iter_mut().for_each(|task| task.stores.push(pieces.next().unwrap_or_default()));
        summed_arrays.push(Summed::new(bytemuck::cast_slice_mut(summed), slot.width)?);
    }

    let (totals, accumulates) = (Totals::new(summed_arrays), program.accumulates());
    let machine = || Machine::new(code, program, &reads, &launch.params.words);
    // Memory streams faster through long batches. Sums are best added while they are still in cache.
    let is_shared = launch.count / BLOCK * code.cycles_per_block >= LEAST_SHARED_CYCLES;
    let batch_len = (tasks.len() / (8 * parallel::threads())).clamp(1, if accumulates { 4 } else { 32 });
    let run = |machine: &mut _, (index, batch): (usize, &mut [Task<'_>])| {
        let sums = batch.iter_mut().flat_map(|task| Machine::run(machine, task)).collect();
        if accumulates {
            totals.hand_in(index, sums);
        }
    };
    let batches = tasks.chunks_mut(batch_len).enumerate();
    if is_shared {
        parallel::map_with(batches, machine, run);
    } else {
        let mut machine = machine();
        batches.for_each(|batch| run(&mut machine, batch));
    }
    totals.finish();
    Ok(())
}
