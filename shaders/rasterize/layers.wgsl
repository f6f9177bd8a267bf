// Keeps the nearest shapes of each pixel in a sorted list (a k-buffer). A tile's lists are interleaved, so that
// neighbouring threads read neighbouring words. One more entry after the last layer saves a list's length from
// one share to the next. A short list that is filled in one launch stays in registers instead.

@group(0) @binding(5) var<storage, read_write> keys: array<vec2<u32>>;
@group(0) @binding(6) var<storage, read_write> nearest: array<u32>;

// Inserts a key into the sorted list of `len` keys that starts at `list`, and returns the new length.
fn insert(list: u32, len: u32, key: vec2<u32>) -> u32 {
    let layers = u32(params.layers);
    if len == layers && !is_nearer(key, keys[list + (len - 1u) * GROUP_SIZE]) {
        return len;
    }
    var place = min(len, layers - 1u);
    for (; place > 0u; place--) {
        let previous = keys[list + (place - 1u) * GROUP_SIZE];
        if is_nearer(previous, key) {
            break;
        }
        keys[list + place * GROUP_SIZE] = previous;
    }
    keys[list + place * GROUP_SIZE] = key;
    return min(len + 1u, layers);
}

// Inserts a key into a short list by compare-and-swap, which drops the farthest key.
fn insert_short(list: ptr<function, array<vec2<u32>, MAX_SHORT_LIST>>, new_key: vec2<u32>) {
    var key = new_key;
    for (var at = 0; at < MAX_SHORT_LIST; at++) {
        let held = (*list)[at];
        let swaps = is_nearer(key, held);
        (*list)[at] = select(held, key, swaps);
        key = select(key, held, swaps);
    }
}

@compute @workgroup_size(GROUP_SIZE)
fn draw_tiles(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let tile = i32(group_index(group));
    if tile >= params.count / i32(GROUP_SIZE) {
        return;
    }
    let pixel = tile_pixel(tile, lane);
    let items = tile_items(tile);
    let layers = u32(params.layers);
    let list = u32(tile) * (layers + 1u) * GROUP_SIZE + lane;
    var len = 0u;
    if params.share > 0 {
        len = keys[list + layers * GROUP_SIZE].x;
    }

    // The index of an empty entry reads as -1.
    let is_short = params.layers <= MAX_SHORT_LIST && params.shares == 1;
    var short_list: array<vec2<u32>, MAX_SHORT_LIST>;
    for (var at = 0; at < MAX_SHORT_LIST; at++) {
        short_list[at] = vec2(~0u);
    }

    for (var start = items.start; start < items.end; start += BATCH) {
        let size = load_batch(items, start, lane);
        for (var slot = 0u; slot < size; slot++) {
            if !may_touch(slot, pixel) {
                continue;
            }
            let depth = shape_depth(batch[slot].shape.values, pixel_in_image(pixel))[0];
            let key = vec2(u32(batch[slot].id), bitcast<u32>(depth));
            if depth >= 0.0 && is_short {
                insert_short(&short_list, key);
            } else if depth >= 0.0 {
                len = insert(list, len, key);
            }
        }
    }

    if !is_last_share() {
        keys[list + layers * GROUP_SIZE].x = len;
        return;
    }
    let place = tile_place(tile, pixel);
    if place < 0 {
        return;
    }
    for (var layer = 0u; layer < layers; layer++) {
        var id = ~0u;
        if is_short {
            id = short_list[layer].x;
        } else if layer < len {
            id = keys[list + layer * GROUP_SIZE].x;
        }
        nearest[u32(params.first_word + place * params.layers) + layer] = id;
    }
}
