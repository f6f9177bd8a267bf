// The gradient of the weights. One block computes TILE by TILE values of one offset's matrix over one slab of rows, and
// each warp a quarter of them. The slabs are summed afterwards.

// The rows of one step. Two threads copy each.
constexpr int STEP_ROWS = GROUP / 2;

struct OuterTiles {
    Half features[STEP_ROWS][TILE + SKEW];
    Half grad[STEP_ROWS][TILE + SKEW];
};

template <bool IS_BRAIN>
DEVICE void outer_tile(Staging<OuterTiles>& staging, const int* sources, const Half* features, const Half* grad,
                       float* results, const Params& params) {
    const int tiles_across = (params.outputs + TILE - 1) / TILE;
    const int tiles_down = (params.channels + TILE - 1) / TILE;
    const int first_output = blockIdx.x % tiles_across * TILE;
    const int first_channel = blockIdx.x / tiles_across % tiles_down * TILE;
    const int matrix = blockIdx.x / tiles_across / tiles_down;
    const int slab_start = matrix / params.volume * params.rows_per_slab;
    const int slab_end = min(slab_start + params.rows_per_slab, params.rows);

    // Steps in which no row has a source are skipped. In the others, such a row is zeros in both tiles.
    int first_row = slab_start - STEP_ROWS;
    const auto fetch = [&](OuterTiles& tiles) {
        const int depth = threadIdx.x / 2;
        int source;
        do {
            first_row += STEP_ROWS;
            if (first_row >= slab_end) return false;
            source = first_row + depth < slab_end ? sources[(first_row + depth) * params.volume + matrix % params.volume] : -1;
        } while (!__syncthreads_or(source >= 0));
#pragma unroll
        for (int step = 0; step < TILE; step += 16) {
            const int across = step + threadIdx.x % 2 * 8;
            const bool has_features = source >= 0 && first_channel + across < params.channels;
            const bool has_grad = source >= 0 && first_output + across < params.outputs;
            const int features_start = has_features ? source * params.channels + first_channel + across : 0;
            const int grad_start = has_grad ? (first_row + depth) * params.outputs + first_output + across : 0;
            copy_eight(&tiles.features[depth][across], features + features_start, has_features);
            copy_eight(&tiles.grad[depth][across], grad + grad_start, has_grad);
        }
        return true;
    };

    const int warp = threadIdx.x / WARP_SIZE;
    const int warp_channel = warp / 2 * 2 * SIDE, warp_output = warp % 2 * 2 * SIDE;
    Sums sums[2][2] = {};
    run_pipeline(staging, fetch, [&](const OuterTiles& tiles) {
        if (first_channel + warp_channel >= params.channels || first_output + warp_output >= params.outputs) return;
#pragma unroll
        for (int depth = 0; depth < STEP_ROWS; depth += SIDE) {
            Factor left[2], right[2];
#pragma unroll
            for (int half = 0; half < 2; half++) {
                left[half] = load_left_transposed<IS_BRAIN>(&tiles.features[depth][warp_channel + half * SIDE], TILE + SKEW);
                right[half] = load_right<IS_BRAIN>(&tiles.grad[depth][warp_output + half * SIDE], TILE + SKEW);
            }
#pragma unroll
            for (int at = 0; at < 4; at++) multiply_add_transposed<IS_BRAIN>(sums[at / 2][at % 2], left[at / 2], right[at % 2]);
        }
    });

#pragma unroll
    for (int at = 0; at < 4; at++) {
        write_sums(staging, sums[at / 2][at % 2], [&](int channel, int output, float sum) {
            channel += first_channel + warp_channel + at / 2 * SIDE;
            output += first_output + warp_output + at % 2 * SIDE;
            if (channel >= params.channels || output >= params.outputs) return;
            results[(matrix * params.channels + channel) * params.outputs + output] = sum;
        });
    }
}

KERNEL(GROUP) outer_products_of_halves(const int* __restrict__ sources, const Half* __restrict__ features,
                                       const Half* __restrict__ grad, float* __restrict__ results, const Params params) {
    __shared__ Staging<OuterTiles> staging;
    if (params.is_brain) outer_tile<true>(staging, sources, features, grad, results, params);
    else outer_tile<false>(staging, sources, features, grad, results, params);
}
