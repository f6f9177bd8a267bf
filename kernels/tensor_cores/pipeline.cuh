// What the two kernels share: double-buffered tiles, and the way from a warp's sums to memory.

// The side of a fragment.
constexpr int SIDE = 16;
// Rows in shared memory are longer by this many values, which spreads a column over the banks and keeps rows aligned.
constexpr int SKEW = 16;
constexpr int WARPS = GROUP / WARP_SIZE;

// A block's shared memory. It holds two sets of tiles while they are multiplied, and afterwards one fragment of sums for
// each warp.
template <class Tiles>
union alignas(32) Staging {
    Tiles tiles[2];
    float sums[WARPS][SIDE * SIDE];
};

// Multiplies one set of tiles while the next is being copied. `fetch` starts the copies into a set, or returns false if
// no step is left. It must return the same in all threads.
template <class Tiles, class Fetch, class Multiply>
DEVICE void run_pipeline(Staging<Tiles>& staging, Fetch fetch, Multiply multiply) {
    bool has_step = fetch(staging.tiles[0]);
    wait_for_earlier_copies();
    for (int current = 0; has_step; current ^= 1) {
        has_step = fetch(staging.tiles[current ^ 1]);
        wait_for_earlier_copies();
        __syncthreads();
        multiply(staging.tiles[current]);
        __syncthreads();
    }
}

// Calls `write(row, column, sum)` for each sum of a warp's fragment. Every thread of the block must call it.
template <class Tiles, class Write>
DEVICE void write_sums(Staging<Tiles>& staging, const Sums& sums, Write write) {
    float* tile = staging.sums[threadIdx.x / WARP_SIZE];
    store_sums(tile, sums);
    __syncthreads();
#pragma unroll
    for (int step = 0; step < SIDE * SIDE; step += WARP_SIZE) {
        const int at = step + threadIdx.x % WARP_SIZE;
        write(at / SIDE, at % SIDE, tile[at]);
    }
    __syncthreads();
}
