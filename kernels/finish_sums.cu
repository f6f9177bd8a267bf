// Turns staged sums into floats, with one thread for each. Tiered and exact sums have three words.
#include "generated/finish_sums.cuh"

// An exact sum with a term that is not finite becomes NaN.
DEVICE float exact_total(const int* words) {
    const int exponent = words[0];
    const int low = words[1];

    // The low word is read as signed, so that a small negative sum is not computed as a difference of large ones.
    const int high = words[2] + (low < 0);

    // The integer counts steps of 2^-29, so a unit of its high word is 2^32 * 2^-29 = 8. The exponent's bias is 127.
    const float total = ldexpf(float(high) * 8.0f + ldexpf(float(low), -29), max(exponent, 1) - 127);
    return exponent == 255 ? __uint_as_float(0x7fc00000u) : total;
}

KERNEL(256) finish_sums(const int* __restrict__ sums, float* __restrict__ totals, const Params params) {
    const size_t index = thread_index();
    if (index >= unsigned(params.count)) return;

    const int* words = sums + params.first + (params.kind == PLAIN_SUMS ? 1 : 3) * index;
    const float* floats = reinterpret_cast<const float*>(words);
    const float total = params.kind == PLAIN_SUMS    ? floats[0]
                        : params.kind == TIERED_SUMS ? floats[0] + floats[1] + floats[2]
                                                     : exact_total(words);
    totals[index] = params.adds ? totals[index] + total : total;
}
