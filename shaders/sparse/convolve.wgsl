// One workgroup per GROUP rows and TILE_WIDTH outputs of the result.

@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(4) var<storage, read> bias: array<f32>;

var<workgroup> totals: array<f32, GROUP * TILE_WIDTH>;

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

// Neighbouring threads read neighbouring weights, whichever way the matrix is stored.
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

@compute @workgroup_size(GROUP_SIZE)
fn convolve(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) index: u32) {
    let lane = i32(index);
    let tiles_across = (params.outputs + TILE_WIDTH - 1) / TILE_WIDTH;
    let first_row = i32(group_index(group)) / tiles_across * GROUP;
    let first_output = i32(group_index(group)) % tiles_across * TILE_WIDTH;
    if first_row >= params.rows {
        return;
    }
    for (var at = lane; at < GROUP * TILE_WIDTH; at += GROUP) {
        totals[at] = 0.0;
    }
    let corner = corner_of(lane);
    for (var column = 0; column < params.volume; column++) {
        let pairs = list_pairs(first_row, column, lane);
        for (var first_pair = 0; first_pair < pairs; first_pair += TILE_HEIGHT) {
            var sums = array<vec4<f32>, 4>();
            for (var first_channel = 0; first_channel < params.channels; first_channel += TILE_DEPTH) {
                load_features(first_pair, pairs, first_channel, lane);
                load_weights(column, first_channel, first_output, lane);
                multiply_tiles(lane, pairs - first_pair, &sums);
            }
            for (var down = 0; down < min(4, pairs - first_pair - corner.x); down++) {
                let start = pair_rows[first_pair + corner.x + down] * TILE_WIDTH + corner.y;
                for (var across = 0; across < 4; across++) {
                    totals[start + across] += sums[down][across];
                }
            }
        }
    }
    workgroupBarrier();
    for (var at = lane; at < GROUP * TILE_WIDTH; at += GROUP) {
        let row = first_row + at / TILE_WIDTH;
        let output = first_output + at % TILE_WIDTH;
        if row < params.rows && output < params.outputs {
            results[row * params.outputs + output] = totals[at] + select(0.0, bias[output], params.has_bias != 0);
        }
    }
}
