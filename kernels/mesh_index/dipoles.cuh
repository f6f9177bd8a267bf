// Fits the dipoles of the nodes at one height, with one thread per node. The leaves are at height 0.

KERNEL(64) fit_dipoles(TREE_ARGUMENTS, Dipole* dipoles, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const Element tree = elements[element_at<&Element::first_node>(elements, params.elements, thread)];
    const unsigned node = thread - tree.first_node;
    if (node == 0 || __clz(node) - __clz(tree.leaves) != params.height) return;

    const Floats<6> box = box_of(nodes[thread]);
    Dipole sum = {};
    if (node >= tree.leaves) {
#pragma unroll 1
        for (unsigned place = first_place_of(tree, node); place < first_place_of(tree, node + 1); place++) {
            sum = plus_face(sum, box, corners_of(verts, items[place].index, params), params);
        }
    } else {
        for (unsigned side = 0; side < 2; side++) {
            const unsigned child = tree.first_node + 2 * node + side;
            if (nodes[child].least_index != NONE) {
                sum = plus_part(sum, box, dipoles[child], box_of(nodes[child]), params);
            }
        }
    }
    dipoles[thread] = sum;
}
