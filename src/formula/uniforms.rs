//! Uniforms: values that are the same for a whole launch, and how they get from a caller into a kernel.

use std::array;

use super::graph::Type;
use super::program::{FIRST, FLAGS, Interface, Rows, Slot};
use super::{Bool, Float, Int, Recorder};

/// A type that a formula or a kernel module can take as a uniform. Uniforms have no gradients.
///
/// One macro writes both the code that declares the values and the code that supplies them. So the two agree in
/// order, and no name is looked up.
pub(crate) trait Uniform: Sized {
    /// What the caller supplies.
    type Given: Copy;

    fn declare(recorder: &mut Recorder, name: &str) -> Self;
    fn supply(given: Self::Given, params: &mut Params);
}

impl Uniform for Int {
    type Given = usize;

    fn declare(recorder: &mut Recorder, name: &str) -> Self {
        recorder.uniform(name)
    }

    fn supply(given: usize, params: &mut Params) {
        params.push(Type::Int, given as u32);
    }
}

impl Uniform for Float {
    type Given = f32;

    fn declare(recorder: &mut Recorder, name: &str) -> Self {
        recorder.uniform(name)
    }

    fn supply(given: f32, params: &mut Params) {
        params.push(Type::Float, given.to_bits());
    }
}

/// A flag. On the CPU and in WGSL, what it turns off is not computed.
impl Uniform for Bool {
    type Given = bool;

    fn declare(recorder: &mut Recorder, name: &str) -> Self {
        recorder.flag(name)
    }

    fn supply(given: bool, params: &mut Params) {
        params.words[FLAGS] |= u32::from(given) << params.next_flag;
        params.next_flag += 1;
    }
}

impl<T: Uniform, const N: usize> Uniform for [T; N] {
    type Given = [T::Given; N];

    fn declare(recorder: &mut Recorder, name: &str) -> Self {
        array::from_fn(|index| T::declare(recorder, &format!("{name}_{index}")))
    }

    fn supply(given: Self::Given, params: &mut Params) {
        for value in given {
            T::supply(value, params);
        }
    }
}

/// Makes a struct of uniforms a [`Uniform`] itself. Callers supply it as a struct whose name ends in `Args`.
macro_rules! uniform_group {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $Group:ident { $($(#[$doc:meta])* $field_visibility:vis $field:ident: $Type:ty,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        #[allow(dead_code, reason = "hand-written kernels read fields that the Rust side only declares")]
        $visibility struct $Group {
            $($(#[$doc])* $field_visibility $field: $Type,)+
        }

        pastey::paste! {
            #[derive(Clone, Copy, Default)]
            $visibility struct [<$Group Args>] {
                $($visibility $field: <$Type as $crate::formula::Uniform>::Given,)+
            }

            impl $crate::formula::Uniform for $Group {
                type Given = [<$Group Args>];

                fn declare(recorder: &mut $crate::formula::Recorder, _: &str) -> Self {
                    Self { $($field: $crate::formula::Uniform::declare(recorder, stringify!($field)),)+ }
                }

                fn supply(given: Self::Given, params: &mut $crate::formula::Params) {
                    $(<$Type as $crate::formula::Uniform>::supply(given.$field, params);)+
                }
            }
        }
    };
}
pub(crate) use uniform_group;

/// The values of a kernel's uniforms and flags, as the words that a launch pushes.
#[derive(Clone)]
pub(crate) struct Params {
    pub(super) interface: &'static Interface,
    pub(super) words: Vec<u32>,
    /// The position of the next uniform to be supplied.
    next_word: usize,
    /// The bit of the next flag to be supplied.
    next_flag: usize,
}

impl Params {
    pub(crate) fn new(interface: &'static Interface) -> Self {
        Self { interface, words: vec![0; interface.uniforms.len()], next_word: FIRST + 1, next_flag: 0 }
    }

    /// Sets `params.first`, which lets a hand-written kernel resume where an earlier launch stopped.
    pub(crate) fn starting_at(mut self, first: usize) -> Self {
        self.words[FIRST] = first as u32;
        self
    }

    /// Sets the last row of a table that holds `len` values. Other kinds of slot need no bound.
    pub(crate) fn bound(&mut self, slot: &Slot, len: usize) {
        if let Rows::Indexed { last_row } = slot.rows {
            self.words[last_row] = (len / slot.width).saturating_sub(1) as u32;
        }
    }

    /// Skips the word that [`Self::bound`] later fills in for a table.
    pub(crate) fn skip_last_row(&mut self) {
        self.push(Type::Int, 0);
    }

    pub(super) fn flags(&self) -> u32 {
        self.words[FLAGS]
    }

    fn push(&mut self, kind: Type, bits: u32) {
        debug_assert_eq!(self.interface.uniforms[self.next_word].1, kind);
        self.words[self.next_word] = bits;
        self.next_word += 1;
    }
}
