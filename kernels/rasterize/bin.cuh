// Bins items into tiles. Phase 0 counts each tile's items, and phase 1 fills the lists that
// `reserve_lists` laid out.

// The visitor of walk.cuh that counts an item in a tile, or in phase 1 appends it to that tile's list.
struct AddToTile {
    static constexpr int CELL = TILE;
    // For each tile, its number of items and its cursor in `entries`.
    unsigned* lists;
    int* entries;

    __device__ __forceinline__ void visit(int index, const Item& item, Cell cell, const Params& params) const {
        const Cell tiles = tiles_per_image(params);
        const int tile = (item.image * tiles.y + cell.y) * tiles.x + cell.x;
        const unsigned place = atomicAdd(&lists[2 * tile + params.phase], 1u);
        if (params.phase == 1 && place < NO_LIST) entries[place] = index;
    }
};

KERNEL(64) bin_small(SHAPE_ARGUMENTS, int* queue, unsigned* lists, int* entries, const Params params) {
    walk_small({verts, corners, shape_starts}, queue, AddToTile{lists, entries}, params);
}

KERNEL(64) bin_queued(SHAPE_ARGUMENTS, const int* queue, unsigned* lists, int* entries, const Params params) {
    walk_queued({verts, corners, shape_starts}, queue, AddToTile{lists, entries}, params);
}
