// Sorts each element's items into Z-order, and fits a box around every node.

#define BUILD_ARGUMENTS                                                            \
    const float *__restrict__ coordinates, const unsigned *__restrict__ corners, \
        const Element *__restrict__ elements, const Item *__restrict__ source

DEVICE Element element_of_node(const Element* elements, unsigned node, const Params& params) {
    return elements[element_at<&Element::first_node>(elements, params.elements, node)];
}

// One thread per leaf.
KERNEL(64) sort_leaves(BUILD_ARGUMENTS, Item* __restrict__ sorted, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const Element element = element_of_node(elements, 2 * thread, params);
    const unsigned start = element.first_item + (thread - element.first_node / 2) * LEAF;
    for (unsigned row = start; row < min(start + LEAF, element.first_item + element.items); row++) {
        Item item = {{0.0f, 0.0f, 0.0f}, row};
        if (!params.has_faces) item.position = point_at(coordinates, row, params.dims);
        for (int corner = 0; corner < 3 * params.has_faces; corner++) {
            const Point point = corner_at(coordinates, corners, row, corner), sum = item.position;
            item.position = {sum.x + point.x / 3.0f, sum.y + point.y / 3.0f, sum.z + point.z / 3.0f};
        }
        unsigned place = row;
        for (; place > start && comes_before(item, sorted[place - 1]); place--) sorted[place] = sorted[place - 1];
        sorted[place] = item;
    }
}

// Merges pairs of sorted runs, with one thread per leaf.
KERNEL(64) merge_runs(BUILD_ARGUMENTS, Item* __restrict__ sorted, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const Element element = element_of_node(elements, 2 * thread, params);
    const unsigned offset = (thread - element.first_node / 2) * LEAF;
    if (offset >= element.items) return;
    const unsigned run = params.run, first = element.first_item + offset, start = first - offset % (2 * run);
    const unsigned last = element.first_item + element.items, middle = min(start + run, last);
    merge_part(source, sorted, start, middle, min(middle + run, last), first, LEAF,
               [](const Item& a, const Item& b) { return comes_before(a, b); });
}

DEVICE Node enclose(const Node& a, const Node& b) {
    return {least(a.low, b.low), min(a.least_index, b.least_index), greatest(a.high, b.high)};
}

// One thread per node. It fits the leaves if `height` is 0, and otherwise the few levels up to `height`.
KERNEL(64) fit_boxes(BUILD_ARGUMENTS, Node* nodes, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const Element element = element_of_node(elements, thread, params);
    const unsigned node = thread - element.first_node, height = __clz(node) - __clz(element.leaves), top = params.height;
    if (node == 0 || height > top || height + LEVELS_PER_LAUNCH <= top) return;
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
            for (int corner = 0; corner < 3 * params.has_faces; corner++) {
                const Point point = corner_at(coordinates, corners, item.index, corner);
                box = enclose(box, {point, item.index, point});
            }
        }
    }
    nodes[thread] = box;
}
