// Reserves a range of the entries for each tile's list. The lists may lie in any order, so an atomic counter
// takes the place of a prefix sum.

// For each tile, its number of items and its cursor, which this kernel sets to the start of its range.
@group(0) @binding(0) var<storage, read_write> lists: array<u32>;
// The total number of entries, and the length of the longest list. If the total overflows, the second has every
// bit set.
@group(0) @binding(1) var<storage, read_write> totals: array<atomic<u32>>;

@compute @workgroup_size(GROUP_SIZE)
fn reserve_lists(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let tile = group_index(group) * GROUP_SIZE + lane;
    if tile >= u32(params.count) || lists[2u * tile] == 0u {
        return;
    }
    let len = lists[2u * tile];
    let start = atomicAdd(&totals[0], len);
    lists[2u * tile + 1u] = select(NO_LIST, start, start + len <= u32(params.capacity));
    atomicMax(&totals[1], select(len, ~0u, start + len < start));
}
