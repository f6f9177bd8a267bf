// The exclusive prefix sum or prefix product along each row, or the gradient of that, with one thread for each row.

@group(0) @binding(0) var<storage, read> values: array<f32>;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read_write> results: array<f32>;

@compute @workgroup_size(GROUP_SIZE)
fn run_rows(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let row = group_index(group) * GROUP_SIZE + lane;
    if row >= u32(params.count) {
        return;
    }
    let start = i32(row) * params.width;
    let multiplies = params.multiplies != 0;

    var product = 1.0;
    var sum = CompensatedSum();
    for (var at = start; at < start + params.width; at++) {
        results[at] = select(sum.total, product, multiplies);
        product *= values[at];
        sum = add_compensated(sum, values[at]);
    }
    if params.is_backward == 0 {
        return;
    }

    // The gradient is a scan from the end of the row. `later` is the gradient of the running result just after `at`.
    // For a product it is multiplied by the prefix before `at`, so no division is needed, and zeros are safe.
    var later = 0.0;
    for (var at = start + params.width - 1; at >= start; at--) {
        results[at] = select(later, results[at] * later, multiplies);
        later = grad[at] + select(later, values[at] * later, multiplies);
    }
}
