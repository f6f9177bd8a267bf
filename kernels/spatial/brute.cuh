// The brute-force search, in which one thread compares its query with every target, in any number of dimensions.
// A block stages a tile of targets in shared memory, a slice of their axes at a time, and each thread keeps a
// running distance to each of them.

// The number of targets in a tile, and of axes in a slice.
constexpr unsigned TILE = 16;
constexpr unsigned SLICE = 32;

KERNEL(64) compare_all(SEARCH_ARGUMENTS, const float* __restrict__ queries, const float* __restrict__ targets,
                       const Params params) {
    __shared__ Key short_lists[MAX_SHORT_LIST * GROUP];
    __shared__ float staged[SLICE][TILE];
    const unsigned lane = threadIdx.x;
    const unsigned place = params.first / blockDim.x + blockIdx.x;
    const unsigned dims = params.dims;

    // A block serves consecutive queries of one element, and stops if none of their results are bound.
    const int element = place / params.groups_per_element;
    const Element ours = elements[element];
    const Element theirs = targets_of(elements, element, params);
    const unsigned first_query = place % params.groups_per_element * blockDim.x;
    const int rows_before = int(ours.first_item + first_query) - params.first_row;
    if (first_query >= ours.items || rows_before >= params.rows || rows_before + int(blockDim.x) <= 0) return;

    // Spare threads repeat the last query, because all threads must reach the barriers.
    const unsigned row = ours.first_item + min(first_query + lane, ours.items - 1);
    const bool is_real = first_query + lane < ours.items && has_results(row, params);
    Best best = no_best(scratch, short_lists, params);
    if (is_real && params.first_step > 0) read_best(best, row, indices, distances, params);

    const unsigned end = min(theirs.items, unsigned(params.first_step + params.steps));
    for (unsigned first = params.first_step; first < end; first += TILE) {
        const unsigned len = min(TILE, end - first);
        float sums[TILE] = {};
        for (unsigned first_axis = 0; first_axis < dims; first_axis += SLICE) {
            const unsigned axes = min(SLICE, dims - first_axis);
            __syncthreads();
            for (unsigned at = lane; at < len * axes; at += blockDim.x) {
                staged[at % axes][at / axes] =
                    targets[(theirs.first_item + first + at / axes) * dims + first_axis + at % axes];
            }
            __syncthreads();
#pragma unroll 1
            for (unsigned axis = 0; axis < axes; axis++) {
                const float value = queries[row * dims + first_axis + axis];
#pragma unroll
                for (unsigned at = 0; at < TILE; at++) {
                    const float gap = value - staged[axis][at];
                    sums[at] += params.manhattan ? fabsf(gap) : gap * gap;
                }
            }
        }
#pragma unroll
        for (unsigned at = 0; at < TILE; at++) {
            if (at < len) offer(best, key_of(sums[at], theirs.first_item + first + at, params), params);
        }
    }
    if (is_real) write_best(best, row, indices, distances, params);
}
