// The gradient of a sparse convolution's weights: a sum of outer products of input rows and result gradients. One
// block computes one tile of one offset's matrix, over one slab of rows. The slabs are summed afterwards.

// Gathers the features of TILE_DEPTH pairs into the left tile and their gradients into the right, padded with zeros.
DEVICE void load_pairs(Tiles& tiles, const float* features, const float* grad, int first_pair, int pairs,
                       int first_channel, int first_output, const Params& params) {
#pragma unroll
    for (int step = 0; step < TILE_DEPTH * TILE_HEIGHT; step += GROUP) {
        const int depth = (step + threadIdx.x) / TILE_HEIGHT, down = threadIdx.x % TILE_HEIGHT;
        const bool is_real = first_pair + depth < pairs && first_channel + down < params.channels;
        tiles.left[depth][down] =
            is_real ? features[tiles.pair_sources[first_pair + depth] * params.channels + first_channel + down] : 0.0f;
    }
#pragma unroll
    for (int step = 0; step < TILE_DEPTH * TILE_WIDTH; step += GROUP) {
        const int depth = (step + threadIdx.x) / TILE_WIDTH, across = threadIdx.x % TILE_WIDTH;
        const bool is_real = first_pair + depth < pairs && first_output + across < params.outputs;
        tiles.right[depth][across] =
            is_real ? grad[tiles.pair_rows[first_pair + depth] * params.outputs + first_output + across] : 0.0f;
    }
}

KERNEL(GROUP) outer_products(const int* __restrict__ sources, const float* __restrict__ features,
                             const float* __restrict__ grad, float* __restrict__ results, const Params params) {
    __shared__ Tiles tiles;
    const int tiles_across = (params.outputs + TILE_WIDTH - 1) / TILE_WIDTH;
    const int tiles_down = (params.channels + TILE_HEIGHT - 1) / TILE_HEIGHT;
    const int first_output = blockIdx.x % tiles_across * TILE_WIDTH;
    const int first_channel = blockIdx.x / tiles_across % tiles_down * TILE_HEIGHT;
    const int matrix = blockIdx.x / tiles_across / tiles_down;
    const int slab_start = matrix / params.volume * params.rows_per_slab;

    float sums[4][4] = {};
    for (int first_row = slab_start; first_row < min(slab_start + params.rows_per_slab, params.rows); first_row += GROUP) {
        const int pairs = list_pairs(tiles, sources, first_row, matrix % params.volume, params);
        // These rows are summed from zero, which keeps each chain of additions short.
        float part[4][4] = {};
        for (int first_pair = 0; first_pair < pairs; first_pair += TILE_DEPTH) {
            load_pairs(tiles, features, grad + first_row * params.outputs, first_pair, pairs, first_channel,
                       first_output, params);
            multiply_tiles(tiles, params.channels - first_channel, part);
        }
#pragma unroll
        for (int at = 0; at < 16; at++) sums[at / 4][at % 4] += part[at / 4][at % 4];
    }

#pragma unroll
    for (int at = 0; at < 16; at++) {
        const int channel = first_channel + corner_row() + at / 4, output = first_output + corner_column() + at % 4;
        if (channel >= params.channels || output >= params.outputs) continue;
        results[(matrix * params.channels + channel) * params.outputs + output] = sums[at / 4][at % 4];
    }
}
