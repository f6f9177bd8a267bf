// The steps that convolve.cuh and outer_products.cuh share: listing pairs, and multiplying two tiles.
//
// A pair is an entry of the kernel map that is not -1. It links a source row to a result row at one kernel offset.

// The length of the axis that a product of two tiles sums over.
constexpr int TILE_DEPTH = 16;

// A block's shared memory. It is aligned so that a thread can read four floats in one load.
struct alignas(16) Tiles {
    // Rows are padded to avoid bank conflicts when threads store down a column.
    float left[TILE_DEPTH][TILE_HEIGHT + 4], right[TILE_DEPTH][TILE_WIDTH + 4];
    // One bit for each thread, set if its row has a pair.
    unsigned has_pair[GROUP / WARP_SIZE];
    // The source row of each pair, and its result row counted from the block's first.
    int pair_sources[GROUP], pair_rows[GROUP];
};

// Compacts the pairs in one column of the table, for the GROUP rows from `first` on, and returns their number. The
// pairs keep the order of their rows.
DEVICE int list_pairs(Tiles& tiles, const int* sources, int first, int column, const Params& params) {
    const int lane = threadIdx.x, warp = lane / WARP_SIZE;
    const int source = first + lane < params.rows ? sources[(first + lane) * params.volume + column] : -1;
    const unsigned own = __ballot_sync(WHOLE_WARP, source >= 0);
    if (lane % WARP_SIZE == 0) tiles.has_pair[warp] = own;
    __syncthreads();

    // A pair's place in the list is the number of pairs that lower threads have.
    int place = __popc(own & ((1u << lane % WARP_SIZE) - 1)), count = 0;
#pragma unroll
    for (int word = 0; word < GROUP / WARP_SIZE; word++) {
        if (word == warp) place += count;
        count += __popc(tiles.has_pair[word]);
    }

    if (source >= 0) {
        tiles.pair_sources[place] = source;
        tiles.pair_rows[place] = lane;
    }
    __syncthreads();
    return count;
}

// Each thread computes a 4 by 4 patch of the product. These give the patch's first row and first column.
DEVICE int corner_row() { return threadIdx.x / (TILE_WIDTH / 4) * 4; }
DEVICE int corner_column() { return threadIdx.x % (TILE_WIDTH / 4) * 4; }

// Adds this thread's patch of the product of the two tiles to `sums`. Patches from row `height` on are skipped.
DEVICE void multiply_tiles(const Tiles& tiles, int height, float (&sums)[4][4]) {
    __syncthreads();
    if (corner_row() < height) {
#pragma unroll
        for (int depth = 0; depth < TILE_DEPTH; depth++) {
#pragma unroll
            for (int at = 0; at < 16; at++) {
                float& sum = sums[at / 4][at % 4];
                sum = fmaf(tiles.left[depth][corner_row() + at / 4], tiles.right[depth][corner_column() + at % 4], sum);
            }
        }
    }
    __syncthreads();
}
