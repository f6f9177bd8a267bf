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

/// The 32-bit words in one wide sum, which is a [`Sums::Tiered`] or a [`Sums::Exact`] one.
const WIDE_WORDS: usize = 3;

/// How a launch keeps the sums that its elements add to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::formula) enum Sums {
    /// One float for each sum, which is accurate only for a few terms.
    Floats,
    /// Three floats for each sum, which are accurate for any number of terms. See
    /// `shaders/formula/add_in_tiers.wgsl`.
    Tiered,
    /// An exponent and a 64-bit integer for each sum, whose result does not depend on the order of the terms. See
    /// `shaders/formula/add_exactly.wgsl`.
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
        /// Bounds the number of terms in the average sum.
        const TERMS_PER_FLOAT: usize = 32;
        /// Bounds the number of terms in a sum that every element adds to.
        const MAX_FLOAT_ELEMENTS: usize = 1 << 16;

        let summed_slots = (0..lens.len()).filter(|&slot| access(program, slot) == Access::Add);
        let row_counts = summed_slots.filter_map(|slot| Some(lens[slot]? / program.slot(slot).width));
        let Some(fewest_rows) = row_counts.min() else { return Self::Floats };

        if !program.accumulates() {
            Self::Floats
        } else if is_deterministic {
            Self::Exact
        } else if count <= MAX_FLOAT_ELEMENTS.min(TERMS_PER_FLOAT * fewest_rows) {
            Self::Floats
        } else {
            Self::Tiered
        }
    }

    /// The 32-bit words in one sum.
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

/// One buffer argument of a kernel. Its binding number is the number of its first slot.
pub(in crate::formula) struct Binding {
    /// Its slots in ascending order, numbered among the program's reads and then its writes. A pack has several.
    pub(in crate::formula) slots: Vec<usize>,
    pub(in crate::formula) access: Access,
    /// Whether a launch binds only the rows of its own band of elements.
    pub(in crate::formula) is_banded: bool,
    /// Whether it is too large to bind whole, so that a launch binds one page of it.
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
    /// Chooses the bindings, and packs as few arrays as it can. `lens` has the number of values in each slot, or
    /// `None` where there is no array.
    pub(in crate::formula) fn new(
        program: &Program,
        lens: &[Option<usize>],
        sums: Sums,
        features: GpuFeatures,
    ) -> Self {
        let len = |slot: usize| lens[slot].unwrap_or(0);

        // One CUDA kernel serves all flags, so it may touch any array. A WGSL kernel declares only the arrays that
        // the current flags need.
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

        // Pack tables before per-element arrays, and small arrays before large ones, until the bindings fit.
        packable.sort_by_key(|&slot| (program.slot(slot).rows == Rows::PerElement, len(slot)));
        for count in 2..=packable.len() {
            if layout.bindings.len() + usize::from(layout.fetches()) <= MAX_BINDINGS {
                break;
            }
            layout = arrange(&packable[..count]);
        }
        layout
    }

    /// Builds the layout in which the `packed` slots share a binding for each kind of access.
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
            let is_its_pack = |other: &&mut Binding| {
                other.access == access && packed.contains(&slot) && packed.contains(&other.slots[0])
            };
            if let Some(pack) = bindings.iter_mut().find(is_its_pack) {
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

    /// Whether there are no pages and no packs, so that the kernel needs no uniforms to describe them.
    pub(in crate::formula) fn is_plain(&self) -> bool {
        self.bindings.iter().all(|binding| !binding.is_paged && !binding.is_pack())
    }

    /// The number of pages in the largest binding with this access. It is 1 if none is paged.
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

    /// The number of times that every page must be visited. It is the length of the longest chain of paged loads in
    /// which each load gives the row of the next.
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

    /// Two masks with a bit for each slot: the packed slots, and the paged slots. They are part of the key under
    /// which a kernel's WGSL is cached.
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
