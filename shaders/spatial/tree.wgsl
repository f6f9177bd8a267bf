// The layout of the trees, and the order of their items. Each batch element has a complete binary tree, stored as
// a heap: nodes are numbered from 1, and node n has the children 2n and 2n + 1.

const NONE = 0xffffffffu;

// Where one batch element's items and nodes are. Its number of leaves is a power of two.
struct Element {
    first_item: u32,
    items: u32,
    first_node: u32,
    leaves: u32,
}

// A point's first three coordinates or the centre of a face, and its packed row.
struct Item {
    position: vec3<f32>,
    index: u32,
}

// The box around a subtree's items, and the least of their indices. That is NONE if there are no items.
struct Node {
    low: vec3<f32>,
    least_index: u32,
    high: vec3<f32>,
}

// Compares keys by distance and then by index. A key's x is the bits of a distance, and its y is an index.
fn precedes(key: vec2<u32>, other: vec2<u32>) -> bool {
    return key.x < other.x || (key.x == other.x && key.y < other.y);
}

// The distance along each axis between the box from `low` to `high` and a node's box.
fn gap_to_box(low: vec3<f32>, high: vec3<f32>, node: Node) -> vec3<f32> {
    return max(max(node.low - high, low - node.high), vec3(0.0));
}

fn squared_length(gap: vec3<f32>) -> f32 {
    return gap.x * gap.x + gap.y * gap.y + gap.z * gap.z;
}

// Compares items in Z-order, without making Morton codes: the axis whose coordinates differ in the most
// significant bit decides. Items at the same position go by index.
fn comes_before(a: Item, b: Item) -> bool {
    let ours = bitcast<vec3<u32>>(a.position);
    let theirs = bitcast<vec3<u32>>(b.position);
    let difference = ours ^ theirs;

    // Rank each axis's highest differing bit by its significance, allowing for the exponent. A difference in sign
    // outranks all others.
    let exponent = max(max(ours << vec3(1u), theirs << vec3(1u)) >> vec3(24u), vec3(1u));
    var bit = exponent + min(firstLeadingBit(difference | vec3(1u)), vec3(23u));
    bit = select(bit, vec3(512u), difference >= vec3(0x80000000u));
    bit = select(bit, vec3(0u), difference == vec3(0u));

    let axis = select(select(0, 1, bit.y > bit.x), 2, bit.z > max(bit.x, bit.y));
    if difference[axis] == 0u {
        return a.index < b.index;
    }
    // Negative numbers come first, and their bits run backward.
    return (ours[axis] < theirs[axis]) != ((ours[axis] | theirs[axis]) >= 0x80000000u);
}
