// One thread per query compares it with every target, in any number of dimensions. A workgroup stages
// a tile of targets, a slice of their axes at a time, and each thread keeps a sum for each of them.

const TILE = 16u;
const SLICE = 32u;

@group(0) @binding(5) var<storage, read> queries: array<f32>;
@group(0) @binding(6) var<storage, read> targets: array<f32>;

var<workgroup> staged: array<array<f32, TILE>, SLICE>;

@compute @workgroup_size(GROUP_SIZE)
fn compare_all(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = group_index(group) * GROUP_SIZE + lane;
    let place = u32(params.first) / GROUP_SIZE + group_index(group);
    if group_index(group) * GROUP_SIZE >= u32(params.count) {
        return;
    }
    let element = place / u32(params.groups_per_element);
    let ours = query_elements[element];
    let theirs = target_elements[min(element, u32(params.target_elements) - 1u)];
    let first_query = place % u32(params.groups_per_element) * GROUP_SIZE;
    if first_query >= ours.items {
        return;
    }
    // Spare threads repeat the last query, since all must reach the barriers.
    let row = ours.first_item + min(first_query + lane, ours.items - 1u);
    let dims = u32(params.dims);

    for (var first = 0u; first < theirs.items; first += TILE) {
        let len = min(TILE, theirs.items - first);
        var sums = array<f32, TILE>();
        for (var first_axis = 0u; first_axis < dims; first_axis += SLICE) {
            let axes = min(SLICE, dims - first_axis);
            workgroupBarrier();
            for (var at = lane; at < len * axes; at += GROUP_SIZE) {
                staged[at % axes][at / axes] = targets[(theirs.first_item + first + at / axes) * dims + first_axis + at % axes];
            }
            workgroupBarrier();
            for (var axis = 0u; axis < axes; axis++) {
                let value = queries[row * dims + first_axis + axis];
                for (var at = 0u; at < TILE; at++) {
                    let gap = value - staged[axis][at];
                    sums[at] += select(gap * gap, abs(gap), params.manhattan != 0);
                }
            }
        }
        for (var at = 0u; at < len; at++) {
            offer(thread, key_of(sums[at], theirs.first_item + first + at));
        }
    }
    if first_query + lane < ours.items {
        write_best(thread, row);
    }
}
