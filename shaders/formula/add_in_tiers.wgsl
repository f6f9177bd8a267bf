// Adds to a sum of any number of terms, on a GPU with float atomics. Each array of sums gets its own copy of this
// function.
//
// A float loses accuracy once it is far larger than its terms, so a sum is three floats, called tiers. Terms go to
// the first tier. Now and then a thread empties the first into the second, and far more seldom the second into the
// third. Those threads are chosen by a hash (`draw_lot` in accumulate.wgsl). That needs no counter, and keeps the
// number of terms in each tier small, whichever rows the threads add to.

fn add_to_ARRAY(index: i32, value: f32) {
    if is_zero(value) {
        return;
    }
    atomicAdd(&ARRAY[3 * index], value);
    for (var tier = 3 * index; tier < 3 * index + tiers_to_empty; tier++) {
        atomicAdd(&ARRAY[tier + 1], atomicExchange(&ARRAY[tier], 0.0));
    }
}
