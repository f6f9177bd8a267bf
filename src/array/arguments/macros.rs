//! Turns functions into formulas, and structs into groups of arguments.

/// Makes a function a formula with a gradient to each of its float inputs.
macro_rules! differentiable {
    ($($function:tt)+) => { $crate::array::arguments::formula!(true, $($function)+); };
}

/// Makes a function a formula whose results have no gradient.
macro_rules! forward_only {
    ($($function:tt)+) => { $crate::array::arguments::formula!(false, $($function)+); };
}

/// Gives a function its `Args` struct, whose `call` starts a call, and enlists it for the shader and CUDA generators.
///
/// A function with a `const` number of channels is recorded for each number from 1 to 4.
macro_rules! formula {
    (
        $differentiable:literal, $(#[$meta:meta])* $visibility:vis fn $name:ident
        ($out:ident: $Outputs:ty $(, $(#[$kind:ident])* $argument:ident: $Type:ty)+ $(,)?) $body:block
    ) => {
        $(#[$meta])*
        #[allow(clippy::too_many_arguments)]
        fn $name($out: $Outputs $(, $argument: $Type)+) {
            $($crate::array::arguments::argument_kind!(@use $($kind)*; $argument);)+
            $body
        }

        pastey::paste! {
            $visibility struct [<$name:camel Args>]<'a, A: $crate::Data> {
                $($visibility $argument: $crate::array::arguments::argument_kind!(@given<'a, A> $($kind)*; $Type),)+
            }

            impl<'a, A: $crate::Data> [<$name:camel Args>]<'a, A> {
                /// Starts a call over `count` elements on `device`.
                $visibility fn call(self, device: &$crate::Device, count: usize) -> $crate::array::Call<'a, A> {
                    let formula = $crate::array::arguments::formula!(
                        @record $differentiable, stringify!($name), $name, $($($kind)*; $argument: $Type,)+
                    );
                    let mut bindings = $crate::array::Bindings::new(formula);
                    $($crate::array::arguments::argument_kind!(@supply $($kind)*; $Type, self.$argument, bindings);)+
                    $crate::array::Call::new(bindings, device, count)
                }
            }
        }
    };
    (
        $differentiable:literal, $(#[$meta:meta])* fn $name:ident<const $C:ident: usize>
        ($out:ident: $Outputs:ty $(, $(#[$kind:ident])* $argument:ident: $Type:ty)+ $(,)?) $body:block
    ) => {
        $(#[$meta])*
        #[allow(clippy::too_many_arguments)]
        fn $name<const $C: usize>($out: $Outputs $(, $argument: $Type)+) {
            $($crate::array::arguments::argument_kind!(@use $($kind)*; $argument);)+
            $body
        }

        pastey::paste! {
            struct [<$name:camel Args>]<'a, A: $crate::Data, const $C: usize> {
                $($argument: $crate::array::arguments::argument_kind!(@given<'a, A> $($kind)*; $Type),)+
            }

            // What a caller supplies does not depend on the number of channels, so any one number serves here.
            impl<'a, A: $crate::Data> [<$name:camel Args>]<'a, A, 1> {
                /// Starts a call over `count` elements on `device`, for 1 to 4 `channels`.
                fn call(self, channels: usize, device: &$crate::Device, count: usize) -> $crate::array::Call<'a, A> {
                    macro_rules! with_channels {
                        ($channels:literal) => {{
                            const $C: usize = $channels;
                            $crate::array::arguments::formula!(
                                @record $differentiable, concat!(stringify!($name), "_", $channels), $name::<$C>,
                                $($($kind)*; $argument: $Type,)+
                            )
                        }};
                    }
                    let formulas = [with_channels!(1), with_channels!(2), with_channels!(3), with_channels!(4)];
                    let mut bindings = $crate::array::Bindings::new(formulas[channels - 1]);
                    const $C: usize = 1;
                    $($crate::array::arguments::argument_kind!(@supply $($kind)*; $Type, self.$argument, bindings);)+
                    $crate::array::Call::new(bindings, device, count)
                }
            }
        }
    };
    (@record $differentiable:literal, $name:expr, $function:expr, $($($kind:ident)*; $argument:ident: $Type:ty,)+) => {{
        static FORMULA: $crate::formula::Formula = $crate::formula::Formula::new($name, $differentiable, |recorder| {
            $(let $argument = $crate::array::arguments::argument_kind!(@declare $($kind)*; $Type, $argument, recorder);)+
            $function(&mut $crate::formula::Outputs(recorder) $(, $argument)+)
        });
        #[cfg(test)]
        inventory::submit!($crate::formula::Generated::Formula(&FORMULA));
        &FORMULA
    }};
}

/// Makes a struct of arguments one argument, for those that several formulas share. Callers supply it as a struct
/// whose name ends in `Args`.
macro_rules! argument_group {
    (
        $(#[$meta:meta])* $visibility:vis struct $Group:ident $(<const $N:ident: usize>)? {
            $($(#[$kind:ident $(= $doc:literal)?])* $field_visibility:vis $field:ident: $Type:ty,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        $visibility struct $Group $(<const $N: usize>)? {
            $($($(#[doc = $doc])?)* $field_visibility $field: $Type,)+
        }

        pastey::paste! {
            $visibility struct [<$Group Args>]<'a, A: $crate::Data $(, const $N: usize)?> {
                $($visibility $field: $crate::array::arguments::argument_kind!(@given<'a, A> $($kind)*; $Type),)+
            }

            impl<A: $crate::Data $(, const $N: usize)?> Copy for [<$Group Args>]<'_, A $(, $N)?> {}

            impl<A: $crate::Data $(, const $N: usize)?> Clone for [<$Group Args>]<'_, A $(, $N)?> {
                fn clone(&self) -> Self {
                    *self
                }
            }

            impl $(<const $N: usize>)? $crate::array::arguments::Argument for $Group $(<$N>)? {
                type Recorded = Self;
                type Given<'a, A: $crate::Data> = [<$Group Args>]<'a, A $(, $N)?>;

                fn declare(recorder: &mut $crate::formula::Recorder, _: &str) -> Self {
                    let group = Self {
                        $($field: $crate::array::arguments::argument_kind!(@declare $($kind)*; $Type, $field, recorder),)+
                    };
                    $($crate::array::arguments::argument_kind!(@use $($kind)*; group.$field);)+
                    group
                }

                fn supply<'a, A: $crate::Data>(given: Self::Given<'a, A>, bindings: &mut $crate::array::Bindings<'a, A>) {
                    $($crate::array::arguments::argument_kind!(@supply $($kind)*; $Type, given.$field, *bindings);)+
                }
            }
        }
    };
}

/// The [`Argument`](super::Argument) that a parameter's attributes and type stand for, and the uses of it.
macro_rules! argument_kind {
    (; $Type:ty) => { $Type };
    (guard; $Type:ty) => { $crate::array::arguments::Guard };
    (uniform; $Type:ty) => { $crate::array::arguments::Uniform<$Type> };
    (constant; $Type:ty) => { $crate::array::arguments::AsConstant<$Type> };
    (mirrored; $Type:ty) => { $crate::array::arguments::AsMirrored<$Type> };
    (param; $Type:ty) => { $crate::array::arguments::AsParam<$Type> };
    (optional $($rest:ident)*; $Type:ty) => {
        $crate::array::arguments::Optional<$crate::array::arguments::argument_kind!($($rest)*; $Type)>
    };
    (doc $($rest:ident)*; $Type:ty) => { $crate::array::arguments::argument_kind!($($rest)*; $Type) };

    (@given<$a:lifetime, $A:ident> $($kind:ident)*; $Type:ty) => {
        <$crate::array::arguments::argument_kind!($($kind)*; $Type) as $crate::array::arguments::Argument>::Given<$a, $A>
    };
    (@declare $($kind:ident)*; $Type:ty, $name:ident, $recorder:ident) => {
        <$crate::array::arguments::argument_kind!($($kind)*; $Type) as $crate::array::arguments::Argument>::declare(
            $recorder,
            stringify!($name),
        )
    };
    (@supply $($kind:ident)*; $Type:ty, $given:expr, $bindings:expr) => {
        <$crate::array::arguments::argument_kind!($($kind)*; $Type) as $crate::array::arguments::Argument>::supply(
            $given,
            &mut $bindings,
        )
    };
    // A guard does its work even if the body never reads it, so it is no unused variable.
    (@use guard; $value:expr) => { let _ = $value; };
    (@use doc $($rest:ident)*; $value:expr) => { $crate::array::arguments::argument_kind!(@use $($rest)*; $value) };
    (@use $($kind:ident)*; $value:expr) => {};
}

pub(crate) use {argument_group, argument_kind, differentiable, formula, forward_only};
