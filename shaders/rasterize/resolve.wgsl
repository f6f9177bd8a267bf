// Turns the inverted keys of the atomic depth buffer into shape indices. An empty pixel gives -1.

@group(0) @binding(0) var<storage, read> keys: array<vec2<u32>>;
@group(0) @binding(1) var<storage, read_write> nearest: array<u32>;

@compute @workgroup_size(GROUP_SIZE)
fn resolve_depth(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let pixel = group_index(group) * GROUP_SIZE + lane;
    if pixel < u32(params.count) {
        nearest[u32(params.first_word) + pixel] = ~keys[pixel].x;
    }
}
