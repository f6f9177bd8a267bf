//! The quick search for a few nearest points, which serves most queries.
//!
//! An exact key is a distance and an index, and a sorted list of those is slow to keep. Here a key is one word: the high
//! bits of a distance, above the *slot* in which the candidate is remembered. A list of such keys is kept by minima and
//! maxima alone. Where the high bits of two results tie, that query's candidates are sorted again by their exact keys.
//!
//! A packet fills several registers, since a step down the tree waits on the step before it however little it computes.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::atomic::Ordering;

use pulp::Simd;

use super::tree::{Item, Node, Span, Tree};
use super::{MAX_OPENED_LEAVES, POINTS_PER_LEAF, Results};
use crate::math::{Lanes, MAX_LANES, Real, Vector3};

pub(super) const MAX_K: usize = 32;
/// The most candidates that a packet can remember.
const SLOTS: usize = 1 << 10;
const SLOT_MASK: u32 = SLOTS as u32 - 1;
/// The number of candidates that one pass over the lists inserts.
const BATCH: usize = 4;
/// The most registers that a packet fills.
const MAX_PARTS: usize = 4;

/// The bits of one value for each query of a packet.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Row([u32; MAX_LANES]);

impl Row {
    #[inline(always)]
    fn floats<S: Simd>(&self, simd: S, part: usize) -> Lanes<S> {
        Lanes::load(simd, bytemuck::cast_slice(&self.0[part * Lanes::<S>::COUNT..]))
    }

    #[inline(always)]
    fn set_floats<S: Simd>(&mut self, part: usize, values: Lanes<S>) {
        values.store(bytemuck::cast_slice_mut(&mut self.0[part * Lanes::<S>::COUNT..]));
    }

    #[inline(always)]
    fn words<S: Simd>(&mut self, part: usize) -> &mut S::u32s {
        &mut bytemuck::cast_slice_mut(&mut self.0)[part]
    }
}

/// The number of queries in a packet.
pub(super) const fn packet_len<S: Simd>() -> usize {
    Packet::<S>::PARTS * Lanes::<S>::COUNT
}

/// Neighbouring queries, in a few registers.
struct Packet<S: Simd> {
    simd: S,
    parts: [Vector3<Lanes<S>>; MAX_PARTS],
}

impl<S: Simd> Packet<S> {
    const PARTS: usize =
        if MAX_LANES / Lanes::<S>::COUNT < MAX_PARTS { MAX_LANES / Lanes::<S>::COUNT } else { MAX_PARTS };

    /// Spare lanes repeat the last query.
    #[inline(always)]
    fn load(simd: S, queries: &[Item]) -> Self {
        let mut parts = [Vector3::splat(simd, &[0.0; 3]); MAX_PARTS];
        for (part, points) in parts.iter_mut().enumerate().take(Self::PARTS) {
            let mut starts = [0; MAX_LANES];
            for (lane, start) in starts.iter_mut().enumerate() {
                *start = 4 * ((part * Lanes::<S>::COUNT + lane) as u32).min(queries.len() as u32 - 1);
            }
            let [x, y, z, _] = Lanes::gather(simd, bytemuck::cast_slice(queries), &starts);
            *points = Vector3::new(x, y, z);
        }
        Self { simd, parts }
    }

    /// The squared distance from each query to a point.
    #[inline(always)]
    fn distances_to(&self, point: &[f32; 3]) -> Row {
        let mut distances = Row([0; MAX_LANES]);
        for part in 0..Self::PARTS {
            let gap = self.parts[part] - Vector3::splat(self.simd, point);
            distances.set_floats(part, gap.dot(gap));
        }
        distances
    }

    /// The squared distance from each query to a box. Rounding never reverses an order, so no point in the box gets a
    /// smaller one.
    #[inline(always)]
    fn distances_to_box(&self, node: &Node) -> Row {
        let [low, high] = [Vector3::splat(self.simd, &node.low), Vector3::splat(self.simd, &node.high)];
        let mut distances = Row([0; MAX_LANES]);
        for part in 0..Self::PARTS {
            let gap = self.parts[part] - self.parts[part].max(low).min(high);
            distances.set_floats(part, gap.dot(gap));
        }
        distances
    }

