// What the two passes of Gaussian splatting share. A block takes one tile, and loads its splats into shared memory a
// batch at a time.

// `entries` has the row of each entry's splat, and `starts` the first entry of each tile. `state` has, for each pixel of
// each tile, its transmittance, its `behind`, and its channels.
#define TILE_ARGUMENTS const float *__restrict__ entries, const int *__restrict__ starts, float *__restrict__ state

struct Splat {
    Floats<COLOR> shape;
    Floats<CHANNELS> color;
};

// The entries of the block's tile that this launch takes.
struct Share {
    int start, end;
};

DEVICE Share share_of(const int* starts, const Params& params) {
    const int* own = starts + params.first_start + blockIdx.x;
    const int start = own[0] + params.first_entry;
    return {start, min(start + params.share_len, own[1])};
}

DEVICE Floats<2> tile_corner(const Params& params) {
    const int tile = params.first_tile + blockIdx.x;
    return {float(tile % params.columns * TILE_SIDE), float(tile / params.columns % params.rows * TILE_SIDE)};
}

DEVICE Floats<2> pixel_center(Floats<2> corner, int pixel) {
    return {corner[0] + float(pixel % TILE_SIDE) + 0.5f, corner[1] + float(pixel / TILE_SIDE) + 0.5f};
}

DEVICE float* state_of(float* state, int pixel) { return state + (size_t(blockIdx.x) * TILE_PIXELS + pixel) * PIXEL_LEN; }

DEVICE Floats<CHANNELS> channels_of(const float* pixel) { return {pixel[2], pixel[3], pixel[4], pixel[5]}; }

// Loads `size` entries from `start` on. It ends with a barrier, so every thread must call it.
DEVICE void load_batch(Splat* batch, const float* entries, int start, int size) {
    const int thread = threadIdx.x;
    if (thread < size) {
        const float* row = entries + (start + thread) * SPLAT_LEN;
#pragma unroll
        for (int at = 0; at < COLOR; at++) batch[thread].shape[at] = row[at];
#pragma unroll
        for (int channel = 0; channel < CHANNELS; channel++) batch[thread].color[channel] = row[COLOR + channel];
    }
    __syncthreads();
}
