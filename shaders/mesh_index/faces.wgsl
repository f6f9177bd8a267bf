// The trees of a batch of meshes, which every kernel of the mesh index reads.

@group(0) @binding(0) var<storage, read> elements: array<Element>;
@group(0) @binding(1) var<storage, read> items: array<Item>;
@group(0) @binding(2) var<storage, read> nodes: array<Node>;
// The bits of the vertices and, from `first_corner` on, the corners of the faces.
@group(0) @binding(3) var<storage, read> mesh: array<u32>;

// The tree that a thread's query is put to.
fn tree_of(thread: u32) -> Element {
    return elements[(u32(params.first) + thread) / u32(params.queries_per_element)];
}

// The first of a leaf's places among all items, and the place after its last.
fn places_of(tree: Element, leaf: u32) -> vec2<u32> {
    let start = (leaf - tree.leaves) * LEAF;
    return tree.first_item + min(vec2(start, start + LEAF), vec2(tree.items));
}

// The next three functions give values the form in which generated functions take them.
fn box_of(node: Node) -> array<f32, 6> {
    return array(node.low.x, node.low.y, node.low.z, node.high.x, node.high.y, node.high.z);
}

fn flatten(a: vec3<f32>, b: vec3<f32>, c: vec3<f32>) -> array<f32, 9> {
    return array(a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z);
}

fn corners_of(face: u32) -> array<f32, 9> {
    return flatten(corner_at(face, 0u), corner_at(face, 1u), corner_at(face, 2u));
}
