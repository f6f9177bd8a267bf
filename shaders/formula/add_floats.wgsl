// Adds to a sum, on a GPU with float atomics. There is one copy of this for each array of sums.

fn add_to_ARRAY(index: i32, value: f32) {
    if !is_zero(value) {
        atomicAdd(&ARRAY[index], value);
    }
}
