// The atomic depth buffer, which keeps the nearest shape at each pixel. Keys are inverted, so that the greatest
// wins and a zeroed buffer is empty.

// The visitor of walk.cuh that tests an item against a pixel.
struct KeepNearest {
    static constexpr int CELL = 1;
    Key* keys;

    __device__ __forceinline__ void visit(int, const Item& item, Cell pixel, const Params& params) const {
        const float depth = sharp_depth(item.shape, pixel_in_image(pixel, params), params)[0];
        if (depth >= 0.0f) atomicMax(&keys[place_of(item.image, pixel, params)], ~depth_key(depth, item.id));
    }
};

KERNEL(64) depth_small(SHAPE_ARGUMENTS, int* queue, Key* keys, const Params params) {
    walk_small({verts, corners, shape_starts}, queue, KeepNearest{keys}, params);
}

KERNEL(64) depth_queued(SHAPE_ARGUMENTS, const int* queue, Key* keys, const Params params) {
    walk_queued({verts, corners, shape_starts}, queue, KeepNearest{keys}, params);
}
