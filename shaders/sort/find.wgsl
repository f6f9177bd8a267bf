// A binary search with one thread per query and offset. It writes the index of the row `query + offset` among the
// sorted rows, or -1 if that row is absent.

@group(0) @binding(0) var<storage, read> sorted: array<i32>;
@group(0) @binding(1) var<storage, read> queries: array<i32>;
@group(0) @binding(2) var<storage, read> offsets: array<i32>;
@group(0) @binding(3) var<storage, read_write> table: array<i32>;

// Compares a row with `query + offset` lexicographically. Returns -1 if the row is less, 0 if equal and 1 if
// greater.
fn compare(row: i32, query: i32, offset: i32) -> i32 {
    for (var column = 0; column < params.width; column++) {
        let value = sorted[row * params.width + column];
        let wanted = queries[query * params.width + column] + offsets[offset * params.width + column];
        if value != wanted {
            return select(1, -1, value < wanted);
        }
    }
    return 0;
}

@compute @workgroup_size(GROUP_SIZE)
fn find_rows(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let thread = i32(group_index(group) * GROUP_SIZE + lane);
    if thread >= params.count {
        return;
    }

    var low = 0;
    var high = params.len;
    var found = -1;
    while low < high && found < 0 {
        let middle = (low + high) / 2;
        let side = compare(middle, thread / params.volume, thread % params.volume);
        found = select(-1, middle, side == 0);
        low = select(low, middle + 1, side < 0);
        high = select(high, middle, side > 0);
    }
    table[thread] = found;
}
