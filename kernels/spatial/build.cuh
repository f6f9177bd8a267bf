// Builds the trees: merge-sorts each batch element's items into Z-order, and then fits a box around every node.

#define BUILD_ARGUMENTS                                                            \
    const float *__restrict__ coordinates, const unsigned *__restrict__ corners, \
        const Element *__restrict__ elements, const Item *__restrict__ source

DEVICE Element element_of_node(const Element* elements, unsigned node, const Params& params) {
    return elements[element_at<&Element::first_node>(elements, params.elements, node)];
}

// The item at a place. The first pass makes it, and later ones read what the pass before has sorted.
DEVICE Item item_at(const float* coordinates, const unsigned* corners, const Item* source, unsigned place,
                    const Params& params) {
    if (params.run > 1) return source[place];
    if (!params.has_faces) return {point_at(coordinates, place, params.dims), place};
    Point center = {0.0f, 0.0f, 0.0f};
    for (int corner = 0; corner < 3; corner++) {
        const Point point = corner_at(coordinates, corners, place, corner);
        center = {center.x + point.x / 3.0f, center.y + point.y / 3.0f, center.z + point.z / 3.0f};
    }
    return {center, place};
}

// Merges `ways` sorted runs of `run` items at a time, with one thread for each item. An item's new place is the number
// of items that come before it in those runs.
KERNEL(64) rank_items(BUILD_ARGUMENTS, Item* __restrict__ sorted, const Params params) {
    const unsigned own = thread_index();
    if (own >= unsigned(params.count)) return;
    const Element element = elements[element_at<&Element::first_item>(elements, params.elements, own)];
    const unsigned run = params.run, merged = run * params.ways;
    const unsigned start = own - (own - element.first_item) % merged;
    const unsigned end = min(start + merged, element.first_item + element.items);

    const Item item = item_at(coordinates, corners, source, own, params);
    unsigned place = start;
    for (unsigned first = start; first < end; first += run) {
        unsigned low = first, high = min(first + run, end);
        while (low < high) {
            const unsigned middle = (low + high) / 2;
            const bool is_earlier = middle != own && comes_before(item_at(coordinates, corners, source, middle, params), item);
            if (is_earlier) low = middle + 1;
            else high = middle;
        }
        place += low - first;
    }
    sorted[place] = item;
}

// Merges pairs of sorted runs of `run` items. Each thread writes one leaf of the result, and an element has twice
// as many nodes as leaves.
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

// Fits boxes, with one thread per node. Each level from `lowest` to `highest` is fitted directly to the level below
// `lowest`, or to the items if there is none.
KERNEL(64) fit_boxes(BUILD_ARGUMENTS, Node* nodes, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const Element element = element_of_node(elements, thread, params);
    const unsigned node = thread - element.first_node;
    const unsigned height = __clz(node) - __clz(element.leaves);
    if (node == 0 || height < unsigned(params.lowest) || height > unsigned(params.highest)) return;

    // Start from an empty box, whose corners are the greatest floats.
    constexpr float FAR = 0x1.fffffep127f;
    Node box = {{FAR, FAR, FAR}, NONE, {-FAR, -FAR, -FAR}};
    if (params.lowest > 0) {
        const unsigned levels = height + 1 - params.lowest;
        for (unsigned below = node << levels; below < (node + 1) << levels; below++) {
            box = enclose(box, nodes[element.first_node + below]);
        }
    } else {
        const unsigned start = ((node << height) - element.leaves) * LEAF;
        for (unsigned place = start; place < min(start + (LEAF << height), element.items); place++) {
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
