// Turns the three-word sums of formula/add_in_tiers.wgsl or formula/add_exactly.wgsl into floats, with one thread for
// each. An exact sum with a term that is not finite becomes NaN.

@group(0) @binding(0) var<storage, read> sums: array<i32>;
@group(0) @binding(1) var<storage, read_write> totals: array<u32>;

@compute @workgroup_size(GROUP_SIZE)
fn finish_sums(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let index = group_index(group) * GROUP_SIZE + lane;
    if index >= u32(params.count) {
        return;
    }

    if params.is_exact == 0 {
        let tiers = bitcast<vec3<f32>>(vec3(sums[3u * index], sums[3u * index + 1u], sums[3u * index + 2u]));
        totals[index] = bitcast<u32>(tiers.x + tiers.y + tiers.z);
        return;
    }

    let exponent = sums[3u * index];
    let low = sums[3u * index + 1u];

    // The low word is read as signed, so that a small negative sum is not computed as a difference of large ones.
    let high = sums[3u * index + 2u] + i32(low < 0);

    // The integer counts steps of 2^-29, so a unit of its high word is 2^32 * 2^-29 = 8. The exponent's bias is 127.
    let total = ldexp(f32(high) * 8.0 + ldexp(f32(low), -29), max(exponent, 1) - 127);
    totals[index] = select(bitcast<u32>(total), 0x7fc00000u, exponent == 255);
}
