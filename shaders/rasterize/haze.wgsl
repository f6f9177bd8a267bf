// Sums the haze of the faces at each pixel. Where there are more than count, the farthest that does is
// found first, CHOSEN faces to a pass, so that memory does not grow with their number.

const CHOSEN = 16;
// Haze is added as integers, so the order of a tile's faces does not matter.
const STEPS = 67108864.0;
const NO_LIMIT = vec2(0xffffffffu, 0x7f7fffffu);

@group(0) @binding(5) var<storage, read_write> clear: array<f32>;
@group(0) @binding(6) var<storage, read_write> last_depths: array<u32>;
@group(0) @binding(7) var<storage, read_write> last_faces: array<u32>;

var<workgroup> is_crowded: u32;

struct Total {
    steps: u32,
    faces: i32,
}

fn total_up_to(last: vec2<u32>, items: Tile, pixel: vec2<i32>, lane: u32) -> Total {
    var total = Total(0u, 0);
    for (var start = items.start; start < items.end; start += BATCH) {
        let size = load_batch(start, items.end, lane);
        for (var slot = 0u; slot < size; slot++) {
            if !may_touch(slot, pixel) {
                continue;
            }
            let haze = face_haze(batch[slot].shape, pixel_in_image(pixel));
            if counts(batch[slot].id, haze[0], last) {
                total = Total(min(total.steps + u32(haze[1] * STEPS + 0.5), u32(params.most_haze * STEPS)), total.faces + 1);
            }
        }
    }
    return total;
}

// The key of the face at `rank`, which is below CHOSEN, among those from `first` on.
fn key_at_rank(first: vec2<u32>, rank: i32, items: Tile, pixel: vec2<i32>, lane: u32, is_wanted: bool) -> vec2<u32> {
    var chosen: array<vec2<u32>, CHOSEN>;
    for (var at = 0; at < CHOSEN; at++) {
        chosen[at] = NO_LIMIT;
    }
    for (var start = items.start; start < items.end; start += BATCH) {
        let size = load_batch(start, items.end, lane);
        for (var slot = 0u; slot < size; slot++) {
            if !is_wanted || !may_touch(slot, pixel) {
                continue;
            }
            let depth = face_depth(batch[slot].shape, pixel_in_image(pixel))[0];
            var key = vec2(u32(batch[slot].id), bitcast<u32>(depth));
            if depth < 0.0 || is_nearer(key, first) || !is_nearer(key, chosen[CHOSEN - 1]) {
                continue;
            }
            for (var at = 0; at < CHOSEN; at++) {
                let held = chosen[at];
                let swaps = is_nearer(key, held);
                chosen[at] = select(held, key, swaps);
                key = select(key, held, swaps);
            }
        }
    }
    return chosen[rank];
}

@compute @workgroup_size(GROUP_SIZE)
fn sum_haze(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let tile = i32(group_index(group));
    if tile >= params.count / i32(GROUP_SIZE) {
        return;
    }
    let pixel = tile_pixel(tile, lane);
    let items = tile_items(tile);
    if lane == 0u {
        is_crowded = 0u;
    }
    var last = NO_LIMIT;
    var total = total_up_to(last, items, pixel, lane);
    let has_too_many = total.faces > params.limit;
    if has_too_many {
        is_crowded = 1u;
    }
    if workgroupUniformLoad(&is_crowded) != 0u {
        var first = vec2(0u);
        for (var left = params.limit; left > 0; left -= CHOSEN) {
            last = key_at_rank(first, min(left, CHOSEN) - 1, items, pixel, lane, has_too_many);
            first = last + vec2(1u, 0u);
        }
        total = total_up_to(last, items, pixel, lane);
    }

    let place = tile_place(tile, pixel);
    if place >= 0 {
        clear[params.first_word + place] = exp(-f32(total.steps) / STEPS);
        last_depths[params.first_word + place] = last.y;
        last_faces[params.first_word + place] = last.x;
    }
}
