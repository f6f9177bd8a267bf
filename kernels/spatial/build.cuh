// Builds the trees: merge-sorts each batch element's items into Z-order, and then fits a box around every node.

#define BUILD_ARGUMENTS                                                            \
    const float *__restrict__ coordinates, const unsigned *__restrict__ corners, \
        const Element *__restrict__ elements, const Item *__restrict__ source

DEVICE Element element_of_node(const Element* elements, unsigned node, const Params& params) {
    return elements[element_at<&Element::first_node>(elements, params.elements, node)];
}

// Makes the items, and sorts each leaf's by insertion. There is one thread per leaf, and an element has twice as
// many nodes as leaves.
KERNEL(64) sort_leaves(BUILD_ARGUMENTS, Item* __restrict__ sorted, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const Element element = element_of_node(elements, 2 * thread, params);
    const unsigned start = element.first_item + (thread - element.first_node / 2) * LEAF;
    for (unsigned row = start; row < min(start + LEAF, element.first_item + element.items); row++) {
        Item item = {{0.0f, 0.0f, 0.0f}, row};
        if (!params.has_faces) item.position = point_at(coordinates, row, params.dims);
        for (int corner = 0; corner < 3 * params.has_faces; corner++) {
            const Point point = corner_at(coordinates, corners, row, corner);
            const Point sum = item.position;
            item.position = {sum.x + point.x / 3.0f, sum.y + point.y / 3.0f, sum.z + point.z / 3.0f};
        }
        unsigned place = row;
        for (; place > start && comes_before(item, sorted[place - 1]); place--) sorted[place] = sorted[place - 1];
        sorted[place] = item;
    }
}

// Merges pairs of sorted runs of `run` items. Each thread writes one leaf of the result.
KERNEL(64) merge_runs(BUILD_ARGUMENTS, Item* __restrict__ sorted, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const Element element = element_of_node(elements, 2 * thread, params);
    const unsigned offset = (thread - element.first_node / 2) * LEAF;
    if (offset >= element.items) return;

    const unsigned run = params.run;
    const unsigned first = element.first_item + offset;
    const unsigned start = first - offset % (2 * run);
    const unsigned last = element.first_item + element.items;
    const unsigned middle = min(start + run, last);
    merge_part(source, sorted, start, middle, min(middle + run, last), first, LEAF,
               [](const Item& a, const Item& b) { return comes_before(a, b); });
}

// The box around two boxes.
DEVICE Node enclose(const Node& a, const Node& b) {
    return {least(a.low, b.low), min(a.least_index, b.least_index), greatest(a.high, b.high)};
}

// Fits boxes, with one thread per node. If `height` is 0, it fits the leaves. Otherwise it fits the
// LEVELS_PER_LAUNCH levels up to `height`, each directly from the highest level of the launch before.
KERNEL(64) fit_boxes(BUILD_ARGUMENTS, Node* nodes, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const Element element = element_of_node(elements, thread, params);
    const unsigned node = thread - element.first_node;
    const unsigned height = __clz(node) - __clz(element.leaves);
    const unsigned top = params.height;
    if (node == 0 || height > top || height + LEVELS_PER_LAUNCH <= top) return;

    // Start from an empty box, whose corners are the greatest floats.
    constexpr float FAR = 0x1.fffffep127f;
    Node box = {{FAR, FAR, FAR}, NONE, {-FAR, -FAR, -FAR}};
    if (height > 0) {
        const unsigned levels = height + LEVELS_PER_LAUNCH - top;
        for (unsigned below = node << levels; below < (node + 1) << levels; below++) {
            box = enclose(box, nodes[element.first_node + below]);
        }
    } else {
        const unsigned start = (node - element.leaves) * LEAF;
        for (unsigned place = start; place < min(start + LEAF, element.items); place++) {
            const Item item = source[element.first_item + place];
            box = enclose(box, {item.position, item.index, item.position});
            // This loop runs only for faces.
            for (int corner = 0; corner < 3 * params.has_faces; corner++) {
                const Point point = corner_at(coordinates, corners, item.index, corner);
                box = enclose(box, {point, item.index, point});
            }
        }
    }
    nodes[thread] = box;
}
