// Sums the solid angles around one point in each thread. It visits the nodes from left to right, and so needs no stack.
// Node 0 means that the walk is over.

// Whether a node has faces, and is too near to be summed as one cluster.
DEVICE bool must_open(const Node node, const Floats<3>& query, const Params& params) {
    return node.least_index != NONE && is_far(box_of(node), query, params)[0] == 0.0f;
}

KERNEL(64) sum_solid_angles(TREE_ARGUMENTS, State* states, float* numbers, const Floats<3>* __restrict__ points,
                            const Dipole* __restrict__ dipoles, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const Floats<3> query = points[thread];

    // Start at the root, or resume the walk of an earlier launch.
    unsigned node = 1;
    float sum = 0.0f;
    if (params.first_step > 0) {
        node = states[1 + thread].node;
        sum = numbers[thread];
    }

    const Element tree = tree_of(elements, thread, params);
    for (int step = 0; node != 0 && step < params.steps; step++) {
        bool is_open = must_open(nodes[tree.first_node + node], query, params);
        while (is_open && node < tree.leaves) {
            node = 2 * node;
            is_open = must_open(nodes[tree.first_node + node], query, params);
        }

        const Node reached = nodes[tree.first_node + node];
        if (is_open) {
#pragma unroll 1
            for (unsigned place = first_place_of(tree, node); place < first_place_of(tree, node + 1); place++) {
                sum += face_angle(corners_of(verts, items[place].index, params), query, params)[0];
            }
        } else if (reached.least_index != NONE) {
            sum += cluster_angle(dipoles[tree.first_node + node], box_of(reached), query, params)[0];
        }

        // Climb while the node is a right child, and cross to the sibling. That leads to the root only at the end.
        const unsigned next = (node + 1) >> (__ffs(node + 1) - 1);
        node = next == 1 ? 0 : next;
    }

    // Save the walk, and tell the host if it is unfinished.
    states[1 + thread].node = node;
    if (node != 0) states[0].node = params.first_step + params.steps;
    numbers[thread] = sum;
}
