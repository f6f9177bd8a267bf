// Reduces parts of rows, with one workgroup for each part. Each thread takes every GROUP-th term, and the threads'
// totals are then combined in a tree. The order is fixed, so the result has the same bits on every run.

@group(0) @binding(0) var<storage, read> terms: array<f32>;
@group(0) @binding(1) var<storage, read_write> results: array<f32>;

var<workgroup> totals: array<f32, GROUP>;

fn combine(total: f32, term: f32) -> f32 {
    if params.takes_greatest != 0 {
        return select(total, term, total < term);
    }
    return total + term;
}

@compute @workgroup_size(GROUP_SIZE)
fn reduce_rows(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let part = group_index(group);
    if part >= u32(params.count) / GROUP {
        return;
    }
    let row_start = part / u32(params.parts) * u32(params.len);
    let first = part % u32(params.parts) * PART_LEN;

    var total = 0.0;
    for (var at = first + lane; at < min(first + PART_LEN, u32(params.len)); at += GROUP) {
        total = combine(total, terms[row_start + at]);
    }
    totals[lane] = total;
    for (var stride = GROUP / 2u; stride > 0u; stride /= 2u) {
        workgroupBarrier();
        if lane < stride {
            totals[lane] = combine(totals[lane], totals[lane + stride]);
        }
    }
    if lane == 0u {
        results[part] = totals[0] * params.scale;
    }
}
