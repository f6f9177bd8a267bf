// The method of add_in_tiers.wgsl, by compare-and-swap, for a GPU without float atomics.
//
// One loop serves all tiers, because the FXC compiler's time grows steeply with the number of loops in a kernel.

fn add_to_ARRAY(index: i32, value: f32) {
    if is_zero(value) {
        return;
    }

    let last_tier = 3 * index + tiers_to_empty;
    var tier = 3 * index;
    var term = value;
    loop {

        let seen = atomicLoad(&ARRAY[tier]);
        let sum = bitcast<f32>(seen) + term;

        // The last tier keeps the sum. An earlier tier is left at zero, and its sum is carried to the next.
        let left_behind = select(0u, bitcast<u32>(sum), tier == last_tier);
        if atomicCompareExchangeWeak(&ARRAY[tier], seen, left_behind).exchanged {
            term = sum;
            tier++;
        }
        if tier > last_tier {
            break;
        }
    }
}
