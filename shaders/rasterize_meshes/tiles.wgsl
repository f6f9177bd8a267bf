// One workgroup per tile and one thread per pixel. Faces are set up once, a batch at a time, and each
// thread keeps its nearest in a sorted list. The lists are interleaved, so that threads read neighbours.

const BATCH = 64u;

@group(0) @binding(3) var<storage, read> lists: array<u32>;
@group(0) @binding(4) var<storage, read> entries: array<i32>;
// A key is a face index and the bits of its depth.
@group(0) @binding(5) var<storage, read_write> keys: array<vec2<u32>>;
@group(0) @binding(6) var<storage, read_write> nearest: array<u32>;

var<workgroup> batch: array<Item, BATCH>;

fn is_nearer(key: vec2<u32>, other: vec2<u32>) -> bool {
    return key.y < other.y || (key.y == other.y && key.x < other.x);
}

// Inserts into the `len` keys from `list` on, and returns their new number.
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

@compute @workgroup_size(GROUP_SIZE)
fn draw_tiles(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let tile = i32(group_index(group));
    if tile >= params.count / i32(GROUP_SIZE) {
        return;
    }
    let tiles = tiles_per_image();
    let pixel = vec2(tile % tiles.x, tile / tiles.x % tiles.y) * TILE + vec2(i32(lane) % TILE, i32(lane) / TILE);
    let layers = u32(params.layers);
    let list = u32(tile) * layers * GROUP_SIZE + lane;
    var len = 0u;

    // Filling moved the cursor to the end of the tile's entries.
    let end = lists[2 * tile + 1];
    for (var start = end - lists[2 * tile]; start < end; start += BATCH) {
        let size = min(BATCH, end - start);
        workgroupBarrier();
        if lane < size {
            batch[lane] = load_item(entries[start + lane]);
        }
        workgroupBarrier();
        for (var place = 0u; place < size; place++) {
            if any(pixel < batch[place].first) || any(pixel > batch[place].last) {
                continue;
            }
            let depth = face_depth(batch[place].face, pixel_in_image(pixel))[0];
            if depth >= 0.0 {
                len = insert(list, len, vec2(u32(batch[place].id), bitcast<u32>(depth)));
            }
        }
    }

    if pixel.x < params.width && pixel.y < params.rows {
        let image = tile / (tiles.x * tiles.y);
        let first = u32(params.first_word + ((image * params.rows + pixel.y) * params.width + pixel.x) * params.layers);
        for (var layer = 0u; layer < layers; layer++) {
            var id = ~0u;
            if layer < len {
                id = keys[list + layer * GROUP_SIZE].x;
            }
            nearest[first + layer] = id;
        }
    }
}
