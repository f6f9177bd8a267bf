// Sums the haze of the faces at each pixel. Where there are more than count, the farthest that does is
// found first, CHOSEN faces to a pass, so that memory does not grow with their number.

constexpr int CHOSEN = 16;
// Haze is added as integers, so the order of a tile's faces does not matter.
constexpr float STEPS = 1 << 26;
constexpr Key NO_LIMIT = 0x7f7fffffffffffffull;

struct Total {
    unsigned steps;
    int faces;
};

DEVICE Total total_up_to(Key last, const Tile& tile, Cell pixel, const Params& params) {
    Total total = {0, 0};
    for_each_item(tile, pixel, params, [&](const Item& item) {
        const Floats<2> haze = face_haze(item.shape, pixel_in_image(pixel, params), params);
        if (haze[0] < 0.0f || last < depth_key(haze[0], item.id)) return;
        total = {min(total.steps + unsigned(haze[1] * STEPS + 0.5f), unsigned(params.most_haze * STEPS)), total.faces + 1};
    });
    return total;
}

// The key of the face at `rank`, which is below CHOSEN, among those from `first` on.
DEVICE Key key_at_rank(Key first, int rank, const Tile& tile, Cell pixel, bool is_wanted, const Params& params) {
    // Only constant indices keep these in registers.
    Key chosen[CHOSEN];
#pragma unroll
    for (int at = 0; at < CHOSEN; at++) chosen[at] = NO_LIMIT;
    for_each_item(tile, pixel, params, [&](const Item& item) {
        if (!is_wanted) return;
        const float depth = face_depth(item.shape, pixel_in_image(pixel, params), params)[0];
        Key key = depth_key(depth, item.id);
        if (depth < 0.0f || key < first || chosen[CHOSEN - 1] < key) return;
#pragma unroll
        for (int at = 0; at < CHOSEN; at++) {
            const Key held = chosen[at];
            chosen[at] = min(held, key);
            key = max(held, key);
        }
    });
    Key found = 0;
#pragma unroll
    for (int at = 0; at < CHOSEN; at++) found = max(found, at <= rank ? chosen[at] : 0);
    return found;
}

KERNEL(TILE_PIXELS) sum_haze(SOURCE_ARGUMENTS, const unsigned* __restrict__ lists, const int* __restrict__ entries,
                             float* __restrict__ clear, unsigned* __restrict__ last_depths,
                             unsigned* __restrict__ last_faces, const Params params) {
    __shared__ Item batch[BATCH];
    __shared__ bool is_crowded;
    const Tile tile = {{verts, corners, shape_starts}, lists, entries, batch};
    const Cell pixel = tile_pixel(params);
    if (threadIdx.x == 0) is_crowded = false;
    Key last = NO_LIMIT;
    Total total = total_up_to(last, tile, pixel, params);
    const bool has_too_many = total.faces > params.limit;
    if (has_too_many) is_crowded = true;
    __syncthreads();
    if (is_crowded) {
        Key first = 0;
        for (int left = params.limit; left > 0; left -= CHOSEN) {
            last = key_at_rank(first, min(left, CHOSEN) - 1, tile, pixel, has_too_many, params);
            first = last + 1;
        }
        total = total_up_to(last, tile, pixel, params);
    }

    const int place = tile_place(pixel, params);
    if (place < 0) return;
    clear[params.first_word + place] = expf(-float(total.steps) / STEPS);
    last_depths[params.first_word + place] = last >> 32;
    last_faces[params.first_word + place] = unsigned(last);
}
