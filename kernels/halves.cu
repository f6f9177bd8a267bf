// Converts between f32 and floats of 16 bits, with one thread per pair.
#include "generated/halves.cuh"

constexpr unsigned INFINITY_BITS = 0x7f800000;
// The difference between the exponent biases of f32 and f16.
constexpr unsigned REBIAS = 112u << 23;

// Shifts right and rounds to the nearest integer, with ties to even.
DEVICE unsigned shift_and_round(unsigned value, unsigned shift) {
    return (value + (1u << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
}

// Converts the bits of an f32 to those of an f16 or, if `is_brain` is set, of a bfloat16.
DEVICE unsigned narrow(unsigned bits, bool is_brain) {
    const unsigned sign = bits >> 16 & 0x8000;
    const unsigned magnitude = bits & 0x7fffffff;

    // These bits are a quiet NaN in both formats.
    if (magnitude > INFINITY_BITS) return sign | 0x7fc0;
    if (is_brain) return sign | shift_and_round(magnitude, 16);

    // The result is a normal f16, or overflows to infinity (0x7c00).
    if (magnitude >= REBIAS + (1 << 23)) return sign | min(shift_and_round(magnitude - REBIAS, 13), 0x7c00u);

    // The result is subnormal, so the mantissa gets its implicit leading bit and is shifted by the exponent.
    return sign | shift_and_round((magnitude & 0x7fffff) | 0x800000, min(126 - (magnitude >> 23), 25u));
}

// Converts the bits of an f16 or a bfloat16 to those of an f32, exactly.
DEVICE unsigned widen(unsigned bits, bool is_brain) {
    if (is_brain) return bits << 16;
    const unsigned sign = (bits & 0x8000) << 16;
    const unsigned magnitude = bits & 0x7fff;

    // A subnormal f16 is a multiple of 2^-24.
    if (magnitude < 0x400) return sign | __float_as_uint(magnitude * 0x1p-24f);

    // Infinity and NaN are rebiased twice, which takes their exponent from 31 to 255.
    return sign | ((magnitude << 13) + (magnitude >= 0x7c00 ? 2 * REBIAS : REBIAS));
}

KERNEL(256) pack_halves(const unsigned* __restrict__ source, unsigned* __restrict__ converted, const Params params) {
    const unsigned pair = thread_index();
    if (pair >= unsigned(params.count)) return;

    // With an odd length, the last pair repeats its value.
    const unsigned second = source[min(2 * pair + 1, params.len - 1u)];
    converted[pair] = narrow(source[2 * pair], params.is_brain) | narrow(second, params.is_brain) << 16;
}

KERNEL(256) unpack_halves(const unsigned* __restrict__ source, unsigned* __restrict__ converted, const Params params) {
    const unsigned pair = thread_index();
    if (pair >= unsigned(params.count)) return;
    converted[2 * pair] = widen(source[pair] & 0xffff, params.is_brain);
    if (2 * pair + 1 < unsigned(params.len)) converted[2 * pair + 1] = widen(source[pair] >> 16, params.is_brain);
}
