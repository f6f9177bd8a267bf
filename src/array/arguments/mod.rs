//! The typed arguments of formulas.
//!
//! A formula is a plain function under `#[apply(differentiable!)]` or `#[apply(forward_only!)]`. Its parameters become
//! the fields of a struct, such as `EdgeLengthsArgs` for `edge_lengths`, and a call starts by writing that struct out.
//! So an argument that is unknown, missing, repeated or of the wrong kind does not compile.
//!
//! | The function's parameter | It sees | The caller supplies |
//! |---|---|---|
//! | `Float`, `[Float; W]` | This element's row | `&A`, which gets a gradient |
//! | `Table<Float, W>` | Any row | `&A`, which gets a gradient |
//! | The same with `Int` | The same | `&Array` |
//! | `#[guard] Int` | This element's index. Elements with a negative one are skipped | `&Array` |
//! | `#[constant]` before an array | The same as without it | `&Array`, which gets no gradient |
//! | `#[mirrored]` before an array | The same as without it | `&Mirrored` |
//! | `#[param]` before an array | The same as without it | `&Param<A>` |
//! | `#[optional]` before any of those | Zeros, if it is left out | An `Option` |
//! | `#[uniform]` `Int`, `Float` or `Bool`, or an array or `uniform_group!` of them | One value for the launch | `usize`, `f32` or `bool` |
//! | A struct under `#[apply(argument_group!)]` | Its fields, each as above | Its own `Args` struct |

mod macros;

use std::marker::PhantomData;

pub(crate) use macros::{argument_group, argument_kind, differentiable, formula, forward_only};

use super::binding::Binding;
use super::call::Bindings;
use super::{Array, Data, Mirrored, Param};
use crate::formula::{self as recorded, Float, Int, Recorder, Table, Value};

/// One kind of argument. Arguments are declared and supplied in the same order, so no name is looked up.
pub(crate) trait Argument {
    /// What the formula's body sees.
    type Recorded;
    /// What the caller supplies.
    type Given<'a, A: Data>: Copy;

    fn declare(recorder: &mut Recorder, name: &str) -> Self::Recorded;
    fn supply<'a, A: Data>(given: Self::Given<'a, A>, bindings: &mut Bindings<'a, A>);
}

/// An argument that is one array.
pub(crate) trait ArrayArgument {
    type Recorded;
    type Given<'a, A: Data>: Copy;

    fn declare(recorder: &mut Recorder, name: &str) -> Self::Recorded;
    fn binding<'a, A: Data>(given: Self::Given<'a, A>) -> Binding<'a, A>;
}

impl<T: ArrayArgument> Argument for T {
    type Recorded = T::Recorded;
    type Given<'a, A: Data> = T::Given<'a, A>;

    fn declare(recorder: &mut Recorder, name: &str) -> Self::Recorded {
        T::declare(recorder, name)
    }

    fn supply<'a, A: Data>(given: Self::Given<'a, A>, bindings: &mut Bindings<'a, A>) {
        bindings.push(T::binding(given));
    }
}

impl ArrayArgument for Float {
    type Recorded = Self;
    type Given<'a, A: Data> = &'a A;

    fn declare(recorder: &mut Recorder, name: &str) -> Self {
        recorder.input::<Self, 1>(name)[0]
    }

    fn binding<'a, A: Data>(data: Self::Given<'a, A>) -> Binding<'a, A> {
        Binding::Data(data)
    }
}

impl ArrayArgument for Int {
    type Recorded = Self;
    type Given<'a, A: Data> = &'a Array;

    fn declare(recorder: &mut Recorder, name: &str) -> Self {
        recorder.input::<Self, 1>(name)[0]
    }

    fn binding<'a, A: Data>(array: Self::Given<'a, A>) -> Binding<'a, A> {
        Binding::Constant(array)
    }
}

impl<T: ArrayArgument + Value, const W: usize> ArrayArgument for [T; W] {
    type Recorded = Self;
    type Given<'a, A: Data> = T::Given<'a, A>;

    fn declare(recorder: &mut Recorder, name: &str) -> Self {
        recorder.input(name)
    }

    fn binding<'a, A: Data>(given: Self::Given<'a, A>) -> Binding<'a, A> {
        T::binding(given)
    }
}

impl<T: ArrayArgument + Value, const W: usize> ArrayArgument for Table<T, W> {
    type Recorded = Self;
    type Given<'a, A: Data> = T::Given<'a, A>;

    fn declare(recorder: &mut Recorder, name: &str) -> Self {
        recorder.table(name)
    }

    fn binding<'a, A: Data>(given: Self::Given<'a, A>) -> Binding<'a, A> {
        T::binding(given)
    }
}

pub(crate) struct Guard;

impl ArrayArgument for Guard {
    type Recorded = Int;
    type Given<'a, A: Data> = &'a Array;

    fn declare(recorder: &mut Recorder, name: &str) -> Int {
        recorder.guard(name)
    }

    fn binding<'a, A: Data>(array: Self::Given<'a, A>) -> Binding<'a, A> {
        Binding::Constant(array)
    }
}

/// Declares a wrapper that changes only what the caller supplies for the array `T`.
macro_rules! supplied_as {
    ($Wrapper:ident: $Given:ty, $binding:expr) => {
        pub(crate) struct $Wrapper<T>(PhantomData<T>);

        impl<T: ArrayArgument> ArrayArgument for $Wrapper<T> {
            type Recorded = T::Recorded;
            type Given<'a, A: Data> = $Given;

            fn declare(recorder: &mut Recorder, name: &str) -> T::Recorded {
                T::declare(recorder, name)
            }

            fn binding<'a, A: Data>(given: Self::Given<'a, A>) -> Binding<'a, A> {
                $binding(given)
            }
        }
    };
}

supplied_as!(AsConstant: &'a Array, Binding::Constant);
supplied_as!(AsMirrored: &'a Mirrored, Binding::Mirrored);
supplied_as!(AsParam: &'a Param<A>, Param::binding);
supplied_as!(Optional: Option<T::Given<'a, A>>, |given: Option<_>| given.map_or(Binding::Absent, T::binding));

pub(crate) struct Uniform<T>(PhantomData<T>);

impl<T: recorded::Uniform> Argument for Uniform<T> {
    type Recorded = T;
    type Given<'a, A: Data> = T::Given;

    fn declare(recorder: &mut Recorder, name: &str) -> T {
        T::declare(recorder, name)
    }

    fn supply<'a, A: Data>(given: Self::Given<'a, A>, bindings: &mut Bindings<'a, A>) {
        T::supply(given, &mut bindings.params);
    }
}
