// Helpers for kernels with one workgroup per tile and one thread per pixel. The tile's items are set up in
// workgroup memory, a batch at a time, once for all its threads.

const BATCH = 64u;

// For each tile, its number of items and their end in `entries`.
@group(0) @binding(3) var<storage, read> lists: array<u32>;
@group(0) @binding(4) var<storage, read> entries: array<i32>;

var<workgroup> batch: array<Item, BATCH>;

// A range of `entries` or, for a tile without a list, of the items themselves.
struct Tile {
    start: u32,
    end: u32,
    is_listed: bool,
}

fn tile_len(tile: i32) -> u32 {
    return lists[2 * tile];
}

// The first item of an image of the window, or the number of items for the image after the last.
// It has one `return`, as FXC takes the result of several for uninitialized, and refuses barriers that depend on it.
fn first_item_of(image: i32) -> u32 {
    let element = params.first_image + image;
    var first = params.items;
    if params.shapes_per_view > 0 {
        first = image * params.shapes_per_view;
    } else if element < params.elements {
        first = shape_starts[element] - params.first_item;
    }
    return u32(first);
}

// The part of the tile's list that this launch handles.
fn tile_items(tile: i32) -> Tile {
    // Filling moved the cursor to the end of the tile's entries.
    var end = lists[2 * tile + 1];
    var len = tile_len(tile);

    // A tile without a list looks through all the items of its image.
    let is_listed = end < NO_LIST;
    if !is_listed {
        let tiles = tiles_per_image();
        let image = tile / (tiles.x * tiles.y);
        end = first_item_of(image + 1);
        len = end - first_item_of(image);
    }

    let share_len = (len + u32(params.shares) - 1u) / u32(params.shares);
    let start = min(end - len + u32(params.share) * share_len, end);
    return Tile(start, min(start + share_len, end), is_listed);
}

fn is_last_share() -> bool {
    return params.share + 1 == params.shares;
}

// This thread's pixel, as a column and a row of the window.
fn tile_pixel(tile: i32, lane: u32) -> vec2<i32> {
    let tiles = tiles_per_image();
    return vec2(tile % tiles.x, tile / tiles.x % tiles.y) * TILE + vec2(i32(lane) % TILE, i32(lane) / TILE);
}

// The pixel's place in the window, or -1 if the tile overhangs the window there.
fn tile_place(tile: i32, pixel: vec2<i32>) -> i32 {
    let tiles = tiles_per_image();
    let is_inside = pixel.x < params.width && pixel.y < params.rows;
    return select(-1, place_of(tile / (tiles.x * tiles.y), pixel), is_inside);
}

// Sets up the next batch of items, and returns its size. It has barriers, so every thread must call it.
fn load_batch(items: Tile, start: u32, lane: u32) -> u32 {
    let size = min(BATCH, items.end - start);
    workgroupBarrier();
    if lane < size {
        var index = i32(start + lane);
        if items.is_listed {
            index = entries[index];
        }
        batch[lane] = load_item(index);
    }
    workgroupBarrier();
    return size;
}

// Whether a pixel is within the bounds of one item of the batch.
fn may_touch(slot: u32, pixel: vec2<i32>) -> bool {
    return all(batch[slot].first <= pixel) && all(pixel <= batch[slot].last);
}
