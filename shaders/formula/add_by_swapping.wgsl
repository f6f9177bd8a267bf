// Adds to a sum by a compare-and-swap loop, on a GPU without float atomics. Each array of sums gets its own copy of
// this function.

fn add_to_ARRAY(index: i32, value: f32) {
    if is_zero(value) {
        return;
    }
    var seen = atomicLoad(&ARRAY[index]);
    loop {
        let swap = atomicCompareExchangeWeak(&ARRAY[index], seen, bitcast<u32>(bitcast<f32>(seen) + value));
        if swap.exchanged {
            break;
        }
        seen = swap.old_value;
    }
}
