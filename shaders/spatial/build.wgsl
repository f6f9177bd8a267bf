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

// Makes the items, and sorts each leaf's by insertion. There is one thread per leaf, and an element has twice as
// many nodes as leaves.
@compute @workgroup_size(GROUP_SIZE)
fn sort_leaves(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = group_index(group) * GROUP_SIZE + lane;
    if thread >= u32(params.count) {
        return;
    }
    let element = element_of_node(2u * thread);
    let start = element.first_item + (thread - element.first_node / 2u) * LEAF;
    for (var row = start; row < min(start + LEAF, element.first_item + element.items); row++) {
        var item = Item(vec3(0.0), row);
        if params.has_faces != 0 {
            item.position = corner_at(row, 0u) / 3.0 + corner_at(row, 1u) / 3.0 + corner_at(row, 2u) / 3.0;
        } else {
            item.position = point_at(row);
        }
        var place = row;
        for (; place > start && comes_before(item, sorted[place - 1u]); place--) {
            sorted[place] = sorted[place - 1u];
        }
        sorted[place] = item;
    }
}

// Merges pairs of sorted runs of `run` items. Each thread writes one leaf of the result.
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

// Fits boxes, with one thread per node. If `height` is 0, it fits the leaves. Otherwise it fits the
// LEVELS_PER_LAUNCH levels up to `height`, each directly from the highest level of the launch before.
@compute @workgroup_size(GROUP_SIZE)
fn fit_boxes(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = group_index(group) * GROUP_SIZE + lane;
    if thread >= u32(params.count) {
        return;
    }
    let element = element_of_node(thread);
    let node = thread - element.first_node;
    let height = firstLeadingBit(element.leaves) - firstLeadingBit(node);
    if node == 0u || height > u32(params.height) || height + LEVELS_PER_LAUNCH <= u32(params.height) {
        return;
    }

    // Start from an empty box, whose corners are the greatest floats.
    var box = Node(vec3(0x1.fffffep127f), NONE, vec3(-0x1.fffffep127f));
    if height > 0u {
        let levels = height + LEVELS_PER_LAUNCH - u32(params.height);
        for (var below = node << levels; below < (node + 1u) << levels; below++) {
            box = enclose(box, nodes[element.first_node + below]);
        }
    } else {
        let start = (node - element.leaves) * LEAF;
        for (var place = start; place < min(start + LEAF, element.items); place++) {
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
