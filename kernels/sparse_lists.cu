// Sums and maxima over lists of rows. The twin is shaders/sparse/lists.wgsl.
#include "generated/sparse_lists.cuh"

// One thread per value of the result. `factors` has a row for each column of the table.
KERNEL(128) reduce_lists(const float* __restrict__ values, const int* __restrict__ sources,
                         const float* __restrict__ factors, unsigned* __restrict__ results,
                         const int* __restrict__ spans, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const int channel = thread % params.channels, first = thread / params.channels * params.volume;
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
        // Rounding must not take a mean outside its terms, as it would a point outside its voxel.
        result /= float(terms);
        result = result < least ? least : result > greatest ? greatest : result;
    }
    results[thread] = params.finds_max ? unsigned(winner) : __float_as_uint(result);
}

// One thread per run of rows, column of the table and channel. `factors` has a row for each row of the table.
KERNEL(128) sum_list_products(const float* __restrict__ values, const int* __restrict__ sources,
                              const float* __restrict__ factors, float* __restrict__ results, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const int channel = thread % params.channels, column = thread / params.channels % params.volume;
    const int first = thread / params.channels / params.volume * ROWS_PER_PARTIAL;
    float total = 0.0f;
    for (int row = first; row < min(first + ROWS_PER_PARTIAL, params.rows); row++) {
        const int source = sources[row * params.volume + column];
        if (source >= 0) total += values[source * params.channels + channel] * factors[row * params.channels + channel];
    }
    results[thread] = total;
}
