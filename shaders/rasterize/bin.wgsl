// Bins items into tiles. Phase 0 counts each tile's items, and phase 1 fills the lists that
// `reserve_lists` laid out.

const CELL = TILE;

// For each tile, its number of items and its cursor in `entries`.
@group(0) @binding(4) var<storage, read_write> lists: array<atomic<u32>>;
@group(0) @binding(5) var<storage, read_write> entries: array<i32>;

// Counts an item in the tile `cell`, or in phase 1 appends it to that tile's list.
fn visit(index: i32, item: Item, cell: vec2<i32>) {
    let tiles = tiles_per_image();
    let tile = (item.image * tiles.y + cell.y) * tiles.x + cell.x;
    let place = atomicAdd(&lists[2 * tile + params.phase], 1u);
    if params.phase == 1 && place < NO_LIST {
        entries[place] = index;
    }
}

@compute @workgroup_size(GROUP_SIZE)
fn bin_small(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    walk_small(group_index(group) * GROUP_SIZE + lane);
}

@compute @workgroup_size(GROUP_SIZE)
fn bin_queued(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    walk_queued(i32(group.x), i32(lane));
}
