//! A cache of freed memory. Fresh memory costs page faults on the CPU and a stall on a GPU, so blocks are reused.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::{Memory, lock};

/// Bounds the linear search in [`Pool::take`].
const MAX_BLOCKS: usize = 512;
/// The least difference between two size classes, in words.
const MIN_SIZE_STEP: usize = 64;

/// The idle blocks of one device. Together with the blocks in use, they never total more than twice the peak use.
///
/// Reuse needs no fence, because a device runs all its work in order on one queue.
#[derive(Default)]
pub(super) struct Pool(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each block with its capacity in words, oldest first.
    idle: VecDeque<(usize, Memory)>,
    idle_words: usize,
    used_words: usize,
    peak_words: usize,
}

impl Pool {
    /// Rounds a request up to a size class, so that similar requests share blocks. There are eight classes for each
    /// power of two, so a block wastes at most an eighth, or under 64 words if it is small.
    pub(super) fn capacity_for(words: usize) -> usize {
        let words = words.max(1);
        // Exact sizes let the CUDA stand-in and compute-sanitizer see every overrun.
        if cfg!(debug_assertions) {
            return words;
        }
        let step = (1 << words.ilog2().saturating_sub(3)).max(MIN_SIZE_STEP);
        words.next_multiple_of(step)
    }

    /// Takes the most recently freed block of this capacity, which is the likeliest to be in cache.
    pub(super) fn take(&self, capacity: usize) -> Option<Memory> {
        let mut state = lock(&self.0);
        let position = state.idle.iter().rposition(|(words, _)| *words == capacity)?;
        state.idle_words -= capacity;
        state.idle.remove(position).map(|(_, memory)| memory)
    }

    /// Counts a block, fresh or taken, as in use until it is given back.
    pub(super) fn count_in_use(&self, capacity: usize) {
        let mut state = lock(&self.0);
        state.used_words += capacity;
        state.peak_words = state.peak_words.max(state.used_words);
        state.trim();
    }

    pub(super) fn give_back(&self, capacity: usize, memory: Memory) {
        let mut state = lock(&self.0);
        state.used_words -= capacity;
        state.idle_words += capacity;
        state.idle.push_back((capacity, memory));
        state.trim();
    }

    /// Frees every idle block, and restarts the peak from the current use.
    pub(super) fn clear(&self) {
        let mut state = lock(&self.0);
        *state = State { used_words: state.used_words, peak_words: state.used_words, ..State::default() };
    }
}

impl State {
    /// Frees the oldest idle blocks until the pool is within its limits.
    fn trim(&mut self) {
        while self.idle_words + self.used_words > 2 * self.peak_words || self.idle.len() > MAX_BLOCKS {
            let Some((words, _)) = self.idle.pop_front() else { break };
            self.idle_words -= words;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_stays_under_twice_the_peak_in_use() {
        let pool = Pool::default();
        for capacity in 1..=100 {
            pool.count_in_use(capacity);
            pool.give_back(capacity, Memory::Host(vec![0; capacity]));
        }
        assert!(pool.take(98).is_none());
        assert!(pool.take(100).is_some());
        assert!(pool.take(100).is_none());
    }
}
