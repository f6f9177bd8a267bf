// The brute-force search, in which one thread compares its query with every target, in any number of dimensions.
// A workgroup stages a tile of targets in its memory, a slice of their axes at a time, and each thread keeps a
// running distance to each of them.

// The number of targets in a tile, and of axes in a slice.
const TILE = 16u;
const SLICE = 32u;

@group(0) @binding(4) var<storage, read> queries: array<f32>;
@group(0) @binding(5) var<storage, read> targets: array<f32>;

var<workgroup> staged: array<array<f32, TILE>, SLICE>;

@compute @workgroup_size(GROUP_SIZE)
fn compare_all(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = group_index(group) * GROUP_SIZE + lane;
    let place = u32(params.first) / GROUP_SIZE + group_index(group);
    if group_index(group) * GROUP_SIZE >= u32(params.count) {
        return;
    }

    // A workgroup serves consecutive queries of one element, and stops if none of their results are bound.
    let element = place / u32(params.groups_per_element);
    let ours = elements[element];
    let theirs = targets_of(i32(element));
    let first_query = place % u32(params.groups_per_element) * GROUP_SIZE;
    let rows_before = i32(ours.first_item + first_query) - params.first_row;
    if first_query >= ours.items || rows_before >= params.rows || rows_before + i32(GROUP_SIZE) <= 0 {
        return;
    }

    // Spare threads repeat the last query, because all threads must reach the barriers.
    let row = ours.first_item + min(first_query + lane, ours.items - 1u);
    let dims = u32(params.dims);
    let is_real = first_query + lane < ours.items && has_results(row);
    if is_real && params.first_step > 0 {
        read_best(thread, row);
    }

    let end = min(theirs.items, u32(params.first_step + params.steps));
    for (var first = u32(params.first_step); first < end; first += TILE) {
        let len = min(TILE, end - first);
        var sums = array<f32, TILE>();
        for (var first_axis = 0u; first_axis < dims; first_axis += SLICE) {
            let axes = min(SLICE, dims - first_axis);
            workgroupBarrier();
            for (var at = lane; at < len * axes; at += GROUP_SIZE) {
                staged[at % axes][at / axes] =
                    targets[(theirs.first_item + first + at / axes) * dims + first_axis + at % axes];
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
    if is_real {
        write_best(thread, row);
    }
}
