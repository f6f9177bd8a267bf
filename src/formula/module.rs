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

/// One kernel of a [`Module`], declared with `kernel!`.
pub(crate) struct Entry {
    pub(super) module: &'static Module,
    pub(super) name: &'static str,
    pub(crate) group_size: usize,
    /// The WGSL files that make it up.
    files: fn(GpuFeatures) -> Vec<&'static str>,
}

#[cfg(test)]
pub(crate) struct Enlisted(pub(crate) &'static Entry);

#[cfg(test)]
inventory::collect!(Enlisted);

impl Entry {
    /// Only for `kernel!`. A test fails on any CUDA kernel that was not enlisted by it.
    pub(crate) const fn enlisted(
        module: &'static Module,
        name: &'static str,
        group_size: usize,
        files: fn(GpuFeatures) -> Vec<&'static str>,
    ) -> Self {
        Self { module, name, group_size, files }
    }

    /// The parameters of its module, all zero.
    pub(crate) fn params(&self) -> Params {
        self.module.params()
    }

    /// Launches at least `threads` threads, and tells them that number as `params.count`.
    pub(crate) fn launch(
        &self,
        gpu: &dyn Gpu,
        threads: usize,
        args: &[Arg<'_>],
        params: &Params,
    ) -> Result<()> {
        let mut words = params.words.clone();
        words[COUNT] = threads as u32;
        let groups = threads.div_ceil(self.group_size);
        self.with_kernel(params.flags(), |kernel| gpu.launch(kernel, groups, args, &words))
    }

    pub(super) fn with_kernel<T>(&self, flags: u32, action: impl FnOnce(&Kernel<'_>) -> T) -> T {
        let wgsl = |features| {
            let (program, functions) = self.module.record(Some(flags));
            text::wgsl::header(&program, &functions) + &(self.files)(features).join("\n")
        };
        action(&Kernel {
            module: self.module.name,
            entry: self.name,
            variant: [flags.into(), 0, 0, 0],
            group_size: self.group_size,
            wgsl: &wgsl,
        })
    }
}

impl Module {
    pub(crate) const fn new(name: &'static str, body: fn(&mut Recorder)) -> Self {
        Self { name, body, interface: OnceLock::new() }
    }

    pub(crate) fn params(&'static self) -> Params {
        Params::new(self.interface.get_or_init(|| self.record(None).0.interface))
    }

    pub(super) fn record(&self, flags: Option<u32>) -> (Program, Vec<Function>) {
        let mut recorder = Recorder::start(flags, u64::MAX);
        (self.body)(&mut recorder);
        let functions = std::mem::take(&mut recorder.functions);
        (recorder.into_program(self.name), functions)
    }
}
