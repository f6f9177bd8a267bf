// Helpers that are prepended to every shader.

// A dimension holds at most 65,535 workgroups, so a launch is laid out in rows of GROUPS_PER_ROW.
fn group_index(group: vec3<u32>) -> u32 {
    return group.y * GROUPS_PER_ROW + group.x;
}

// These three tests look at the bits, because WGSL compilers may assume that every float is finite.
fn is_nan(value: f32) -> bool {
    return (bitcast<u32>(value) & 0x7fffffffu) > 0x7f800000u;
}

fn is_zero(value: f32) -> bool {
    return (bitcast<u32>(value) << 1u) == 0u;
}

fn is_finite(value: f32) -> bool {
    return (bitcast<u32>(value) & 0x7fffffffu) < 0x7f800000u;
}

// These two return NaN if `a` is NaN, as the other back ends do. The built-in `min` and `max` may drop it.
fn min_or_nan(a: f32, b: f32) -> f32 {
    return select(min(a, b), a, is_nan(a));
}

fn max_or_nan(a: f32, b: f32) -> f32 {
    return select(max(a, b), a, is_nan(a));
}
