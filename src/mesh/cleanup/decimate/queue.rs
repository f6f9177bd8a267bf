//! A bucket queue of vertices by their costs. It orders them only to within an eighth, but takes constant time.

use crate::Result;
use crate::device::host;

/// A bucket is the exponent of a cost and the top three bits of its mantissa.
const IGNORED_BITS: u32 = 20;
const BUCKETS: usize = 1 << (31 - IGNORED_BITS);
/// Ends a list.
const END: u32 = u32::MAX;
/// Marks a vertex that is in no list.
const ABSENT: u32 = u32::MAX - 1;

/// Each bucket is a linked list of vertices, which leave in the order in which they came.
pub(super) struct Queue {
    /// The first and the last vertex of each bucket.
    ends: Vec<[u32; 2]>,
    next: Vec<u32>,
    /// All buckets below this are empty.
    lowest: usize,
}

impl Queue {
    pub(super) fn new(vertices: usize) -> Result<Self> {
        Ok(Self {
            ends: vec![[END; 2]; BUCKETS],
            next: host::generated(vertices, |_| ABSENT)?,
            lowest: BUCKETS,
        })
    }

    pub(super) fn contains(&self, vertex: u32) -> bool {
        self.next[vertex as usize] != ABSENT
    }

    /// Adds a vertex that is not in the queue.
    pub(super) fn push(&mut self, vertex: u32, cost: f64) {
        let bucket = bucket_of(cost);
        let [first, last] = &mut self.ends[bucket];
        match *first {
            END => *first = vertex,
            _ => self.next[*last as usize] = vertex,
        }
        *last = vertex;
        self.next[vertex as usize] = END;
        self.lowest = self.lowest.min(bucket);
    }

    pub(super) fn pop(&mut self) -> Option<u32> {
        self.skip_empty_buckets();
        let [first, _] = self.ends.get_mut(self.lowest)?;
        let vertex = *first;
        *first = std::mem::replace(&mut self.next[vertex as usize], ABSENT);
        Some(vertex)
    }

    /// Whether some vertex is clearly cheaper than `cost`.
    pub(super) fn has_cheaper_than(&mut self, cost: f64) -> bool {
        self.skip_empty_buckets();
        self.lowest < bucket_of(cost)
    }

    fn skip_empty_buckets(&mut self) {
        while self.ends.get(self.lowest).is_some_and(|&[first, _]| first == END) {
            self.lowest += 1;
        }
    }
}

/// The bits of floats that are not negative sort as the floats do.
fn bucket_of(cost: f64) -> usize {
    ((cost as f32).abs().to_bits() >> IGNORED_BITS) as usize
}
