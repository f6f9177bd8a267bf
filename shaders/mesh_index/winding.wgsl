// Sums the solid angles around one point in each thread. It visits the nodes from left to right, and so needs no stack.
// Node 0 means that the walk is over.

@group(0) @binding(4) var<storage, read_write> states: array<vec4<u32>>;
@group(0) @binding(5) var<storage, read_write> numbers: array<f32>;
@group(0) @binding(6) var<storage, read> points: array<f32>;
@group(0) @binding(7) var<storage, read> dipoles: array<array<f32, DIPOLE_LEN>>;

// Whether a node has faces, and is too near to be summed as one cluster.
fn must_open(node: Node, query: array<f32, 3>) -> bool {
    return node.least_index != NONE && is_far(box_of(node), query)[0] == 0.0;
}

@compute @workgroup_size(GROUP_SIZE)
fn sum_solid_angles(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = group_index(group) * GROUP_SIZE + lane;
    if thread >= u32(params.count) {
        return;
    }
    let query = array(points[3u * thread], points[3u * thread + 1u], points[3u * thread + 2u]);

    // Start at the root, or resume the walk of an earlier launch.
    var node = 1u;
    var sum = 0.0;
    if params.first_step > 0 {
        node = states[1u + thread].x;
        sum = numbers[thread];
    }

    let tree = tree_of(thread);
    for (var step = 0; node != 0u && step < params.steps; step++) {
        var is_open = must_open(nodes[tree.first_node + node], query);
        while is_open && node < tree.leaves {
            node = 2u * node;
            is_open = must_open(nodes[tree.first_node + node], query);
        }

        let reached = nodes[tree.first_node + node];
        if is_open {
            let places = places_of(tree, node);
            for (var place = places.x; place < places.y; place++) {
                sum += face_angle(corners_of(items[place].index), query)[0];
            }
        } else if reached.least_index != NONE {
            sum += cluster_angle(dipoles[tree.first_node + node], box_of(reached), query)[0];
        }

        // Climb while the node is a right child, and cross to the sibling. That leads to the root only at the end.
        let next = (node + 1u) >> firstTrailingBit(node + 1u);
        node = select(next, 0u, next == 1u);
    }

    // Save the walk, and tell the host if it is unfinished.
    states[1u + thread].x = node;
    if node != 0u {
        states[0].x = u32(params.first_step + params.steps);
    }
    numbers[thread] = sum;
}
