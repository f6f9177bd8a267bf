//! A recorded formula: what it reads and writes, and the graph between the two.

use std::sync::OnceLock;

use super::graph::{Graph, Id, Node, Type};

/// How the rows of an array are reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rows {
    /// Row `i` belongs to element `i`.
    PerElement,
    /// Row indices are computed, and clamped to the uniform at position `last_row`. So no index can reach outside the
    /// array, and an array of one row serves every index.
    Indexed { last_row: usize },
}

/// An array that a formula reads or writes, seen as rows of `width` values.
#[derive(Clone)]
pub(crate) struct Slot {
    pub(crate) name: String,
    pub(crate) kind: Type,
    pub(crate) width: usize,
    pub(crate) rows: Rows,
    /// The bits written for elements that the guard skips.
    pub(super) skipped: u32,
}

/// Everything that a launch must supply.
#[derive(Clone, Default)]
pub(crate) struct Interface {
    pub(crate) reads: Vec<Slot>,
    pub(crate) writes: Vec<Slot>,
    pub(super) uniforms: Vec<(String, Type)>,
    pub(super) flag_count: usize,
}

/// One row of results that each element stores or adds.
pub(super) struct Write {
    /// The output's position among the writes.
    pub(super) slot: usize,
    /// The node of the index of the shared row to add to. With `None`, the element stores its own row.
    pub(super) row: Option<Id>,
    pub(super) values: Vec<Id>,
}

/// One pass of a formula, from which each back end makes its code.
pub(super) struct Program {
    /// The kernel's name.
    pub(super) entry: String,
    pub(super) interface: Interface,
    pub(super) graph: Graph,
    /// A slot of one integer per element. Elements where it is negative are skipped.
    pub(super) guard: Option<usize>,
    pub(super) writes: Vec<Write>,
    /// A bit for each slot that the kernel reads or writes, made at first use.
    pub(super) touched: OnceLock<u64>,
}

impl Program {
    /// A slot by its place among the reads and then the writes.
    pub(super) fn slot(&self, slot: usize) -> &Slot {
        let Interface { reads, writes, .. } = &self.interface;
        reads.get(slot).unwrap_or_else(|| &writes[slot - reads.len()])
    }

    /// Whether the kernel reads or writes a slot. Flags and absent gradients leave some unused.
    pub(super) fn touches(&self, slot: usize) -> bool {
        let touched = self.touched.get_or_init(|| {
            let mut bits = self.guard.map_or(0, |slot| 1 << slot);
            for id in self.schedule() {
                if let Node::Load { slot, .. } = *self.graph.node(id) {
                    bits |= 1 << slot;
                }
            }
            for write in &self.writes {
                bits |= 1 << (self.interface.reads.len() + write.slot);
            }
            bits
        });
        touched >> slot & 1 == 1
    }

    /// The nodes to evaluate, operands first.
    pub(super) fn schedule(&self) -> Vec<Id> {
        let results = self.writes.iter().flat_map(|write| write.values.iter().chain(&write.row));
        self.graph.needed_for(results.copied())
    }

    /// Whether elements add to rows that they may share.
    pub(super) fn accumulates(&self) -> bool {
        self.writes.iter().any(|write| write.row.is_some())
    }

    /// The threads in one workgroup. Threads that accumulate first sum among themselves, which favours small groups.
    pub(super) fn group_size(&self) -> usize {
        let indexed = |slot: &Slot| slot.rows != Rows::PerElement;
        if self.interface.writes.iter().any(indexed) { 64 } else { 256 }
    }
}

/// The names of the uniforms that every kernel starts with.
pub(super) const BUILT_IN_UNIFORMS: [&str; 3] = ["flags", "count", "first"];
/// The position of the uniform that has a bit for each flag.
pub(super) const FLAGS: usize = 0;
/// The position of the number of elements in one GPU launch.
pub(super) const COUNT: usize = 1;
/// The position of the index of that launch's first element.
pub(super) const FIRST: usize = 2;

/// The most flags that a formula may have. The higher bits of [`FLAGS`] tell a GPU how to add to shared rows.
pub(super) const MAX_FLAGS: usize = 29;
