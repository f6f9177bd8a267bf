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
    /// The outputs, whose earlier contents do not matter. Those with [`Rows::Indexed`] become sums that start from
    /// zero.
    pub(crate) writes: &'a mut [Option<Buffer>],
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

    /// Zeroes the arrays that the program adds to, among the slots that are `chosen`.
    fn clear_sums(&mut self, program: &Program, chosen: impl Fn(usize) -> bool) -> Result<()> {
        for (slot, buffer) in (self.reads.len()..).zip(&mut *self.writes) {
            if let Some(buffer) = buffer
                && program.slot(slot).rows != Rows::PerElement
                && chosen(slot)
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
        let variant = Variant { pass, flags: launch.params.flags(), present: launch.present_slots() };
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
