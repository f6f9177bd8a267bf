// Copies rows of `width` words between two arrays with different pitches.
#include "generated/strided_copy.cuh"

KERNEL(256) copy_block(const unsigned* __restrict__ source, unsigned* __restrict__ destination, const Params params) {
    if (thread_index() >= unsigned(params.count)) return;
    const int row = thread_index() / params.width;
    const int column = thread_index() % params.width;
    destination[params.target_start + row * params.target_pitch + column] =
        source[params.source_start + row * params.source_pitch + column];
}
