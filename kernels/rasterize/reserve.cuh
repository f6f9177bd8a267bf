// Reserves a range of the entries for each tile's list. The lists may lie in any order, so an atomic counter
// takes the place of a prefix sum.

// `lists` holds each tile's number of items and its cursor, which is set to the start of its range. `totals` gets
// the total number of entries, and the length of the longest list. If the total overflows, the second has every
// bit set.
KERNEL(256) reserve_lists(unsigned* lists, unsigned* totals, const Params params) {
    const unsigned tile = thread_index();
    if (tile >= unsigned(params.count) || lists[2 * tile] == 0) return;
    const unsigned len = lists[2 * tile];
    const unsigned start = atomicAdd(&totals[0], len);
    lists[2 * tile + 1] = start + len <= unsigned(params.capacity) ? start : NO_LIST;
    atomicMax(&totals[1], start + len < start ? ~0u : len);
}
