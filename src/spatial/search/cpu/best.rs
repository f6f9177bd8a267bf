//! The K best candidates so far of each query in a packet.

use std::collections::BinaryHeap;
use std::sync::atomic::Ordering;

use pulp::Simd;

use super::Results;
use super::tree::Item;
use crate::math::{Lanes, MAX_LANES, Real, set_bits};

/// Up to this K, all lanes insert into sorted lists together. Beyond it, each lane has its own max-heap.
const MAX_K_IN_LANES: usize = 32;
/// Lanes hold only floats. Adding this to an index gives the bits of a normal float, and such floats order as the
/// indices do.
const INDEX_BIAS: u32 = f32::MIN_POSITIVE.to_bits();
/// The index of an absent candidate, which is greater than any real one.
const NO_INDEX: f32 = f32::MAX;

type Mask<S> = <Lanes<S> as Real>::Mask;

/// A candidate in each lane: its distance, and its index plus [`INDEX_BIAS`] as the bits of a float.
#[derive(Clone, Copy)]
pub(super) struct Key<S: Simd> {
    pub(super) distance: Lanes<S>,
    index: Lanes<S>,
}

impl<S: Simd> Key<S> {
    #[inline(always)]
    fn absent(simd: S) -> Self {
        Self { distance: Lanes::splat(simd, f32::INFINITY), index: Lanes::splat(simd, NO_INDEX) }
    }

    /// The lanes in which this candidate is nearer than `other`, or as near with a lower index.
    #[inline(always)]
    pub(super) fn precedes(self, other: Self) -> Mask<S> {
        self.distance.less(other.distance)
            | (self.distance.equals(other.distance) & self.index.less(other.index))
    }

    #[inline(always)]
    fn select(mask: Mask<S>, yes: Self, no: Self) -> Self {
        Self {
            distance: Lanes::select(mask, yes.distance, no.distance),
            index: Lanes::select(mask, yes.index, no.index),
        }
    }

    /// Packs each lane's key into an integer that orders the same way.
    #[inline(always)]
    fn to_bits(self) -> [u64; MAX_LANES] {
        let (distances, indices) = (self.distance.to_array(), self.index.to_array());
        std::array::from_fn(|lane| {
            u64::from(distances[lane].to_bits()) << 32 | u64::from(indices[lane].to_bits())
        })
    }
}

/// The memory for the candidates, which the packets of a task reuse. Only one of `lists` and `heaps` is in use.
pub(super) struct Store<S: Simd> {
    k: usize,
    /// A sorted list in each lane. It starts with a sentinel that no key precedes, without which the first real
    /// entry would need a slow masked store.
    lists: Vec<Key<S>>,
    /// A max-heap of [`Key::to_bits`] for each lane.
    heaps: Vec<BinaryHeap<u64>>,
}

impl<S: Simd> Store<S> {
    #[inline(always)]
    pub(super) fn new(simd: S, k: usize) -> Self {
        match k {
            ..=MAX_K_IN_LANES => Self { k, lists: vec![Key::absent(simd); 1 + k.max(1)], heaps: Vec::new() },
            _ => Self { k, lists: Vec::new(), heaps: vec![BinaryHeap::new(); Lanes::<S>::COUNT] },
        }
    }
}

/// The best candidates of one packet. With `ONE`, K is 1 and `worst` holds the only candidate.
pub(super) struct Best<'a, S: Simd, const ONE: bool> {
    simd: S,
    /// The K-th best key so far, which a candidate must precede to be kept.
    worst: Key<S>,
    store: &'a mut Store<S>,
    /// The squared radius of a ball query.
    ball: Option<f32>,
}

impl<'a, S: Simd, const ONE: bool> Best<'a, S, ONE> {
    /// Starts a packet with no candidates.
    #[inline(always)]
    pub(super) fn new(simd: S, store: &'a mut Store<S>, ball: Option<f32>) -> Self {
        if let [sentinel, rest @ ..] = &mut store.lists[..] {
            sentinel.distance = Lanes::splat(simd, -1.0);
            rest.fill(Key::absent(simd));
        }
        store.heaps.iter_mut().for_each(BinaryHeap::clear);
        Self { simd, worst: Key::absent(simd), store, ball }
    }

    /// The key of one target, given its distance from each lane's query.
    #[inline(always)]
    pub(super) fn key(&self, distance: Lanes<S>, index: u32) -> Key<S> {
        let distance = match self.ball {
            // All targets in the ball tie at 0, and so go by index. The others get NaN, which precedes nothing.
            Some(limit) => distance.constant(0.0).keep_if(distance.less(distance.constant(limit)), f32::NAN),
            None => distance,
        };
        Key { distance, index: Lanes::splat(self.simd, f32::from_bits(index + INDEX_BIAS)) }
    }

    /// The lanes that this key would improve.
    #[inline(always)]
    pub(super) fn wants(&self, key: Key<S>) -> Mask<S> {
        key.precedes(self.worst)
    }

