// Depth keys without 64-bit atomics: phase 0 settles the high words, and phase 1 the low ones. Both
// run the same pipeline, so they compute the same bits.

@group(0) @binding(4) var<storage, read_write> keys: array<atomic<u32>>;

fn keep_greatest(place: i32, high: u32, low: u32) {
    if params.phase == 0 {
        atomicMax(&keys[2 * place + 1], high);
    } else if atomicLoad(&keys[2 * place + 1]) == high {
        atomicMax(&keys[2 * place], low);
    }
}
