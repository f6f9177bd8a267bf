// The forward product of a sparse convolution. One block computes GROUP rows and TILE_WIDTH channels of the result.

// Gathers TILE_DEPTH input channels of TILE_HEIGHT pairs into the left tile, padded with zeros.
DEVICE void load_features(Tiles& tiles, const float* features, int first_pair, int pairs, int first_channel,
                          const Params& params) {
#pragma unroll
    for (int step = 0; step < TILE_HEIGHT * TILE_DEPTH; step += GROUP) {
        const int pair = (step + threadIdx.x) / TILE_DEPTH, depth = threadIdx.x % TILE_DEPTH;
        const bool is_real = first_pair + pair < pairs && first_channel + depth < params.channels;
        tiles.left[depth][pair] =
            is_real ? features[tiles.pair_sources[first_pair + pair] * params.channels + first_channel + depth] : 0.0f;
    }
}

// Loads a part of one offset's weight matrix into the right tile. Neighbouring threads read neighbouring weights, so
// the loads coalesce whether or not the matrix is transposed.
DEVICE void load_weights(Tiles& tiles, const float* weights, int column, int first_channel, int first_output,
                         const Params& params) {
    const int offset = params.is_mirrored ? params.volume - 1 - column : column;
    const float* matrix = weights + offset * params.channels * params.outputs;
#pragma unroll
    for (int step = 0; step < TILE_DEPTH * TILE_WIDTH; step += GROUP) {
        const unsigned at = step + threadIdx.x;
        const int depth = params.is_transposed ? at % TILE_DEPTH : at / TILE_WIDTH;
        const int across = params.is_transposed ? at / TILE_DEPTH : at % TILE_WIDTH;
        const int channel = first_channel + depth, output = first_output + across;
        const int within = params.is_transposed ? output * params.channels + channel : channel * params.outputs + output;
        tiles.right[depth][across] = channel < params.channels && output < params.outputs ? matrix[within] : 0.0f;
    }
}

KERNEL(GROUP) convolve(const int* __restrict__ sources, const float* __restrict__ features,
                       const float* __restrict__ weights, float* __restrict__ results, const float* __restrict__ bias,
                       const Params params) {
    __shared__ Tiles tiles;
    __shared__ float totals[GROUP * TILE_WIDTH];
    const int tiles_across = (params.outputs + TILE_WIDTH - 1) / TILE_WIDTH;
    const int first_row = blockIdx.x / tiles_across * GROUP;
    const int first_output = blockIdx.x % tiles_across * TILE_WIDTH;
    for (int at = threadIdx.x; at < GROUP * TILE_WIDTH; at += GROUP) totals[at] = 0.0f;

    // Each column of the table is one kernel offset, with a weight matrix of its own.
    for (int column = 0; column < params.volume; column++) {
        const int pairs = list_pairs(tiles, sources, first_row, column, params);
        for (int first_pair = 0; first_pair < pairs; first_pair += TILE_HEIGHT) {
            float sums[4][4] = {};
            for (int first_channel = 0; first_channel < params.channels; first_channel += TILE_DEPTH) {
                load_features(tiles, features, first_pair, pairs, first_channel, params);
                load_weights(tiles, weights, column, first_channel, first_output, params);
                multiply_tiles(tiles, pairs - first_pair, sums);
            }

            // Scatter the products of each pair to the totals of its result row.
#pragma unroll
            for (int at = 0; at < 16; at++) {
                const int pair = first_pair + corner_row() + at / 4;
                if (pair < pairs) totals[tiles.pair_rows[pair] * TILE_WIDTH + corner_column() + at % 4] += sums[at / 4][at % 4];
            }
        }
    }

    __syncthreads();
    for (int at = threadIdx.x; at < GROUP * TILE_WIDTH; at += GROUP) {
        const int row = first_row + at / TILE_WIDTH, output = first_output + at % TILE_WIDTH;
        if (row >= params.rows || output >= params.outputs) continue;
        results[row * params.outputs + output] = totals[at] + (params.has_bias ? bias[output] : 0.0f);
    }
}
