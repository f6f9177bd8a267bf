//! Executes a formula's instructions over the blocks of one task.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::code::{Code, Instruction};
use super::moves::{DenseOctets, ELEMENT};
use super::sums::Sums;
use super::{BLOCK, Register, TASK};
use crate::formula::program::Program;
use crate::simd::octets::{self, OCTET};

/// A run of elements, with its piece of each output that has a row per element.
pub(super) struct Task<'a> {
    pub(super) elements: Range<usize>,
    pub(super) stores: Vec<&'a mut [u32]>,
}

/// One thread's interpreter. It keeps its registers from task to task, so the setup runs only once.
pub(super) struct Machine<'a> {
    code: &'a Code,
    program: &'a Program,
    reads: &'a [&'a [u32]],
    uniforms: &'a [u32],
    /// Empty until the first block, which allocates the registers and runs the setup.
    registers: Vec<Register>,
    /// The current task's elements that the guard lets through. It is empty if the formula has no guard.
    live: Vec<u32>,
}

/// Lets `pulp` compile [`Machine::run_task`] for each SIMD instruction set, and choose one at run time.
struct Dispatch<'m, 'a, 't>(&'m mut Machine<'a>, &'m mut Task<'t>);

impl<'a> WithSimd for Dispatch<'_, 'a, '_> {
    type Output = Vec<Sums<'a>>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        self.0.run_task(simd, self.1)
    }
}

impl<'a> Machine<'a> {
    pub(super) fn new(
        code: &'a Code,
        program: &'a Program,
        reads: &'a [&'a [u32]],
        uniforms: &'a [u32],
    ) -> Self {
        // `list_live` writes whole octets, so it may write one octet past the last element.
        let live_len = if program.guard.is_some() { TASK + OCTET } else { 0 };
        let live = vec![0; live_len];
        Self { code, program, reads, uniforms, registers: Vec::new(), live }
    }

    /// Stores the task's own rows, and returns its additions to shared rows.
    pub(super) fn run(&mut self, task: &mut Task<'_>) -> Vec<Sums<'a>> {
        Arch::new().dispatch(Dispatch(self, task))
    }

    #[inline(always)]
    fn run_task<S: Simd>(&mut self, simd: S, task: &mut Task<'_>) -> Vec<Sums<'a>> {
        let code = self.code;
        let first = task.elements.start;
        let count = match self.program.guard {
            Some(guard) => {
                list_live(simd, &self.reads[guard][task.elements.clone()], first as u32, &mut self.live)
            }
            None => task.elements.len(),
        };

        // Skipped elements get a fixed value. It is written to all rows, and the live elements overwrite theirs.
        let skips_elements = count < task.elements.len();
        if skips_elements {
            for (rows, slot) in task.stores.iter_mut().zip(&self.program.interface.writes) {
                rows.fill(slot.skipped);
            }
        }

        let mut sums = Vec::from_iter(code.sums.iter().map(|columns| Sums::new(columns, count)));
        for start in (0..count).step_by(BLOCK) {
            let mut setup: &[Instruction] = &[];
            if self.registers.is_empty() {
                self.registers = bytemuck::zeroed_vec(code.registers);
                setup = &code.setup;
            }

            // Put the indices of the block's elements in their register.
            let lanes = BLOCK.min(count - start);
            let elements = &mut self.registers[ELEMENT].0;
            match self.live.get(start..start + BLOCK) {
                Some(live) if skips_elements => elements.copy_from_slice(live),
                _ => (0..BLOCK).for_each(|lane| elements[lane] = (first + start + lane) as u32),
            }
            if lanes < BLOCK {
                // Spare lanes repeat the last element, so that they read valid rows.
                let last = elements[lanes - 1];
                elements[lanes..].fill(last);
            }

            let dense = DenseOctets::of(&self.registers[ELEMENT], lanes);
            for instructions in [setup, &code.body] {
                for instruction in instructions {
                    self.execute(simd, instruction, dense);
                }
            }

            for columns in &code.stores {
                columns.store(simd, &self.registers, first, task.stores[columns.slot], dense);
            }
            for sums in &mut sums {
                sums.push(simd, &self.registers, lanes);
            }
        }
        sums
    }

    #[inline(always)]
    fn execute<S: Simd>(&mut self, simd: S, instruction: &Instruction, dense: DenseOctets) {
        let registers = &mut self.registers[..];
        match *instruction {
            Instruction::Native(ref native) => native.run(registers),
            Instruction::Interpret(ref step) => step.interpret(registers),
            Instruction::Load(ref columns) => columns.load(simd, self.reads[columns.slot], registers, dense),
            Instruction::Constant { target, bits } => registers[target].0 = [bits; BLOCK],
            Instruction::Uniform { target, index } => registers[target].0 = [self.uniforms[index]; BLOCK],
        }
    }
}

/// Writes to `live` the indices of the elements whose key is not negative, and returns their number. `first` is the
/// index of the element of the first key.
///
/// This is stream compaction without branches: the sign bits of eight keys index a table of lane numbers.
#[inline(always)]
fn list_live<S: Simd>(simd: S, keys: &[u32], first: u32, live: &mut [u32]) -> usize {
    // The last octet is padded with negative keys.
    let (whole, rest) = keys.as_chunks::<OCTET>();
    let mut last = [u32::MAX; OCTET];
    last[..rest.len()].copy_from_slice(rest);

    let mut count = 0;
    let mut start = first;
    for part in [whole, &[last]] {
        for keys in part {
            let live_mask = !octets::sign_bits(simd, *keys);
            let lanes = octets::set_lanes(live_mask);
            let targets = &mut live[count..count + OCTET];
            targets.iter_mut().zip(lanes).for_each(|(element, lane)| *element = start + lane);
            count += live_mask.count_ones() as usize;
            start += OCTET as u32;
        }
    }
    count
}
