// One thread per query compares it with every target, in any number of dimensions. A block stages a
// tile of targets, a slice of their axes at a time, and each thread keeps a sum for each of them.

constexpr unsigned TILE = 16;
constexpr unsigned SLICE = 32;

KERNEL(64) compare_all(SEARCH_ARGUMENTS, const float* __restrict__ queries, const float* __restrict__ targets,
                       const Params params) {
    __shared__ float staged[SLICE][TILE];
    const unsigned lane = threadIdx.x, place = params.first / blockDim.x + blockIdx.x, dims = params.dims;
    const int element = place / params.groups_per_element;
    const Element ours = query_elements[element], theirs = target_elements[min(element, params.target_elements - 1)];
    const unsigned first_query = place % params.groups_per_element * blockDim.x;
    if (first_query >= ours.items) return;
    // Spare threads repeat the last query, since all must reach the barriers.
    const unsigned row = ours.first_item + min(first_query + lane, ours.items - 1);

    Best best = {lists + thread_index()};
    for (unsigned first = 0; first < theirs.items; first += TILE) {
        const unsigned len = min(TILE, theirs.items - first);
        float sums[TILE] = {};
        for (unsigned first_axis = 0; first_axis < dims; first_axis += SLICE) {
            const unsigned axes = min(SLICE, dims - first_axis);
            __syncthreads();
            for (unsigned at = lane; at < len * axes; at += blockDim.x) {
                staged[at % axes][at / axes] = targets[(theirs.first_item + first + at / axes) * dims + first_axis + at % axes];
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
    if (first_query + lane < ours.items) write_best(best, row, indices, distances, params);
}