    /// Whether any query's distance is at most its limit.
    #[inline(always)]
    fn any_within(&self, distances: &Row, limits: &Row) -> bool {
        let mut is_within = Lanes::mask(self.simd, false);
        for part in 0..Self::PARTS {
            is_within = is_within | distances.floats(self.simd, part).at_most(limits.floats(self.simd, part));
        }
        is_within.bits() != 0
    }

    /// Whether most of the queries whose limits reach either of two boxes are nearer to the right one.
    #[inline(always)]
    fn prefers_right(&self, left: &Row, right: &Row, limits: &Row) -> bool {
        let mut lead = 0;
        for part in 0..Self::PARTS {
            let [left, right] = [left.floats(self.simd, part), right.floats(self.simd, part)];
            let limit = limits.floats(self.simd, part);
            lead += (right.less(left) & right.at_most(limit)).bits().count_ones().cast_signed();
            lead -= (left.less(right) & left.at_most(limit)).bits().count_ones().cast_signed();
        }
        lead > 0
    }
}

/// The memory of the search, which the packets of a task reuse.
pub(super) struct Screen {
    k: usize,
    /// The least keys of each query, in ascending order. One more than K are kept, which shows if the last is tied.
    keys: Vec<Row>,
    /// Each candidate's distances from the queries, and its index.
    distances: Vec<Row>,
    indices: Vec<u32>,
    candidates: usize,
    /// The subtrees that are still to be visited, with the distances to their boxes.
    stack: Vec<(Span, Row)>,
    /// The exact keys of one query.
    exact: Vec<u64>,
}

impl Screen {
    pub(super) fn new(k: usize) -> Self {
        Self {
            k,
            keys: bytemuck::zeroed_vec(k + 1),
            distances: Vec::new(),
            indices: vec![0; SLOTS],
            candidates: 0,
            stack: vec![(Span::default(), Row([0; MAX_LANES])); u32::BITS as usize],
            exact: Vec::new(),
        }
    }

    /// Writes the results of one packet of `queries`, by the squared L2 distance. There must be at least K targets.
    ///
    /// Returns false, having written nothing, if too many targets are about equally near.
    #[inline(always)]
    pub(super) fn search<S: Simd>(
        &mut self,
        simd: S,
        queries: &[Item],
        targets: &Tree,
        results: Results<'_>,
    ) -> bool {
        let packet = Packet::load(simd, queries);
        self.keys.fill(Row([u32::MAX; MAX_LANES]));
        self.candidates = 0;

        // No result of a query is farther than its limit.
        let mut limits = Row([f32::INFINITY.to_bits(); MAX_LANES]);
        self.stack[0] = (targets.root(), Row([0; MAX_LANES]));
        let mut depth = 1;
        let mut opened = 0;
        while depth > 0 {
            depth -= 1;
            // The limits may have fallen since this subtree was pushed.
            let mut is_wanted = packet.any_within(&self.stack[depth].1, &limits);
            let mut span = self.stack[depth].0;
            while is_wanted && span.leaves > 1 {
                let children = span.children();
                let left = packet.distances_to_box(&targets.nodes[children[0].node]);
                let right = packet.distances_to_box(&targets.nodes[children[1].node]);
                let wants_left = packet.any_within(&left, &limits);
                let wants_right = packet.any_within(&right, &limits);
                is_wanted = wants_left | wants_right;
                if wants_left & wants_right {
                    let goes_right = packet.prefers_right(&left, &right, &limits);
                    self.stack[depth] = if goes_right { (children[0], left) } else { (children[1], right) };
                    span = select_unpredictable(goes_right, children[1], children[0]);
                    depth += 1;
                } else {
                    span = select_unpredictable(wants_right, children[1], children[0]);
                }
            }
            if !is_wanted {
                continue;
            }

            opened += 1;
            if opened > MAX_OPENED_LEAVES || self.candidates + POINTS_PER_LEAF + BATCH > SLOTS {
                return false;
            }
            let new = self.remember(&packet, targets.items_of(span), &limits);
            self.insert(simd, new);
            limits = self.limits();
        }

        for (lane, query) in queries.iter().enumerate() {
            self.write(lane % MAX_LANES, limits.0[lane % MAX_LANES], query.index as usize, results);
        }
        true
    }