    /// Keeps one target in the lanes where it is among the K best.
    #[inline(always)]
    pub(super) fn offer(&mut self, distance: Lanes<S>, index: u32) {
        let key = self.key(distance, index);
        let wanted = self.wants(key);
        if ONE {
            self.worst = Key::select(wanted, key, self.worst);
        } else if wanted.bits() != 0 {
            self.worst = if self.store.heaps.is_empty() {
                self.insert_in_lists(key, wanted)
            } else {
                self.push_on_heaps(key, wanted)
            };
        }
    }

    /// Offers the points of one leaf. Filtering them by distance alone first saves most of the work on their
    /// indices.
    #[inline(always)]
    pub(super) fn offer_all(&mut self, distances: &[Lanes<S>], items: &[Item]) {
        if ONE && self.ball.is_none() {
            // Find the least distance, and only if it could win, the least index at that distance.
            let mut nearest = Key::absent(self.simd);
            for &distance in distances {
                nearest.distance = nearest.distance.min(distance);
            }
            if nearest.distance.at_most(self.worst.distance).bits() != 0 {
                for (&distance, item) in distances.iter().zip(items) {
                    let index = self.key(distance, item.index).index;
                    nearest.index =
                        nearest.index.min(index.keep_if(distance.equals(nearest.distance), NO_INDEX));
                }
                self.worst = Key::select(self.wants(nearest), nearest, self.worst);
            }
            return;
        }

        // Mark with a bit each item that is near enough for some lane, and offer only those.
        let limit = match self.ball {
            Some(limit) => Lanes::splat(self.simd, limit),
            None => self.worst.distance,
        };
        let mut near = 0;
        for &distance in distances.iter().rev() {
            near = 2 * near + u32::from(distance.at_most(limit).bits() != 0);
        }
        for at in set_bits(near) {
            self.offer(distances[at], items[at].index);
        }
    }

    /// Does one step of insertion sort in all lanes, from the back, and returns the new worst key.
    ///
    /// An entry takes its predecessor's value if the key goes before that predecessor. Otherwise it takes the key
    /// if that goes before the entry itself, which `goes_before` says.
    #[inline(always)]
    fn insert_in_lists(&mut self, key: Key<S>, mut goes_before: Mask<S>) -> Key<S> {
        let lists = &mut self.store.lists[..];
        let mut entry = lists[lists.len() - 1];
        let mut rest = &mut *lists;
        while let [.., earlier, last] = rest {
            let goes_earlier = key.precedes(*earlier);
            *last = Key::select(goes_earlier, *earlier, Key::select(goes_before, key, entry));
            goes_before = goes_earlier;
            entry = *earlier;
            rest.split_off_last_mut();
        }
        lists[lists.len() - 1]
    }

    /// Adds the key to the heap of each wanted lane, and returns the new worst key.
    #[inline(always)]
    fn push_on_heaps(&mut self, key: Key<S>, wanted: Mask<S>) -> Key<S> {
        let keys = key.to_bits();
        let mut distances = self.worst.distance.to_array();
        let mut indices = self.worst.index.to_array();
        for lane in set_bits(wanted.bits()) {
            let heap = &mut self.store.heaps[lane];
            if heap.len() < self.store.k {
                heap.push(keys[lane]);
            } else if let Some(mut worst) = heap.peek_mut() {
                *worst = keys[lane];
            }

            // Until a heap is full, its lane accepts every candidate.
            if let Some(&worst) = heap.peek().filter(|_| heap.len() == self.store.k) {
                distances[lane] = f32::from_bits((worst >> 32) as u32);
                indices[lane] = f32::from_bits(worst as u32);
            }
        }
        Key { distance: Lanes::load(self.simd, &distances), index: Lanes::load(self.simd, &indices) }
    }

    /// Writes `k` results for each lane, at its row in `rows`. Absent neighbours get index -1 and distance 0.
    #[inline(always)]
    pub(super) fn write(self, rows: impl Iterator<Item = usize> + Clone, k: usize, results: Results<'_>) {
        let write = |at: usize, key: u64| {
            let is_absent = key as u32 == NO_INDEX.to_bits();
            let index = if is_absent { u32::MAX } else { key as u32 - INDEX_BIAS };
            let distance = if is_absent { 0 } else { (key >> 32) as u32 };
            results.indices[at].store(index, Ordering::Relaxed);
            results.distances[at].store(distance, Ordering::Relaxed);
        };

        let lists = if ONE { &[self.worst][..] } else { self.store.lists.get(1..).unwrap_or_default() };
        for (rank, keys) in lists.iter().enumerate() {
            rows.clone().zip(keys.to_bits()).for_each(|(row, key)| write(row * k + rank, key));
        }

        // The remaining ranks come from the heaps, if those are in use, and are absent otherwise.
        for (lane, row) in rows.enumerate() {
            let mut sorted =
                self.store.heaps.get_mut(lane).map(std::mem::take).unwrap_or_default().into_vec();
            sorted.sort_unstable();
            for rank in lists.len()..k {
                write(row * k + rank, sorted.get(rank).copied().unwrap_or(NO_INDEX.to_bits().into()));
            }
        }
    }
}
