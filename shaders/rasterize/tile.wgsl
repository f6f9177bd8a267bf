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

fn tile_len(tile: i32) -> u32 {
    return lists[2 * tile];
}

// This launch's share of the tile's items.
fn tile_items(tile: i32) -> Tile {
    // Filling moved the cursor to the end of the tile's entries.
    let end = lists[2 * tile + 1];
    let share_len = (tile_len(tile) + u32(params.shares) - 1u) / u32(params.shares);
    let start = min(end - tile_len(tile) + u32(params.share) * share_len, end);
    return Tile(start, min(start + share_len, end));
}

fn is_last_share() -> bool {
    return params.share + 1 == params.shares;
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
