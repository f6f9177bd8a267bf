//! Executes a formula's instructions over the blocks of one task.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::code::{Code, Instruction};
use super::moves::ELEMENT;
use super::sums::Sums;
use super::{BLOCK, Register, TASK};
use crate::formula::program::Program;
use crate::math::sign_bits;

/// How many of the guard's values are tested at once.
const GROUP: usize = 8;

/// A run of elements, with its piece of each output that has a row per element.
pub(super) struct Task<'a> {
    pub(super) elements: Range<usize>,
    pub(super) stores: Vec<&'a mut [u32]>,
}

pub(super) struct Machine<'a> {
    code: &'a Code,
    program: &'a Program,
    reads: &'a [&'a [u32]],
    uniforms: &'a [u32],
    /// Empty until the setup has run.
    registers: Vec<Register>,
    /// The elements that the guard lets through, if there is one.
    live: Vec<u32>,
}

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
        let live = vec![0; program.guard.map_or(0, |_| TASK + GROUP)];
        Self { code, program, reads, uniforms, registers: Vec::new(), live }
    }

    /// Stores the task's rows, and returns what it adds to shared ones.
    pub(super) fn run(&mut self, task: &mut Task<'_>) -> Vec<Sums<'a>> {
        Arch::new().dispatch(Dispatch(self, task))
    }

    #[inline(always)]
    fn run_task<S: Simd>(&mut self, simd: S, task: &mut Task<'_>) -> Vec<Sums<'a>> {
        let (code, first) = (self.code, task.elements.start);
        let count = match self.program.guard {
            Some(guard) => {
                list_live(simd, &self.reads[guard][task.elements.clone()], first as u32, &mut self.live)
            }
            None => task.elements.len(),
        };
        let skips = count < task.elements.len();
        if skips {
            for (rows, slot) in task.stores.iter_mut().zip(&self.program.interface.writes) {
                rows.fill(slot.skipped);
            }
        }

        let mut sums = Vec::from_iter(code.sums.iter().map(|columns| Sums::new(columns, count)));
        for start in (0..count).step_by(BLOCK) {
            let (lanes, mut setup) = (BLOCK.min(count - start), &[][..]);
            if self.registers.is_empty() {
                (self.registers, setup) = (bytemuck::zeroed_vec(code.registers), &code.setup[..]);
            }
            let elements = &mut self.registers[ELEMENT].0;
            match self.live.get(start..start + BLOCK).filter(|_| skips) {
                Some(live) => elements.copy_from_slice(live),
                None => (0..BLOCK).for_each(|lane| elements[lane] = (first + start + lane) as u32),
            }
            if lanes < BLOCK {
                // Spare lanes repeat an element, so that they read valid rows.
                let last = elements[lanes - 1];
                elements[lanes..].fill(last);
            }
            let dense = (elements[BLOCK - 1] - elements[0] == BLOCK as u32 - 1 && lanes == BLOCK)
                .then_some(elements[0] as usize);
            for instructions in [setup, &code.body] {
                for instruction in instructions {
                    self.execute(simd, instruction, dense);
                }
            }
            for columns in &code.stores {
                columns.store(simd, &self.registers, first, task.stores[columns.slot], dense);
            }
            for sums in &mut sums {
                sums.push(&self.registers, lanes);
            }
        }
        sums
    }

    #[inline(always)]
    fn execute<S: Simd>(&mut self, simd: S, instruction: &Instruction, dense: Option<usize>) {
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

/// Lists the elements from `first` on whose key is not negative, and counts them.
#[inline(always)]
fn list_live<S: Simd>(simd: S, keys: &[u32], first: u32, live: &mut [u32]) -> usize {
    /// For each set of lanes, those lanes in order.
    static LANES: [[u32; GROUP]; 1 << GROUP] = {
        let (mut table, mut set) = ([[0; GROUP]; 1 << GROUP], 1);
        while set < table.len() {
            let last = set.ilog2();
            table[set] = table[set ^ (1 << last)];
            table[set][set.count_ones() as usize - 1] = last;
            set += 1;
        }
        table
    };
    let ((groups, rest), mut last) = (keys.as_chunks::<GROUP>(), [u32::MAX; GROUP]);
    last[..rest.len()].copy_from_slice(rest);
    let (mut count, mut first) = (0, first);
    for groups in [groups, &[last]] {
        for keys in groups {
            let set = !sign_bits(simd, *keys);
            let lanes = LANES[usize::from(set)];
            live[count..count + GROUP]
                .iter_mut()
                .zip(lanes)
                .for_each(|(element, lane)| *element = first + lane);
            (count, first) = (count + set.count_ones() as usize, first + GROUP as u32);
        }
    }
    count
}
