//! Records what a formula reads and writes.

use std::array;
use std::collections::HashSet;
use std::marker::PhantomData;

use super::graph::{Id, Node, Operator, Type};
use super::program::{BUILT_IN_UNIFORMS, Interface, MAX_FLAGS, Program, Rows, Slot, Write};
use super::value::{Bool, Float, Int, Value, apply, leaf, with_graph};

/// Uniforms are passed as push constants, of which every GPU has at least 128 bytes.
const MAX_UNIFORMS: usize = 32;

/// Collects a formula's inputs, uniforms and outputs while its body runs. The arithmetic goes into the thread's
/// graph.
pub(crate) struct Recorder {
    pub(super) interface: Interface,
    /// The values of the flags, or `None` if the kernel is to test them when it runs.
    flags: Option<u32>,
    /// One bit for each slot that has a buffer.
    present: u64,
    /// One bit for each table that is known to have a single row.
    pub(super) single_rows: u64,
    guard: Option<usize>,
    writes: Vec<Write>,
}

/// The index of the element that a formula is computing.
pub(crate) fn element_index() -> Int {
    leaf(Node::Element)
}

/// An array of rows of `W` values, reached by computed index.
#[derive(Clone, Copy)]
pub(crate) struct Table<T, const W: usize> {
    slot: usize,
    present: bool,
    last_row: Int,
    is_single_row: bool,
    values: PhantomData<T>,
}

impl<T: Value, const W: usize> Table<T, W> {
    /// The row at `index`. An index outside the table, even a negative one, gives the last row.
    pub(crate) fn row(self, index: Int) -> [T; W] {
        load(self.slot, Some(self.clamp(index)), self.present)
    }

    fn clamp(self, index: Int) -> Id {
        if self.is_single_row {
            return Int::from(0).id();
        }
        apply::<Int>(Operator::UnsignedMin, &[index.id(), self.last_row.id()]).id()
    }
}

impl<T: Value> Table<T, 1> {
    /// The only value of the row at `index`.
    pub(crate) fn at(self, index: Int) -> T {
        self.row(index)[0]
    }
}

impl Recorder {
    /// Starts a recording, and discards any graph that an earlier one left on this thread.
    pub(super) fn start(flags: Option<u32>, present: u64) -> Self {
        with_graph(std::mem::take);
        let uniforms = BUILT_IN_UNIFORMS.map(|name| (name.to_owned(), Type::Int)).to_vec();
        let interface = Interface { uniforms, ..Interface::default() };
        Self { interface, flags, present, single_rows: 0, guard: None, writes: Vec::new() }
    }

    pub(super) fn into_program(self, name: &str) -> Program {
        let Self { interface, guard, writes, .. } = self;
        // WGSL declares a kernel and its arrays in one scope, and a driver's complaint about a clash names no cause.
        let mut names = HashSet::from([name]);
        for slot in interface.reads.iter().chain(&interface.writes) {
            assert!(names.insert(&slot.name), "the formula {name} uses the name {} twice", slot.name);
        }
        Program {
            entry: name.to_owned(),
            interface,
            graph: with_graph(std::mem::take),
            guard,
            writes,
            touched: Default::default(),
        }
    }

    pub(super) fn uniform<T: Value>(&mut self, name: &str) -> T {
        let uniforms = &mut self.interface.uniforms;
        assert!(uniforms.iter().all(|known| known.0 != name), "two uniforms are called {name}");
        uniforms.push((name.to_owned(), T::TYPE));
        assert!(uniforms.len() <= MAX_UNIFORMS, "{name} is one uniform too many");
        leaf(Node::Uniform(uniforms.len() - 1))
    }

    /// Declares the next flag. If its value is known, it is a constant, and so the code that it turns off is folded
    /// away.
    pub(super) fn flag(&mut self, name: &str) -> Bool {
        let bit = self.interface.flag_count;
        assert!(bit < MAX_FLAGS, "{name} is one flag too many");
        self.interface.flag_count += 1;
        match self.flags {
            Some(flags) => Bool::from(flags >> bit & 1 == 1),
            None => leaf(Node::Flag(bit)),
        }
    }

