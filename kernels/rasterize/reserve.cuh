// Gives each tile's list its place among the entries. Their order does not matter, so no scan is
// needed. `totals` is the number of entries, and whether that overflowed.

KERNEL(256) reserve_lists(unsigned* lists, unsigned* totals, const Params params) {
    const unsigned tile = thread_index();
    if (tile >= unsigned(params.count) || lists[2 * tile] == 0) return;
    const unsigned len = lists[2 * tile];
    const unsigned start = atomicAdd(&totals[0], len);
    lists[2 * tile + 1] = start;
    if (start + len < start) atomicMax(&totals[1], 1u);
}
