//! The K best candidates so far of each query in a packet.

use std::collections::BinaryHeap;
use std::sync::atomic::Ordering;

use pulp::Simd;

use super::Results;
use crate::math::{Lanes, MAX_LANES, Real, set_bits};

/// Up to this K, all lanes insert into sorted lists together. Beyond it, each has a heap.
const MOST_IN_LANES: usize = 32;
/// Added to an index, it gives the bits of a normal float, and such floats order as the indices do.
const INDEX_BIAS: u32 = f32::MIN_POSITIVE.to_bits();
const NO_INDEX: f32 = f32::MAX;

type Mask<S> = <Lanes<S> as Real>::Mask;

/// A distance and an index in each lane.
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

    /// Each lane as one number, in the same order.
    #[inline(always)]
    fn to_bits(self) -> [u64; MAX_LANES] {
        let (distances, indices) = (self.distance.to_array(), self.index.to_array());
        std::array::from_fn(|lane| {
            u64::from(distances[lane].to_bits()) << 32 | u64::from(indices[lane].to_bits())
        })
    }
}

/// Memory that the packets of a task reuse.
pub(super) struct Store<S: Simd> {
    k: usize,
    lists: Vec<Key<S>>,
    heaps: Vec<BinaryHeap<u64>>,
}

impl<S: Simd> Store<S> {
    #[inline(always)]
    pub(super) fn new(simd: S, k: usize) -> Self {
        match k {
            ..=MOST_IN_LANES => Self { k, lists: vec![Key::absent(simd); k.max(1)], heaps: Vec::new() },
            _ => Self { k, lists: Vec::new(), heaps: vec![BinaryHeap::new(); Lanes::<S>::COUNT] },
        }
    }
}

/// With `ONE`, K is 1 and the store is not used.
pub(super) struct Best<'a, S: Simd, const ONE: bool> {
    simd: S,
    /// What a candidate must precede.
    worst: Key<S>,
    store: &'a mut Store<S>,
    ball: Option<f32>,
}

impl<'a, S: Simd, const ONE: bool> Best<'a, S, ONE> {
    #[inline(always)]
    pub(super) fn new(simd: S, store: &'a mut Store<S>, ball: Option<f32>) -> Self {
        store.lists.fill(Key::absent(simd));
        store.heaps.iter_mut().for_each(BinaryHeap::clear);
        Self { simd, worst: Key::absent(simd), store, ball }
    }

    #[inline(always)]
    pub(super) fn key(&self, distance: Lanes<S>, index: u32) -> Key<S> {
        let distance = match self.ball {
            // NaN precedes nothing.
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

    #[inline(always)]
    pub(super) fn offer(&mut self, distance: Lanes<S>, index: u32) {
        let key = self.key(distance, index);
        let wanted = self.wants(key);
        if ONE {
            self.worst = Key::select(wanted, key, self.worst);
        } else if wanted.bits() != 0 {
            self.worst =
                if self.store.heaps.is_empty() { self.insert(key, wanted) } else { self.push(key, wanted) };
        }
    }

    /// Each entry takes its predecessor's value if the key goes before that, or else perhaps the key.
    #[inline(always)]
    fn insert(&mut self, key: Key<S>, mut goes_before: Mask<S>) -> Key<S> {
        let lists = &mut self.store.lists[..];
        for at in (1..lists.len()).rev() {
            let goes_earlier = key.precedes(lists[at - 1]);
            lists[at] = Key::select(goes_earlier, lists[at - 1], Key::select(goes_before, key, lists[at]));
            goes_before = goes_earlier;
        }
        lists[0] = Key::select(goes_before, key, lists[0]);
        lists[lists.len() - 1]
    }

    #[inline(always)]
    fn push(&mut self, key: Key<S>, wanted: Mask<S>) -> Key<S> {
        let (keys, mut distances, mut indices) =
            (key.to_bits(), self.worst.distance.to_array(), self.worst.index.to_array());
        for lane in set_bits(wanted.bits()) {
            let heap = &mut self.store.heaps[lane];
            if heap.len() < self.store.k {
                heap.push(keys[lane]);
            } else if let Some(mut worst) = heap.peek_mut() {
                *worst = keys[lane];
            }
            if let Some(&worst) = heap.peek().filter(|_| heap.len() == self.store.k) {
                (distances[lane], indices[lane]) =
                    (f32::from_bits((worst >> 32) as u32), f32::from_bits(worst as u32));
            }
        }
        Key { distance: Lanes::load(self.simd, &distances), index: Lanes::load(self.simd, &indices) }
    }

    /// Writes `k` results for each lane, at its row.
    #[inline(always)]
    pub(super) fn write(self, rows: impl Iterator<Item = usize> + Clone, k: usize, results: Results<'_>) {
        let write = |at: usize, key: u64| {
            let is_absent = key as u32 == NO_INDEX.to_bits();
            results.indices[at]
                .store(if is_absent { u32::MAX } else { key as u32 - INDEX_BIAS }, Ordering::Relaxed);
            results.distances[at].store(if is_absent { 0 } else { (key >> 32) as u32 }, Ordering::Relaxed);
        };
        let lists = if ONE { &[self.worst][..] } else { &self.store.lists };
        for (rank, keys) in lists.iter().enumerate() {
            rows.clone().zip(keys.to_bits()).for_each(|(row, key)| write(row * k + rank, key));
        }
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
