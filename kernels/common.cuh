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

// How terms are added, from the top bits of a kernel's flags. add_in_tiers.wgsl and add_exactly.wgsl, in
// shaders/formula, have the methods.
enum Summing { FLOATS, TIERS, FIND_SCALE, INTEGERS };

constexpr unsigned ONE_IN_64 = 1u << 26;

// A number that looks random, and is this thread's own.
DEVICE unsigned draw_lot() {
    const unsigned mixed = (thread_index() + 1) * 0x9e3779b9u;
    return (mixed ^ mixed >> 15) * 0x85ebca6bu;
}

// The additions that few threads make. Inlining them would double the size of every backward kernel.
static __device__ __noinline__ void add_rarely(float* tiers, float value, int summing) {
    if (summing == TIERS) {
        atomicAdd(&tiers[1], atomicExch(&tiers[0], 0.0f) + value);
        if (draw_lot() < ONE_IN_64 / 1024) atomicAdd(&tiers[2], atomicExch(&tiers[1], 0.0f));
        return;
    }
    unsigned* sum = reinterpret_cast<unsigned*>(tiers);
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
    const bool is_rare = summing == TIERS ? draw_lot() < ONE_IN_64 : summing != FLOATS;
    const size_t words = summing == FLOATS ? 1 : 3;
#pragma unroll
    for (int column = 0; column < N; column++) {
        float* sum = target + words * (row * N + column);
        if (values[column] == 0.0f) continue;
        if (is_rare) add_rarely(sum, values[column], summing);
        else atomicAdd(sum, values[column]);
    }
}

// A sum that takes back what rounding lost (Kahan, 1965), so that its error does not grow with its length.
struct CompensatedSum {
    float total = 0.0f, excess = 0.0f;

    __device__ void add(float value) {
        if (value == 0.0f) return;
        const float term = value - excess, next = total + term;
        excess = fabsf(next) < 3e38f ? (next - total) - term : 0.0f;
        total = next;
    }
};
