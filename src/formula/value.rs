//! The values that a formula's body computes with. Each is a handle into the graph being recorded.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shr, Sub};

use super::graph::{Graph, Id, Node, Operator, Type};
use crate::math::Real;

thread_local! {
    /// The graph that this thread is recording. Keeping it here lets values be plain `Copy` handles. It is empty
    /// between recordings.
    static GRAPH: RefCell<Graph> = RefCell::default();
}

pub(super) fn with_graph<T>(action: impl FnOnce(&mut Graph) -> T) -> T {
    GRAPH.with_borrow_mut(action)
}

/// A recorded `f32`.
#[derive(Clone, Copy)]
pub(crate) struct Float(Id);

/// A recorded `i32`.
#[derive(Clone, Copy)]
pub(crate) struct Int(Id);

/// A recorded `bool`.
#[derive(Clone, Copy)]
pub(crate) struct Bool(Id);

/// A typed handle to a node of the graph: a [`Float`], an [`Int`] or a [`Bool`].
pub(crate) trait Value: Copy {
    const TYPE: Type;
    fn from_id(id: Id) -> Self;
    fn id(self) -> Id;
}

/// Records a node that is not an operator, such as a constant or a load.
pub(super) fn leaf<T: Value>(node: Node) -> T {
    T::from_id(with_graph(|graph| graph.add(T::TYPE, node)))
}

/// Records an operator.
pub(super) fn apply<T: Value>(operator: Operator, operands: &[Id]) -> T {
    T::from_id(with_graph(|graph| graph.apply(T::TYPE, operator, operands)))
}

/// Implements [`Value`], and the conversion of a plain Rust value to a recorded constant.
macro_rules! values {
    ($($name:ident($plain:ty, $bits:expr)),+) => {$(
        impl Value for $name {
            const TYPE: Type = Type::$name;

            fn from_id(id: Id) -> Self {
                Self(id)
            }

            fn id(self) -> Id {
                self.0
            }
        }

        impl From<$plain> for $name {
            fn from(value: $plain) -> Self {
                leaf(Node::Constant($bits(value)))
            }
        }
    )+};
}

/// Implements binary operators of `std::ops` by recording them.
macro_rules! operators {
    ($name:ident: $($trait:ident $method:ident $operator:ident),+) => {$(
        impl<T: Into<$name>> $trait<T> for $name {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                apply(Operator::$operator, &[self.0, other.into().0])
            }
        }
    )+};
}

values!(Float(f32, f32::to_bits), Int(i32, i32::cast_unsigned), Bool(bool, u32::from));
operators!(Float: Add add Add, Sub sub Sub, Mul mul Mul, Div div Div);
operators!(Int: Add add IntAdd, Sub sub IntSub, Mul mul IntMul, Div div IntDiv, BitXor bitxor Xor, Shr shr ShiftRight);
operators!(Bool: BitAnd bitand And, BitOr bitor Or);

impl Neg for Float {
    type Output = Self;

    fn neg(self) -> Self {
        apply(Operator::Neg, &[self.0])
    }
}

impl Not for Bool {
    type Output = Self;

    fn not(self) -> Self {
        apply(Operator::Not, &[self.0])
    }
}

impl Real for Float {
    type Mask = Bool;

    fn constant(self, value: f32) -> Self {
        value.into()
    }

    fn select(mask: Bool, yes: Self, no: Self) -> Self {
        mask.select(yes, no)
    }

    fn less(self, other: Self) -> Bool {
        apply(Operator::Less, &[self.0, other.0])
    }

    fn at_most(self, other: Self) -> Bool {
        apply(Operator::AtMost, &[self.0, other.0])
    }

    fn equals(self, other: Self) -> Bool {
        apply(Operator::Equal, &[self.0, other.0])
    }

    fn abs(self) -> Self {
        apply(Operator::Abs, &[self.0])
    }

    fn sqrt(self) -> Self {
        apply(Operator::Sqrt, &[self.0])
    }

    fn floor(self) -> Self {
        apply(Operator::Floor, &[self.0])
    }

    fn exp(self) -> Self {
        apply(Operator::Exp, &[self.0])
    }

    fn detach(self) -> Self {
        apply(Operator::Detach, &[self.0])
    }

    fn div_or_zero(self, divisor: Self) -> Self {
        apply(Operator::DivOrZero, &[self.0, divisor.0])
    }

    fn min(self, other: Self) -> Self {
        apply(Operator::Min, &[self.0, other.0])
    }

    fn max(self, other: Self) -> Self {
        apply(Operator::Max, &[self.0, other.0])
    }
}

impl Float {
    pub(crate) fn ln(self) -> Self {
        apply(Operator::Ln, &[self.0])
    }

    /// This value, or NaN if `source` is NaN. It restores a NaN that a comparison or a `select` would have hidden.
    pub(crate) fn or_nan_of(self, source: Self) -> Self {
        source.equals(source).select(self, source)
    }

    /// The nearest whole number, with ties to even.
    pub(crate) fn round(self) -> Self {
        apply(Operator::Round, &[self.0])
    }

    /// Rounds down, and saturates.
    pub(crate) fn to_int(self) -> Int {
        apply(Operator::ToInt, &[self.0])
    }
}

impl Int {
    pub(crate) fn less(self, other: impl Into<Self>) -> Bool {
        apply(Operator::IntLess, &[self.0, other.into().0])
    }

    pub(crate) fn equals(self, other: impl Into<Self>) -> Bool {
        apply(Operator::IntEqual, &[self.0, other.into().0])
    }

    pub(crate) fn to_float(self) -> Float {
        apply(Operator::ToFloat, &[self.0])
    }

    pub(crate) fn wrapping_mul(self, factor: u32) -> Self {
        apply(Operator::WrappingMul, &[self.0, Self::from(factor.cast_signed()).0])
    }

    /// The quotient and the remainder, of numbers that are not negative.
    pub(crate) fn div_rem(self, divisor: Self) -> (Self, Self) {
        let quotient = self / divisor;
        (quotient, self - quotient * divisor)
    }
}

impl Bool {
    /// `yes` where this is true, and otherwise `no`. Both are computed.
    pub(crate) fn select<T: Value>(self, yes: T, no: T) -> T {
        apply(Operator::Select, &[self.0, yes.id(), no.id()])
    }
}
