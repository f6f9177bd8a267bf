// The backward pass of Gaussian splatting, which sums each entry's moments over its tile without atomics.
//
// The tile is taken in strips with a pixel for each thread. First each thread blends the batch into its pixel, and leaves
// two numbers for each splat in shared memory. Then the threads change roles: PARTS of them share each splat, and sum
// those numbers over the strip.

constexpr int BATCH = 16;
constexpr int STRIP = 64;
constexpr int PARTS = STRIP / BATCH;
// A splat's terms start this far after those of the one before, which keeps the threads that sum them on different banks.
constexpr int STRIDE = STRIP + PARTS;

struct Workspace {
    Splat batch[BATCH];
    // The transmittance and the `behind` of each pixel.
    Floats<2> progress[TILE_PIXELS];
    // The gradients of the channels of the strip's pixels.
    Floats<CHANNELS> gradients[STRIP];
    // The weight and the gradient of the falloff, for each splat and each pixel of the strip.
    Floats<2> terms[BATCH][STRIDE];
};

// Blends the batch into one pixel, and leaves its terms at this thread's place of the strip.
DEVICE void find_terms(Workspace& space, Floats<CHANNELS> gradient, Floats<2> center, int pixel, int size, const Params& params) {
    Floats<2> own = space.progress[pixel];
    for (int slot = 0; slot < size; slot++) {
        float influence = 0.0f;
#pragma unroll
        for (int channel = 0; channel < CHANNELS; channel++) influence += gradient[channel] * space.batch[slot].color[channel];
        const Floats<4> blend = differentiate_splat(space.batch[slot].shape, center, {own[0], own[1], influence}, params);
        space.terms[slot][threadIdx.x] = {blend[0], blend[1]};
        own = {blend[2], blend[3]};
    }
    space.progress[pixel] = own;
    space.gradients[threadIdx.x] = gradient;
}

// Adds every PARTSth pixel of the strip, from `part` on, to the moments of one splat.
DEVICE void add_terms(const Workspace& space, Floats<SPLAT_LEN>& sums, Floats<2> corner, int first_pixel, int slot, int part) {
    const Floats<COLOR> shape = space.batch[slot].shape;
#pragma unroll 1
    for (int place = part; place < STRIP; place += PARTS) {
        const float weight = space.terms[slot][place][0], gradient = space.terms[slot][place][1];
        if (!(weight > 0.0f)) continue;
        const Floats<2> center = pixel_center(corner, first_pixel + place);
        const float dx = shape[0] - center[0], dy = shape[1] - center[1];
        const float along_x = gradient * dx, along_y = gradient * dy;
        sums[0] += along_x;
        sums[1] += along_y;
        sums[2] += along_x * dx;
        sums[3] += along_x * dy;
        sums[4] += along_y * dy;
        sums[5] += gradient;
#pragma unroll
        for (int channel = 0; channel < CHANNELS; channel++) sums[COLOR + channel] += weight * space.gradients[place][channel];
        sums[COLOR + CHANNELS] += fabsf(along_x * shape[2] + along_y * shape[3]);
        sums[COLOR + CHANNELS + 1] += fabsf(along_x * shape[3] + along_y * shape[4]);
    }
}

KERNEL(STRIP) sum_moments(TILE_ARGUMENTS, float* __restrict__ moments, const Params params) {
    __shared__ Workspace space;
    const Share share = share_of(starts, params);
    if (share.start >= share.end) return;
    const int thread = threadIdx.x, slot = thread / PARTS, part = thread % PARTS;
    const Floats<2> corner = tile_corner(params);
    for (int pixel = thread; pixel < TILE_PIXELS; pixel += STRIP) {
        space.progress[pixel] = {state_of(state, pixel)[0], state_of(state, pixel)[1]};
    }

    for (int start = share.start; start < share.end; start += BATCH) {
        bool is_open = false;
        for (int pixel = thread; pixel < TILE_PIXELS; pixel += STRIP) is_open |= space.progress[pixel][0] > 0.0f;
        if (!__syncthreads_or(is_open)) break;
        const int size = min(BATCH, share.end - start);
        load_batch(space.batch, entries, start, size);

        Floats<SPLAT_LEN> sums = {};
#pragma unroll 1
        for (int first_pixel = 0; first_pixel < TILE_PIXELS; first_pixel += STRIP) {
            const int pixel = first_pixel + thread;
            find_terms(space, channels_of(state_of(state, pixel)), pixel_center(corner, pixel), pixel, size, params);
            __syncthreads();
            if (slot < size) add_terms(space, sums, corner, first_pixel, slot, part);
            __syncthreads();
        }

        // The threads of a splat are neighbours in one warp, so a butterfly reduction adds their sums.
#pragma unroll
        for (int column = 0; column < SPLAT_LEN; column++) {
#pragma unroll
            for (int step = PARTS / 2; step > 0; step /= 2) sums[column] += __shfl_xor_sync(WHOLE_WARP, sums[column], step);
            if (slot < size && column % PARTS == part) moments[(start + slot) * SPLAT_LEN + column] = sums[column];
        }
    }

    for (int pixel = thread; pixel < TILE_PIXELS; pixel += STRIP) {
        state_of(state, pixel)[0] = space.progress[pixel][0];
        state_of(state, pixel)[1] = space.progress[pixel][1];
    }
}
