// Converts between f32 and floats of 16 bits, with one thread per pair. It works on the bits, as
// WGSL leaves the rounding and the overflow of pack2x16float to the driver.

@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> converted: array<u32>;

const INFINITY = 0x7f800000u;
// The difference between the exponent biases of f32 and f16.
const REBIAS = 112u << 23u;

// With ties to even.
fn shifted(value: u32, shift: u32) -> u32 {
    return (value + (1u << (shift - 1u)) - 1u + ((value >> shift) & 1u)) >> shift;
}

fn narrow(bits: u32) -> u32 {
    let sign = (bits >> 16u) & 0x8000u;
    let size = bits & 0x7fffffffu;
    if size > INFINITY {
        return sign | 0x7fc0u;
    }
    if params.is_brain != 0 {
        return sign | shifted(size, 16u);
    }
    if size >= REBIAS + (1u << 23u) {
        return sign | min(shifted(size - REBIAS, 13u), 0x7c00u);
    }
    return sign | shifted((size & 0x7fffffu) | 0x800000u, min(126u - (size >> 23u), 25u));
}

fn widen(bits: u32) -> u32 {
    if params.is_brain != 0 {
        return bits << 16u;
    }
    let sign = (bits & 0x8000u) << 16u;
    let size = bits & 0x7fffu;
    if size < 0x400u {
        return sign | bitcast<u32>(f32(size) * 0x1p-24f);
    }
    return sign | ((size << 13u) + select(REBIAS, 2u * REBIAS, size >= 0x7c00u));
}

@compute @workgroup_size(GROUP_SIZE)
fn pack_halves(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let pair = group_index(group) * GROUP_SIZE + lane;
    if pair < u32(params.count) {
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
