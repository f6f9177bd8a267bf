// Adds to a fixed-point sum, whose result does not depend on the order of its terms. Each array of sums gets its own
// copy of this function.
//
// A sum is three words: an exponent, and the low and high halves of a 64-bit integer. The kernel runs twice. The
// first phase finds the greatest exponent among the terms. The second rounds each term to a multiple of 2^-29 times
// that power of two, and adds the multiples as integers.

fn add_to_ARRAY(index: i32, value: f32) {
    if is_zero(value) {
        return;
    }

    // A subnormal has the biased exponent 0, but the scale of exponent 1.
    let bits = bitcast<u32>(value);
    let biased = (bits >> 23u) & 255u;
    let exponent = max(biased, 1u);

    // The top bits of the flags hold the phase, and 2 is `Summing::FindScale`.
    if params.flags >> 29u == 2 {
        atomicMax(&ARRAY[3 * index], exponent);
        return;
    }

    // The mantissa, with its implicit leading bit, is widened to 30 bits and then rounded to the sum's scale.
    let shift = min(atomicLoad(&ARRAY[3 * index]) - exponent, 31u);
    let mantissa = ((bits & 0x7fffffu) | (min(biased, 1u) << 23u)) << 6u;
    let magnitude = i32((mantissa + ((1u << shift) >> 1u)) >> shift);
    let steps = select(magnitude, -magnitude, value < 0.0);

    // The high word gets the sign extension of the term, and the carry from the low word.
    let before = atomicAdd(&ARRAY[3 * index + 1], u32(steps));
    atomicAdd(&ARRAY[3 * index + 2], u32(steps >> 31u) + u32(before + u32(steps) < before));
}
