// Adds to a sum that is the same in any order. There is one copy of this for each array of sums.
//
// A sum is three words. The first phase finds the greatest exponent of its terms. The second rounds
// each term to a step of 2^-29 of that power of two, and adds the steps as a 64-bit integer.

fn add_to_ARRAY(index: i32, value: f32) {
    if is_zero(value) {
        return;
    }
    let bits = bitcast<u32>(value);
    let biased = (bits >> 23u) & 255u;
    let exponent = max(biased, 1u);
    if params.flags >> 29u == 2 {
        atomicMax(&ARRAY[3 * index], exponent);
        return;
    }
    let shift = min(atomicLoad(&ARRAY[3 * index]) - exponent, 31u);
    let mantissa = ((bits & 0x7fffffu) | (min(biased, 1u) << 23u)) << 6u;
    let size = i32((mantissa + ((1u << shift) >> 1u)) >> shift);
    let steps = select(size, -size, value < 0.0);
    let before = atomicAdd(&ARRAY[3 * index + 1], u32(steps));
    atomicAdd(&ARRAY[3 * index + 2], u32(steps >> 31u) + u32(before + u32(steps) < before));
}
