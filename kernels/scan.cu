// Running totals of integers, with one thread per chunk. The chunks' own totals are scanned in between.
#include "generated/scan.cuh"

#define SCAN_ARGUMENTS \
    const int *__restrict__ values, const int *__restrict__ earlier, int *__restrict__ totals, const Params params

KERNEL(128) sum_chunks(SCAN_ARGUMENTS) {
    const int chunk = thread_index();
    if (chunk >= params.count) return;
    int total = 0;
    for (int at = chunk * CHUNK; at < min((chunk + 1) * CHUNK, params.len); at++) total += values[at];
    totals[chunk] = total;
}

KERNEL(128) scan_chunks(SCAN_ARGUMENTS) {
    const int chunk = thread_index();
    if (chunk >= params.count) return;
    int total = chunk > 0 ? earlier[chunk - 1] : 0;
    for (int at = chunk * CHUNK; at < min((chunk + 1) * CHUNK, params.len); at++) totals[at] = total += values[at];
}
