// A stable bottom-up merge sort of the indices of rows. Rows are compared lexicographically, and never move.

@group(0) @binding(0) var<storage, read> rows: array<i32>;
@group(0) @binding(1) var<storage, read> source: array<i32>;
@group(0) @binding(2) var<storage, read_write> sorted: array<i32>;

// Whether row `a` is strictly less than row `b`.
fn comes_before(a: i32, b: i32) -> bool {
    var column = 0;
    while column + 1 < params.width && rows[a * params.width + column] == rows[b * params.width + column] {
        column++;
    }
    return rows[a * params.width + column] < rows[b * params.width + column];
}

// The first pass: each thread sorts one leaf of LEAF consecutive rows by insertion sort.
@compute @workgroup_size(GROUP_SIZE)
fn sort_few(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let start = i32(group_index(group) * GROUP_SIZE + lane) * LEAF;
    for (var row = start; row < min(start + LEAF, params.len); row++) {
        var place = row;
        for (; place > start && comes_before(row, sorted[place - 1]); place--) {
            sorted[place] = sorted[place - 1];
        }
        sorted[place] = row;
    }
}

// Merges pairs of sorted runs of `params.run` indices. Each thread writes LEAF indices of the result.
@compute @workgroup_size(GROUP_SIZE)
fn merge_orders(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let first = i32(group_index(group) * GROUP_SIZE + lane) * LEAF;
    if first >= params.len {
        return;
    }
    let start = first - first % (2 * params.run);
    let middle = min(start + params.run, params.len);
    merge_part(start, middle, min(middle + params.run, params.len), first, LEAF);
}

// Writes 1 for each sorted row that starts a group of equal rows, and 0 for the others. `source` is the sorted
// order.
@compute @workgroup_size(GROUP_SIZE)
fn mark_heads(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let place = i32(group_index(group) * GROUP_SIZE + lane);
    if place < params.len {
        sorted[place] = i32(place == 0 || comes_before(source[place - 1], source[place]));
    }
}
