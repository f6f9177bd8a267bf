// The backward pass of soft silhouettes, which sums the gradient of each item's outline over its pixels.
//
// `slices` blocks of one warp share an item, and each adds to its own row of `gradients`, so no atomics are
// needed. A launch takes every `item_step`th item from `phase` on, and one share of its pixels. The window's rows
// start at word `first_gradient` of their binding.

// `weights` is the gradient of each pixel's optical depth.
KERNEL(WARP_SIZE) sum_gradients(SHAPE_ARGUMENTS, const float* __restrict__ weights,
                                const float* __restrict__ last_depths, const int* __restrict__ last_faces,
                                float* __restrict__ gradients, const Params params) {
    const int index = blockIdx.x / params.slices * params.item_step + params.phase;
    const int slice = blockIdx.x % params.slices;
    const int row = index * params.slices + slice;
    const int lane = threadIdx.x;

    const Item item = load_item({verts, corners, shape_starts}, index, params);
    const Cell size = {max(item.last.x - item.first.x + 1, 0), max(item.last.y - item.first.y + 1, 0)};
    Floats<OUTLINE> sums = {};
    const int first = (params.share * params.slices + slice) * WARP_SIZE + lane;
#pragma unroll 1
    for (int at = first; at < size.x * size.y; at += params.shares * params.slices * WARP_SIZE) {
        const Cell pixel = {item.first.x + at % size.x, item.first.y + at / size.x};
        const int place = params.first_word + place_of(item.image, pixel, params);
        const float weight = weights[place];
        if (weight == 0.0f) continue;

        // The first term is the depth, and the others are the gradients.
        const Floats<1 + OUTLINE> terms = face_gradients(item.shape, pixel_in_image(pixel, params), params);
        if (terms[0] < 0.0f || depth_key(last_depths[place], last_faces[place]) < depth_key(terms[0], item.id)) {
            continue;
        }
#pragma unroll
        for (int column = 0; column < OUTLINE; column++) sums[column] += weight * terms[1 + column];
    }

    // A butterfly reduction adds up the warp's sums, in a fixed order.
#pragma unroll
    for (int column = 0; column < OUTLINE; column++) {
#pragma unroll
        for (int step = WARP_SIZE / 2; step > 0; step /= 2) {
            sums[column] += __shfl_xor_sync(WHOLE_WARP, sums[column], step);
        }
        if (lane == column) gradients[params.first_gradient + row * OUTLINE + column] += sums[column];
    }
}
