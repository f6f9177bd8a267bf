// The tree search, with one thread per query and the queries in Z-order. Each thread walks the targets' tree
// depth first, into the nearer child first.
//
// In place of a stack, the bit trail `trail` marks each level whose farther child is still to be visited. A walk
// that runs out of steps saves its node and its trail for the next launch. Node 0 means that the walk is over.

DEVICE float distance_to_face(Point point, const float* verts, const unsigned* corners, unsigned face,
                              const Params& params) {
    const Point a = corner_at(verts, corners, face, 0);
    const Point b = corner_at(verts, corners, face, 1);
    const Point c = corner_at(verts, corners, face, 2);
    return face_distance({{point.x, point.y, point.z, a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z}}, params)[0];
}

DEVICE float norm(Point gap, const Params& params) {
    return params.manhattan ? fabsf(gap.x) + fabsf(gap.y) + fabsf(gap.z) : squared_length(gap);
}

// The distance from a query to a target, of which at most one is a face.
DEVICE float distance_between(Item query, Item item, const float* verts, const unsigned* corners,
                              const Params& params) {
    if (!params.query_faces && !params.target_faces) return norm(query.position - item.position, params);
    const Point point = params.query_faces ? item.position : query.position;
    return distance_to_face(point, verts, corners, params.query_faces ? query.index : item.index, params);
}

// A lower bound on the keys of the items in a node, for a query within the box from `low` to `high`.
DEVICE Key box_key(Point low, Point high, const Node node, const Params& params) {
    return node.least_index == NONE ? ~Key(0)
                                    : key_of(norm(gap_to_box(low, high, node), params), node.least_index, params);
}

// `verts` is followed by the corners of the faces, from `first_corner` on.
KERNEL(64) walk_tree(SEARCH_ARGUMENTS, const Item* __restrict__ queries, const Item* __restrict__ targets,
                     const Node* __restrict__ all_nodes, const float* __restrict__ verts, const Params params) {
    __shared__ Key short_lists[MAX_SHORT_LIST * GROUP];
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const Item query = queries[params.first + thread];
    if (!has_results(query.index, params)) return;

    // Start at the root, or resume the walk of an earlier launch.
    unsigned node = 1, trail = 0;
    Best best = no_best(scratch, short_lists, params);
    if (params.first_step > 0) {
        node = unsigned(scratch[1 + thread]);
        trail = scratch[1 + thread] >> 32;
        if (node == 0) return;
        read_best(best, query.index, indices, distances, params);
    }
    const int element = element_at<&Element::first_item>(elements, params.elements, params.first + thread);
    const Element tree = targets_of(elements, element, params);
    const unsigned* corners = reinterpret_cast<const unsigned*>(verts) + params.first_corner;
    const Node* nodes = all_nodes + tree.first_node;

    // The box around the query, which for a point is that point.
    Point low = query.position, high = query.position;
    for (int corner = 0; corner < 3 * params.query_faces; corner++) {
        low = least(low, corner_at(verts, corners, query.index, corner));
        high = greatest(high, corner_at(verts, corners, query.index, corner));
    }

    for (int step = 0; node != 0 && step < params.steps; step++) {
        // Threads descend together, and then scan their leaves together.
        bool is_wanted = box_key(low, high, nodes[node], params) < best.worst;
        while (is_wanted && node < tree.leaves) {
            const Key left = box_key(low, high, nodes[2 * node], params);
            const Key right = box_key(low, high, nodes[2 * node + 1], params);
            is_wanted = min(left, right) < best.worst;
            trail = 2 * trail + (max(left, right) < best.worst);
            bool goes_right = right < left;
            // Boxes overlap where the Z-order curve jumps. A query inside both children enters first the one into
            // which it would be sorted.
            if (trail & 1 && (left | right) >> 32 == 0 && !params.is_ball) {
                const unsigned first_leaf = ((2 * node + 1) << (__clz(node) - __clz(tree.leaves) - 1)) - tree.leaves;
                goes_right = comes_before(targets[tree.first_item + first_leaf * LEAF], {query.position, 0});
            }
            node = 2 * node + goes_right;
        }

        if (is_wanted) {
            const unsigned start = (node - tree.leaves) * LEAF;
#pragma unroll 1
            for (unsigned place = start; place < min(start + LEAF, tree.items); place++) {
                const Item item = targets[tree.first_item + place];
                offer(best, key_of(distance_between(query, item, verts, corners, params), item.index, params), params);
            }
        }

        // Climb to the deepest level that the trail marks, and cross to the sibling there.
        const int levels = __ffs(trail | 0x80000000u) - 1;
        node = trail == 0 ? 0 : (node >> levels) ^ 1;
        trail = (trail >> levels) ^ 1;
    }

    // Save the walk, and tell the host if it is unfinished.
    scratch[1 + thread] = make_key(trail, node);
    if (node != 0) scratch[0] = params.first_step + params.steps;
    write_best(best, query.index, indices, distances, params);
}
