// The forward pass of Gaussian splatting, with a thread for each pixel.

const BATCH = TILE_PIXELS;

@compute @workgroup_size(GROUP_SIZE)
fn blend_tiles(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let tile = i32(group_index(group));
    if tile >= params.count / i32(GROUP_SIZE) {
        return;
    }
    let share = share_of(tile);
    if share.x >= share.y {
        return;
    }

    let pixel = pixel_center(tile_corner(tile), i32(lane));
    let own = state_of(tile, i32(lane));
    var transmittance = state[own];
    var sums = channels_at(own);
    for (var start = share.x; start < share.y; start += BATCH) {
        // The vote is also the barrier that keeps the last batch until every thread is done with it.
        if !any_in_group(lane, transmittance > 0.0) {
            break;
        }
        let size = min(BATCH, share.y - start);
        load_batch(start, size, i32(lane));
        for (var slot = 0; slot < size && transmittance > 0.0; slot++) {
            let blend = blend_splat(batch[slot].shape, pixel, array(transmittance));
            sums += blend[0] * color_of(slot);
            transmittance = blend[1];
        }
    }

    state[own] = transmittance;
    for (var channel = 0; channel < CHANNELS; channel++) {
        state[own + 2 + channel] = sums[channel];
    }
}
