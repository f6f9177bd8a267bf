// The layout of the trees, and the order of their items. Each batch element has a complete binary tree, stored as
// a heap: nodes are numbered from 1, and node n has the children 2n and 2n + 1.

constexpr unsigned NONE = ~0u;

struct Point {
    float x, y, z;
};

// Where one batch element's items and nodes are. Its number of leaves is a power of two.
struct alignas(16) Element {
    unsigned first_item, items, first_node, leaves;
};

// A point's first three coordinates or the centre of a face, and its packed row.
struct alignas(16) Item {
    Point position;
    unsigned index;
};

// The box around a subtree's items, and the least of their indices. That is NONE if there are no items.
struct alignas(16) Node {
    Point low;
    unsigned least_index;
    Point high;
};

// A key has the bits of a distance above an index, so keys compare by distance and then by index.
using Key = unsigned long long;

DEVICE Key make_key(unsigned high, unsigned low) { return Key(high) << 32 | low; }

DEVICE Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
DEVICE Point least(Point a, Point b) { return {fminf(a.x, b.x), fminf(a.y, b.y), fminf(a.z, b.z)}; }
DEVICE Point greatest(Point a, Point b) { return {fmaxf(a.x, b.x), fmaxf(a.y, b.y), fmaxf(a.z, b.z)}; }

// The distance along each axis between the box from `low` to `high` and a node's box.
DEVICE Point gap_to_box(Point low, Point high, const Node& node) {
    return greatest(greatest(node.low - high, low - node.high), {0.0f, 0.0f, 0.0f});
}

DEVICE float squared_length(Point gap) { return gap.x * gap.x + gap.y * gap.y + gap.z * gap.z; }

// A point's first three coordinates, with zeros for those that it lacks.
DEVICE Point point_at(const float* coordinates, unsigned row, int dims) {
    const float* point = coordinates + row * dims;
    return {point[0], dims > 1 ? point[1] : 0.0f, dims > 2 ? point[2] : 0.0f};
}

DEVICE Point corner_at(const float* verts, const unsigned* corners, unsigned face, unsigned corner) {
    return point_at(verts, corners[3 * face + corner], 3);
}

// Finds by binary search the last element whose field `start` is at most `place`.
template <unsigned Element::*start>
DEVICE int element_at(const Element* elements, int count, unsigned place) {
    int low = 0, high = count;
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        if (elements[middle].*start <= place) low = middle;
        else high = middle;
    }
    return low;
}

// Ranks the highest bit in which two floats differ by its significance, allowing for the exponent. A difference
// in sign outranks all others, and equal floats give 0.
DEVICE unsigned differing_bit(unsigned ours, unsigned theirs) {
    const unsigned difference = ours ^ theirs;
    const unsigned exponent = max(max(ours << 1, theirs << 1) >> 24, 1u);
    return difference == 0 ? 0 : difference >> 31 ? 512 : exponent + min(31 - __clz(difference), 23);
}

// Compares items in Z-order, without making Morton codes: the axis whose coordinates differ in the most
// significant bit decides. Items at the same position go by index.
DEVICE bool comes_before(const Item& a, const Item& b) {
    const float a_axes[] = {a.position.x, a.position.y, a.position.z};
    const float b_axes[] = {b.position.x, b.position.y, b.position.z};
    unsigned highest = 0;
    bool is_before = a.index < b.index;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        const unsigned ours = __float_as_uint(a_axes[axis]), theirs = __float_as_uint(b_axes[axis]);
        const unsigned bit = differing_bit(ours, theirs);
        // Negative numbers come first, and their bits run backward.
        if (bit > highest) is_before = (ours < theirs) != bool((ours | theirs) >> 31);
        highest = max(highest, bit);
    }
    return is_before;
}
