// Reduces parts of rows, with one block for each part. Each thread takes every GROUP-th term, and the threads' totals
// are then combined in a tree. The order is fixed, so the result has the same bits on every run.
#include "generated/reduce_rows.cuh"

DEVICE float combine(float total, float term, const Params& params) {
    return params.takes_greatest ? (total < term ? term : total) : total + term;
}

KERNEL(GROUP) reduce_rows(const float* __restrict__ terms, float* __restrict__ results, const Params params) {
    __shared__ float totals[GROUP];
    const unsigned lane = threadIdx.x;
    const unsigned row_start = blockIdx.x / params.parts * params.len;
    const unsigned first = blockIdx.x % params.parts * PART_LEN;

    float total = 0.0f;
    for (unsigned at = first + lane; at < min(first + PART_LEN, unsigned(params.len)); at += GROUP) {
        total = combine(total, terms[row_start + at], params);
    }
    totals[lane] = total;
    for (unsigned stride = GROUP / 2; stride > 0; stride /= 2) {
        __syncthreads();
        if (lane < stride) totals[lane] = combine(totals[lane], totals[lane + stride], params);
    }
    if (lane == 0) results[blockIdx.x] = totals[0] * params.scale;
}