    /// Declares an input with a row for each element, and returns this element's row.
    pub(crate) fn input<T: Value, const W: usize>(&mut self, name: &str) -> [T; W] {
        let slot = self.interface.reads.len();
        self.interface.reads.push(slot_of::<T>(name, W, Rows::PerElement));
        load(slot, None, self.is_present(slot))
    }

    /// Declares an input with an integer for each element, and returns it. Elements with a negative one are skipped.
    pub(crate) fn guard(&mut self, name: &str) -> Int {
        self.guard = Some(self.interface.reads.len());
        self.input::<Int, 1>(name)[0]
    }

    /// Declares an input that is read at computed rows.
    pub(crate) fn table<T: Value, const W: usize>(&mut self, name: &str) -> Table<T, W> {
        let (slot, table) = self.indexed(name, self.interface.reads.len());
        self.interface.reads.push(slot);
        Table { is_single_row: self.single_rows >> table.slot & 1 == 1, ..table }
    }

    /// Describes an array with computed rows, and declares the uniform that holds the index of its last row.
    fn indexed<T: Value, const W: usize>(&mut self, name: &str, slot: usize) -> (Slot, Table<T, W>) {
        let rows = Rows::Indexed { last_row: self.interface.uniforms.len() };
        let last_row = self.uniform(&format!("last_of_{name}"));
        let table = Table {
            slot,
            present: self.is_present(slot),
            last_row,
            is_single_row: false,
            values: PhantomData,
        };
        (slot_of::<T>(name, W, rows), table)
    }

    fn is_present(&self, slot: usize) -> bool {
        self.present >> slot & 1 == 1
    }
}

/// Where a formula puts its results. A call gives their shapes in the same order.
pub(crate) struct Outputs<'a>(pub(crate) &'a mut Recorder);

impl Outputs<'_> {
    /// Stores this element's row of an output. Elements that the guard skips get zeros.
    pub(crate) fn store<T: Value, const W: usize>(&mut self, name: &str, values: [T; W]) {
        let slot = self.0.interface.writes.len();
        self.0.interface.writes.push(slot_of::<T>(name, W, Rows::PerElement));
        self.0.writes.push(Write { slot, row: None, values: values.map(T::id).to_vec() });
    }

    /// As [`Self::store`], with `skipped` in place of zeros.
    pub(crate) fn store_or<T, P, const W: usize>(&mut self, name: &str, values: [T; W], skipped: P)
    where
        T: Value + From<P>,
    {
        let slot = self.0.interface.writes.len();
        let skipped = T::from(skipped).id();
        self.store(name, values);
        self.0.interface.writes[slot].skipped =
            with_graph(|graph| graph.constant(skipped)).expect("a plain number");
    }

    /// Adds each of `terms`, a row index and its values, to an output that starts as zeros.
    pub(crate) fn accumulate<const W: usize>(&mut self, name: &str, terms: &[(Int, [Float; W])]) {
        let (slot, table) = self.0.indexed::<Float, W>(name, self.0.interface.writes.len());
        self.0.interface.writes.push(slot);
        self.0.writes.extend(terms.iter().map(|(row, values)| Write {
            slot: table.slot,
            row: Some(table.clamp(*row)),
            values: values.map(Float::id).to_vec(),
        }));
    }
}

/// Records the loads of a row. An optional input that the launch leaves out reads as zeros.
fn load<T: Value, const W: usize>(slot: usize, row: Option<Id>, present: bool) -> [T; W] {
    array::from_fn(|column| leaf(if present { Node::Load { slot, row, column } } else { Node::Constant(0) }))
}

fn slot_of<T: Value>(name: &str, width: usize, rows: Rows) -> Slot {
    Slot { name: name.to_owned(), kind: T::TYPE, width, rows, skipped: 0 }
}
