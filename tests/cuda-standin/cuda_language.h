// The parts of CUDA C++ that our kernels use, for a host compiler.
#pragma once
#include <cmath>
#include <cstring>

#include "executor.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(threads, blocks)
#define __shared__ static __attribute__((section("standin_shared")))
#define __syncthreads() standin::barrier(__LINE__)

using standin::blockDim;
using standin::blockIdx;
using standin::gridDim;
using standin::threadIdx;

template <class To, class From>
To bit_copy(From value) {
    static_assert(sizeof(To) == sizeof(From));
    To result;
    std::memcpy(&result, &value, sizeof result);
    return result;
}

inline unsigned __float_as_uint(float value) { return bit_copy<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return bit_copy<float>(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

inline int __float2int_rd(float value) {
    return std::isnan(value) ? 0 : int(std::fmin(std::fmax(std::floor(double(value)), INT32_MIN), INT32_MAX));
}

template <class T>
T min(T a, T b) { return b < a ? b : a; }

template <class T>
T max(T a, T b) { return a < b ? b : a; }

// One thread runs at a time, so atomics are plain updates.
template <class T>
T atomicExch(T* cell, T value) { return std::exchange(*cell, value); }

template <class T>
T atomicAdd(T* cell, T value) { return atomicExch(cell, T(*cell + value)); }

template <class T>
T atomicOr(T* cell, T value) { return atomicExch(cell, T(*cell | value)); }

template <class T>
T atomicMin(T* cell, T value) { return atomicExch(cell, min(*cell, value)); }

template <class T>
T atomicMax(T* cell, T value) { return atomicExch(cell, max(*cell, value)); }

inline bool any_in_block(bool vote, int line) {
    static bool any;
    standin::barrier(line);
    any = false;
    standin::barrier(line);
    any |= vote;
    standin::barrier(line);
    return any;
}
#define __syncthreads_or(vote) any_in_block(vote, __LINE__)

// A source outside the warp gives the lane its own value back.
template <class T>
T shuffle_from(unsigned mask, T value, unsigned source) {
    const uint32_t* values = standin::meet_warp(mask, bit_copy<uint32_t>(value));
    return source < standin::WARP ? bit_copy<T>(mask >> source & 1 ? values[source] : ~0u) : value;
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta) {
    return shuffle_from(mask, value, threadIdx.x % standin::WARP - delta);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta) {
    return shuffle_from(mask, value, threadIdx.x % standin::WARP + delta);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned bits) {
    return shuffle_from(mask, value, threadIdx.x % standin::WARP ^ bits);
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
    const uint32_t* votes = standin::meet_warp(mask, vote);
    unsigned result = 0;
    for (unsigned lane = 0; lane < standin::WARP; lane++) result |= (votes[lane] & 1) << lane;
    return result & mask;
}
