//! Turns a graph into instructions over a small set of registers.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::moves::{Columns, ELEMENT, MOST_COLUMNS};
use super::native::Native;
use super::step::Step;
use crate::formula::graph::{Graph, Id, Node, Type};
use crate::formula::program::Program;

// Rough costs for one block.
const CYCLES_PER_STEP: usize = 6;
const CYCLES_PER_COLUMN: usize = 50;

pub(super) enum Instruction {
    Constant { target: usize, bits: u32 },
    Uniform { target: usize, index: usize },
    Load(Columns),
    Interpret(Step),
    Native(Native),
}

pub(in crate::formula) struct Code {
    pub(super) registers: usize,
    /// What is the same for all elements, and so runs once.
    pub(super) setup: Vec<Instruction>,
    pub(super) body: Vec<Instruction>,
    /// What each element writes to its own rows, and what it adds to shared ones.
    pub(super) stores: Vec<Columns>,
    pub(super) sums: Vec<Columns>,
    pub(super) cycles_per_block: usize,
}

impl Code {
    pub(in crate::formula) fn lower(program: &Program) -> Self {
        let (graph, schedule) = (&program.graph, program.schedule());
        let (fixed, stages) = stages(graph, &schedule);
        let written = program.writes.iter().flat_map(|write| write.values.iter().chain(&write.row));
        let mut lowering = Lowering::new(program, &schedule, &stages, written.copied().collect());

        // The setup comes first and frees nothing, so the body never overwrites its results.
        let setup = fixed.iter().flat_map(|&id| lowering.instructions(id)).collect();
        let (uniforms, mut body) = (ELEMENT + 1..lowering.count, Vec::new());
        for stage in &stages {
            let mut instructions = Vec::new();
            for &id in stage {
                instructions.extend(lowering.instructions(id));
                lowering.release_operands(id, uniforms.end);
            }
            let steps = stage.iter().zip(&instructions).map(|(id, instruction)| match instruction {
                Instruction::Interpret(step) if step.is_simple() => {
                    Some((*step, lowering.escapes.contains(id)))
                }
                _ => None,
            });
            match steps.collect::<Option<Vec<_>>>().and_then(|steps| Native::compile(&steps, &uniforms)) {
                Some(native) => body.push(Instruction::Native(native)),
                None => body.extend(instructions),
            }
        }

        let (mut stores, mut sums) = (Vec::new(), Vec::new());
        for write in &program.writes {
            let (slot, width, row) = (write.slot, write.values.len(), lowering.row(write.row));
            for (values, first) in write.values.chunks(MOST_COLUMNS).zip((0..).step_by(MOST_COLUMNS)) {
                let registers = values.iter().map(|id| lowering.assigned[id]).collect();
                let list = if write.row.is_some() { &mut sums } else { &mut stores };
                list.push(Columns { slot, width, row, first, registers });
            }
        }
        let moved = lowering
            .loads
            .values()
            .map(Vec::len)
            .chain(program.writes.iter().map(|write| write.values.len()));
        let cycles_per_block =
            CYCLES_PER_STEP * (schedule.len() - fixed.len()) + CYCLES_PER_COLUMN * moved.sum::<usize>();
        Self { registers: lowering.count, setup, body, stores, sums, cycles_per_block }
    }
}

/// The nodes that are the same for all elements, and then the others in stages. A stage has only
/// simple arithmetic or none, and each node goes as early as it can, so that stages are few and long.
fn stages(graph: &Graph, schedule: &[Id]) -> (Vec<Id>, Vec<Vec<Id>>) {
    let (mut fixed, mut stages, mut stage_of) =
        (Vec::new(), BTreeMap::<usize, Vec<Id>>::new(), HashMap::new());
    for &id in schedule {
        let node = graph.node(id);
        let is_own = matches!(node, Node::Element | Node::Load { row: None, .. });
        let operands = node.operands().iter().filter_map(|operand| stage_of.get(operand).copied());
        let Some(earliest): Option<usize> = operands.chain(is_own.then_some(0)).max() else {
            fixed.push(id);
            continue;
        };
        let is_simple = matches!(node, Node::Apply(operator, _) if Step::is_simple_operator(*operator));
        let stage = earliest + usize::from(is_simple != (earliest % 2 == 1));
        stage_of.insert(id, stage);
        stages.entry(stage).or_default().push(id);
    }
    (fixed, stages.into_values().collect())
}

