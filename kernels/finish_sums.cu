// Turns tiered or exact sums of three words into floats, with one thread for each. An exact sum with a term that is
// not finite becomes NaN.
#include "generated/finish_sums.cuh"

KERNEL(256) finish_sums(const int* __restrict__ sums, float* __restrict__ totals, const Params params) {
    const size_t index = thread_index();
    if (index >= unsigned(params.count)) return;

    if (!params.is_exact) {
        const float* tiers = reinterpret_cast<const float*>(sums) + 3 * index;
        totals[index] = tiers[0] + tiers[1] + tiers[2];
        return;
    }

    const int exponent = sums[3 * index];
    const int low = sums[3 * index + 1];

    // The low word is read as signed, so that a small negative sum is not computed as a difference of large ones.
    const int high = sums[3 * index + 2] + (low < 0);

    // The integer counts steps of 2^-29, so a unit of its high word is 2^32 * 2^-29 = 8. The exponent's bias is 127.
    const float total = ldexpf(float(high) * 8.0f + ldexpf(float(low), -29), max(exponent, 1) - 127);
    totals[index] = exponent == 255 ? __uint_as_float(0x7fc00000u) : total;
}
