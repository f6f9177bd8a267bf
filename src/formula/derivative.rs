//! Reverse-mode differentiation of a recorded formula.
//!
//! The backward program computes the forward values again, so that an op saves only its inputs.
//! A store turns into a load of its gradient, and a load from a table into an addition to one.

use std::collections::BTreeMap;

use super::graph::{Id, Node, Operator, Type};
use super::program::{Interface, Program, Rows, Slot, Write};
use super::value::{Bool, Float, Value, leaf, with_graph};
use crate::math::Real;

/// The backward program. It reads the inputs and then a gradient per output, and writes a gradient
/// per input. `present` has a bit for each of those slots, in that order.
pub(super) fn backward(forward: Program, present: u64) -> Program {
    let Program { entry, interface, graph, guard, writes, .. } = forward;
    let (inputs, outputs) = (interface.reads.len(), interface.writes.len());
    let is_given =
        |slot: usize| present >> (inputs + slot) & 1 == 1 && interface.writes[slot].kind == Type::Float;
    let is_wanted = |slot: usize| {
        present >> (inputs + outputs + slot) & 1 == 1 && interface.reads[slot].kind == Type::Float
    };

    let nodes = graph.len();
    with_graph(|current| *current = graph);
    let zero = Float::from(0.0);
    let mut adjoints = vec![zero; nodes];
    for write in writes.iter().filter(|write| is_given(write.slot)) {
        for (column, &value) in write.values.iter().enumerate() {
            let seed: Float = leaf(Node::Load { slot: inputs + write.slot, row: write.row, column });
            adjoints[value] = adjoints[value] + seed;
        }
    }

    // Keyed by input and row. Rows of per-element inputs are stored even if they are all zero.
    let mut rows: BTreeMap<(usize, Option<Id>), Vec<Id>> = BTreeMap::new();
    let blank = |slot: usize| vec![zero.id(); interface.reads[slot].width];
    let stored =
        (0..inputs).filter(|&slot| is_wanted(slot) && interface.reads[slot].rows == Rows::PerElement);
    rows.extend(stored.map(|slot| ((slot, None), blank(slot))));
    for id in (0..nodes).rev() {
        let adjoint = adjoints[id];
        if adjoint.id() == zero.id() {
            continue;
        }
        match with_graph(|graph| graph.node(id).clone()) {
            Node::Load { slot, row, column } if is_wanted(slot) => {
                rows.entry((slot, row)).or_insert_with(|| blank(slot))[column] = adjoint.id();
            }
            Node::Apply(operator, operands) => {
                for (operand, term) in pull_back(operator, &operands, Float::from_id(id), adjoint) {
                    adjoints[operand.id()] = adjoints[operand.id()] + term;
                }
            }
            _ => {}
        }
    }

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

/// What the gradient `g` of `result` adds to the gradient of each operand.
fn pull_back(operator: Operator, operands: &[Id], result: Float, g: Float) -> Vec<(Float, Float)> {
    let operand = |index: usize| Float::from_id(operands[index.min(operands.len() - 1)]);
    let (a, b) = (operand(0), operand(1));
    let choice =
        |first: Bool, yes: Float, no: Float| vec![(yes, g.keep_if(first, 0.0)), (no, g.keep_if(!first, 0.0))];
    match operator {
        Operator::Add => vec![(a, g), (b, g)],
        Operator::Sub => vec![(a, g), (b, -g)],
        Operator::Mul => vec![(a, g * b), (b, g * a)],
        Operator::Div => vec![(a, g / b), (b, -(g / b * result))],
        Operator::DivOrZero => vec![(a, g.div_or_zero(b)), (b, -(g.div_or_zero(b) * result))],
        Operator::Neg => vec![(a, -g)],
        Operator::Abs => vec![(a, a.is_positive().select(g, (-g).keep_if((-a).is_positive(), 0.0)))],
        Operator::Min => choice(b.less(a), b, a),
        Operator::Max => choice(a.less(b), b, a),
        Operator::Sqrt => vec![(a, (g * 0.5).div_or_zero(result))],
        Operator::Exp => vec![(a, g * result)],
        Operator::Ln => vec![(a, g / a)],
        Operator::Select => choice(Bool::from_id(operands[0]), b, operand(2)),
        // The rest are constant between their steps, or do not give floats.
        _ => Vec::new(),
    }
}
