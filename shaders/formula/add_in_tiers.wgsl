// Adds to a sum of any number of terms, on a GPU with float atomics. There is one copy of this for each array of sums.
//
// A float drifts once it is far larger than its terms, so a sum is three floats. Terms go to the first. Now and
// then a thread empties that into the second, and far more seldom the second into the third. Threads are chosen
// by lot, which needs no counter and keeps every tier short whichever rows they add to.

fn add_to_ARRAY(index: i32, value: f32) {
    if is_zero(value) {
        return;
    }
    atomicAdd(&ARRAY[3 * index], value);
    for (var tier = 3 * index; tier < 3 * index + tiers_to_empty; tier++) {
        atomicAdd(&ARRAY[tier + 1], atomicExchange(&ARRAY[tier], 0.0));
    }
}
