//! The expression graph that formulas are recorded into.

use std::collections::HashMap;

/// A node's position. Operands always come before the nodes that use them.
pub(super) type Id = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Float,
    Int,
    Bool,
}

/// An operation on nodes. Arithmetic and comparisons are on floats, unless the name says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    /// A division that gives zero where the magnitude of the divisor is at most `TINY`.
    DivOrZero,
    Neg,
    Abs,
    Min,
    Max,
    Sqrt,
    Exp,
    Ln,
    Floor,
    /// To the nearest whole number, with ties to even.
    Round,
    /// The identity, through which no gradient passes.
    Detach,
    Less,
    AtMost,
    Equal,
    IntAdd,
    IntSub,
    IntMul,
    /// Integer division, of operands that are not negative.
    IntDiv,
    /// The minimum of integers read as unsigned. Negative numbers count as large, so it clamps an index at both ends.
    UnsignedMin,
    /// As `IntMul`, where the product is meant to overflow.
    WrappingMul,
    Xor,
    /// A logical shift, which fills with zeros.
    ShiftRight,
    IntLess,
    IntEqual,
    /// Rounds down, and saturates.
    ToInt,
    ToFloat,
    And,
    Or,
    Not,
    /// Takes a condition, the value where it is true, and the value where it is false.
    Select,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// The bits of a float or an integer, or 0 or 1.
    Constant(u32),
    /// The index of the element being computed.
    Element,
    /// The uniform at this position.
    Uniform(usize),
    /// The flag in this bit.
    Flag(usize),
    /// One component of a generated function's argument.
    Argument {
        name: &'static str,
        index: usize,
    },
    /// One value of a row that is read. With no `row`, it is the element's own.
    Load {
        slot: usize,
        row: Option<Id>,
        column: usize,
    },
    Apply(Operator, Vec<Id>),
}

impl Node {
    pub(super) fn operands(&self) -> &[Id] {
        match self {
            Self::Apply(_, operands) => operands,
            Self::Load { row, .. } => row.as_slice(),
            _ => &[],
        }
    }
}

/// A list of nodes in topological order. Equal nodes are stored once (hash consing), which eliminates common
/// subexpressions, and trivial ones are folded away as they are added.
#[derive(Default)]
pub(super) struct Graph {
    nodes: Vec<(Type, Node)>,
    ids: HashMap<(Type, Node), Id>,
}

impl Graph {
    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn node(&self, id: Id) -> &Node {
        &self.nodes[id].1
    }

    pub(super) fn type_of(&self, id: Id) -> Type {
        self.nodes[id].0
    }

    /// Adds a node, or finds an equal one.
    pub(super) fn add(&mut self, kind: Type, node: Node) -> Id {
        *self.ids.entry((kind, node)).or_insert_with_key(|key| {
            self.nodes.push(key.clone());
            self.nodes.len() - 1
        })
    }

    /// Adds an operator's node, unless it simplifies to another node.
    pub(super) fn apply(&mut self, kind: Type, operator: Operator, operands: &[Id]) -> Id {
        self.fold(operator, operands)
            .unwrap_or_else(|| self.add(kind, Node::Apply(operator, operands.to_vec())))
    }

    /// The nodes that `roots` depend on, operands first.
    pub(super) fn needed_for(&self, roots: impl IntoIterator<Item = Id>) -> Vec<Id> {
        let mut needed = vec![false; self.len()];
        for root in roots {
            needed[root] = true;
        }
        for id in (0..self.len()).rev() {
            if needed[id] {
                for &operand in self.node(id).operands() {
                    needed[operand] = true;
                }
            }
        }
        (0..self.len()).filter(|&id| needed[id]).collect()
    }

    /// The bits of a node, if it is a constant.
    pub(super) fn constant(&self, id: Id) -> Option<u32> {
        match self.node(id) {
            Node::Constant(bits) => Some(*bits),
            _ => None,
        }
    }

    /// Simplifies an operator by algebraic identities such as `x * 0 = 0`, if one applies. This is why a flag that is
    /// off, or a gradient that is absent, costs nothing.
    fn fold(&mut self, operator: Operator, operands: &[Id]) -> Option<Id> {
        use Operator::*;
        const ONE: u32 = 1f32.to_bits();

        // For a unary operator, `b` is `a` again.
        let a = operands[0];
        let b = operands.get(1).copied().unwrap_or(a);
        Some(match (operator, self.constant(a), self.constant(b)) {
            (Select, Some(condition), _) => operands[if condition == 0 { 2 } else { 1 }],
            (Select, ..) if b == operands[2] => b,
            // One operand is the operator's identity.
            (Add | Sub | IntAdd | IntSub | Or, _, Some(0)) | (Mul | Div | DivOrZero, _, Some(ONE)) => a,
            (Add | IntAdd | Or, Some(0), _) | (Mul, Some(ONE), _) => b,
            // One operand decides the result alone.
            (Mul | Div | DivOrZero | Neg | IntMul | And, Some(0), _)
            | (Or, Some(1), _)
            | (Detach, Some(_), _) => a,
            (Mul | IntMul | And, _, Some(0)) | (Or, _, Some(1)) => b,
            // The bits 1 are the identity of both integers and booleans.
            (And | IntMul, _, Some(1)) => a,
            (And | IntMul, Some(1), _) => b,
            (Min | Max | And | Or, ..) if a == b => a,
            (Sub, Some(0), _) => self.apply(Type::Float, Neg, &[b]),
            (Not, Some(value), _) => self.add(Type::Bool, Node::Constant(1 - value)),
            _ => return None,
        })
    }
}
