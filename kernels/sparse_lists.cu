// Sums, means and maxima over lists of rows. src/sparse/lists/gpu.rs launches it, and its twin is
// shaders/sparse/lists.wgsl.
#include "generated/sparse_lists.cuh"

// Reduces one channel of one list in each thread. `factors` holds the weights, with a row for each column of the
// table. The result is the bits of a float or, with `finds_max`, the index of the row that has the maximum.
KERNEL(128) reduce_lists(const float* __restrict__ values, const int* __restrict__ sources,
                         const float* __restrict__ factors, unsigned* __restrict__ results,
                         const int* __restrict__ spans, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;

    const int channel = thread % params.channels;
    const int first = thread / params.channels * params.volume;
    const int start = params.has_spans ? spans[first] : first;
    const int end = params.has_spans ? spans[first + 1] : first + params.volume;

    CompensatedSum sum;
    float least = 0.0f, greatest = 0.0f;
    int terms = 0, winner = -1;
    for (int place = start; place < end; place++) {
        const int row = params.has_sources ? sources[place] : place;
        if (row < 0) continue;
        float value = values[row * params.channels + channel];
        if (params.has_weights) {
            value *= factors[(params.is_mirrored ? end - 1 - place : place - start) * params.channels + channel];
        }
        sum.add(value);
        if (terms == 0 || value < least) least = value;
        if (terms == 0 || value > greatest || value != value) {
            greatest = value;
            winner = row;
        }
        terms++;
    }

    float result = sum.total;
    if (params.finds_mean && terms > 0) {
        // Clamps the mean to the range of its terms, so that rounding cannot move a centroid out of its voxel.
        result /= float(terms);
        result = result < least ? least : result > greatest ? greatest : result;
    }
    results[thread] = params.finds_max ? unsigned(winner) : __float_as_uint(result);
}

// Partial sums for the gradient of channelwise weights, with one thread per run of ROWS_PER_PARTIAL rows, column of
// the table and channel. `factors` holds the gradient of the result, with a row for each row of the table.
KERNEL(128) sum_list_products(const float* __restrict__ values, const int* __restrict__ sources,
                              const float* __restrict__ factors, float* __restrict__ results, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;

    const int channel = thread % params.channels;
    const int column = thread / params.channels % params.volume;
    const int first = thread / params.channels / params.volume * ROWS_PER_PARTIAL;

    float total = 0.0f;
    for (int row = first; row < min(first + ROWS_PER_PARTIAL, params.rows); row++) {
        const int source = sources[row * params.volume + column];
        if (source >= 0) total += values[source * params.channels + channel] * factors[row * params.channels + channel];
    }
    results[thread] = total;
}
