//! Lowers a formula's graph to instructions for the CPU: it orders the nodes in stages, and allocates their
//! registers.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use super::moves::{Columns, ELEMENT, MAX_COLUMNS};
use super::native::Native;
use super::step::Step;
use crate::formula::graph::{Graph, Id, Node, Type};
use crate::formula::program::{Program, Write};

// Rough costs for one block, which decide whether a launch is worth sharing among threads.
const CYCLES_PER_STEP: usize = 6;
const CYCLES_PER_COLUMN: usize = 50;

/// One operation on the registers of a block. Each `target` is the number of a register.
pub(super) enum Instruction {
    Constant {
        target: usize,
        bits: u32,
    },
    Uniform {
        target: usize,
        index: usize,
    },
    Load(Columns),
    /// One operator, run by the SIMD interpreter.
    Interpret(Step),
    /// A whole stage of operators, compiled to machine code.
    Native(Native),
}

/// One variant of a formula, in the form that a [`Machine`](super::machine::Machine) executes.
pub(in crate::formula) struct Code {
    /// The number of registers that the instructions use.
    pub(super) registers: usize,
    /// Computes the values that are the same for all elements. It runs once on each thread.
    pub(super) setup: Vec<Instruction>,
    /// Computes the values that differ between elements. It runs once for each block.
    pub(super) body: Vec<Instruction>,
    /// The results that each element stores in its own rows.
    pub(super) stores: Vec<Columns>,
    /// The results that each element adds to shared rows.
    pub(super) sums: Vec<Columns>,
    pub(super) cycles_per_block: usize,
}

impl Code {
    pub(in crate::formula) fn lower(program: &Program) -> Self {
        let schedule = program.schedule();
        let (invariant, stages) = split_into_stages(&program.graph, &schedule);
        let written = program.writes.iter().flat_map(|write| write.values.iter().chain(&write.row));
        let mut lowering = Lowering::new(program, &schedule, &stages, written.copied().collect());

        // The setup comes first and frees no register, so the body never overwrites its results.
        let setup = invariant.iter().flat_map(|&id| lowering.instructions(id)).collect();
        let uniforms = ELEMENT + 1..lowering.register_count;

        let mut body = Vec::new();
        for stage in &stages {
            body.extend(lowering.lower_stage(stage, &uniforms));
        }

        let mut stores = Vec::new();
        let mut sums = Vec::new();
        for write in &program.writes {
            let list = if write.row.is_some() { &mut sums } else { &mut stores };
            list.extend(lowering.columns_of(write));
        }

        let loaded_columns: usize = lowering.loads.values().map(Vec::len).sum();
        let written_columns: usize = program.writes.iter().map(|write| write.values.len()).sum();
        let steps = schedule.len() - invariant.len();
        let cycles_per_block =
            CYCLES_PER_STEP * steps + CYCLES_PER_COLUMN * (loaded_columns + written_columns);
        Self { registers: lowering.register_count, setup, body, stores, sums, cycles_per_block }
    }
}

/// Returns the nodes that are the same for all elements, and then the other nodes in stages.
///
/// Odd stages hold the simple arithmetic, which compiles to machine code. Even stages hold the loads and the
/// operators that are always interpreted. Each node goes in the earliest stage that it can, so that stages are few
/// and long.
fn split_into_stages(graph: &Graph, schedule: &[Id]) -> (Vec<Id>, Vec<Vec<Id>>) {
    let mut invariant = Vec::new();
    let mut stages = BTreeMap::<usize, Vec<Id>>::new();
    let mut stage_of = HashMap::<Id, usize>::new();
    for &id in schedule {
        let node = graph.node(id);
        let is_per_element = matches!(node, Node::Element | Node::Load { row: None, .. });
        let last_operand_stage = node.operands().iter().filter_map(|operand| stage_of.get(operand)).max();
        let earliest = match last_operand_stage {
            Some(&stage) => stage,
            None if is_per_element => 0,
            None => {
                invariant.push(id);
                continue;
            }
        };

        let is_simple = matches!(node, Node::Apply(operator, _) if Step::is_simple_operator(*operator));
        let earliest_is_simple = earliest % 2 == 1;
        let stage = if is_simple == earliest_is_simple { earliest } else { earliest + 1 };
        stage_of.insert(id, stage);
        stages.entry(stage).or_default().push(id);
    }
    (invariant, stages.into_values().collect())
}

/// Identifies a row that is loaded: its slot, and the node of its index. `None` means the element's own row.
type Row = (usize, Option<Id>);

/// The state of a linear-scan register allocation over the stages.
struct Lowering<'a> {
    program: &'a Program,
    /// For each row, the column and the node of every load from it.
    loads: HashMap<Row, Vec<(usize, Id)>>,
    /// The last node that reads each value. Results have no entry, so their registers are never freed.
    last_use: HashMap<Id, Id>,
    /// The values that are read after their own stage, and which machine code must therefore store.
    live_out: HashSet<Id>,
    /// The register that holds each live value.
    assigned: HashMap<Id, usize>,
    free_registers: Vec<usize>,
    register_count: usize,
}

