// Copies rows of `width` words between two arrays with different pitches.

@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> destination: array<u32>;

@compute @workgroup_size(GROUP_SIZE)
fn copy_block(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = group_index(group) * GROUP_SIZE + lane;
    if thread >= u32(params.count) {
        return;
    }
    let row = i32(thread) / params.width;
    let column = i32(thread) % params.width;
    destination[params.target_start + row * params.target_pitch + column] =
        source[params.source_start + row * params.source_pitch + column];
}
