// A sum that takes back what rounding lost (Kahan, 1965), so that its error does not grow with its length.

struct CompensatedSum {
    total: f32,
    excess: f32,
}

// The same value. Compilers may regroup arithmetic, and would cancel the compensation if they could see through this.
fn opaque(value: f32) -> f32 {
    return bitcast<f32>(bitcast<i32>(value) ^ params.zero);
}

fn add_compensated(sum: CompensatedSum, value: f32) -> CompensatedSum {
    if is_zero(value) {
        return sum;
    }
    let term = opaque(value - sum.excess);
    let next = opaque(sum.total + term);
    return CompensatedSum(next, select(0.0, opaque(next - sum.total) - term, is_finite(next)));
}
