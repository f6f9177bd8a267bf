//! Writes a graph as WGSL or CUDA C++.

#[cfg(test)]
pub(super) mod cuda;
pub(super) mod wgsl;

use super::graph::{Id, Node, Operator, Type};
use super::program::{Program, Slot};
use crate::math::TINY;

/// Where the two languages differ. Expressions use only names, so they need no brackets.
trait Language {
    fn declare(kind: Type, name: &str, value: &str) -> String;
    fn select(condition: &str, yes: &str, no: &str) -> String;
    /// `negative`, which is minus `value`, as an operand of [`Self::select`].
    fn negated_choice(value: &str, negative: &str) -> String;
    /// Whether a float equals itself, which NaN does not.
    fn is_number(value: &str) -> String;
    /// An operator that is not written as the same symbol in both.
    fn call(operator: Operator, a: &str, b: &str) -> String;
    /// The value of the node `id`, which is at `index` of a slot.
    fn load(&self, program: &Program, id: Id, slot: usize, index: &str) -> String;
}

/// One declaration for each of `nodes`, but for constants, which are written in place.
fn statements<L: Language>(language: &L, program: &Program, nodes: &[Id]) -> String {
    let computed = nodes.iter().filter(|&&id| program.graph.constant(id).is_none());
    let declare =
        |&id| L::declare(program.graph.type_of(id), &name(program, id), &expression(language, program, id));
    computed.map(|id| format!("    {}\n", declare(id))).collect()
}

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
    // The shortest digits of the greatest float are above it, and Tint refuses them as out of range.
    if value.abs() == f32::MAX { format!("{:?}f", f64::from(value)) } else { format!("{value:?}f") }
}

/// The position of a value in its array. `item` is the element's place in the launch.
fn index(program: &Program, slot: &Slot, row: Option<Id>, column: usize) -> String {
    let row = row.map_or_else(|| "item".to_owned(), |id| name(program, id));
    if slot.width == 1 { row } else { format!("{row} * {} + {column}", slot.width) }
}

/// Assignments of this element's row of an output.
fn stores(program: &Program, slot: &Slot, values: impl Iterator<Item = String>) -> String {
    let store = |(column, value)| format!("{}[{}] = {value};", slot.name, index(program, slot, None, column));
    values.enumerate().map(store).collect::<Vec<_>>().join(" ")
}

/// Assignments of what a skipped element gets.
fn skipped_stores(program: &Program, slot: &Slot) -> String {
    stores(program, slot, std::iter::repeat_n(literal(slot.kind, slot.skipped), slot.width))
}