    /// Remembers the items that are within some query's limit, and returns their slots.
    #[inline(always)]
    fn remember<S: Simd>(&mut self, packet: &Packet<S>, items: &[Item], limits: &Row) -> Range<usize> {
        let first = self.candidates;
        if self.distances.len() < first + POINTS_PER_LEAF + BATCH {
            self.distances.resize(2 * (first + POINTS_PER_LEAF + BATCH), *limits);
        }
        let distances = &mut self.distances[first..][..POINTS_PER_LEAF];
        let indices = &mut self.indices[first..][..POINTS_PER_LEAF];

        // Every item is written, but only a near one advances the cursor.
        let mut kept = 0;
        for item in items {
            let own = packet.distances_to(&item.position);
            distances[kept % POINTS_PER_LEAF] = own;
            indices[kept % POINTS_PER_LEAF] = item.index;
            kept += usize::from(packet.any_within(&own, limits));
        }
        self.candidates += kept;
        first..self.candidates
    }

    /// Inserts the keys of some candidates into every query's list.
    #[inline(always)]
    fn insert<S: Simd>(&mut self, simd: S, slots: Range<usize>) {
        let high_bits = simd.splat_u32s(!SLOT_MASK);
        for first in slots.clone().step_by(BATCH) {
            let mut batch = [[high_bits; MAX_PARTS]; BATCH];
            let distances = &mut self.distances[first..][..BATCH];
            for at in 0..BATCH {
                // A key of all ones changes no list.
                let slot =
                    simd.splat_u32s(if first + at < slots.end { (first + at) as u32 } else { u32::MAX });
                for (part, key) in batch[at][..Packet::<S>::PARTS].iter_mut().enumerate() {
                    *key = simd.or_u32s(simd.and_u32s(*distances[at].words::<S>(part), high_bits), slot);
                }
            }

            // Each rank keeps the least key that it meets, and passes the others on.
            for rank in &mut self.keys {
                for part in 0..Packet::<S>::PARTS {
                    let mut least = *rank.words::<S>(part);
                    for keys in &mut batch {
                        (least, keys[part]) =
                            (simd.min_u32s(least, keys[part]), simd.max_u32s(least, keys[part]));
                    }
                    *rank.words::<S>(part) = least;
                }
            }
        }
    }

    /// The greatest distance that each query's K-th key can stand for.
    #[inline(always)]
    fn limits(&self) -> Row {
        let mut limits = self.keys[self.k - 1];
        for limit in &mut limits.0 {
            *limit = (*limit | SLOT_MASK).min(f32::INFINITY.to_bits());
        }
        limits
    }

    /// Writes the results of the query in `lane` to its `row`.
    #[inline(always)]
    fn write(&mut self, lane: usize, limit: u32, row: usize, results: Results<'_>) {
        let indices = &results.indices[row * self.k..][..self.k];
        let distances = &results.distances[row * self.k..][..self.k];
        let mut has_ties = false;
        for (([keys, next], index), distance) in self.keys.array_windows().zip(indices).zip(distances) {
            has_ties |= keys.0[lane] ^ next.0[lane] <= SLOT_MASK;
            let slot = (keys.0[lane] & SLOT_MASK) as usize;
            index.store(self.indices[slot], Ordering::Relaxed);
            distance.store(self.distances[slot].0[lane], Ordering::Relaxed);
        }
        if has_ties {
            for ((key, index), distance) in self.exact_keys(lane, limit).iter().zip(indices).zip(distances) {
                index.store(*key as u32, Ordering::Relaxed);
                distance.store((key >> 32) as u32, Ordering::Relaxed);
            }
        }
    }

    /// The candidates within one query's limit, in order. Each is the bits of a distance above an index.
    fn exact_keys(&mut self, lane: usize, limit: u32) -> &[u64] {
        self.exact.resize(self.candidates, 0);
        let mut count = 0;
        for (distances, &index) in self.distances.iter().zip(&self.indices[..self.candidates]) {
            self.exact[count] = u64::from(distances.0[lane]) << 32 | u64::from(index);
            count += usize::from(distances.0[lane] <= limit);
        }
        self.exact[..count].sort_unstable();
        &self.exact[..count]
    }
}
