// The trees of a batch of meshes, which every kernel of the mesh index reads.
#include "spatial/tree.cuh"

// `verts` is followed by the corners of the faces, from `first_corner` on.
#define TREE_ARGUMENTS                                                                                      \
    const Element *__restrict__ elements, const Item *__restrict__ items, const Node *__restrict__ nodes, \
        const float *__restrict__ verts

using Dipole = Floats<DIPOLE_LEN>;

// What a thread saves of its walk between launches. Only rays use more than the node.
struct alignas(16) State {
    unsigned node, trail;
    float far;
    unsigned best_face;
};

// The tree that a thread's query is put to.
DEVICE Element tree_of(const Element* elements, unsigned thread, const Params& params) {
    return elements[(params.first + thread) / params.queries_per_element];
}

// The first of a leaf's places among all items. That of the next leaf is the place after its last.
DEVICE unsigned first_place_of(Element tree, unsigned leaf) {
    return tree.first_item + min((leaf - tree.leaves) * LEAF, tree.items);
}

DEVICE Point corner_of(const float* verts, unsigned face, unsigned corner, const Params& params) {
    return corner_at(verts, reinterpret_cast<const unsigned*>(verts) + params.first_corner, face, corner);
}

// The next three functions give values the form in which generated functions take them.
DEVICE Floats<6> box_of(const Node& node) {
    return {{node.low.x, node.low.y, node.low.z, node.high.x, node.high.y, node.high.z}};
}

DEVICE Floats<9> flatten(Point a, Point b, Point c) { return {{a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z}}; }

DEVICE Floats<9> corners_of(const float* verts, unsigned face, const Params& params) {
    return flatten(corner_of(verts, face, 0, params), corner_of(verts, face, 1, params),
                   corner_of(verts, face, 2, params));
}
