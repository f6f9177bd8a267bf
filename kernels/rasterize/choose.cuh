// Finds the farthest face that counts at each pixel, when only the nearest `limit` faces do. Each phase selects
// the next CHOSEN faces beyond the pixel's last key and advances that key, so memory does not grow with `limit`.

// `kept` saves each thread's nearest keys so far from one share to the next.
KERNEL(TILE_PIXELS) choose_faces(LIMITS_ARGUMENTS, Key* __restrict__ kept, const Params params) {
    __shared__ Item batch[BATCH];
    __shared__ unsigned has_votes;
    const Limits limits = {last_depths, last_faces};
    const Cell pixel = tile_pixel(params);
    const int place = tile_place(pixel, params);

    // `first` is the least key that this phase may choose. A pixel that has run out of faces is finished.
    Key first = 0;
    bool has_more = place >= 0 && tile_len(lists) > unsigned(params.limit);
    if (place >= 0 && params.phase == 0) {
        write_limit(limits, place, NO_LIMIT, params);
    } else if (has_more) {
        has_more = read_limit(limits, place, params) != NO_LIMIT;
        first = read_limit(limits, place, params) + 1;
    }

    // The block stops if all of its pixels are finished.
    if (threadIdx.x == 0) has_votes = 0;
    __syncthreads();
    if (has_more) atomicMax(&has_votes, 1u);
    __syncthreads();
    if (!has_votes) return;

    Key* list = kept + size_t(blockIdx.x) * CHOSEN * TILE_PIXELS + threadIdx.x;
    // The loops over this array are unrolled, because only constant indices keep it in registers.
    Key chosen[CHOSEN];
#pragma unroll
    for (int at = 0; at < CHOSEN; at++) chosen[at] = params.share > 0 ? list[at * TILE_PIXELS] : NO_LIMIT;

    for_each_item({{verts, corners, shape_starts}, lists, entries, batch}, pixel, params, [&](const Item& item) {
        if (!has_more) return;
        const float depth = face_depth(item.shape, pixel_in_image(pixel, params), params)[0];
        Key key = depth_key(depth, item.id);
        if (depth < 0.0f || key < first || chosen[CHOSEN - 1] < key) return;
        // Insertion sort by compare-and-swap, which drops the farthest key.
#pragma unroll
        for (int at = 0; at < CHOSEN; at++) {
            const Key held = chosen[at];
            chosen[at] = min(held, key);
            key = max(held, key);
        }
    });

    if (!is_last_share(params)) {
#pragma unroll
        for (int at = 0; at < CHOSEN; at++) list[at * TILE_PIXELS] = chosen[at];
        return;
    }

    // The new limit is the farthest of the chosen keys that still count.
    Key last = 0;
#pragma unroll
    for (int at = 0; at < CHOSEN; at++) last = max(last, params.phase * CHOSEN + at < params.limit ? chosen[at] : 0);
    if (has_more) write_limit(limits, place, last, params);
}
