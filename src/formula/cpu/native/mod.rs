//! A just-in-time compiler from a run of simple steps to one AVX2 loop over a block. It gives the same bits as the
//! interpreter.
//!
//! The interpreter stores every result and loads it again. Here the CPU's own registers are a write-back cache of the
//! block's registers, so most values never reach memory. The machine code touches only the block's registers: all
//! reading and writing of arrays stays in Rust.

mod assembler;
#[cfg(test)]
mod tests;

use std::ops::Range;

use memmap2::{Mmap, MmapMut};

use super::step::Step;
use super::{BLOCK, Register};
use assembler::{Assembler, CONSTANTS, CPU_REGISTERS, Entry, Place};

/// Executable machine code for one run of steps.
pub(super) struct Native {
    code: Mmap,
    /// The code touches only the block's registers with numbers below this.
    registers: usize,
}

impl Native {
    /// Compiles `steps`, each paired with whether its result is read after the last step. `uniforms` are the
    /// registers whose lanes are all equal.
    ///
    /// Returns `None` without AVX2, where the system forbids new code, and if `FERRO3D_INTERPRET` is set.
    pub(super) fn compile(steps: &[(Step, bool)], uniforms: &Range<usize>) -> Option<Self> {
        let used = steps.iter().flat_map(|(step, _)| step.operands.into_iter().chain([step.target]));
        let registers = used.max()? + 1;
        if !is_x86_feature_detected!("avx2") || std::env::var_os("FERRO3D_INTERPRET").is_some() {
            return None;
        }

        let mut cache = Cache { assembler: Assembler::default(), lines: [None; CPU_REGISTERS], uniforms };
        for index in 0..steps.len() {
            cache.emit(&steps[index..]);
        }
        let bytes = cache.assembler.finish();

        let mut code = MmapMut::map_anon(bytes.len()).ok()?;
        code.copy_from_slice(&bytes);
        Some(Self { code: code.make_exec().ok()?, registers })
    }

    #[inline(always)]
    pub(super) fn run(&self, registers: &mut [Register]) {
        let first = registers[..self.registers].as_mut_ptr().cast::<u32>();
        // SAFETY: the code is a whole function of this type, for a CPU with AVX2, as `compile` checked.
        // It reads the constants, and reads and writes only lanes of the registers just sliced.
        unsafe {
            let entry = std::mem::transmute::<*const u8, Entry>(self.code.as_ptr());
            entry(first, &CONSTANTS, first, first.add(BLOCK));
        }
    }
}

/// The register allocator. Each line of this cache is a CPU register, and may hold one of the block's registers.
struct Cache<'a> {
    assembler: Assembler,
    lines: [Option<Line>; CPU_REGISTERS],
    uniforms: &'a Range<usize>,
}

#[derive(Clone, Copy)]
struct Line {
    /// The block's register whose value the line holds.
    register: usize,
    /// Whether memory has the value too, so that evicting the line needs no store.
    is_stored: bool,
}

impl Cache<'_> {
    /// Emits the first of `steps`. The later ones decide which values stay in the cache.
    fn emit(&mut self, steps: &[(Step, bool)]) {
        let (step, is_read_afterwards) = steps[0];
        let later = &steps[1..];
        let operands = step.operands.map(|register| self.fetch(register, steps));

        // Free the operands that no later step reads, so that the result can reuse their lines.
        for (line, register) in operands.into_iter().zip(step.operands) {
            self.lines[line].take_if(|_| next_read(register, later).is_none());
        }

        let target = self.vacate(later);
        self.assembler.apply(step.operator, target, operands);
        if is_read_afterwards {
            self.assembler.store(self.place(step.target), target);
        }

        let line = Line { register: step.target, is_stored: is_read_afterwards };
        self.lines[target] = next_read(step.target, later).map(|_| line);
    }

    /// Returns the line that holds `register`, and loads it first if none does.
    fn fetch(&mut self, register: usize, steps: &[(Step, bool)]) -> usize {
        let holds_register = |line: &Option<Line>| line.is_some_and(|line| line.register == register);
        if let Some(line) = self.lines.iter().position(holds_register) {
            return line;
        }
        let line = self.vacate(steps);
        self.assembler.load(line, self.place(register));
        self.lines[line] = Some(Line { register, is_stored: true });
        line
    }

    /// Returns an empty line. If there is none, it evicts the one whose next use in `steps` is furthest away, which
    /// is Belady's optimal policy (1966).
    fn vacate(&mut self, steps: &[(Step, bool)]) -> usize {
        let next_use = |&line: &usize| self.lines[line].and_then(|line| next_read(line.register, steps));
        let empty = self.lines.iter().position(Option::is_none);
        let line = empty.or_else(|| (0..CPU_REGISTERS).max_by_key(next_use)).unwrap_or_default();
        if let Some(Line { register, is_stored: false }) = self.lines[line].take() {
            self.assembler.store(self.place(register), line);
        }
        line
    }

    /// The address of one of the block's registers. A uniform one is always read at its first lanes.
    fn place(&self, register: usize) -> Place {
        let offset = register * size_of::<Register>();
        if self.uniforms.contains(&register) {
            Place::FirstLanes(offset)
        } else {
            Place::CurrentLanes(offset)
        }
    }
}

/// The number of steps that pass before one reads the value that is now in `register`, if any step does.
fn next_read(register: usize, steps: &[(Step, bool)]) -> Option<usize> {
    let mut unchanged = steps.iter().take_while(|(step, _)| step.target != register);
    unchanged.position(|(step, _)| step.operands.contains(&register))
}
