// Calls `visit(index, item, cell)` for each cell, CELL pixels square, in the bounds of each item.
// A small item is walked by one thread. The rest are queued: a workgroup walks a medium one, and
// SLICES workgroups share a large one.

// The most cells of a small item.
const SMALL = 32;
// A workgroup visits a square block of cells with this side at once.
const BLOCK = 8;

// The numbers of medium and of large items. Medium items follow from the front, and large ones from the back.
@group(0) @binding(3) var<storage, read_write> queue: array<atomic<i32>>;

// Each thread walks its item if that is small. Otherwise it queues the item, in phase 0 only.
fn walk_small(thread: u32) {
    if thread >= u32(params.count) {
        return;
    }
    let index = i32(thread);
    let item = load_item(index);
    if any(item.last < item.first) {
        return;
    }

    let first = item.first / CELL;
    let last = item.last / CELL;
    let cells = (last.x - first.x + 1) * (last.y - first.y + 1);
    if cells <= SMALL {
        // A single flat loop keeps threads in step even if their bounds have different widths.
        var cell = first;
        for (var left = cells; left > 0; left--) {
            visit(index, item, cell);
            cell = select(vec2(cell.x + 1, cell.y), vec2(first.x, cell.y + 1), cell.x == last.x);
        }
    } else if params.phase == 0 {
        if cells <= MEDIUM {
            atomicStore(&queue[2 + atomicAdd(&queue[0], 1)], index);
        } else {
            atomicStore(&queue[1 + params.items - atomicAdd(&queue[1], 1)], index);
        }
    }
}

// Visits every `slices`th block of an item from `slice` on, with one thread for each cell.
fn walk_blocks(index: i32, lane: i32, slice: i32, slices: i32) {
    let item = load_item(index);
    let first = item.first / CELL;
    let last = item.last / CELL;
    let blocks = (last - first) / BLOCK + 1;
    for (var block = slice; block < blocks.x * blocks.y; block += slices) {
        let cell = first + vec2(block % blocks.x, block / blocks.x) * BLOCK + vec2(lane % BLOCK, lane / BLOCK);
        if all(cell <= last) {
            visit(index, item, cell);
        }
    }
}

// Walks this launch's share of the queued items. Workgroups stride over the medium ones, and teams of SLICES
// workgroups over the large ones.
fn walk_queued(group: i32, lane: i32) {
    let groups = params.count / i32(GROUP_SIZE);
    let medium = atomicLoad(&queue[0]);
    for (var place = group * params.shares + params.share; place < medium; place += groups * params.shares) {
        walk_blocks(atomicLoad(&queue[2 + place]), lane, 0, 1);
    }

    let large = atomicLoad(&queue[1]);
    let first_large = group / SLICES * params.shares + params.share;
    for (var place = first_large; place < large; place += groups / SLICES * params.shares) {
        walk_blocks(atomicLoad(&queue[1 + params.items - place]), lane, group % SLICES, SLICES);
    }
}
