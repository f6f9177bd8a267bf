// The depth buffer with 64-bit atomics, which settle a whole key at once.

@group(0) @binding(4) var<storage, read_write> keys: array<atomic<u64>>;

fn keep_greatest(place: i32, high: u32, low: u32) {
    atomicMax(&keys[place], (u64(high) << 32u) | u64(low));
}
