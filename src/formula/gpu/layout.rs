//! Fits the arrays of a formula's launch to the bindings that WGSL allows.
//!
//! There may be too many arrays. The smallest are then *packed*: copied one after another into one
//! buffer for those that are read, and one for those that are added to.
//!
//! A table may be too large. It is then *paged*: the kernel runs once for each page, and keeps the
//! values that it finds there in a scratch array. When all are fetched, it runs to write its results.

use crate::device::{GpuFeatures, MAX_BINDINGS, WINDOW_ALIGNMENT};
use crate::formula::graph::{Id, Node};
use crate::formula::program::{Program, Rows};

/// The words of a sum that is not a plain float.
pub(super) const WIDE_WORDS: usize = 3;

/// How a launch keeps the sums that its elements add to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::formula) enum Sums {
    /// A float each, which is accurate only for a few terms.
    Floats,
    /// Three floats each, for any number of terms. `shaders/formula/add_in_tiers.wgsl` has the method.
    Tiered,
    /// An exponent and a 64-bit integer each, which are the same in any order.
    Exact,
}

impl Sums {
    /// The cheapest kind that is accurate for `count` elements which add to arrays of these `lens`.
    pub(super) fn choose(
        program: &Program,
        lens: &[Option<usize>],
        count: usize,
        is_deterministic: bool,
    ) -> Self {
        // These bound the terms of the average sum, and of one that all elements add to.
        const TERMS_PER_FLOAT: usize = 32;
        const MOST_FOR_FLOATS: usize = 1 << 16;
        let summed = (0..lens.len()).filter(|&slot| access(program, slot) == Access::Add);
        let rows = summed.filter_map(|slot| Some(lens[slot]? / program.slot(slot).width));
        match rows.min().filter(|_| program.accumulates()) {
            None => Self::Floats,
            Some(_) if is_deterministic => Self::Exact,
            Some(rows) if count <= MOST_FOR_FLOATS.min(TERMS_PER_FLOAT * rows) => Self::Floats,
            Some(_) => Self::Tiered,
        }
    }

    pub(super) fn words(self) -> usize {
        if self == Self::Floats { 1 } else { WIDE_WORDS }
    }
}

/// What a kernel does with a binding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::formula) enum Access {
    Read,
    Store,
    Add,
}

/// One buffer argument. Its number is that of its first slot.
pub(in crate::formula) struct Binding {
    /// Among the program's reads and then its writes, in ascending order. Several make a pack.
    pub(in crate::formula) slots: Vec<usize>,
    pub(in crate::formula) access: Access,
    /// Whether a launch sees only the rows of its own elements.
    pub(in crate::formula) is_banded: bool,
    pub(in crate::formula) is_paged: bool,
    /// The number of values in all its slots.
    pub(super) len: usize,
}

impl Binding {
    pub(in crate::formula) fn is_pack(&self) -> bool {
        self.slots.len() > 1
    }
}

/// The bindings of one launch.
pub(in crate::formula) struct Layout {
    pub(in crate::formula) bindings: Vec<Binding>,
    pub(in crate::formula) sums: Sums,
    /// The values in one page.
    pub(super) page_len: usize,
}

impl Layout {
    /// `lens` has the number of values in each slot that has an array.
    pub(in crate::formula) fn new(
        program: &Program,
        lens: &[Option<usize>],
        sums: Sums,
        features: GpuFeatures,
    ) -> Self {
        let len = |slot: usize| lens[slot].unwrap_or(0);
        // One CUDA kernel serves all flags, so it may touch any array. WGSL has only what these flags need.
        let is_bound = |&slot: &usize| lens[slot].is_some() && (!features.runs_wgsl || program.touches(slot));
        let slots: Vec<usize> = (0..lens.len()).filter(is_bound).collect();
        let arrange = |packed: &[usize]| Self::arrange(program, &slots, packed, len, sums, features);

        let mut layout = arrange(&[]);
        if !features.runs_wgsl {
            return layout;
        }
        // The guard decides which elements fetch anything, so it stays in a binding of its own.
        let is_packable =
            |&slot: &usize| access(program, slot) != Access::Store && Some(slot) != program.guard;
        let mut packable: Vec<usize> = slots.iter().copied().filter(is_packable).collect();
        packable.sort_by_key(|&slot| (program.slot(slot).rows == Rows::PerElement, len(slot)));
        for count in 2..=packable.len() {
            if layout.bindings.len() + usize::from(layout.fetches()) <= MAX_BINDINGS {
                break;
            }
            layout = arrange(&packable[..count]);
        }
        layout
    }

