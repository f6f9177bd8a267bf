// Converts between f32 and floats of 16 bits, with one thread per pair.
#include "generated/halves.cuh"

constexpr unsigned INFINITY_BITS = 0x7f800000;
// The difference between the exponent biases of f32 and f16.
constexpr unsigned REBIAS = 112u << 23;

// With ties to even.
DEVICE unsigned shifted(unsigned value, unsigned shift) {
    return (value + (1u << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
}

DEVICE unsigned narrow(unsigned bits, bool is_brain) {
    const unsigned sign = bits >> 16 & 0x8000, size = bits & 0x7fffffff;
    if (size > INFINITY_BITS) return sign | 0x7fc0;
    if (is_brain) return sign | shifted(size, 16);
    if (size >= REBIAS + (1 << 23)) return sign | min(shifted(size - REBIAS, 13), 0x7c00u);
    return sign | shifted((size & 0x7fffff) | 0x800000, min(126 - (size >> 23), 25u));
}

DEVICE unsigned widen(unsigned bits, bool is_brain) {
    if (is_brain) return bits << 16;
    const unsigned sign = (bits & 0x8000) << 16, size = bits & 0x7fff;
    if (size < 0x400) return sign | __float_as_uint(size * 0x1p-24f);
    return sign | ((size << 13) + (size >= 0x7c00 ? 2 * REBIAS : REBIAS));
}

KERNEL(256) pack_halves(const unsigned* __restrict__ source, unsigned* __restrict__ converted, const Params params) {
    const unsigned pair = thread_index();
    if (pair >= unsigned(params.count)) return;
    const unsigned second = source[min(2 * pair + 1, params.len - 1u)];
    converted[pair] = narrow(source[2 * pair], params.is_brain) | narrow(second, params.is_brain) << 16;
}

KERNEL(256) unpack_halves(const unsigned* __restrict__ source, unsigned* __restrict__ converted, const Params params) {
    const unsigned pair = thread_index();
    if (pair >= unsigned(params.count)) return;
    converted[2 * pair] = widen(source[pair] & 0xffff, params.is_brain);
    if (2 * pair + 1 < unsigned(params.len)) converted[2 * pair + 1] = widen(source[pair] >> 16, params.is_brain);
}
