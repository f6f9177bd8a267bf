// How many keys of each block have each digit, digit by digit.
@group(0) @binding(1) var<storage, read_write> counts: array<u32>;

var<workgroup> histogram: array<atomic<u32>, DIGITS>;

@compute @workgroup_size(GROUP_SIZE)
fn count_digits(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let block = i32(group_index(group));
    if block >= params.blocks {
        return;
    }
    atomicStore(&histogram[lane], 0u);
    workgroupBarrier();
    let end = min((block + 1) * BLOCK_LEN, params.len);
    for (var at = block * BLOCK_LEN + i32(lane); at < end; at += DIGITS) {
        atomicAdd(&histogram[digit_of(keys[at])], 1u);
    }
    workgroupBarrier();
    counts[i32(lane) * params.blocks + block] = atomicLoad(&histogram[lane]);
}
