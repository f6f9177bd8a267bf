// Builds the trees: merge-sorts each batch element's items into Z-order, and then fits a box around every node.

@group(0) @binding(1) var<storage, read> corners: array<u32>;
@group(0) @binding(2) var<storage, read> elements: array<Element>;
@group(0) @binding(3) var<storage, read> source: array<Item>;
// The sorting kernels write `sorted`, and `fit_boxes` writes `nodes` through the same binding.
@group(0) @binding(4) var<storage, read_write> sorted: array<Item>;
@group(0) @binding(4) var<storage, read_write> nodes: array<Node>;

fn corner_at(face: u32, corner: u32) -> vec3<f32> {
    return point_at(corners[3u * face + corner]);
}

// The item at a place. The first pass makes it, and later ones read what the pass before has sorted.
fn item_at(place: u32) -> Item {
    if params.run > 1 {
        return source[place];
    }
    if params.has_faces != 0 {
        return Item(corner_at(place, 0u) / 3.0 + corner_at(place, 1u) / 3.0 + corner_at(place, 2u) / 3.0, place);
    }
    return Item(point_at(place), place);
}

// Merges `ways` sorted runs of `run` items at a time, with one thread for each item. An item's new place is the number
// of items that come before it in those runs.
@compute @workgroup_size(GROUP_SIZE)
fn rank_items(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let own = group_index(group) * GROUP_SIZE + lane;
    if own >= u32(params.count) {
        return;
    }
    let element = elements[element_of_item(own)];
    let run = u32(params.run);
    let merged = run * u32(params.ways);
    let start = own - (own - element.first_item) % merged;
    let end = min(start + merged, element.first_item + element.items);

    let item = item_at(own);
    var place = start;
    for (var first = start; first < end; first += run) {
        var low = first;
        var high = min(first + run, end);
        while low < high {
            let middle = (low + high) / 2u;
            if middle != own && comes_before(item_at(middle), item) {
                low = middle + 1u;
            } else {
                high = middle;
            }
        }
        place += low - first;
    }
    sorted[place] = item;
}

// Merges pairs of sorted runs of `run` items. Each thread writes one leaf of the result, and an element has twice
// as many nodes as leaves.
@compute @workgroup_size(GROUP_SIZE)
fn merge_runs(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = group_index(group) * GROUP_SIZE + lane;
    if thread >= u32(params.count) {
        return;
    }
    let element = element_of_node(2u * thread);
    let offset = (thread - element.first_node / 2u) * LEAF;
    if offset >= element.items {
        return;
    }
    let first = i32(element.first_item + offset);
    let start = first - i32(offset) % (2 * params.run);
    let last = i32(element.first_item + element.items);
    let middle = min(start + params.run, last);
    merge_part(start, middle, min(middle + params.run, last), first, i32(LEAF));
}

// The box around two boxes.
fn enclose(a: Node, b: Node) -> Node {
    return Node(min(a.low, b.low), min(a.least_index, b.least_index), max(a.high, b.high));
}

// Fits boxes, with one thread per node. Each level from `lowest` to `highest` is fitted directly to the level below
// `lowest`, or to the items if there is none.
@compute @workgroup_size(GROUP_SIZE)
fn fit_boxes(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = group_index(group) * GROUP_SIZE + lane;
    if thread >= u32(params.count) {
        return;
    }
    let element = element_of_node(thread);
    let node = thread - element.first_node;
    let height = firstLeadingBit(element.leaves) - firstLeadingBit(node);
    if node == 0u || height < u32(params.lowest) || height > u32(params.highest) {
        return;
    }

    // Start from an empty box, whose corners are the greatest floats.
    var box = Node(vec3(0x1.fffffep127f), NONE, vec3(-0x1.fffffep127f));
    if params.lowest > 0 {
        let levels = height + 1u - u32(params.lowest);
        for (var below = node << levels; below < (node + 1u) << levels; below++) {
            box = enclose(box, nodes[element.first_node + below]);
        }
    } else {
        let start = ((node << height) - element.leaves) * LEAF;
        for (var place = start; place < min(start + (LEAF << height), element.items); place++) {
            let item = source[element.first_item + place];
            box = enclose(box, Node(item.position, item.index, item.position));
            // This loop runs only for faces.
            for (var corner = 0u; corner < 3u * u32(params.has_faces); corner++) {
                let point = corner_at(item.index, corner);
                box = enclose(box, Node(point, item.index, point));
            }
        }
    }
    nodes[thread] = box;
}