/// A slot, and the node of the row's index unless it is the element's own.
type Row = (usize, Option<Id>);

struct Lowering<'a> {
    program: &'a Program,
    /// The column and node of each load.
    loads: HashMap<Row, Vec<(usize, Id)>>,
    /// The last node to read each value that is not written out.
    last_use: HashMap<Id, Id>,
    /// The values that are read after their own stage.
    escapes: HashSet<Id>,
    assigned: HashMap<Id, usize>,
    free: Vec<usize>,
    count: usize,
}

impl<'a> Lowering<'a> {
    fn new(program: &'a Program, schedule: &[Id], stages: &[Vec<Id>], written: HashSet<Id>) -> Self {
        let (graph, mut loads) = (&program.graph, HashMap::<_, Vec<_>>::new());
        for &id in schedule {
            if let Node::Load { slot, row, column } = *graph.node(id) {
                loads.entry((slot, row)).or_default().push((column, id));
            }
        }
        let (mut last_use, mut escapes) = (HashMap::new(), written.clone());
        for stage in stages {
            for &id in stage {
                for &operand in graph.node(id).operands() {
                    last_use.extend((!written.contains(&operand)).then_some((operand, id)));
                    escapes.extend(stage.binary_search(&operand).is_err().then_some(operand));
                }
            }
        }
        Self {
            program,
            loads,
            last_use,
            escapes,
            assigned: HashMap::new(),
            free: Vec::new(),
            count: ELEMENT + 1,
        }
    }

    /// What computes a node, which is nothing if its value is in a register already.
    fn instructions(&mut self, id: Id) -> Vec<Instruction> {
        let graph = &self.program.graph;
        match *graph.node(id) {
            _ if self.assigned.contains_key(&id) => Vec::new(),
            Node::Element => {
                self.assigned.insert(id, ELEMENT);
                Vec::new()
            }
            Node::Constant(bits) => {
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

    /// Loads all that is needed of a row, with neighbouring columns together.
    fn load_row(&mut self, slot: usize, row: Option<Id>) -> Vec<Instruction> {
        let (mut columns, width) =
            (self.loads[&(slot, row)].clone(), self.program.interface.reads[slot].width);
        columns.sort_unstable();
        let runs =
            columns.chunk_by(|left, right| left.0 + 1 == right.0).flat_map(|run| run.chunks(MOST_COLUMNS));
        let row = self.row(row);
        let load = |run: &[(usize, Id)]| {
            let registers = run.iter().map(|&(_, id)| self.assign(id)).collect();
            Instruction::Load(Columns { slot, width, row, first: run[0].0, registers })
        };
        runs.map(load).collect()
    }

    fn row(&self, row: Option<Id>) -> usize {
        row.map_or(ELEMENT, |row| self.assigned[&row])
    }

    fn assign(&mut self, id: Id) -> usize {
        let register = self.free.pop().unwrap_or(self.count);
        self.count = self.count.max(register + 1);
        self.assigned.insert(id, register);
        register
    }

    /// Frees what `id` was the last to read, but for the registers below `first_varying`.
    fn release_operands(&mut self, id: Id, first_varying: usize) {
        for operand in self.program.graph.node(id).operands() {
            if self.last_use.get(operand) == Some(&id) {
                self.free.extend(self.assigned.remove(operand).filter(|&register| register >= first_varying));
            }
        }
    }
}
