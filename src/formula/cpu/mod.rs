//! Runs a formula on the CPU: each instruction over a block of elements, with SIMD, on every core.
//!
//! Elements are split into tasks of a fixed size, and sums are added in task order, so the result
//! has the same bits at any thread count.

mod code;
mod machine;
mod sums;

use std::sync::Mutex;

pub(super) use code::Code;

use super::Launch;
use super::program::{Program, Rows};
use crate::device::{lock, parallel};
use machine::{Machine, Task};
use sums::Sums;

/// The elements that one instruction covers: enough to hide the cost of decoding it, and few enough
/// for the registers to stay in the first-level cache.
const BLOCK: usize = 64;
const TASK: usize = 32 * BLOCK;
/// Elements times instructions. Less than this is done before another thread would wake.
const LEAST_SHARED_WORK: usize = 200_000;

/// One value for each element of a block: the bits of floats or integers, or all-ones masks.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Register([u32; BLOCK]);

pub(super) fn run(code: &Code, program: &Program, launch: Launch<'_>) {
    let reads: Vec<&[u32]> =
        launch.reads.iter().map(|buffer| buffer.map_or(&[][..], |buffer| buffer.host())).collect();
    let mut tasks: Vec<Task<'_>> = (0..launch.count)
        .step_by(TASK)
        .map(|first| Task { elements: first..launch.count.min(first + TASK), stores: Vec::new() })
        .collect();
    let mut totals: Vec<&mut [f32]> = Vec::new();
    for (slot, buffer) in program.interface.writes.iter().zip(launch.writes) {
        let words = buffer.as_mut().map_or(&mut [][..], |buffer| buffer.host_mut());
        let (stored, summed) =
            if slot.rows == Rows::PerElement { (words, &mut [][..]) } else { (&mut [][..], words) };
        let mut pieces = stored.chunks_mut(TASK * slot.width);
        tasks.iter_mut().for_each(|task| task.stores.push(pieces.next().unwrap_or_default()));
        totals.push(bytemuck::cast_slice_mut(summed));
    }

    let machine = || Machine::new(code, program, &reads, &launch.params.words);
    let mut add = |finished: &[Sums]| finished.iter().for_each(|sums| sums.add_to(totals[sums.slot]));
    if launch.count * code.body.len() < LEAST_SHARED_WORK {
        let mut machine = machine();
        return tasks.iter_mut().for_each(|task| add(&machine.run(task)));
    }
    // Waves bound the memory of waiting sums. One is added while the next is computed.
    let wave_len = if program.accumulates() { 16 * rayon::current_num_threads() } else { tasks.len() };
    let (add, mut waiting) = (Mutex::new(add), Vec::new());
    for wave in tasks.chunks_mut(wave_len) {
        let jobs = [None].into_iter().chain(wave.iter_mut().map(Some));
        let finished = parallel::map_with(jobs, machine, |machine, task| match task {
            Some(task) => machine.run(task),
            None => {
                lock(&add)(&waiting);
                Vec::new()
            }
        });
        waiting = finished.into_iter().flatten().collect();
    }
    lock(&add)(&waiting);
}
