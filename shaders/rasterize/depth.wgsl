// The atomic depth buffer, which keeps the nearest shape at each pixel. A key has the bits of the depth above
// those of the shape's index. It is inverted, so that the greatest wins and a zeroed buffer is empty.

const CELL = 1;

fn visit(index: i32, item: Item, pixel: vec2<i32>) {
    let depth = sharp_depth(item.shape.values, pixel_in_image(pixel))[0];
    if depth >= 0.0 {
        keep_greatest(place_of(item.image, pixel), ~bitcast<u32>(depth), ~u32(item.id));
    }
}

@compute @workgroup_size(GROUP_SIZE)
fn depth_small(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    walk_small(group_index(group) * GROUP_SIZE + lane);
}

@compute @workgroup_size(GROUP_SIZE)
fn depth_queued(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    walk_queued(i32(group.x), i32(lane));
}
