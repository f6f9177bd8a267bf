// Kahan's compensated summation (1965), whose error does not grow with the number of terms.

struct CompensatedSum {
    total: f32,
    // The rounding error in `total`, which is subtracted from the next term.
    excess: f32,
}

// Returns `value` in a way that compilers cannot see through, as `params.zero` is always 0. They may otherwise
// regroup the arithmetic and cancel the compensation.
fn opaque(value: f32) -> f32 {
    return bitcast<f32>(bitcast<i32>(value) ^ params.zero);
}

fn add_compensated(sum: CompensatedSum, value: f32) -> CompensatedSum {
    if is_zero(value) {
        return sum;
    }
    let term = opaque(value - sum.excess);
    let next = opaque(sum.total + term);

    // An infinite total has no rounding error. Computing one would turn the sum into NaN.
    return CompensatedSum(next, select(0.0, opaque(next - sum.total) - term, is_finite(next)));
}
