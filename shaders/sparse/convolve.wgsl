// The forward product of a sparse convolution. One workgroup computes GROUP rows and TILE_WIDTH channels of the
// result.
//
// Each thread keeps the totals of one row, and collects its pair's products from the threads that made
// them. The CUDA twin keeps all totals in shared memory, which WebGPU's 16 KiB would not hold.

// The row pitch of `products`, padded to avoid bank conflicts between the threads that store one pair.
const PRODUCT_PITCH = TILE_HEIGHT + 1;

@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(4) var<storage, read> bias: array<f32>;

// The product of two tiles. The entry at `row * PRODUCT_PITCH + pair` holds the pair's outputs from `4 * row` on.
var<workgroup> products: array<vec4<f32>, TILE_WIDTH / 4 * PRODUCT_PITCH>;

// Gathers TILE_DEPTH input channels of TILE_HEIGHT pairs into the left tile, padded with zeros.
fn load_features(first_pair: i32, pairs: i32, first_channel: i32, lane: i32) {
    for (var at = lane; at < TILE_HEIGHT * TILE_DEPTH; at += GROUP) {
        let pair = at / TILE_DEPTH;
        let depth = at % TILE_DEPTH;
        var value = 0.0;
        if first_pair + pair < pairs && first_channel + depth < params.channels {
            value = features[pair_sources[first_pair + pair] * params.channels + first_channel + depth];
        }
        left[depth * LEFT_PITCH + pair] = value;
    }
}

// Loads a part of one offset's weight matrix into the right tile. Neighbouring threads read neighbouring weights, so
// the loads coalesce whether or not the matrix is transposed.
fn load_weights(column: i32, first_channel: i32, first_output: i32, lane: i32) {
    let offset = select(column, params.volume - 1 - column, params.is_mirrored != 0);
    let is_transposed = params.is_transposed != 0;
    for (var at = lane; at < TILE_DEPTH * TILE_WIDTH; at += GROUP) {
        let depth = select(at / TILE_WIDTH, at % TILE_DEPTH, is_transposed);
        let across = select(at % TILE_WIDTH, at / TILE_DEPTH, is_transposed);
        let channel = first_channel + depth;
        let output = first_output + across;
        var value = 0.0;
        if channel < params.channels && output < params.outputs {
            let within = select(channel * params.outputs + output, output * params.channels + channel, is_transposed);
            value = weights[offset * params.channels * params.outputs + within];
        }
        right[depth * RIGHT_PITCH + across] = value;
    }
}

// Reads sixteen consecutive outputs of one pair, of which the first four are in `products[at]`.
fn products_from(at: i32) -> mat4x4<f32> {
    return mat4x4(products[at], products[at + PRODUCT_PITCH], products[at + 2 * PRODUCT_PITCH], products[at + 3 * PRODUCT_PITCH]);
}

// Adds the bias to up to sixteen totals, and writes them to one row of the result.
fn store_totals(row: i32, first_output: i32, totals: mat4x4<f32>) {
    for (var at = 0; at < min(16, params.outputs - first_output); at++) {
        let output = first_output + at;
        results[row * params.outputs + output] = totals[at / 4][at % 4] + select(0.0, bias[output], params.has_bias != 0);
    }
}

@compute @workgroup_size(GROUP_SIZE)
fn convolve(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) index: u32) {
    let lane = i32(index);
    let tiles_across = (params.outputs + TILE_WIDTH - 1) / TILE_WIDTH;
    let first_row = i32(group_index(group)) / tiles_across * GROUP;
    let first_output = i32(group_index(group)) % tiles_across * TILE_WIDTH;
    if first_row >= params.rows {
        return;
    }

    // The first and the last sixteen of the TILE_WIDTH outputs of this thread's row.
    var low_totals = mat4x4<f32>();
    var high_totals = mat4x4<f32>();
    let corner = corner_of(lane);

    // Each column of the table is one kernel offset, with a weight matrix of its own.
    for (var column = 0; column < params.volume; column++) {
        let pairs = list_pairs(first_row, column, lane);
        for (var first_pair = 0; first_pair < pairs; first_pair += TILE_HEIGHT) {
            var sums = array<vec4<f32>, 4>();
            for (var first_channel = 0; first_channel < params.channels; first_channel += TILE_DEPTH) {
                load_features(first_pair, pairs, first_channel, lane);
                load_weights(column, first_channel, first_output, lane);
                multiply_tiles(lane, pairs - first_pair, &sums);
            }

            // Publish this thread's patch of products, and then collect those of its own row's pair.
            let start = corner.y / 4 * PRODUCT_PITCH + corner.x;
            products[start] = sums[0];
            products[start + 1] = sums[1];
            products[start + 2] = sums[2];
            products[start + 3] = sums[3];
            workgroupBarrier();
            let own = own_pair - first_pair;
            if own >= 0 && own < TILE_HEIGHT {
                low_totals += products_from(own);
                high_totals += products_from(own + 4 * PRODUCT_PITCH);
            }
        }
    }

    if first_row + lane < params.rows {
        store_totals(first_row + lane, first_output, low_totals);
        store_totals(first_row + lane, first_output + 16, high_totals);
    }
}
