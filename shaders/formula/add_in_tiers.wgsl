// Adds to a sum of any number of terms. There is one copy of this for each array of sums.
//
// A float drifts once it is far larger than its terms, so a sum is three floats. Terms go to the first. Now and
// then a thread empties that into the second, and far more seldom the second into the third. Threads are chosen
// by lot, which needs no counter and keeps every tier short whichever rows they add to.

fn add_to_ARRAY(index: i32, value: f32) {
    if is_zero(value) {
        return;
    }
    add_float_to_ARRAY(3 * index, value);
    if lot < ONE_IN_64 {
        add_float_to_ARRAY(3 * index + 1, bitcast<f32>(atomicExchange(&ARRAY[3 * index], CELL(0))));
    }
    if lot < ONE_IN_64 / 1024u {
        add_float_to_ARRAY(3 * index + 2, bitcast<f32>(atomicExchange(&ARRAY[3 * index + 1], CELL(0))));
    }
}
