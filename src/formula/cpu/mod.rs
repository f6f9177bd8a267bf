//! Runs a formula on the CPU: each instruction over a block of elements, with SIMD, on every core.
//!
//! Elements are split into tasks of a fixed size, and sums are added in task order, so the result
//! has the same bits at any thread count.

mod code;
mod elementary;
mod machine;
mod sums;

use rayon::prelude::*;

pub(super) use code::Code;

use super::Launch;
use super::program::{Program, Rows};
use machine::{Machine, Task};
use sums::Sums;

/// The elements that one instruction covers: enough to hide the cost of decoding it, and few enough
/// for the registers to stay in the first-level cache.
const BLOCK: usize = 64;
const TASK: usize = 32 * BLOCK;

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
    let compute = |tasks: &mut [Task<'_>]| -> Vec<Vec<Sums>> {
        tasks.par_iter_mut().map_init(machine, Machine::run).collect()
    };
    let mut add = |finished: Vec<Vec<Sums>>| {
        for sums in finished.iter().flatten() {
            sums.add_to(totals[sums.slot]);
        }
    };
    match &mut tasks[..] {
        [only] => add(vec![machine().run(only)]),
        tasks if !program.accumulates() => drop(compute(tasks)),
        // Waves bound the memory of waiting sums. One is added while the next is computed.
        tasks => rayon::scope(|_| {
            let waves = tasks.chunks_mut(8 * rayon::current_num_threads());
            let last =
                waves.fold(Vec::new(), |previous, wave| rayon::join(|| add(previous), || compute(wave)).1);
            add(last);
        }),
    }
}
