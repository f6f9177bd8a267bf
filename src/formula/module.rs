//! Hand-written GPU kernels, with their parameters and formulas generated from Rust.

use std::sync::OnceLock;

use super::graph::{Id, Node};
use super::program::{COUNT, Interface, Program};
use super::value::{Value, leaf};
use super::{Float, Params, Recorder, text};
use crate::Result;
use crate::device::{Arg, Gpu, GpuFeatures, Kernel};

/// Makes a function the Rust side of the hand-written kernels in `kernels/NAME.cu`, and of their twins in `shaders/`.
///
/// Its parameters after the first are their uniforms. Both languages get a `Params` struct of those, so no layout is
/// kept in step by hand. A launch supplies them as a struct: `SparseIndexArgs` for the function `sparse_index`.
macro_rules! kernel_module {
    ($(#[$meta:meta])* fn $name:ident($shared:ident: $Shared:ty $(, $uniform:ident: $Type:ty)+ $(,)?) $body:block) => {
        $(#[$meta])*
        #[allow(unused_variables, clippy::too_many_arguments, reason = "the kernels read the uniforms")]
        fn $name($shared: $Shared $(, $uniform: $Type)+) $body

        pastey::paste! {
            #[derive(Clone, Copy, Default)]
            struct [<$name:camel Args>] {
                $($uniform: <$Type as $crate::formula::Uniform>::Given,)+
            }

            impl [<$name:camel Args>] {
                const fn module() -> &'static $crate::formula::Module {
                    static MODULE: $crate::formula::Module = $crate::formula::Module::new(stringify!($name), |recorder, shared| {
                        $name(shared $(, $crate::formula::Uniform::declare(recorder, stringify!($uniform)))+)
                    });
                    #[cfg(test)]
                    inventory::submit!($crate::formula::Generated::Module(&MODULE));
                    &MODULE
                }

                fn params(self) -> $crate::formula::Params {
                    let mut params = $crate::formula::Params::new(Self::module().interface());
                    $(<$Type as $crate::formula::Uniform>::supply(self.$uniform, &mut params);)+
                    params
                }
            }
        }
    };
}

/// Declares an [`Entry`] from its module's arguments, its name, its workgroup size and its files in `shaders/`. An
/// optional `if feature { .. } else { .. }` adds one of two files, by a field of [`GpuFeatures`]. The macro also
/// registers the kernel with the tests that run every shader compiler.
macro_rules! kernel {
    (
        $visibility:vis static $item:ident = $Args:ident, $name:literal, $group_size:expr, [$($file:expr),+]
        $(, if $feature:ident { $with:literal } else { $without:literal })?
    ) => {
        $visibility static $item: $crate::formula::Entry =
            $crate::formula::Entry::enlisted($Args::module(), $name, $group_size, |_features| {
                vec![
                    $($crate::formula::kernel!(@file $file),)+
                    $(if _features.$feature {
                        $crate::formula::kernel!(@file $with)
                    } else {
                        $crate::formula::kernel!(@file $without)
                    })?
                ]
            });
        #[cfg(test)]
        inventory::submit!($crate::formula::Enlisted(&$item));
    };
    (@file $file:expr) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $file, ".wgsl"))
    };
}
pub(crate) use {kernel, kernel_module};

/// The constants and functions that a module's Rust source gives to its kernels, in both languages.
#[derive(Default)]
pub(crate) struct Shared {
    pub(super) constants: Vec<Constant>,
    pub(super) functions: Vec<Function>,
}

pub(super) struct Constant {
    pub(super) name: &'static str,
    pub(super) value: i32,
    pub(super) is_unsigned: bool,
}

/// A function that is generated from recorded arithmetic.
pub(super) struct Function {
    pub(super) name: &'static str,
    /// The name and the length of each argument, which is an array of floats.
    pub(super) arguments: Vec<(&'static str, usize)>,
    pub(super) results: Vec<Id>,
}

impl Shared {
    /// Gives the kernels a signed constant.
    pub(crate) fn int(&mut self, name: &'static str, value: i32) {
        self.constants.push(Constant { name, value, is_unsigned: false });
    }

