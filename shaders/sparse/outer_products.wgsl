// The gradient of a sparse convolution's weights: a sum of outer products of input rows and result gradients. One
// workgroup computes one tile of one offset's matrix, over one slab of rows. The slabs are summed afterwards.

@group(0) @binding(2) var<storage, read> grad: array<f32>;

// Gathers the features of TILE_DEPTH pairs into the left tile and their gradients into the right, padded with zeros.
fn load_pairs(first_row: i32, first_pair: i32, pairs: i32, first_channel: i32, first_output: i32, lane: i32) {
    for (var at = lane; at < TILE_DEPTH * TILE_HEIGHT; at += GROUP) {
        let pair = first_pair + at / TILE_HEIGHT;
        let channel = first_channel + at % TILE_HEIGHT;
        var value = 0.0;
        if pair < pairs && channel < params.channels {
            value = features[pair_sources[pair] * params.channels + channel];
        }
        left[at / TILE_HEIGHT * LEFT_PITCH + at % TILE_HEIGHT] = value;
    }
    for (var at = lane; at < TILE_DEPTH * TILE_WIDTH; at += GROUP) {
        let pair = first_pair + at / TILE_WIDTH;
        let output = first_output + at % TILE_WIDTH;
        var value = 0.0;
        if pair < pairs && output < params.outputs {
            value = grad[(first_row + pair_rows[pair]) * params.outputs + output];
        }
        right[at / TILE_WIDTH * RIGHT_PITCH + at % TILE_WIDTH] = value;
    }
}

@compute @workgroup_size(GROUP_SIZE)
fn outer_products(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) index: u32) {
    let lane = i32(index);
    let tile = i32(group_index(group));
    let tiles_across = (params.outputs + TILE_WIDTH - 1) / TILE_WIDTH;
    let tiles_down = (params.channels + TILE_HEIGHT - 1) / TILE_HEIGHT;
    let first_output = tile % tiles_across * TILE_WIDTH;
    let first_channel = tile / tiles_across % tiles_down * TILE_HEIGHT;
    let matrix = tile / tiles_across / tiles_down;
    let slab_start = matrix / params.volume * params.rows_per_slab;
    if slab_start >= params.rows {
        return;
    }

    var sums = array<vec4<f32>, 4>();
    for (var first_row = slab_start; first_row < min(slab_start + params.rows_per_slab, params.rows); first_row += GROUP) {
        let pairs = list_pairs(first_row, matrix % params.volume, lane);
        // These rows are summed from zero, which keeps each chain of additions short.
        var part = array(vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0));
        for (var first_pair = 0; first_pair < pairs; first_pair += TILE_DEPTH) {
            load_pairs(first_row, first_pair, pairs, first_channel, first_output, lane);
            multiply_tiles(lane, params.channels - first_channel, &part);
        }
        sums = array(sums[0] + part[0], sums[1] + part[1], sums[2] + part[2], sums[3] + part[3]);
    }

    let corner = vec2(first_channel, first_output) + corner_of(lane);
    for (var down = 0; down < min(4, params.channels - corner.x); down++) {
        for (var across = 0; across < min(4, params.outputs - corner.y); across++) {
            results[(matrix * params.channels + corner.x + down) * params.outputs + corner.y + across] = sums[down][across];
        }
    }
}
