// The exclusive prefix sum or prefix product along each row, or the gradient of that, with one thread for each row.
#include "generated/running_rows.cuh"

KERNEL(64) run_rows(const float* __restrict__ values, const float* __restrict__ grad, float* __restrict__ results,
                    const Params params) {
    if (thread_index() >= unsigned(params.count)) return;
    const int start = thread_index() * params.width;

    float product = 1.0f;
    CompensatedSum sum;
    for (int at = start; at < start + params.width; at++) {
        results[at] = params.multiplies ? product : sum.total;
        product *= values[at];
        sum.add(values[at]);
    }
    if (!params.is_backward) return;

    // The gradient is a scan from the end of the row. `later` is the gradient of the running result just after `at`.
    // For a product it is multiplied by the prefix before `at`, so no division is needed, and zeros are safe.
    float later = 0.0f;
    for (int at = start + params.width - 1; at >= start; at--) {
        results[at] = params.multiplies ? results[at] * later : later;
        later = grad[at] + (params.multiplies ? values[at] * later : later);
    }
}
