// Casts one ray in each thread, depth first and into the nearer child first.
//
// In place of a stack, the bit trail `trail` marks each level whose farther child is still to be visited. Node 0 means
// that the walk is over.

@group(0) @binding(4) var<storage, read_write> states: array<vec4<u32>>;
@group(0) @binding(5) var<storage, read_write> hit_faces: array<u32>;
@group(0) @binding(6) var<storage, read> origins: array<f32>;
@group(0) @binding(7) var<storage, read> directions: array<f32>;

// The distance to a box that the ray misses, which is the greatest float.
const MISS = 0x1.fffffep127f;

// A ray whose direction is scaled to a largest component of 1, and its distances with it.
struct Ray {
    origin: vec3<f32>,
    near: f32,
    direction: vec3<f32>,
    // The axis along which it runs fastest.
    fastest: u32,
    inverse: vec3<f32>,
}

fn largest_magnitude(v: vec3<f32>) -> f32 {
    return max(max(abs(v.x), abs(v.y)), abs(v.z));
}

// Rotates the axes so that the ray's fastest comes last.
fn fastest_last(ray: Ray, v: vec3<f32>) -> vec3<f32> {
    return select(select(v, vec3(v.z, v.x, v.y), ray.fastest == 1u), vec3(v.y, v.z, v.x), ray.fastest == 0u);
}

// The distance at which the ray enters a node's padded box.
fn entry_of(ray: Ray, node: Node) -> f32 {
    if node.least_index == NONE {
        return MISS;
    }
    let magnitude = max(largest_magnitude(node.low), largest_magnitude(node.high)) + largest_magnitude(ray.origin);
    let padding = params.box_padding * magnitude;
    let to_low = (node.low - ray.origin - padding) * ray.inverse;
    let to_high = (node.high - ray.origin + padding) * ray.inverse;
    let entries = min(to_low, to_high);
    let exits = max(to_low, to_high);
    let entry = max(max(entries.x, entries.y), max(entries.z, ray.near));
    return select(MISS, entry, entry <= min(min(exits.x, exits.y), exits.z));
}

// The distance at which the ray hits a face.
fn distance_to_hit(ray: Ray, face: u32) -> f32 {
    let a = fastest_last(ray, corner_at(face, 0u) - ray.origin);
    let b = fastest_last(ray, corner_at(face, 1u) - ray.origin);
    let c = fastest_last(ray, corner_at(face, 2u) - ray.origin);
    let direction = fastest_last(ray, ray.direction);
    let hit = hit_and_z(flatten(a, b, c), array(direction.x / direction.z, direction.y / direction.z));
    let along = hit[1] / direction.z;
    return select(MISS, along, hit[0] != 0.0 && along >= ray.near);
}

@compute @workgroup_size(GROUP_SIZE)
fn cast_rays(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = group_index(group) * GROUP_SIZE + lane;
    if thread >= u32(params.count) {
        return;
    }
    let at = 3u * thread;
    let direction = vec3(directions[at], directions[at + 1u], directions[at + 2u]);
    let speed = largest_magnitude(direction);
    if speed == 0.0 {
        hit_faces[thread] = NONE;
        return;
    }

    let longest = params.max_distance / max(speed, 1.0);
    var ray: Ray;
    ray.origin = vec3(origins[at], origins[at + 1u], origins[at + 2u]);
    ray.near = min(params.near, longest) * speed;
    ray.direction = direction / speed;
    ray.fastest = select(select(2u, 1u, abs(direction.y) == speed), 0u, abs(direction.x) == speed);
    ray.inverse = 1.0 / select(ray.direction, vec3(params.least_slope), abs(ray.direction) < vec3(params.least_slope));

    // Start at the root, or resume the walk of an earlier launch. `far` is the distance of the best hit so far.
    var node = 1u;
    var trail = 0u;
    var far = min(params.far, longest) * speed;
    var best_face = NONE;
    if params.first_step > 0 {
        let state = states[1u + thread];
        node = state.x;
        trail = state.y;
        far = bitcast<f32>(state.z);
        best_face = state.w;
    }

    let tree = tree_of(thread);
    for (var step = 0; node != 0u && step < params.steps; step++) {
        // Threads descend together, and then test their leaves together.
        var is_wanted = entry_of(ray, nodes[tree.first_node + node]) <= far;
        while is_wanted && node < tree.leaves {
            let left = entry_of(ray, nodes[tree.first_node + 2u * node]);
            let right = entry_of(ray, nodes[tree.first_node + 2u * node + 1u]);
            is_wanted = min(left, right) <= far;
            trail = 2u * trail + u32(max(left, right) <= far);
            node = 2u * node + u32(right < left);
        }

        if is_wanted {
            let places = places_of(tree, node);
            for (var place = places.x; place < places.y; place++) {
                let face = items[place].index;
                let along = distance_to_hit(ray, face);
                if along < far || (along == far && face < best_face) {
                    far = along;
                    best_face = face;
                }
            }
        }

        // Climb to the deepest level that the trail marks, and cross to the sibling there.
        let is_over = trail == 0u || (params.takes_any != 0 && best_face != NONE);
        let levels = firstTrailingBit(trail | 0x80000000u);
        node = select((node >> levels) ^ 1u, 0u, is_over);
        trail = (trail >> levels) ^ 1u;
    }

    // Save the walk, and tell the host if it is unfinished.
    states[1u + thread] = vec4(node, trail, bitcast<u32>(far), best_face);
    if node != 0u {
        states[0].x = u32(params.first_step + params.steps);
    }
    hit_faces[thread] = best_face;
}
