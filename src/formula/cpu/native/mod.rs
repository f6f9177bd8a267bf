//! Compiles a run of simple steps to one AVX2 loop over a block, with the bits that interpreting gives.
//!
//! The interpreter stores every result and loads it again. Here the CPU's own registers are a
//! write-back cache of the block's, so most values never reach memory. The code touches nothing but
//! those registers: all reading and writing of arrays stays in checked Rust.

mod assembler;
#[cfg(test)]
mod tests;

use std::ops::Range;

use memmap2::{Mmap, MmapMut};

use super::step::Step;
use super::{BLOCK, Register};
use assembler::{Assembler, CONSTANTS, CPU_REGISTERS, Entry, Place};

pub(super) struct Native {
    code: Mmap,
    /// The code reaches only registers below this.
    registers: usize,
}

impl Native {
    /// Each step comes with whether its result is read afterwards. `uniforms` are the same in all lanes.
    /// It is `None` without AVX2, where the system forbids new code, and if `FERRO3D_INTERPRET` is set.
    pub(super) fn compile(steps: &[(Step, bool)], uniforms: &Range<usize>) -> Option<Self> {
        let registers =
            1 + steps.iter().flat_map(|(step, _)| step.operands.into_iter().chain([step.target])).max()?;
        if !is_x86_feature_detected!("avx2") || std::env::var_os("FERRO3D_INTERPRET").is_some() {
            return None;
        }
        let mut cache = Cache { out: Assembler::default(), lines: [None; CPU_REGISTERS], uniforms };
        (0..steps.len()).for_each(|at| cache.emit(&steps[at..]));
        let bytes = cache.out.finish();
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

/// Which of the block's registers each of the CPU's holds.
struct Cache<'a> {
    out: Assembler,
    lines: [Option<Line>; CPU_REGISTERS],
    uniforms: &'a Range<usize>,
}

#[derive(Clone, Copy)]
struct Line {
    register: usize,
    is_stored: bool,
}

impl Cache<'_> {
    /// Emits the first of `steps`.
    fn emit(&mut self, steps: &[(Step, bool)]) {
        let ((step, is_read_afterwards), later) = (steps[0], &steps[1..]);
        let operands = step.operands.map(|register| self.fetch(register, steps));
        for (line, register) in operands.into_iter().zip(step.operands) {
            self.lines[line].take_if(|_| next_read(register, later).is_none());
        }
        let target = self.vacate(later);
        self.out.apply(step.operator, target, operands);
        if is_read_afterwards {
            self.out.store(self.place(step.target), target);
        }
        let line = Line { register: step.target, is_stored: is_read_afterwards };
        self.lines[target] = next_read(step.target, later).map(|_| line);
    }

    fn fetch(&mut self, register: usize, steps: &[(Step, bool)]) -> usize {
        let cached = self.lines.iter().position(|line| line.is_some_and(|line| line.register == register));
        cached.unwrap_or_else(|| {
            let line = self.vacate(steps);
            self.out.load(line, self.place(register));
            self.lines[line] = Some(Line { register, is_stored: true });
            line
        })
    }

    /// An empty line, or else the one that `steps` need last (Belady, 1966).
    fn vacate(&mut self, steps: &[(Step, bool)]) -> usize {
        let wait = |&line: &usize| self.lines[line].and_then(|line| next_read(line.register, steps));
        let empty = self.lines.iter().position(Option::is_none);
        let line = empty.or_else(|| (0..CPU_REGISTERS).max_by_key(wait)).unwrap_or_default();
        if let Some(Line { register, is_stored: false }) = self.lines[line].take() {
            self.out.store(self.place(register), line);
        }
        line
    }

    fn place(&self, register: usize) -> Place {
        let offset = register * size_of::<Register>();
        if self.uniforms.contains(&register) {
            Place::FirstLanes(offset)
        } else {
            Place::CurrentLanes(offset)
        }
    }
}

/// How many steps pass before one reads the value that is now in `register`.
fn next_read(register: usize, steps: &[(Step, bool)]) -> Option<usize> {
    let mut unchanged = steps.iter().take_while(|(step, _)| step.target != register);
    unchanged.position(|(step, _)| step.operands.contains(&register))
}
