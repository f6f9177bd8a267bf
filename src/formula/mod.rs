//! Per-element formulas, written once in Rust and run with their gradients on every back end.
//!
//! A formula's body runs on values that only record what is done to them. From that graph come its
//! reverse-mode derivative, a SIMD program for the CPU, WGSL, and the CUDA C++ in
//! `kernels/generated/`. The CPU and WGSL forms are made at first use, for the flags and the
//! gradients that are asked for. [The manual](crate::manual::architecture#formulas) shows how to write one.

mod cpu;
mod derivative;
#[cfg(test)]
mod generate;
mod gpu;
mod graph;
mod module;
mod program;
mod recorder;
#[cfg(all(test, feature = "wgpu"))]
mod shaders;
mod text;
mod trigonometry;
mod uniforms;
mod value;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use graph::Type;
pub(crate) use module::{Entry, Module, Shared, kernel, kernel_module};
pub(crate) use program::{Interface, Rows, Slot};
pub(crate) use recorder::{Outputs, Recorder, Table, element_index};
pub(crate) use uniforms::{Params, Uniform, uniform_group};
pub(crate) use value::{Bool, Float, Int, Value};

use crate::Result;
use crate::device::{Buffer, Device, lock};
use program::Program;

#[cfg(test)]
pub(crate) use {generate::Generated, module::Enlisted};

/// A function of array rows, applied to every element of a launch. The macros `differentiable!` and `forward_only!`
/// declare one as a static.
pub(crate) struct Formula {
    name: &'static str,
    body: fn(&mut Recorder),
    pub(crate) differentiable: bool,
    interface: OnceLock<Interface>,
    /// The variants that have been used so far. It starts as `None`, because `HashMap::new` is not `const`.
    compiled: Mutex<Option<HashMap<Variant, Arc<Compiled>>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Pass {
    /// Reads the inputs and writes the outputs.
    Forward,
    /// Reads the inputs and a gradient for each output, and writes a gradient for each input.
    Backward,
}

/// What a formula is specialized for on the CPU and in WGSL.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Variant {
    pass: Pass,
    flags: u32,
    /// One bit for each slot that has a buffer.
    present: u64,
    /// One bit for each table that is known to have a single row. What is computed from that row alone is then the same
    /// for all elements. Only the CPU uses this, as a GPU would gain too little to compile another kernel.
    single_rows: u64,
}

/// The recorded program of one variant, and its CPU code once that has been needed.
struct Compiled {
    program: Program,
    cpu: OnceLock<cpu::Code>,
}

/// The arguments of one run of a formula. An absent input reads as zeros, and an absent output is
/// not computed.
pub(crate) struct Launch<'a> {
    pub(crate) device: &'a Device,
    pub(crate) count: usize,
    pub(crate) params: &'a Params,
    pub(crate) reads: &'a [Option<&'a Buffer>],
    /// The outputs. Those with [`Rows::Indexed`] become sums.
    pub(crate) writes: &'a mut [Option<Buffer>],
    /// A bit for each of `writes` whose sums go on from the values that it has. The other sums start from zero.
    pub(crate) continued: u64,
}

impl Launch<'_> {
    /// The buffer of a slot, by its place among the reads and then the writes.
    fn buffer(&self, slot: usize) -> Option<&Buffer> {
        self.reads.get(slot).copied().unwrap_or_else(|| self.writes[slot - self.reads.len()].as_ref())
    }

    /// A mask with a bit for each slot that has a buffer.
    fn present_slots(&self) -> u64 {
        let slots = 0..self.reads.len() + self.writes.len();
        slots.map(|slot| u64::from(self.buffer(slot).is_some()) << slot).sum()
    }

    /// A mask with a bit for each table that has one row.
    fn single_row_tables(&self, interface: &Interface) -> u64 {
        let has_one_row = |(slot, buffer): (&Slot, &Option<&Buffer>)| {
            slot.rows != Rows::PerElement && buffer.is_some_and(|buffer| buffer.words() == slot.width)
        };
        let tables = interface.reads.iter().zip(self.reads).map(has_one_row);
        tables.enumerate().map(|(slot, is_single)| u64::from(is_single) << slot).sum()
    }

    /// Whether the sums of an output go on from its values. `slot` is its place among the reads and then the writes.
    fn continues(&self, slot: usize) -> bool {
        self.continued >> (slot - self.reads.len()) & 1 == 1
    }

    /// Zeroes the sums that start from zero, among the slots that are `chosen`.
    fn clear_sums(&mut self, program: &Program, chosen: impl Fn(usize) -> bool) -> Result<()> {
        for output in 0..self.writes.len() {
            let slot = self.reads.len() + output;
            if program.slot(slot).rows != Rows::PerElement
                && chosen(slot)
                && !self.continues(slot)
                && let Some(buffer) = &mut self.writes[output]
            {
                buffer.clear()?;
            }
        }
        Ok(())
    }
}

impl Formula {
    /// A `differentiable` formula has a gradient for each of its float inputs. Any other has no backward pass.
    pub(crate) const fn new(name: &'static str, differentiable: bool, body: fn(&mut Recorder)) -> Self {
        Self { name, body, differentiable, interface: OnceLock::new(), compiled: Mutex::new(None) }
    }

    /// The arrays and the uniforms of the forward pass, which are the same for every variant.
    pub(crate) fn interface(&self) -> &Interface {
        self.interface.get_or_init(|| self.record(Pass::Forward, None).interface)
    }

    /// Runs one pass on the launch's device, and compiles the variant first if it is new.
    pub(crate) fn run(&self, pass: Pass, mut launch: Launch<'_>) -> Result<()> {
        assert!(self.differentiable || pass == Pass::Forward, "{} has no backward pass", self.name);
        let is_cpu = launch.device.gpu().is_none();
        let single_rows = if is_cpu { launch.single_row_tables(self.interface()) } else { 0 };
        let variant =
            Variant { pass, flags: launch.params.flags(), present: launch.present_slots(), single_rows };
        let compiled = self.compiled(variant);
        let program = &compiled.program;
        match launch.device.gpu() {
            _ if launch.count == 0 => launch.clear_sums(program, |_| true),
            Some(gpu) => gpu::run(gpu, self.name, variant, program, launch),
            None => {
                launch.clear_sums(program, |_| true)?;
                cpu::run(compiled.cpu.get_or_init(|| cpu::Code::lower(program)), program, launch)
            }
        }
    }

    fn compiled(&self, variant: Variant) -> Arc<Compiled> {
        let compile = || Compiled { program: self.record(variant.pass, Some(variant)), cpu: OnceLock::new() };
        let mut compiled = lock(&self.compiled);
        Arc::clone(compiled.get_or_insert_default().entry(variant).or_insert_with(|| Arc::new(compile())))
    }

    /// Runs the body to record a program. Without a variant, the kernel tests its flags and absent arrays when it
    /// runs, as CUDA's kernels do.
    fn record(&self, pass: Pass, variant: Option<Variant>) -> Program {
        let present = variant.map_or(u64::MAX, |variant| variant.present);
        let mut recorder = Recorder::start(variant.map(|variant| variant.flags), present);
        recorder.single_rows = variant.map_or(0, |variant| variant.single_rows);
        (self.body)(&mut recorder);
        let mut program = recorder.into_program(self.name);
        if pass == Pass::Backward {
            program = derivative::backward(program, present);
        }

        // Drop the outputs that have no buffer. The nodes that only they need are then never scheduled.
        let reads = program.interface.reads.len();
        program.writes.retain(|write| present >> (reads + write.slot) & 1 == 1);
        program
    }
}
