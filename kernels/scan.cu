// An inclusive prefix sum of integers by reduce-then-scan, with one thread per chunk of CHUNK values.
// src/primitives/scan.rs launches it, and its twin is shaders/scan.wgsl.
#include "generated/scan.cuh"

#define SCAN_ARGUMENTS \
    const int *__restrict__ values, const int *__restrict__ earlier, int *__restrict__ totals, const Params params

// Writes the sum of each chunk to `totals`.
KERNEL(128) sum_chunks(SCAN_ARGUMENTS) {
    const int chunk = thread_index();
    if (chunk >= params.count) return;
    int total = 0;
    for (int at = chunk * CHUNK; at < min((chunk + 1) * CHUNK, params.len); at++) total += values[at];
    totals[chunk] = total;
}

// Writes the prefix sums within each chunk. `earlier` holds the prefix sums of the chunks' own totals.
KERNEL(128) scan_chunks(SCAN_ARGUMENTS) {
    const int chunk = thread_index();
    if (chunk >= params.count) return;
    int total = chunk > 0 ? earlier[chunk - 1] : 0;
    for (int at = chunk * CHUNK; at < min((chunk + 1) * CHUNK, params.len); at++) {
        totals[at] = total += values[at];
    }
}
