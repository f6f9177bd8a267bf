// A deferred check of an array, with one thread for each word. See src/device/deferred.rs.

@group(0) @binding(0) var<storage, read> words: array<u32>;
@group(0) @binding(1) var<storage, read_write> alarm: atomic<u32>;

@compute @workgroup_size(GROUP_SIZE)
fn raise_alarm(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let index = group_index(group) * GROUP_SIZE + lane;
    if index < u32(params.count) && (words[index] & u32(params.mask)) >= u32(params.limit) {
        atomicMax(&alarm, u32(params.code));
    }
}