    /// Gives the kernels an unsigned constant.
    pub(crate) fn unsigned(&mut self, name: &'static str, value: usize) {
        self.constants.push(Constant { name, value: value as i32, is_unsigned: true });
    }

    /// Generates a function from arrays of floats, given by name and length, to an array of floats.
    pub(crate) fn function<const N: usize, const R: usize>(
        &mut self,
        name: &'static str,
        arguments: [(&'static str, usize); N],
        body: impl FnOnce([Vec<Float>; N]) -> [Float; R],
    ) {
        let components = |(name, len)| (0..len).map(|index| leaf(Node::Argument { name, index })).collect();
        let results = body(arguments.map(components)).map(Float::id).to_vec();
        self.functions.push(Function { name, arguments: arguments.to_vec(), results });
    }
}

/// Hand-written kernels that share their uniforms, declared with `kernel_module!`.
pub(crate) struct Module {
    pub(super) name: &'static str,
    body: fn(&mut Recorder, &mut Shared),
    interface: OnceLock<Interface>,
}

/// One kernel of a [`Module`], declared with `kernel!`.
pub(crate) struct Entry {
    pub(super) module: &'static Module,
    pub(super) name: &'static str,
    pub(crate) group_size: usize,
    /// Gives the text of the WGSL files that make up the kernel on a GPU with these features.
    files: fn(GpuFeatures) -> Vec<&'static str>,
}

/// A kernel in the tests' registry.
#[cfg(test)]
#[cfg_attr(not(feature = "wgpu"), allow(dead_code))]
pub(crate) struct Enlisted(pub(crate) &'static Entry);

#[cfg(test)]
inventory::collect!(Enlisted);

impl Entry {
    /// Only `kernel!` should call this. A test fails on any CUDA kernel that the macro has not registered.
    pub(crate) const fn enlisted(
        module: &'static Module,
        name: &'static str,
        group_size: usize,
        files: fn(GpuFeatures) -> Vec<&'static str>,
    ) -> Self {
        Self { module, name, group_size, files }
    }

    /// A kernel for instructions that WGSL lacks, which only CUDA may launch.
    pub(crate) const fn for_cuda_only(
        module: &'static Module,
        name: &'static str,
        group_size: usize,
    ) -> Self {
        Self { module, name, group_size, files: |_| Vec::new() }
    }

    /// Launches at least `threads` threads, and tells them that number as `params.count`.
    pub(crate) fn launch(
        &self,
        gpu: &dyn Gpu,
        threads: usize,
        args: &[Arg<'_>],
        params: &Params,
    ) -> Result<()> {
        assert!(std::ptr::eq(params.interface, self.module.interface()), "{} has other uniforms", self.name);
        let mut words = params.words.clone();
        words[COUNT] = threads as u32;
        let groups = threads.div_ceil(self.group_size);
        self.with_kernel(params.flags(), |kernel| gpu.launch(kernel, groups, args, &words))
    }

    /// Calls `action` with the kernel that is specialized for `flags`. A [`Kernel`] borrows the closure that makes
    /// its WGSL, so it cannot be returned.
    pub(super) fn with_kernel<T>(&self, flags: u32, action: impl FnOnce(&Kernel<'_>) -> T) -> T {
        let wgsl = |features| {
            let (program, shared) = self.module.record(Some(flags));
            text::wgsl::header(&program, &shared) + &(self.files)(features).join("\n")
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
    pub(crate) const fn new(name: &'static str, body: fn(&mut Recorder, &mut Shared)) -> Self {
        Self { name, body, interface: OnceLock::new() }
    }

    pub(crate) fn interface(&self) -> &Interface {
        self.interface.get_or_init(|| self.record(None).0.interface)
    }

    /// Runs the body to record the uniforms, constants and functions. Without `flags`, the functions test them at run
    /// time.
    pub(super) fn record(&self, flags: Option<u32>) -> (Program, Shared) {
        let mut recorder = Recorder::start(flags, u64::MAX);
        let mut shared = Shared::default();
        (self.body)(&mut recorder, &mut shared);
        (recorder.into_program(self.name), shared)
    }
}
