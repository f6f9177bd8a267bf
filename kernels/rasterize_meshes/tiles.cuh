// One block per tile and one thread per pixel. Faces are set up once, a batch at a time, and each
// thread keeps its nearest in a sorted list. The lists are interleaved, so that threads read neighbours.

constexpr int BATCH = 64;
constexpr int TILE_PIXELS = TILE * TILE;

// Inserts into the `len` keys of `list`, and returns their new number.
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

KERNEL(TILE_PIXELS) draw_tiles(FACES_ARGUMENTS, const unsigned* __restrict__ lists, const int* __restrict__ entries,
                               Key* __restrict__ keys, unsigned* __restrict__ nearest, const Params params) {
    __shared__ Item batch[BATCH];
    const int tile = blockIdx.x, lane = threadIdx.x;
    const Cell tiles = tiles_per_image(params);
    const Cell pixel = {tile % tiles.x * TILE + lane % TILE, tile / tiles.x % tiles.y * TILE + lane / TILE};
    Key* list = keys + size_t(tile) * params.layers * TILE_PIXELS + lane;
    int len = 0;

    // Filling moved the cursor to the end of the tile's entries.
    const int end = lists[2 * tile + 1];
    for (int start = end - lists[2 * tile]; start < end; start += BATCH) {
        const int size = min(BATCH, end - start);
        __syncthreads();
        if (lane < size) batch[lane] = load_item({verts, corners, face_starts}, entries[start + lane], params);
        __syncthreads();
        for (int place = 0; place < size; place++) {
            const Item& item = batch[place];
            if (pixel.x < item.first.x || pixel.y < item.first.y || pixel.x > item.last.x || pixel.y > item.last.y) continue;
            const float depth = face_depth(item.face, pixel_in_image(pixel, params), params)[0];
            if (depth >= 0.0f) len = insert(list, len, depth_key(depth, item.id), params.layers);
        }
    }

    if (pixel.x < params.width && pixel.y < params.rows) {
        const int image = tile / (tiles.x * tiles.y);
        const int first = params.first_word + ((image * params.rows + pixel.y) * params.width + pixel.x) * params.layers;
        for (int layer = 0; layer < params.layers; layer++) {
            nearest[first + layer] = layer < len ? unsigned(list[size_t(layer) * TILE_PIXELS]) : ~0u;
        }
    }
}
