// Included by every kernel. Kernels use no system header, so that NVRTC alone compiles them.
#pragma once

// Declares an entry point. Without the minimum of 1 block, ptxas spills registers to reach the next step of
// occupancy.
#define KERNEL(group_size) extern "C" __global__ void __launch_bounds__(group_size, 1)
#define DEVICE static __device__ __forceinline__

constexpr unsigned WHOLE_WARP = 0xffffffffu;
constexpr int WARP_SIZE = 32;

// The argument and result type of generated functions: the twin of WGSL's array<f32, N>.
template <int N>
struct Floats {
    float values[N];
    __device__ float& operator[](int index) { return values[index]; }
    __device__ float operator[](int index) const { return values[index]; }
};

DEVICE unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// How terms are added to shared rows, as given by the top bits of a kernel's flags. The methods are explained in
// add_in_tiers.wgsl and add_exactly.wgsl, in shaders/formula.
enum Summing { FLOATS, TIERS, FIND_SCALE, INTEGERS };

// One hash in 64 is below this.
constexpr unsigned ONE_IN_64 = 1u << 26;

// A multiplicative hash of the thread's index, which chooses the threads that empty a tier.
DEVICE unsigned draw_lot() {
    const unsigned mixed = (thread_index() + 1) * 0x9e3779b9u;
    return (mixed ^ mixed >> 15) * 0x85ebca6bu;
}

// Adds to a three-word sum in the less common ways: emptying a tier, or either phase of an exact sum. Inlining this
// would double the size of every backward kernel.
static __device__ __noinline__ void add_rarely(float* tiers, float value, int summing) {
    if (summing == TIERS) {
        atomicAdd(&tiers[1], atomicExch(&tiers[0], 0.0f) + value);
        if (draw_lot() < ONE_IN_64 / 1024) atomicAdd(&tiers[2], atomicExch(&tiers[1], 0.0f));
        return;
    }

    // An exact sum is an exponent, and the low and high halves of a 64-bit integer.
    unsigned* sum = reinterpret_cast<unsigned*>(tiers);
    const unsigned bits = __float_as_uint(value);
    const unsigned biased = bits >> 23 & 255;
    const unsigned exponent = max(biased, 1u);
    if (summing == FIND_SCALE) {
        atomicMax(&sum[0], exponent);
        return;
    }

    // The mantissa, with its implicit leading bit, is widened to 30 bits and then rounded to the sum's scale.
    const unsigned shift = min(sum[0] - exponent, 31u);
    const unsigned mantissa = ((bits & 0x7fffff) | min(biased, 1u) << 23) << 6;
    const int magnitude = (mantissa + (1u << shift >> 1)) >> shift;
    const int steps = value < 0.0f ? -magnitude : magnitude;

    // The high word gets the sign extension of the term, and the carry from the low word.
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

    // A segmented reduction by shuffles leaves the sum of each run in its first lane.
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

// Kahan's compensated summation (1965), whose error does not grow with the number of terms. `excess` is the rounding
// error in `total`, which is subtracted from the next term.
struct CompensatedSum {
    float total = 0.0f, excess = 0.0f;

    __device__ void add(float value) {
        if (value == 0.0f) return;
        const float term = value - excess;
        const float next = total + term;
        // An infinite total has no rounding error. Computing one would turn the sum into NaN.
        excess = fabsf(next) < 3e38f ? (next - total) - term : 0.0f;
        total = next;
    }
};
