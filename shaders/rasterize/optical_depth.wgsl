// The forward pass of soft silhouettes, which sums the optical depth of the faces that count at each pixel. In
// phase 0 all faces count, because `choose_faces` has not run.

// Optical depth is summed in fixed point, with this many steps (2^26) to a unit, so that the order of a tile's
// faces does not change the result.
const STEPS = 67108864.0;

// The bits of each pixel's transmittance. Until the last share, it holds the fixed-point sum so far.
@group(0) @binding(7) var<storage, read_write> transmittance: array<u32>;

@compute @workgroup_size(GROUP_SIZE)
fn sum_optical_depth(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let tile = i32(group_index(group));
    if tile >= params.count / i32(GROUP_SIZE) {
        return;
    }
    let pixel = tile_pixel(tile, lane);
    let place = tile_place(tile, pixel);
    var last = NO_LIMIT;
    var steps = 0u;
    if place >= 0 && params.phase > 0 {
        last = read_limit(place);
    }
    if place >= 0 && params.share > 0 {
        steps = transmittance[params.first_word + place];
    }

    let items = tile_items(tile);
    for (var start = items.start; start < items.end; start += BATCH) {
        let size = load_batch(items, start, lane);
        for (var slot = 0u; slot < size; slot++) {
            if !may_touch(slot, pixel) {
                continue;
            }
            // The terms are the depth and the optical depth.
            let terms = face_optical_depth(batch[slot].shape.values, pixel_in_image(pixel));
            if counts(batch[slot].id, terms[0], last) {
                steps = min(steps + u32(terms[1] * STEPS + 0.5), u32(max_optical_depth()[0] * STEPS));
            }
        }
    }

    if place >= 0 {
        let result = select(steps, bitcast<u32>(exp(-f32(steps) / STEPS)), is_last_share());
        transmittance[params.first_word + place] = result;
        write_limit(place, last);
    }
}
