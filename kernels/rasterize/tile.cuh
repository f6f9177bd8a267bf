// Helpers for kernels with one block per tile and one thread per pixel. The tile's items are set up in shared
// memory, a batch at a time, once for all its threads.

constexpr int BATCH = 64;
constexpr int TILE_PIXELS = TILE * TILE;

struct Tile {
    ShapeReader reader;
    // For each tile, its number of items and their end in `entries`.
    const unsigned* __restrict__ lists;
    const int* __restrict__ entries;
    // Room for BATCH items in the block's shared memory.
    Item* batch;
};

// This thread's pixel, as a column and a row of the window.
DEVICE Cell tile_pixel(const Params& params) {
    const Cell tiles = tiles_per_image(params);
    const int tile = blockIdx.x;
    const int lane = threadIdx.x;
    return {tile % tiles.x * TILE + lane % TILE, tile / tiles.x % tiles.y * TILE + lane / TILE};
}

// The pixel's place in the window, or -1 if the tile overhangs the window there.
DEVICE int tile_place(Cell pixel, const Params& params) {
    const Cell tiles = tiles_per_image(params);
    const int image = blockIdx.x / (tiles.x * tiles.y);
    return pixel.x < params.width && pixel.y < params.rows ? place_of(image, pixel, params) : -1;
}

DEVICE unsigned tile_len(const unsigned* lists) { return lists[2 * blockIdx.x]; }

DEVICE bool is_last_share(const Params& params) { return params.share + 1 == params.shares; }

// The first item of an image of the window, or the number of items for the image after the last.
DEVICE unsigned first_item_of(const ShapeReader& reader, int image, const Params& params) {
    if (params.shapes_per_view > 0) return image * params.shapes_per_view;
    const int element = params.first_image + image;
    return element < params.elements ? reader.shape_starts[element] - params.first_item : params.items;
}

// Calls `visit(item)` for each item in this launch's share that may touch this thread's pixel. It has barriers,
// so every thread must call it.
template <class Visit>
DEVICE void for_each_item(const Tile& tile, Cell pixel, const Params& params, Visit visit) {
    // Filling moved the cursor to the end of the tile's entries.
    unsigned list_end = tile.lists[2 * blockIdx.x + 1];
    unsigned len = tile_len(tile.lists);

    // A tile without a list looks through all the items of its image.
    const bool is_listed = list_end < NO_LIST;
    if (!is_listed) {
        const Cell tiles = tiles_per_image(params);
        const int image = blockIdx.x / (tiles.x * tiles.y);
        list_end = first_item_of(tile.reader, image + 1, params);
        len = list_end - first_item_of(tile.reader, image, params);
    }

    const unsigned share_len = (len + params.shares - 1) / params.shares;
    const unsigned first = min(list_end - len + params.share * share_len, list_end);
    const int end = min(first + share_len, list_end);
    const int lane = threadIdx.x;

    for (int start = first; start < end; start += BATCH) {
        const int size = min(BATCH, end - start);
        __syncthreads();
        if (lane < size) {
            tile.batch[lane] = load_item(tile.reader, is_listed ? tile.entries[start + lane] : start + lane, params);
        }
        __syncthreads();
#pragma unroll 1
        for (int slot = 0; slot < size; slot++) {
            const Item& item = tile.batch[slot];
            if (pixel.x >= item.first.x && pixel.y >= item.first.y &&
                pixel.x <= item.last.x && pixel.y <= item.last.y) {
                visit(item);
            }
        }
    }
}
