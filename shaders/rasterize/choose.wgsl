// Finds the farthest face that counts at each pixel, when only the nearest `limit` faces do. Each phase selects
// the next CHOSEN faces beyond the pixel's last key and advances that key, so memory does not grow with `limit`.

// Each thread's nearest keys so far, saved from one share to the next.
@group(0) @binding(7) var<storage, read_write> kept: array<vec2<u32>>;

@compute @workgroup_size(GROUP_SIZE)
fn choose_faces(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let tile = i32(group_index(group));
    if tile >= params.count / i32(GROUP_SIZE) {
        return;
    }
    let pixel = tile_pixel(tile, lane);
    let place = tile_place(tile, pixel);

    // `first` is the least key that this phase may choose. A pixel that has run out of faces is finished.
    var first = vec2(0u);
    var has_more = place >= 0 && tile_len(tile) > u32(params.limit);
    if place >= 0 && params.phase == 0 {
        write_limit(place, NO_LIMIT);
    } else if has_more {
        has_more = any(read_limit(place) != NO_LIMIT);
        first = read_limit(place) + vec2(1u, 0u);
    }
    if !any_in_group(lane, has_more) {
        return;
    }

    let list = u32(tile * CHOSEN) * GROUP_SIZE + lane;
    var chosen: array<vec2<u32>, CHOSEN>;
    for (var at = 0; at < CHOSEN; at++) {
        chosen[at] = NO_LIMIT;
        if params.share > 0 {
            chosen[at] = kept[list + u32(at) * GROUP_SIZE];
        }
    }

    let items = tile_items(tile);
    for (var start = items.start; start < items.end; start += BATCH) {
        let size = load_batch(items, start, lane);
        for (var slot = 0u; slot < size; slot++) {
            if !has_more || !may_touch(slot, pixel) {
                continue;
            }
            let depth = face_depth(batch[slot].shape.values, pixel_in_image(pixel))[0];
            var key = vec2(u32(batch[slot].id), bitcast<u32>(depth));
            if depth < 0.0 || is_nearer(key, first) || !is_nearer(key, chosen[CHOSEN - 1]) {
                continue;
            }
            // Insertion sort by compare-and-swap, which drops the farthest key.
            for (var at = 0; at < CHOSEN; at++) {
                let held = chosen[at];
                let swaps = is_nearer(key, held);
                chosen[at] = select(held, key, swaps);
                key = select(key, held, swaps);
            }
        }
    }

    if !is_last_share() {
        for (var at = 0; at < CHOSEN; at++) {
            kept[list + u32(at) * GROUP_SIZE] = chosen[at];
        }
    } else if has_more {
        write_limit(place, chosen[min(params.limit - params.phase * CHOSEN, CHOSEN) - 1]);
    }
}
