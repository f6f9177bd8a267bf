// One workgroup per tile and one thread per pixel. The tile's items are set up once for all its
// threads, a batch at a time.

const BATCH = 64u;

@group(0) @binding(3) var<storage, read> lists: array<u32>;
@group(0) @binding(4) var<storage, read> entries: array<i32>;

var<workgroup> batch: array<Item, BATCH>;

struct Tile {
    // Its items among the entries.
    start: u32,
    end: u32,
}

fn tile_items(tile: i32) -> Tile {
    // Filling moved the cursor to the end of the tile's entries.
    return Tile(lists[2 * tile + 1] - lists[2 * tile], lists[2 * tile + 1]);
}

fn tile_pixel(tile: i32, lane: u32) -> vec2<i32> {
    let tiles = tiles_per_image();
    return vec2(tile % tiles.x, tile / tiles.x % tiles.y) * TILE + vec2(i32(lane) % TILE, i32(lane) / TILE);
}

// The pixel's place in the window, or -1 if it is beyond the edge.
fn tile_place(tile: i32, pixel: vec2<i32>) -> i32 {
    let tiles = tiles_per_image();
    return select(-1, place_of(tile / (tiles.x * tiles.y), pixel), pixel.x < params.width && pixel.y < params.rows);
}

// Every thread must call it. It returns the batch's size.
fn load_batch(start: u32, end: u32, lane: u32) -> u32 {
    let size = min(BATCH, end - start);
    workgroupBarrier();
    if lane < size {
        batch[lane] = load_item(entries[start + lane]);
    }
    workgroupBarrier();
    return size;
}

fn may_touch(slot: u32, pixel: vec2<i32>) -> bool {
    return all(batch[slot].first <= pixel) && all(pixel <= batch[slot].last);
}
