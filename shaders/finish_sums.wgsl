// Turns staged sums into floats, with one thread for each. Those of formula/add_in_tiers.wgsl and
// formula/add_exactly.wgsl have three words.

@group(0) @binding(0) var<storage, read> sums: array<i32>;
@group(0) @binding(1) var<storage, read_write> totals: array<u32>;

// The bits of an exact sum, which are those of NaN if a term was not finite.
fn exact_total(words: vec3<i32>) -> u32 {
    let exponent = words.x;
    let low = words.y;

    // The low word is read as signed, so that a small negative sum is not computed as a difference of large ones.
    let high = words.z + i32(low < 0);

    // The integer counts steps of 2^-29, so a unit of its high word is 2^32 * 2^-29 = 8. The exponent's bias is 127.
    let total = ldexp(f32(high) * 8.0 + ldexp(f32(low), -29), max(exponent, 1) - 127);
    return select(bitcast<u32>(total), 0x7fc00000u, exponent == 255);
}

// The bits of one sum.
fn total_at(index: u32) -> u32 {
    if params.kind == PLAIN_SUMS {
        return bitcast<u32>(sums[u32(params.first) + index]);
    }
    let start = u32(params.first) + 3u * index;
    let words = vec3(sums[start], sums[start + 1u], sums[start + 2u]);
    if params.kind == TIERED_SUMS {
        let tiers = bitcast<vec3<f32>>(words);
        return bitcast<u32>(tiers.x + tiers.y + tiers.z);
    }
    return exact_total(words);
}

@compute @workgroup_size(GROUP_SIZE)
fn finish_sums(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let index = group_index(group) * GROUP_SIZE + lane;
    if index >= u32(params.count) {
        return;
    }
    var total = total_at(index);
    if params.adds != 0 {
        total = bitcast<u32>(bitcast<f32>(totals[index]) + bitcast<f32>(total));
    }
    totals[index] = total;
}
