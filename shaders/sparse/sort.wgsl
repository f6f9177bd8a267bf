// Sorts the indices of rows by those rows, and equal rows by index.

const LEAF = 8;

@group(0) @binding(0) var<storage, read> rows: array<i32>;
@group(0) @binding(1) var<storage, read> order: array<i32>;
@group(0) @binding(2) var<storage, read_write> results: array<i32>;

fn is_less(a: i32, b: i32) -> bool {
    var column = 0;
    while column + 1 < params.width && rows[a * params.width + column] == rows[b * params.width + column] {
        column++;
    }
    return rows[a * params.width + column] < rows[b * params.width + column];
}

// One thread per leaf.
@compute @workgroup_size(GROUP_SIZE)
fn sort_few(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let start = i32(group_index(group) * GROUP_SIZE + lane) * LEAF;
    for (var row = start; row < min(start + LEAF, params.len); row++) {
        var place = row;
        for (; place > start && is_less(row, results[place - 1]); place--) {
            results[place] = results[place - 1];
        }
        results[place] = row;
    }
}

// Merges pairs of sorted runs. A thread finds where its leaf starts in both, and merges that far.
@compute @workgroup_size(GROUP_SIZE)
fn merge_orders(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let first = i32(group_index(group) * GROUP_SIZE + lane) * LEAF;
    if first >= params.len {
        return;
    }
    let done = first % (2 * params.run);
    let start = first - done;
    let middle = min(start + params.run, params.len);
    let end = min(middle + params.run, params.len);

    var low = max(done - (end - middle), 0);
    var high = min(done, middle - start);
    while low < high {
        let taken = (low + high) / 2;
        if is_less(order[middle + done - taken - 1], order[start + taken]) {
            high = taken;
        } else {
            low = taken + 1;
        }
    }
    var left = start + low;
    var right = middle + done - low;
    for (var place = first; place < min(first + LEAF, end); place++) {
        let takes_left = right == end || (left < middle && !is_less(order[right], order[left]));
        results[place] = order[select(right, left, takes_left)];
        left += i32(takes_left);
        right += i32(!takes_left);
    }
}

// 1 at each sorted row that differs from the one before.
@compute @workgroup_size(GROUP_SIZE)
fn mark_heads(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let place = i32(group_index(group) * GROUP_SIZE + lane);
    if place < params.len {
        results[place] = i32(place == 0 || is_less(order[place - 1], order[place]));
    }
}
