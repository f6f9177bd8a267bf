// Finds the next sample of farthest point sampling among the keys of a block.
//
// A point's *rank* is 0 once it is chosen, and otherwise one more than the bits of its squared distance to the
// nearest sample. A key is a rank and an inverted index, so the greatest key names the next sample.

constexpr unsigned GROUP_SIZE = 256;
constexpr unsigned WARPS = GROUP_SIZE / WARP_SIZE;

// The greatest of the warp's keys, by a butterfly reduction.
DEVICE Key greatest_in_warp(Key key) {
    for (int step = 1; step < WARP_SIZE; step *= 2) {
        const unsigned high = __shfl_xor_sync(WHOLE_WARP, unsigned(key >> 32), step);
        key = max(key, make_key(high, __shfl_xor_sync(WHOLE_WARP, unsigned(key), step)));
    }
    return key;
}

// The greatest of all threads' keys. Every thread must call it, and pass a barrier before `warp_keys` is used again.
DEVICE Key greatest_in_block(Key key, Key (&warp_keys)[WARPS]) {
    key = greatest_in_warp(key);
    if (threadIdx.x % WARP_SIZE == 0) warp_keys[threadIdx.x / WARP_SIZE] = key;
    __syncthreads();
    for (const Key other : warp_keys) key = max(key, other);
    return key;
}
