// The depth buffer without 64-bit atomics. Phase 0 settles the high word of each key, and phase 1 settles the low
// word among the shapes that match it. Both phases run the same pipeline, so they compute the same depths.

@group(0) @binding(4) var<storage, read_write> keys: array<atomic<u32>>;

fn keep_greatest(place: i32, high: u32, low: u32) {
    if params.phase == 0 {
        atomicMax(&keys[2 * place + 1], high);
    } else if atomicLoad(&keys[2 * place + 1]) == high {
        atomicMax(&keys[2 * place], low);
    }
}
