//! Turns a graph into instructions over a small set of registers.

use std::collections::{HashMap, HashSet};

use crate::formula::graph::{Id, Node, Operator, Type};
use crate::formula::program::{Program, Write};

pub(super) enum Instruction {
    Constant {
        target: usize,
        bits: u32,
    },
    Uniform {
        target: usize,
        index: usize,
    },
    /// Reads one row per element into a register per column. With no `row`, it is the element's own.
    Load {
        slot: usize,
        row: Option<usize>,
        columns: Vec<(usize, usize)>,
    },
    Apply {
        operator: Operator,
        target: u16,
        operands: [u16; 3],
    },
}

/// The register that holds each element's index.
pub(super) const ELEMENT: usize = 0;

pub(in crate::formula) struct Code {
    pub(super) registers: usize,
    /// What is the same for all elements, and so runs once.
    pub(super) setup: Vec<Instruction>,
    pub(super) body: Vec<Instruction>,
    /// The program's writes, with registers in place of nodes.
    pub(super) writes: Vec<Write>,
}

impl Code {
    pub(in crate::formula) fn lower(program: &Program) -> Self {
        let (graph, schedule) = (&program.graph, program.schedule());
        let mut varying = HashSet::new();
        let mut last_use = HashMap::new();
        for &id in &schedule {
            let node = graph.node(id);
            let own_row = matches!(node, Node::Element | Node::Load { row: None, .. });
            if own_row || node.operands().iter().any(|operand| varying.contains(operand)) {
                varying.insert(id);
            }
            last_use.extend(node.operands().iter().map(|&operand| (operand, id)));
        }
        for write in &program.writes {
            last_use.retain(|id, _| !write.values.contains(id) && write.row != Some(*id));
        }

        let mut registers = Allocator { assigned: HashMap::new(), free: Vec::new(), count: ELEMENT + 1 };
        let (mut setup, mut body) = (Vec::new(), Vec::new());
        // The setup comes first and frees nothing, so the body never overwrites its results.
        for &id in schedule.iter().filter(|id| !varying.contains(id)) {
            setup.extend(instruction(program, &schedule, id, &mut registers));
        }
        for &id in schedule.iter().filter(|id| varying.contains(id)) {
            body.extend(instruction(program, &schedule, id, &mut registers));
            for operand in graph.node(id).operands() {
                if varying.contains(operand) && last_use.get(operand) == Some(&id) {
                    registers.release(*operand);
                }
            }
        }
        let writes = program.writes.iter().map(|write| Write {
            slot: write.slot,
            row: write.row.map(|id| registers.assigned[&id]),
            values: write.values.iter().map(|id| registers.assigned[id]).collect(),
        });
        Self { registers: registers.count, setup, body, writes: writes.collect() }
    }
}

/// The instruction that computes a node, unless its value is in a register already.
fn instruction(program: &Program, schedule: &[Id], id: Id, registers: &mut Allocator) -> Option<Instruction> {
    let graph = &program.graph;
    if registers.assigned.contains_key(&id) {
        return None;
    }
    Some(match *graph.node(id) {
        Node::Element => {
            registers.assigned.insert(id, ELEMENT);
            return None;
        }
        Node::Constant(bits) => {
            let bits = if graph.type_of(id) == Type::Bool { bits.wrapping_neg() } else { bits };
            Instruction::Constant { target: registers.assign(id), bits }
        }
        Node::Uniform(index) => Instruction::Uniform { target: registers.assign(id), index },
        Node::Load { slot, row, .. } => {
            let of_this_row = |&other: &Id| match *graph.node(other) {
                Node::Load { slot: s, row: r, column } if (s, r) == (slot, row) => {
                    Some((column, registers.assign(other)))
                }
                _ => None,
            };
            let columns = schedule.iter().filter_map(of_this_row).collect();
            Instruction::Load { slot, row: row.map(|row| registers.assigned[&row]), columns }
        }
        Node::Apply(operator, ref operands) => {
            let operands =
                [0, 1, 2].map(|index| registers.assigned[&operands[index % operands.len()]] as u16);
            Instruction::Apply { operator, target: registers.assign(id) as u16, operands }
        }
        Node::Flag(_) | Node::Argument { .. } => unreachable!("the CPU runs formulas whose flags are known"),
    })
}

struct Allocator {
    assigned: HashMap<Id, usize>,
    free: Vec<usize>,
    count: usize,
}

impl Allocator {
    fn assign(&mut self, id: Id) -> usize {
        let register = self.free.pop().unwrap_or(self.count);
        self.count = self.count.max(register + 1);
        self.assigned.insert(id, register);
        register
    }

    fn release(&mut self, id: Id) {
        self.free.extend(self.assigned.remove(&id).filter(|&register| register != ELEMENT));
    }
}