    fn arrange(
        program: &Program,
        slots: &[usize],
        packed: &[usize],
        len: impl Fn(usize) -> usize,
        sums: Sums,
        features: GpuFeatures,
    ) -> Self {
        let mut bindings: Vec<Binding> = Vec::new();
        for &slot in slots {
            let access = access(program, slot);
            let shares_with = |other: &&mut Binding| {
                other.access == access && packed.contains(&slot) && packed.contains(&other.slots[0])
            };
            if let Some(pack) = bindings.iter_mut().find(shares_with) {
                pack.slots.push(slot);
                pack.len += len(slot);
                pack.is_banded = false;
            } else {
                let is_banded = program.slot(slot).rows == Rows::PerElement;
                bindings.push(Binding {
                    slots: vec![slot],
                    access,
                    is_banded,
                    is_paged: false,
                    len: len(slot),
                });
            }
        }

        let words_per_sum = sums.words();
        for binding in &mut bindings {
            let words = if binding.access == Access::Add { binding.len * words_per_sum } else { binding.len };
            binding.is_paged = features.runs_wgsl && !binding.is_banded && words > features.max_window;
        }
        let page_len = features.max_window / words_per_sum / WINDOW_ALIGNMENT * WINDOW_ALIGNMENT;
        Self { bindings, sums, page_len }
    }

    pub(in crate::formula) fn binding_of(&self, slot: usize) -> Option<&Binding> {
        self.bindings.iter().find(|binding| binding.slots.contains(&slot))
    }

    /// Whether some values are fetched page by page, into a scratch array with a binding of its own.
    pub(in crate::formula) fn fetches(&self) -> bool {
        self.bindings.iter().any(|binding| binding.is_paged && binding.access == Access::Read)
    }

    /// Whether the kernel needs to be told of pages and packs.
    pub(in crate::formula) fn is_plain(&self) -> bool {
        self.bindings.iter().all(|binding| !binding.is_paged && !binding.is_pack())
    }

    /// The pages of the largest binding with this access.
    pub(in crate::formula) fn pages(&self, access: Access) -> usize {
        let paged = self.bindings.iter().filter(|binding| binding.is_paged && binding.access == access);
        paged.map(|binding| binding.len.div_ceil(self.page_len)).max().unwrap_or(1)
    }

    /// The loads from paged bindings. Each element has a word of scratch for each of them.
    pub(in crate::formula) fn paged_loads(&self, program: &Program) -> Vec<Id> {
        if !self.fetches() {
            return Vec::new();
        }
        let is_paged = |&id: &Id| match program.graph.node(id) {
            Node::Load { slot, .. } => self.binding_of(*slot).is_some_and(|binding| binding.is_paged),
            _ => false,
        };
        program.schedule().into_iter().filter(is_paged).collect()
    }

    /// The longest chain of paged loads in which each needs the one before to know its row. Every
    /// page must be visited this many times.
    pub(super) fn fetch_rounds(&self, program: &Program) -> usize {
        let loads = self.paged_loads(program);
        let Some(&last) = loads.last() else { return 0 };
        let mut depths = vec![0; last + 1];
        for id in 0..=last {
            let deepest = program.graph.node(id).operands().iter().map(|&operand| depths[operand]).max();
            depths[id] = deepest.unwrap_or(0) + usize::from(loads.contains(&id));
        }
        depths.into_iter().max().unwrap_or(0)
    }

    /// A bit for each slot that is packed, and one for each that is paged. These decide the WGSL.
    pub(super) fn masks(&self) -> [u64; 2] {
        let mask = |is_set: fn(&Binding) -> bool| {
            let chosen = self.bindings.iter().filter(|binding| is_set(binding));
            chosen.flat_map(|binding| &binding.slots).map(|slot| 1 << slot).sum()
        };
        [mask(Binding::is_pack), mask(|binding| binding.is_paged)]
    }
}

fn access(program: &Program, slot: usize) -> Access {
    match program.slot(slot).rows {
        _ if slot < program.interface.reads.len() => Access::Read,
        Rows::PerElement => Access::Store,
        Rows::Indexed { .. } => Access::Add,
    }
}
