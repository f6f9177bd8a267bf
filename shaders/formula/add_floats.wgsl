// Adds to a sum, on a GPU with float atomics. Each array of sums gets its own copy of this function.

fn add_to_ARRAY(index: i32, value: f32) {
    if !is_zero(value) {
        atomicAdd(&ARRAY[index], value);
    }
}