impl<'a> Lowering<'a> {
    fn new(program: &'a Program, schedule: &[Id], stages: &[Vec<Id>], written: HashSet<Id>) -> Self {
        let graph = &program.graph;
        let mut loads = HashMap::<_, Vec<_>>::new();
        for &id in schedule {
            if let Node::Load { slot, row, column } = *graph.node(id) {
                loads.entry((slot, row)).or_default().push((column, id));
            }
        }

        let mut last_use = HashMap::new();
        let mut live_out = written.clone();
        for stage in stages {
            for &id in stage {
                for &operand in graph.node(id).operands() {
                    if !written.contains(&operand) {
                        last_use.insert(operand, id);
                    }
                    let is_from_earlier_stage = stage.binary_search(&operand).is_err();
                    if is_from_earlier_stage {
                        live_out.insert(operand);
                    }
                }
            }
        }
        Self {
            program,
            loads,
            last_use,
            live_out,
            assigned: HashMap::new(),
            free_registers: Vec::new(),
            register_count: ELEMENT + 1,
        }
    }

    /// Lowers a stage to one loop of machine code if it can, and otherwise to an instruction for each node.
    /// `uniforms` are the registers that the setup has filled.
    fn lower_stage(&mut self, stage: &[Id], uniforms: &Range<usize>) -> Vec<Instruction> {
        let mut instructions = Vec::new();
        for &id in stage {
            instructions.extend(self.instructions(id));
            self.release_operands(id, uniforms.end);
        }

        let mut steps = Vec::new();
        for (id, instruction) in stage.iter().zip(&instructions) {
            match instruction {
                Instruction::Interpret(step) if step.is_simple() => {
                    steps.push((*step, self.live_out.contains(id)))
                }
                _ => return instructions,
            }
        }
        match Native::compile(&steps, uniforms) {
            Some(native) => vec![Instruction::Native(native)],
            None => instructions,
        }
    }

    /// Splits a written row into the groups of columns that are moved together.
    fn columns_of(&self, write: &Write) -> Vec<Columns> {
        let width = write.values.len();
        let row = self.row_register(write.row);
        let mut groups = Vec::new();
        for (index, values) in write.values.chunks(MAX_COLUMNS).enumerate() {
            let registers = values.iter().map(|id| self.assigned[id]).collect();
            groups.push(Columns { slot: write.slot, width, row, first: index * MAX_COLUMNS, registers });
        }
        groups
    }

    /// The instructions that compute a node. There are none if its value is already in a register.
    fn instructions(&mut self, id: Id) -> Vec<Instruction> {
        let graph = &self.program.graph;
        match *graph.node(id) {
            _ if self.assigned.contains_key(&id) => Vec::new(),
            Node::Element => {
                self.assigned.insert(id, ELEMENT);
                Vec::new()
            }
            Node::Constant(bits) => {
                // A register holds `true` as a mask of all ones.
                let bits = if graph.type_of(id) == Type::Bool { bits.wrapping_neg() } else { bits };
                vec![Instruction::Constant { target: self.assign(id), bits }]
            }
            Node::Uniform(index) => vec![Instruction::Uniform { target: self.assign(id), index }],
            Node::Load { slot, row, .. } => self.load_row(slot, row),
            Node::Apply(operator, ref operands) => {
                let operands = [0, 1, 2].map(|index| self.assigned[&operands[index % operands.len()]]);
                vec![Instruction::Interpret(Step { operator, target: self.assign(id), operands })]
            }
            Node::Flag(_) | Node::Argument { .. } => {
                unreachable!("the CPU runs formulas whose flags are known")
            }
        }
    }

    /// Loads every column of a row that the program needs, with one instruction for each run of neighbouring columns.
    fn load_row(&mut self, slot: usize, row: Option<Id>) -> Vec<Instruction> {
        let width = self.program.interface.reads[slot].width;
        let mut columns = self.loads[&(slot, row)].clone();
        columns.sort_unstable();
        let are_neighbours = |left: &(usize, Id), right: &(usize, Id)| left.0 + 1 == right.0;
        let runs = columns.chunk_by(are_neighbours).flat_map(|run| run.chunks(MAX_COLUMNS));

        let row = self.row_register(row);
        let load = |run: &[(usize, Id)]| {
            let registers = run.iter().map(|&(_, id)| self.assign(id)).collect();
            Instruction::Load(Columns { slot, width, row, first: run[0].0, registers })
        };
        runs.map(load).collect()
    }

    /// The register that holds the index of a row.
    fn row_register(&self, row: Option<Id>) -> usize {
        row.map_or(ELEMENT, |row| self.assigned[&row])
    }

    /// Allocates a register for the value of a node.
    fn assign(&mut self, id: Id) -> usize {
        let register = self.free_registers.pop().unwrap_or(self.register_count);
        self.register_count = self.register_count.max(register + 1);
        self.assigned.insert(id, register);
        register
    }

    /// Frees the registers of the operands that `id` was the last to read. Registers below `first_varying` stay
    /// reserved, since later blocks read them again.
    fn release_operands(&mut self, id: Id, first_varying: usize) {
        for operand in self.program.graph.node(id).operands() {
            if self.last_use.get(operand) == Some(&id)
                && let Some(register) = self.assigned.remove(operand)
                && register >= first_varying
            {
                self.free_registers.push(register);
            }
        }
    }
}
