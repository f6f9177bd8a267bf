// The tree search, with one thread per query and the queries in Z-order. Each thread walks the targets' tree
// depth first, into the nearer child first.
//
// In place of a stack, the bit trail `trail` marks each level whose farther child is still to be visited. A walk
// that runs out of steps saves its node and its trail for the next launch. Node 0 means that the walk is over.

@group(0) @binding(4) var<storage, read> queries: array<Item>;
@group(0) @binding(5) var<storage, read> targets: array<Item>;
@group(0) @binding(6) var<storage, read> nodes: array<Node>;
// The bits of the vertices and, from `first_corner` on, the corners of the faces.
@group(0) @binding(7) var<storage, read> mesh: array<u32>;

fn distance_to_face(point: vec3<f32>, face: u32) -> f32 {
    let a = corner_at(face, 0u);
    let b = corner_at(face, 1u);
    let c = corner_at(face, 2u);
    return face_distance(array(point.x, point.y, point.z, a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z))[0];
}

fn norm(gap: vec3<f32>) -> f32 {
    return select(squared_length(gap), abs(gap.x) + abs(gap.y) + abs(gap.z), params.manhattan != 0);
}

// The distance from a query to a target, of which at most one is a face.
fn distance_between(query: Item, item: Item) -> f32 {
    if params.query_faces != 0 || params.target_faces != 0 {
        let is_face = params.query_faces != 0;
        let point = select(query.position, item.position, is_face);
        return distance_to_face(point, select(item.index, query.index, is_face));
    }
    return norm(query.position - item.position);
}

// A lower bound on the keys of the items in a node, for a query within the box from `low` to `high`.
fn box_key(low: vec3<f32>, high: vec3<f32>, node: Node) -> vec2<u32> {
    let key = key_of(norm(gap_to_box(low, high, node)), node.least_index);
    return select(key, vec2(NONE), node.least_index == NONE);
}

@compute @workgroup_size(GROUP_SIZE)
fn walk_tree(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = group_index(group) * GROUP_SIZE + lane;
    if thread >= u32(params.count) {
        return;
    }
    let query = queries[u32(params.first) + thread];
    if !has_results(query.index) {
        return;
    }

    // Start at the root, or resume the walk of an earlier launch.
    var node = 1u;
    var trail = 0u;
    if params.first_step > 0 {
        node = scratch[1u + thread].x;
        trail = scratch[1u + thread].y;
        if node == 0u {
            return;
        }
        read_best(thread, query.index);
    }
    let tree = targets_of(element_of_item(u32(params.first) + thread));

    // The box around the query, which for a point is that point.
    var low = query.position;
    var high = query.position;
    for (var corner = 0u; corner < 3u * u32(params.query_faces); corner++) {
        low = min(low, corner_at(query.index, corner));
        high = max(high, corner_at(query.index, corner));
    }

    for (var step = 0; node != 0u && step < params.steps; step++) {
        // Threads descend together, and then scan their leaves together.
        var is_wanted = precedes(box_key(low, high, nodes[tree.first_node + node]), worst);
        while is_wanted && node < tree.leaves {
            let left = nodes[tree.first_node + 2u * node];
            let right = nodes[tree.first_node + 2u * node + 1u];
            let left_key = box_key(low, high, left);
            let right_key = box_key(low, high, right);
            let wants_left = precedes(left_key, worst);
            let wants_right = precedes(right_key, worst);
            var goes_right = precedes(right_key, left_key);
            // Boxes overlap where the Z-order curve jumps. A query inside both children enters first the one into
            // which it would be sorted.
            if wants_left && wants_right && (left_key.x | right_key.x) == 0u && params.is_ball == 0 {
                let levels_below = firstLeadingBit(tree.leaves) - firstLeadingBit(node) - 1u;
                let first_leaf = ((2u * node + 1u) << levels_below) - tree.leaves;
                goes_right = comes_before(targets[tree.first_item + first_leaf * LEAF], Item(query.position, 0u));
            }
            is_wanted = wants_left || wants_right;
            trail = 2u * trail + u32(wants_left && wants_right);
            node = 2u * node + u32(goes_right);
        }

        if is_wanted {
            let start = (node - tree.leaves) * LEAF;
            for (var place = start; place < min(start + LEAF, tree.items); place++) {
                let item = targets[tree.first_item + place];
                offer(thread, key_of(distance_between(query, item), item.index));
            }
        }

        // Climb to the deepest level that the trail marks, and cross to the sibling there.
        let levels = firstTrailingBit(trail | 0x80000000u);
        node = select((node >> levels) ^ 1u, 0u, trail == 0u);
        trail = (trail >> levels) ^ 1u;
    }

    // Save the walk, and tell the host if it is unfinished.
    scratch[1u + thread] = vec2(node, trail);
    if node != 0u {
        scratch[0].x = u32(params.first_step + params.steps);
    }
    write_best(thread, query.index);
}
