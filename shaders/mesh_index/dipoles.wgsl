// Fits the dipoles of the nodes at one height, with one thread per node. The leaves are at height 0.

@group(0) @binding(4) var<storage, read_write> dipoles: array<array<f32, DIPOLE_LEN>>;

@compute @workgroup_size(GROUP_SIZE)
fn fit_dipoles(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = group_index(group) * GROUP_SIZE + lane;
    if thread >= u32(params.count) {
        return;
    }
    let tree = element_of_node(thread);
    let node = thread - tree.first_node;
    if node == 0u || firstLeadingBit(tree.leaves) - firstLeadingBit(node) != u32(params.height) {
        return;
    }

    let box = box_of(nodes[thread]);
    var sum = array<f32, DIPOLE_LEN>();
    if node >= tree.leaves {
        let places = places_of(tree, node);
        for (var place = places.x; place < places.y; place++) {
            sum = plus_face(sum, box, corners_of(items[place].index));
        }
    } else {
        for (var side = 0u; side < 2u; side++) {
            let child = tree.first_node + 2u * node + side;
            if nodes[child].least_index != NONE {
                sum = plus_part(sum, box, dipoles[child], box_of(nodes[child]));
            }
        }
    }
    dipoles[thread] = sum;
}
