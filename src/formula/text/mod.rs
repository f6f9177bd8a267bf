//! Writes a graph as WGSL or CUDA C++.

#[cfg(test)]
pub(super) mod cuda;
pub(super) mod wgsl;

use super::graph::{Id, Node, Operator, Type};
use super::program::{Program, Slot};
use crate::math::TINY;

/// The syntax in which the two languages differ. Operands are always names or literals, so they need no brackets.
trait Language {
    fn declare(kind: Type, name: &str, value: &str) -> String;
    fn select(condition: &str, yes: &str, no: &str) -> String;
    /// Writes a negation that is an operand of [`Self::select`]. `negative` is the variable that holds minus `value`.
    fn negated_choice(value: &str, negative: &str) -> String;
    /// Writes the test that a float is not NaN.
    fn is_number(value: &str) -> String;
    /// Writes an operator that has no common symbol in the two languages. `b` is empty for a unary one.
    fn call(operator: Operator, a: &str, b: &str) -> String;
    /// Writes the load of the node `id`, which reads position `index` of the array in `slot`.
    fn load(&self, program: &Program, id: Id, slot: usize, index: &str) -> String;
}

/// Declares a variable for each of `nodes`, except for constants, which are written where they are used.
fn statements<L: Language>(language: &L, program: &Program, nodes: &[Id]) -> String {
    let mut text = String::new();
    for &id in nodes {
        if program.graph.constant(id).is_none() {
            let value = expression(language, program, id);
            let declaration = L::declare(program.graph.type_of(id), &name(program, id), &value);
            text += &format!("    {declaration}\n");
        }
    }
    text
}

/// The right-hand side of a node's declaration.
fn expression<L: Language>(language: &L, program: &Program, id: Id) -> String {
    let Program { graph, interface, .. } = program;
    match graph.node(id) {
        Node::Constant(_) => name(program, id),
        Node::Element => "params.first + item".to_owned(),
        Node::Uniform(index) => format!("params.{}", interface.uniforms[*index].0),
        Node::Flag(bit) => format!("(params.flags & {}) != 0", 1 << bit),
        Node::Argument { name, index } => format!("{name}[{index}]"),
        Node::Load { slot, row, column } => {
            language.load(program, id, *slot, &index(program, &interface.reads[*slot], *row, *column))
        }
        Node::Apply(Operator::Select, operands) => {
            let choice = |id: Id| match graph.node(id) {
                Node::Apply(Operator::Neg, value) => {
                    L::negated_choice(&name(program, value[0]), &name(program, id))
                }
                _ => name(program, id),
            };
            L::select(&name(program, operands[0]), &choice(operands[1]), &choice(operands[2]))
        }
        Node::Apply(operator, operands) => {
            let operand =
                |index: usize| operands.get(index).map_or_else(String::new, |&id| name(program, id));
            operation::<L>(*operator, &operand(0), &operand(1))
        }
    }
}

fn operation<L: Language>(operator: Operator, a: &str, b: &str) -> String {
    use Operator::*;
    let symbol = match operator {
        Add | IntAdd => "+",
        Sub | IntSub => "-",
        Mul | IntMul => "*",
        Div => "/",
        Less | IntLess => "<",
        AtMost => "<=",
        Equal if a == b => return L::is_number(a),
        Equal | IntEqual => "==",
        Xor => "^",
        And => "&",
        Or => "|",
        Neg => return format!("-{a}"),
        Not => return format!("!{a}"),
        Detach => return a.to_owned(),
        DivOrZero => {
            let is_zero = format!("{} <= {}", L::call(Abs, b, ""), literal(Type::Float, TINY.to_bits()));
            return L::select(&is_zero, "0.0f", &format!("{a} / {b}"));
        }
        _ => return L::call(operator, a, b),
    };
    format!("{a} {symbol} {b}")
}

/// How other expressions refer to a node: by its variable, or by its literal if it is a constant.
fn name(program: &Program, id: Id) -> String {
    match program.graph.constant(id) {
        Some(bits) => literal(program.graph.type_of(id), bits),
        None => format!("v{id}"),
    }
}

fn names(program: &Program, ids: &[Id]) -> String {
    ids.iter().map(|&id| name(program, id)).collect::<Vec<_>>().join(", ")
}

fn literal(kind: Type, bits: u32) -> String {
    let text = match kind {
        Type::Float => {
            assert!(f32::from_bits(bits).is_finite(), "WGSL cannot write an infinite constant");
            float_literal(f32::from_bits(bits))
        }
        Type::Int => bits.cast_signed().to_string(),
        Type::Bool => (bits != 0).to_string(),
    };
    if text.starts_with('-') { format!("({text})") } else { text }
}

fn float_literal(value: f32) -> String {
    // The shortest decimal form of `f32::MAX` is slightly above it, and the Tint compiler refuses that as out of
    // range.
    if value.abs() == f32::MAX { format!("{:?}f", f64::from(value)) } else { format!("{value:?}f") }
}

/// The expression for a value's position in its array. In a kernel, `item` is the element's index within the launch.
fn index(program: &Program, slot: &Slot, row: Option<Id>, column: usize) -> String {
    let row = row.map_or_else(|| "item".to_owned(), |id| name(program, id));
    if slot.width == 1 { row } else { format!("{row} * {} + {column}", slot.width) }
}

/// The statements that store `values` in this element's row of an output.
fn stores(program: &Program, slot: &Slot, values: impl Iterator<Item = String>) -> String {
    let store = |(column, value)| format!("{}[{}] = {value};", slot.name, index(program, slot, None, column));
    values.enumerate().map(store).collect::<Vec<_>>().join(" ")
}

/// The statements that fill the row of an element which the guard skips.
fn skipped_stores(program: &Program, slot: &Slot) -> String {
    stores(program, slot, std::iter::repeat_n(literal(slot.kind, slot.skipped), slot.width))
}
