// Keeps the nearest shapes of each pixel in a sorted list (a k-buffer). A tile's lists are interleaved, so that
// neighbouring threads read neighbouring words. One more entry after the last layer saves a list's length from
// one share to the next. A short list that is filled in one launch stays in shared memory instead.

// Inserts a key into a sorted list of `len` keys, and returns the new length.
DEVICE int insert(Key* list, int len, Key key, int layers) {
    if (len == layers && list[size_t(len - 1) * TILE_PIXELS] < key) return len;
    size_t place = min(len, layers - 1);
    for (; place > 0; place--) {
        const Key previous = list[(place - 1) * TILE_PIXELS];
        if (previous < key) break;
        list[place * TILE_PIXELS] = previous;
    }
    list[place * TILE_PIXELS] = key;
    return min(len + 1, layers);
}

KERNEL(TILE_PIXELS) draw_tiles(SHAPE_ARGUMENTS, const unsigned* __restrict__ lists, const int* __restrict__ entries,
                               Key* __restrict__ keys, unsigned* __restrict__ nearest, const Params params) {
    __shared__ Item batch[BATCH];
    const Cell pixel = tile_pixel(params);
    __shared__ Key short_lists[MAX_SHORT_LIST * TILE_PIXELS];
    const bool is_short = params.layers <= MAX_SHORT_LIST && params.shares == 1;
    Key* list = (is_short ? short_lists : keys + size_t(blockIdx.x) * (params.layers + 1) * TILE_PIXELS) + threadIdx.x;
    const size_t kept_len_at = size_t(params.layers) * TILE_PIXELS;
    int len = params.share > 0 ? int(list[kept_len_at]) : 0;

    for_each_item({{verts, corners, shape_starts}, lists, entries, batch}, pixel, params, [&](const Item& item) {
        const float depth = shape_depth(item.shape, pixel_in_image(pixel, params), params)[0];
        if (depth >= 0.0f) len = insert(list, len, depth_key(depth, item.id), params.layers);
    });

    if (!is_last_share(params)) {
        list[kept_len_at] = len;
        return;
    }
    const int place = tile_place(pixel, params);
    if (place < 0) return;
    for (int layer = 0; layer < params.layers; layer++) {
        nearest[params.first_word + place * params.layers + layer] =
            layer < len ? unsigned(list[size_t(layer) * TILE_PIXELS]) : ~0u;
    }
}
