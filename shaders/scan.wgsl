// An inclusive prefix sum of integers by reduce-then-scan, with one thread per chunk of CHUNK values.
// src/primitives/scan.rs launches it, and its twin is kernels/scan.cu.

@group(0) @binding(0) var<storage, read> values: array<i32>;
@group(0) @binding(1) var<storage, read> earlier: array<i32>;
@group(0) @binding(2) var<storage, read_write> totals: array<i32>;

// Writes the sum of each chunk to `totals`.
@compute @workgroup_size(GROUP_SIZE)
fn sum_chunks(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let chunk = i32(group_index(group) * GROUP_SIZE + lane);
    if chunk >= params.count {
        return;
    }
    var total = 0;
    for (var at = chunk * CHUNK; at < min((chunk + 1) * CHUNK, params.len); at++) {
        total += values[at];
    }
    totals[chunk] = total;
}

// Writes the prefix sums within each chunk. `earlier` holds the prefix sums of the chunks' own totals.
@compute @workgroup_size(GROUP_SIZE)
fn scan_chunks(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let chunk = i32(group_index(group) * GROUP_SIZE + lane);
    if chunk >= params.count {
        return;
    }
    var total = 0;
    if chunk > 0 {
        total = earlier[chunk - 1];
    }
    for (var at = chunk * CHUNK; at < min((chunk + 1) * CHUNK, params.len); at++) {
        total += values[at];
        totals[at] = total;
    }
}
