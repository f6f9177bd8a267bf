// The forward product, as an implicit GEMM. One block computes GROUP rows and TILE channels of the result, and each warp
// 32 of those rows. A row without a source multiplies zeros, and a column of the table without any is skipped.

// The input channels of one step.
constexpr int DEPTH = 32;

struct ConvolveTiles {
    Half features[GROUP][DEPTH + SKEW];
    Half weights[DEPTH][TILE + SKEW];
};

template <bool IS_BRAIN>
DEVICE void convolve_tile(Staging<ConvolveTiles>& staging, const int* sources, const Half* features, const Half* weights,
                          float* results, const float* bias, const Params& params) {
    const int tiles_across = (params.outputs + TILE - 1) / TILE;
    const int first_row = blockIdx.x / tiles_across * GROUP;
    const int first_output = blockIdx.x % tiles_across * TILE;
    const int own_row = first_row + threadIdx.x;
    const int warp_row = threadIdx.x / WARP_SIZE * WARP_SIZE;

    // The steps run through the channels of each column of the table in turn. Each thread copies the features of its row.
    int column = -1, first_channel = params.channels, source = -1;
    const auto fetch = [&](ConvolveTiles& tiles) {
        first_channel += DEPTH;
        while (first_channel >= params.channels) {
            if (++column == params.volume) return false;
            source = own_row < params.rows ? sources[own_row * params.volume + column] : -1;
            if (__syncthreads_or(source >= 0)) first_channel = 0;
        }
#pragma unroll
        for (int depth = 0; depth < DEPTH; depth += 8) {
            const bool is_real = source >= 0 && first_channel + depth < params.channels;
            const int start = is_real ? source * params.channels + first_channel + depth : 0;
            copy_eight(&tiles.features[threadIdx.x][depth], features + start, is_real);
        }

        const int offset = params.is_mirrored ? params.volume - 1 - column : column;
#pragma unroll
        for (int step = 0; step < DEPTH * TILE; step += 8 * GROUP) {
            const int depth = (step + 8 * threadIdx.x) / TILE, across = 8 * threadIdx.x % TILE;
            const int channel = first_channel + depth, output = first_output + across;
            const bool is_real = channel < params.channels && output < params.outputs;
            const int start = is_real ? (offset * params.channels + channel) * params.outputs + output : 0;
            copy_eight(&tiles.weights[depth][across], weights + start, is_real);
        }
        return true;
    };

    Sums sums[2][TILE / SIDE] = {};
    run_pipeline(staging, fetch, [&](const ConvolveTiles& tiles) {
#pragma unroll
        for (int depth = 0; depth < DEPTH; depth += SIDE) {
            const Factor upper = load_left<IS_BRAIN>(&tiles.features[warp_row][depth], DEPTH + SKEW);
            const Factor lower = load_left<IS_BRAIN>(&tiles.features[warp_row + SIDE][depth], DEPTH + SKEW);
#pragma unroll
            for (int across = 0; across < TILE / SIDE; across++) {
                if (first_output + across * SIDE >= params.outputs) continue;
                const Factor right = load_right<IS_BRAIN>(&tiles.weights[depth][across * SIDE], TILE + SKEW);
                multiply_add<IS_BRAIN>(sums[0][across], upper, right);
                multiply_add<IS_BRAIN>(sums[1][across], lower, right);
            }
        }
    });

#pragma unroll
    for (int fragment = 0; fragment < 2 * TILE / SIDE; fragment++) {
        const int down = fragment % 2, across = fragment / 2;
        write_sums(staging, sums[down][across], [&](int row, int output, float sum) {
            row += first_row + warp_row + down * SIDE;
            output += first_output + across * SIDE;
            if (row >= params.rows || output >= params.outputs) return;
            results[row * params.outputs + output] = sum + (bias ? bias[output] : 0.0f);
        });
    }
}

KERNEL(GROUP) convolve_halves(const int* __restrict__ sources, const Half* __restrict__ features,
                              const Half* __restrict__ weights, float* __restrict__ results,
                              const float* __restrict__ bias, const Params params) {
    __shared__ Staging<ConvolveTiles> staging;
    if (params.is_brain) convolve_tile<true>(staging, sources, features, weights, results, bias, params);
    else convolve_tile<false>(staging, sources, features, weights, results, bias, params);
}
