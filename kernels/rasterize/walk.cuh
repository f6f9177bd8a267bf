// Calls `visitor.visit(index, item, cell)` for each cell, CELL pixels square, in the bounds of each
// item. A small item is walked by one thread. The rest are queued: a block walks a medium one, and
// SLICES blocks share a large one. The queue holds the two counts, then medium items from the front
// and large ones from the back.

// The most cells of a small item.
constexpr int SMALL = 32;
// A thread block visits a square of cells with this side at once.
constexpr int BLOCK = 8;

template <class Visitor>
DEVICE Cell cell_of(Cell pixel) {
    return {pixel.x / Visitor::CELL, pixel.y / Visitor::CELL};
}

// Each thread walks its item if that is small. Otherwise it queues the item, in phase 0 only.
template <class Visitor>
DEVICE void walk_small(const ShapeReader& reader, int* queue, const Visitor& visitor, const Params& params) {
    if (thread_index() >= unsigned(params.count)) return;
    const int index = thread_index();
    const Item item = load_item(reader, index, params);
    if (item.last.x < item.first.x || item.last.y < item.first.y) return;

    const Cell first = cell_of<Visitor>(item.first), last = cell_of<Visitor>(item.last);
    const int cells = (last.x - first.x + 1) * (last.y - first.y + 1);
    if (cells <= SMALL) {
        // A single flat loop keeps threads in step even if their bounds have different widths.
        Cell cell = first;
#pragma unroll 1
        for (int left = cells; left > 0; left--) {
            visitor.visit(index, item, cell, params);
            cell = cell.x == last.x ? Cell{first.x, cell.y + 1} : Cell{cell.x + 1, cell.y};
        }
    } else if (params.phase == 0) {
        if (cells <= MEDIUM) queue[2 + atomicAdd(&queue[0], 1)] = index;
        else queue[1 + params.items - atomicAdd(&queue[1], 1)] = index;
    }
}

// Visits every `slices`th square of an item from `slice` on, with one thread for each cell.
template <class Visitor>
DEVICE void walk_blocks(const ShapeReader& reader, int index, int slice, int slices, const Visitor& visitor,
                        const Params& params) {
    const Item item = load_item(reader, index, params);
    const Cell first = cell_of<Visitor>(item.first), last = cell_of<Visitor>(item.last);
    const Cell blocks = {(last.x - first.x) / BLOCK + 1, (last.y - first.y) / BLOCK + 1};
    const int lane = threadIdx.x;
#pragma unroll 1
    for (int block = slice; block < blocks.x * blocks.y; block += slices) {
        const Cell cell = {first.x + block % blocks.x * BLOCK + lane % BLOCK,
                           first.y + block / blocks.x * BLOCK + lane / BLOCK};
        if (cell.x <= last.x && cell.y <= last.y) visitor.visit(index, item, cell, params);
    }
}

// Walks this launch's share of the queued items. Blocks stride over the medium ones, and teams of SLICES blocks
// over the large ones.
template <class Visitor>
DEVICE void walk_queued(const ShapeReader& reader, const int* queue, const Visitor& visitor, const Params& params) {
    const int group = blockIdx.x, groups = gridDim.x;
    const int medium = queue[0], large = queue[1];
    for (int place = group * params.shares + params.share; place < medium; place += groups * params.shares) {
        walk_blocks(reader, queue[2 + place], 0, 1, visitor, params);
    }
    for (int place = group / SLICES * params.shares + params.share; place < large;
         place += groups / SLICES * params.shares) {
        walk_blocks(reader, queue[1 + params.items - place], group % SLICES, SLICES, visitor, params);
    }
}
