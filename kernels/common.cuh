// Included by every kernel. Kernels use no system header, so that NVRTC alone compiles them.
#pragma once

// Without the 1, ptxas spills registers to reach the next step of occupancy.
#define KERNEL(group_size) extern "C" __global__ void __launch_bounds__(group_size, 1)
#define DEVICE static __device__ __forceinline__

constexpr unsigned WHOLE_WARP = 0xffffffffu;
constexpr int WARP_SIZE = 32;

// What generated functions take and return: the twin of WGSL's array<f32, N>.
template <int N>
struct Floats {
    float values[N];
    __device__ float& operator[](int index) { return values[index]; }
    __device__ float operator[](int index) const { return values[index]; }
};

DEVICE unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// How terms are added, from the top bits of a kernel's flags. shaders/formula/add_exactly.wgsl has the method.
enum Summing { FLOATS, FIND_SCALE, INTEGERS };

// Not inlined, which would double the size of every backward kernel for the sake of a rare mode.
static __device__ __noinline__ void add_exactly(unsigned* sum, float value, int summing) {
    const unsigned bits = __float_as_uint(value), biased = bits >> 23 & 255, exponent = max(biased, 1u);
    if (summing == FIND_SCALE) {
        atomicMax(&sum[0], exponent);
        return;
    }
    const unsigned shift = min(sum[0] - exponent, 31u);
    const unsigned mantissa = ((bits & 0x7fffff) | min(biased, 1u) << 23) << 6;
    const int size = (mantissa + (1u << shift >> 1)) >> shift, steps = value < 0.0f ? -size : size;
    const unsigned before = atomicAdd(&sum[1], unsigned(steps));
    atomicAdd(&sum[2], unsigned(steps >> 31) + (before + steps < before));
}

// Adds `values` to a row of `target`, unless `row` is negative. The whole warp must call it.
// Neighbouring elements mostly add to the same row (pixels of one face, points of one camera), so
// each run of lanes with one row is summed first, which spares most atomics.
template <int N>
DEVICE void accumulate(float* target, int row, Floats<N> values, int flags) {
    const int lane = threadIdx.x % WARP_SIZE;
    const bool starts_run = (__shfl_up_sync(WHOLE_WARP, row, 1) != row) | (lane == 0);
    const unsigned starts = __ballot_sync(WHOLE_WARP, starts_run);
    if (starts != WHOLE_WARP) {
        const unsigned later_starts = starts >> lane >> 1;
        const int rest_of_run = later_starts ? __ffs(later_starts) - 1 : WARP_SIZE - 1 - lane;
#pragma unroll 1
        for (int step = 1; __ballot_sync(WHOLE_WARP, step <= rest_of_run); step *= 2) {
#pragma unroll
            for (int column = 0; column < N; column++) {
                const float later = __shfl_down_sync(WHOLE_WARP, values[column], step);
                if (step <= rest_of_run) values[column] += later;
            }
        }
    }
    if (!starts_run || row < 0) return;
    const int summing = flags >> 29;
#pragma unroll
    for (int column = 0; column < N; column++) {
        const int index = row * N + column;
        if (values[column] == 0.0f) continue;
        if (summing == FLOATS) atomicAdd(&target[index], values[column]);
        else add_exactly(reinterpret_cast<unsigned*>(target) + size_t(3) * index, values[column], summing);
    }
}
