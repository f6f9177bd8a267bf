//! Reverse-mode differentiation of a recorded formula.
//!
//! The backward program computes the forward values again, so that an op saves only its inputs.
//! A store turns into a load of its gradient, and a load from a table into an addition to one.

use std::collections::BTreeMap;

use super::graph::{Id, Node, Operator, Type};
use super::program::{Interface, Program, Rows, Slot, Write};
use super::value::{Bool, Float, Value, leaf, with_graph};
use crate::math::Real;

/// The gradient of each row that is loaded, keyed by its input and the node of its index.
type RowGradients = BTreeMap<(usize, Option<Id>), Vec<Id>>;

/// Derives the backward program. It reads the inputs and then a gradient for each output, and writes a gradient
/// for each input. `present` has a bit for each of those slots, in that order.
pub(super) fn backward(forward: Program, present: u64) -> Program {
    let Program { entry, interface, graph, guard, writes, .. } = forward;
    let inputs = interface.reads.len();
    let outputs = interface.writes.len();
    let is_present = |slot: usize| present >> slot & 1 == 1;
    let is_given =
        |output: usize| is_present(inputs + output) && interface.writes[output].kind == Type::Float;
    let is_wanted =
        |input: usize| is_present(inputs + outputs + input) && interface.reads[input].kind == Type::Float;

    // Recording resumes on the forward graph, so that the backward pass can use its values.
    let forward_nodes = graph.len();
    with_graph(|current| *current = graph);

    // A node's adjoint is the gradient of the loss with respect to it. The outputs' gradients seed them.
    let mut adjoints = vec![Float::from(0.0); forward_nodes];
    for write in writes.iter().filter(|write| is_given(write.slot)) {
        for (column, &value) in write.values.iter().enumerate() {
            let seed: Float = leaf(Node::Load { slot: inputs + write.slot, row: write.row, column });
            adjoints[value] = adjoints[value] + seed;
        }
    }
    let rows = propagate(adjoints, &interface.reads, is_wanted);

    let gradient = |slot: &Slot| Slot { name: format!("grad_{}", slot.name), skipped: 0, ..*slot };
    Program {
        entry: format!("{entry}_backward"),
        interface: Interface {
            reads: interface.reads.iter().cloned().chain(interface.writes.iter().map(gradient)).collect(),
            writes: interface.reads.iter().map(gradient).collect(),
            ..interface
        },
        graph: with_graph(std::mem::take),
        guard,
        writes: rows.into_iter().map(|((slot, row), values)| Write { slot, row, values }).collect(),
        touched: Default::default(),
    }
}

/// Applies the chain rule from the last node to the first, and collects the adjoints of the loads from wanted inputs.
fn propagate(mut adjoints: Vec<Float>, inputs: &[Slot], is_wanted: impl Fn(usize) -> bool) -> RowGradients {
    let zero = Float::from(0.0).id();
    let zero_row = |slot: usize| vec![zero; inputs[slot].width];

    // Nothing clears the gradient of a per-element input beforehand, so its row is stored even if it is all zeros.
    let mut rows = RowGradients::new();
    for (slot, input) in inputs.iter().enumerate() {
        if is_wanted(slot) && input.rows == Rows::PerElement {
            rows.insert((slot, None), zero_row(slot));
        }
    }

    for id in (0..adjoints.len()).rev() {
        let adjoint = adjoints[id];
        if adjoint.id() == zero {
            continue;
        }
        match with_graph(|graph| graph.node(id).clone()) {
            Node::Load { slot, row, column } if is_wanted(slot) => {
                rows.entry((slot, row)).or_insert_with(|| zero_row(slot))[column] = adjoint.id();
            }
            Node::Apply(operator, operands) => {
                for (operand, term) in operand_gradients(operator, &operands, Float::from_id(id), adjoint) {
                    adjoints[operand.id()] = adjoints[operand.id()] + term;
                }
            }
            _ => {}
        }
    }
    rows
}

/// The vector-Jacobian product of one operator: each operand, paired with the term that `grad`, the gradient of
/// `result`, adds to its gradient.
fn operand_gradients(operator: Operator, operands: &[Id], result: Float, grad: Float) -> Vec<(Float, Float)> {
    let operand = |index: usize| Float::from_id(operands[index.min(operands.len() - 1)]);
    let (a, b) = (operand(0), operand(1));

    // The operand that was chosen gets the whole gradient.
    let choice = |first: Bool, yes: Float, no: Float| {
        vec![(yes, grad.keep_if(first, 0.0)), (no, grad.keep_if(!first, 0.0))]
    };
    match operator {
        Operator::Add => vec![(a, grad), (b, grad)],
        Operator::Sub => vec![(a, grad), (b, -grad)],
        Operator::Mul => vec![(a, grad * b), (b, grad * a)],
        Operator::Div => vec![(a, grad / b), (b, -(grad / b * result))],
        Operator::DivOrZero => vec![(a, grad.div_or_zero(b)), (b, -(grad.div_or_zero(b) * result))],
        Operator::Neg => vec![(a, -grad)],
        Operator::Abs => vec![(a, a.is_positive().select(grad, (-grad).keep_if((-a).is_positive(), 0.0)))],
        Operator::Min => choice(b.less(a), b, a),
        Operator::Max => choice(a.less(b), b, a),
        Operator::Sqrt => vec![(a, (grad * 0.5).div_or_zero(result))],
        Operator::Exp => vec![(a, grad * result)],
        Operator::Ln => vec![(a, grad / a)],
        Operator::Select => choice(Bool::from_id(operands[0]), b, operand(2)),
        // The other operators are piecewise constant, stop gradients on purpose, or do not give floats.
        _ => Vec::new(),
    }
}
