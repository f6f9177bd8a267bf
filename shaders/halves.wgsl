// Converts between f32 and floats of 16 bits, with one thread per pair. It works on the bits, as
// WGSL leaves the rounding and the overflow of pack2x16float to the driver.

@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> converted: array<u32>;

const INFINITY = 0x7f800000u;
// The difference between the exponent biases of f32 and f16.
const REBIAS = 112u << 23u;

// Shifts right and rounds to the nearest integer, with ties to even.
fn shift_and_round(value: u32, shift: u32) -> u32 {
    return (value + (1u << (shift - 1u)) - 1u + ((value >> shift) & 1u)) >> shift;
}

// Converts the bits of an f32 to those of an f16 or, if `is_brain` is set, of a bfloat16.
fn narrow(bits: u32) -> u32 {
    let sign = (bits >> 16u) & 0x8000u;
    let magnitude = bits & 0x7fffffffu;
    if magnitude > INFINITY {
        // These bits are a quiet NaN in both formats.
        return sign | 0x7fc0u;
    }
    if params.is_brain != 0 {
        return sign | shift_and_round(magnitude, 16u);
    }
    if magnitude >= REBIAS + (1u << 23u) {
        // The result is a normal f16, or overflows to infinity (0x7c00).
        return sign | min(shift_and_round(magnitude - REBIAS, 13u), 0x7c00u);
    }

    // The result is subnormal, so the mantissa gets its implicit leading bit and is shifted by the exponent.
    return sign | shift_and_round((magnitude & 0x7fffffu) | 0x800000u, min(126u - (magnitude >> 23u), 25u));
}

// Converts the bits of an f16 or a bfloat16 to those of an f32, exactly.
fn widen(bits: u32) -> u32 {
    if params.is_brain != 0 {
        return bits << 16u;
    }
    let sign = (bits & 0x8000u) << 16u;
    let magnitude = bits & 0x7fffu;
    if magnitude < 0x400u {
        // A subnormal f16 is a multiple of 2^-24.
        return sign | bitcast<u32>(f32(magnitude) * 0x1p-24f);
    }

    // Infinity and NaN are rebiased twice, which takes their exponent from 31 to 255.
    return sign | ((magnitude << 13u) + select(REBIAS, 2u * REBIAS, magnitude >= 0x7c00u));
}

@compute @workgroup_size(GROUP_SIZE)
fn pack_halves(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let pair = group_index(group) * GROUP_SIZE + lane;
    if pair < u32(params.count) {
        // With an odd length, the last pair repeats its value.
        let second = source[min(2u * pair + 1u, u32(params.len) - 1u)];
        converted[pair] = narrow(source[2u * pair]) | (narrow(second) << 16u);
    }
}

@compute @workgroup_size(GROUP_SIZE)
fn unpack_halves(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let pair = group_index(group) * GROUP_SIZE + lane;
    if pair >= u32(params.count) {
        return;
    }
    converted[2u * pair] = widen(source[pair] & 0xffffu);
    if 2u * pair + 1u < u32(params.len) {
        converted[2u * pair + 1u] = widen(source[pair] >> 16u);
    }
}
