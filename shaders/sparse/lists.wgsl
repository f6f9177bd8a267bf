// Sums, means and maxima over lists of rows. src/sparse/lists/gpu.rs launches it, and its twin is
// kernels/sparse_lists.cu.

@group(0) @binding(0) var<storage, read> values: array<f32>;
@group(0) @binding(1) var<storage, read> sources: array<i32>;
@group(0) @binding(2) var<storage, read> factors: array<f32>;
@group(0) @binding(3) var<storage, read_write> results: array<i32>;
@group(0) @binding(4) var<storage, read> spans: array<i32>;

// Reduces one channel of one list in each thread. `factors` holds the weights, with a row for each column of the
// table. The result is the bits of a float or, with `finds_max`, the index of the row that has the maximum.
@compute @workgroup_size(GROUP_SIZE)
fn reduce_lists(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = i32(group_index(group) * GROUP_SIZE + lane);
    if thread >= params.count {
        return;
    }

    let channel = thread % params.channels;
    var start = thread / params.channels * params.volume;
    var end = start + params.volume;
    if params.has_spans != 0 {
        end = spans[start + 1];
        start = spans[start];
    }

    var sum = CompensatedSum();
    var terms = 0;
    var least = 0.0;
    var greatest = 0.0;
    var winner = -1;
    for (var place = start; place < end; place++) {
        var row = place;
        if params.has_sources != 0 {
            row = sources[place];
        }
        if row < 0 {
            continue;
        }
        var value = values[row * params.channels + channel];
        if params.has_weights != 0 {
            value *= factors[select(place - start, end - 1 - place, params.is_mirrored != 0) * params.channels + channel];
        }
        sum = add_compensated(sum, value);
        least = select(min(least, value), value, terms == 0);
        if terms == 0 || value > greatest || is_nan(value) {
            greatest = value;
            winner = row;
        }
        terms++;
    }

    var result = sum.total;
    if params.finds_mean != 0 && terms > 0 && is_finite(result) {
        // Clamps the mean to the range of its terms, so that rounding cannot move a centroid out of its voxel.
        result = clamp(result / f32(terms), least, greatest);
    }
    results[thread] = select(bitcast<i32>(result), winner, params.finds_max != 0);
}

// Partial sums for the gradient of channelwise weights, with one thread per run of ROWS_PER_PARTIAL rows, column of
// the table and channel. `factors` holds the gradient of the result, with a row for each row of the table.
@compute @workgroup_size(GROUP_SIZE)
fn sum_list_products(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = i32(group_index(group) * GROUP_SIZE + lane);
    if thread >= params.count {
        return;
    }

    let channel = thread % params.channels;
    let column = thread / params.channels % params.volume;
    let first = thread / params.channels / params.volume * ROWS_PER_PARTIAL;

    var total = 0.0;
    for (var row = first; row < min(first + ROWS_PER_PARTIAL, params.rows); row++) {
        let source = sources[row * params.volume + column];
        if source >= 0 {
            total += values[source * params.channels + channel] * factors[row * params.channels + channel];
        }
    }
    results[thread] = bitcast<i32>(total);
}
