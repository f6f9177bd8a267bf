// The forward pass of Gaussian splatting, with a thread for each pixel.
KERNEL(TILE_PIXELS) blend_tiles(TILE_ARGUMENTS, const Params params) {
    __shared__ Splat batch[TILE_PIXELS];
    const Share share = share_of(starts, params);
    if (share.start >= share.end) return;

    const Floats<2> pixel = pixel_center(tile_corner(params), threadIdx.x);
    float* own = state_of(state, threadIdx.x);
    float transmittance = own[0];
    Floats<CHANNELS> sums = channels_of(own);
    for (int start = share.start; start < share.end; start += TILE_PIXELS) {
        // The vote is also the barrier that keeps the last batch until every thread is done with it.
        if (!__syncthreads_or(transmittance > 0.0f)) break;
        const int size = min(TILE_PIXELS, share.end - start);
        load_batch(batch, entries, start, size);
        for (int slot = 0; slot < size && transmittance > 0.0f; slot++) {
            const Floats<2> blend = blend_splat(batch[slot].shape, pixel, {transmittance}, params);
#pragma unroll
            for (int channel = 0; channel < CHANNELS; channel++) sums[channel] += blend[0] * batch[slot].color[channel];
            transmittance = blend[1];
        }
    }

    own[0] = transmittance;
#pragma unroll
    for (int channel = 0; channel < CHANNELS; channel++) own[2 + channel] = sums[channel];
}
