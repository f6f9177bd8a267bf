// Turns sorted rows into groups of equal rows, with one thread per sorted row. `heads_so_far` counts the rows up to
// and including each one that start a group, so it is the row's group index plus 1.

@group(0) @binding(0) var<storage, read> rows: array<i32>;
@group(0) @binding(1) var<storage, read> order: array<i32>;
@group(0) @binding(2) var<storage, read> heads_so_far: array<i32>;
@group(0) @binding(3) var<storage, read_write> distinct: array<i32>;
@group(0) @binding(4) var<storage, read_write> inverse: array<i32>;
@group(0) @binding(5) var<storage, read_write> spans: array<i32>;

@compute @workgroup_size(GROUP_SIZE)
fn collect_groups(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let place = i32(group_index(group) * GROUP_SIZE + lane);
    if place >= params.len {
        return;
    }

    let row = order[place];
    let own = heads_so_far[place] - 1;
    inverse[row] = own;

    // The last row of a group writes where the group ends.
    if place + 1 == params.len || heads_so_far[place + 1] != own + 1 {
        spans[2 * own + 1] = place + 1;
    }

    // The first row of a group writes where the group starts, and the group's values.
    if place == 0 || heads_so_far[place - 1] == own {
        spans[2 * own] = place;
        for (var column = 0; column < params.width; column++) {
            distinct[own * params.width + column] = rows[row * params.width + column];
        }
    }
}
