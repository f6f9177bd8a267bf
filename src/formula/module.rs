//! Hand-written GPU kernels, with their parameters and formulas generated from Rust.

use std::sync::OnceLock;

use super::program::{COUNT, Interface, Params, Program};
use super::recorder::{Function, Recorder};
use super::text;
use crate::Result;
use crate::device::{Arg, Gpu, GpuFeatures, Kernel};

/// The kernels of `kernels/NAME.cu` and their twins in `shaders/`.
///
/// The body declares their uniforms and the functions they may call. Both languages get a `Params`
/// struct and those functions from it, so no layout has to be kept in step by hand.
pub(crate) struct Module {
    pub(super) name: &'static str,
    body: fn(&mut Recorder),
    interface: OnceLock<Interface>,
}

/// One kernel of a [`Module`].
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) group_size: usize,
    /// The WGSL files that make it up.
    pub(crate) wgsl: fn(GpuFeatures) -> Vec<&'static str>,
}

impl Module {
    pub(crate) const fn new(name: &'static str, body: fn(&mut Recorder)) -> Self {
        Self { name, body, interface: OnceLock::new() }
    }

    pub(crate) fn params(&'static self) -> Params {
        Params::new(self.interface.get_or_init(|| self.record(None).0.interface))
    }

    /// Launches at least `threads` threads, and tells them that number as `params.count`.
    pub(crate) fn launch(
        &self,
        gpu: &dyn Gpu,
        entry: Entry,
        threads: usize,
        args: &[Arg<'_>],
        params: &Params,
    ) -> Result<()> {
        let wgsl = |features| {
            let (program, functions) = self.record(Some(params.flags()));
            text::wgsl::header(&program, &functions) + &(entry.wgsl)(features).join("\n")
        };
        let kernel = Kernel {
            module: self.name,
            entry: entry.name,
            variant: params.flags().into(),
            group_size: entry.group_size,
            wgsl: &wgsl,
        };
        let mut words = params.words.clone();
        words[COUNT] = threads as u32;
        gpu.launch(&kernel, threads.div_ceil(entry.group_size), args, &words)
    }

    pub(super) fn record(&self, flags: Option<u32>) -> (Program, Vec<Function>) {
        let mut recorder = Recorder::start(flags, u64::MAX);
        (self.body)(&mut recorder);
        let functions = std::mem::take(&mut recorder.functions);
        (recorder.into_program(self.name), functions)
    }
}
