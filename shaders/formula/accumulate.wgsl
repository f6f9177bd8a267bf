// Lets threads sum among themselves before one of them adds to memory. Neighbouring elements mostly
// add to the same row (pixels of one face, points of one camera), so this spares most atomics.

var<workgroup> run_rows: array<i32, GROUP_SIZE>;
var<workgroup> run_values: array<vec4<f32>, GROUP_SIZE>;

// A segmented reduction over the workgroup. Of each run of neighbouring threads with the same `row`, the first gets
// the run's sum. The others, and those with a negative row, get zero. Every thread must call it.
fn sum_run(lane: u32, row: i32, value: vec4<f32>) -> vec4<f32> {
    workgroupBarrier();
    run_rows[lane] = row;
    run_values[lane] = value;
    workgroupBarrier();

    if row < 0 || (lane > 0u && run_rows[lane - 1u] == row) {
        return vec4(0.0);
    }

    var sum = value;
    for (var next = lane + 1u; next < GROUP_SIZE && run_rows[next] == row; next++) {
        sum += run_values[next];
    }
    return sum;
}

// The number of tiers that this thread empties: 2 for one element in 65,536, at least 1 for one element in 64, and
// otherwise 0. See add_in_tiers.wgsl.
var<private> tiers_to_empty: i32;

// Sets `tiers_to_empty` from a multiplicative hash of the element's index.
fn draw_lot(element: u32) {
    let mixed = (element + 1u) * 0x9e3779b9u;
    let lot = (mixed ^ (mixed >> 15u)) * 0x85ebca6bu;
    tiers_to_empty = i32(lot < (1u << 26u)) + i32(lot < (1u << 16u));
}
