// One pass of a stable radix sort, with a workgroup for each block of keys and a thread for each value of a digit.
// src/primitives/radix_sort.rs launches it, and its twin is kernels/radix.cu.

@group(0) @binding(0) var<storage, read> keys: array<u32>;

fn digit_of(key: u32) -> i32 {
    return i32(key >> u32(params.shift)) & (DIGITS - 1);
}
