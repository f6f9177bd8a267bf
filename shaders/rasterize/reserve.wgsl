// Gives each tile's list its place among the entries. Their order does not matter, so no scan is needed.

@group(0) @binding(0) var<storage, read_write> lists: array<u32>;
// The number of entries, and the length of the longest list, which has every bit set if that number overflowed.
@group(0) @binding(1) var<storage, read_write> totals: array<atomic<u32>>;

@compute @workgroup_size(GROUP_SIZE)
fn reserve_lists(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let tile = group_index(group) * GROUP_SIZE + lane;
    if tile >= u32(params.count) || lists[2u * tile] == 0u {
        return;
    }
    let len = lists[2u * tile];
    let start = atomicAdd(&totals[0], len);
    lists[2u * tile + 1u] = start;
    atomicMax(&totals[1], select(len, ~0u, start + len < start));
}
