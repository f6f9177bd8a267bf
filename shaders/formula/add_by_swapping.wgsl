// Adds to a sum, on a GPU without float atomics. There is one copy of this for each array of sums.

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
