// What both products of a convolution share: the list of a column's pairs, and the product of two tiles.

constexpr int TILE_DEPTH = 16;

// Aligned, so that a thread reads four values at once.
struct alignas(16) Tiles {
    // Padded, so that threads which store one column use different banks.
    float left[TILE_DEPTH][TILE_HEIGHT + 4], right[TILE_DEPTH][TILE_WIDTH + 4];
    unsigned has_pair[GROUP / WARP_SIZE];
    int pair_sources[GROUP], pair_rows[GROUP];
};

// Lists, in order, the entries of a column in the rows from `first` on, and counts them.
DEVICE int list_pairs(Tiles& tiles, const int* sources, int first, int column, const Params& params) {
    const int lane = threadIdx.x, warp = lane / WARP_SIZE;
    const int source = first + lane < params.rows ? sources[(first + lane) * params.volume + column] : -1;
    const unsigned own = __ballot_sync(WHOLE_WARP, source >= 0);
    if (lane % WARP_SIZE == 0) tiles.has_pair[warp] = own;
    __syncthreads();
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

// The first of the 4 rows and of the 4 columns that a thread sums.
DEVICE int corner_row() { return threadIdx.x / (TILE_WIDTH / 4) * 4; }
DEVICE int corner_column() { return threadIdx.x % (TILE_WIDTH / 4) * 4; }

// Adds the product of the tiles to a thread's sums. Rows from `height` on are idle.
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
