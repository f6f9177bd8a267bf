// Gives each tile's list its place among the entries. Their order does not matter, so no scan is
// needed. `totals` is the number of entries, and the length of the longest list, which has every bit
// set if that number overflowed.

KERNEL(256) reserve_lists(unsigned* lists, unsigned* totals, const Params params) {
    const unsigned tile = thread_index();
    if (tile >= unsigned(params.count) || lists[2 * tile] == 0) return;
    const unsigned len = lists[2 * tile];
    const unsigned start = atomicAdd(&totals[0], len);
    lists[2 * tile + 1] = start;
    atomicMax(&totals[1], start + len < start ? ~0u : len);
}
