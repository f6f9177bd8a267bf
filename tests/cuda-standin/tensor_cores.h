// The instructions of kernels/tensor_cores/instructions.cuh, for a host compiler.
//
// Each lane holds half a row of a fragment of sums, and what it needs of the factors to compute that. Misuse traps: an
// address that is not aligned, lanes that give different addresses, or a factor in the wrong layout.
#pragma once
#include <cstdlib>
#include <vector>

#include "cuda_language.h"

using Half = unsigned short;

struct Factor {
    enum Role { LEFT, LEFT_TRANSPOSED, RIGHT } role;
    // For each step along the inner axis, one value of a left factor or eight of a right one.
    float values[16][8];
};

struct Sums {
    float values[8];
};

namespace standin {

inline void require(bool holds) {
    if (!holds) __builtin_trap();
}

inline int own_row() { return threadIdx.x % WARP / 2; }
inline int own_first_column() { return threadIdx.x % 2 * 8; }

inline void check_tile(const void* tile, int stride_bytes) {
    const uint32_t address = reinterpret_cast<uintptr_t>(tile);
    require(address % 32 == 0 && stride_bytes % 32 == 0 && meet_warp(~0u, address)[0] == address);
}

template <bool IS_BRAIN>
float widen(Half bits) {
    if (IS_BRAIN) return __uint_as_float(unsigned(bits) << 16);
    const int exponent = bits >> 10 & 31, mantissa = bits & 1023;
    const float magnitude = exponent == 31 ? (mantissa ? NAN : INFINITY)
                                           : std::ldexp(float(mantissa + (exponent ? 1024 : 0)), max(exponent, 1) - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

template <bool IS_BRAIN>
Factor load_factor(Factor::Role role, const Half* tile, int stride) {
    check_tile(tile, stride * sizeof(Half));
    Factor factor;
    factor.role = role;
    for (int depth = 0; depth < 16; depth++) {
        float* values = factor.values[depth];
        if (role == Factor::LEFT) values[0] = widen<IS_BRAIN>(tile[own_row() * stride + depth]);
        if (role == Factor::LEFT_TRANSPOSED) values[0] = widen<IS_BRAIN>(tile[depth * stride + own_row()]);
        for (int at = 0; role == Factor::RIGHT && at < 8; at++) {
            values[at] = widen<IS_BRAIN>(tile[depth * stride + own_first_column() + at]);
        }
    }
    return factor;
}

inline void multiply(Factor::Role role, Sums& sums, const Factor& left, const Factor& right) {
    require(left.role == role && right.role == Factor::RIGHT);
    for (int depth = 0; depth < 16; depth++) {
        for (int at = 0; at < 8; at++) sums.values[at] += left.values[depth][0] * right.values[depth][at];
    }
}

// A copy lands only when it is waited for. Until then its target reads as NaN.
struct Copy {
    Half* target;
    const Half* source;
    bool is_in_closed_group;
};
inline std::vector<Copy> copies_of_threads[1024];

}  // namespace standin

template <bool IS_BRAIN>
Factor load_left(const Half* tile, int stride) { return standin::load_factor<IS_BRAIN>(Factor::LEFT, tile, stride); }

template <bool IS_BRAIN>
Factor load_left_transposed(const Half* tile, int stride) {
    return standin::load_factor<IS_BRAIN>(Factor::LEFT_TRANSPOSED, tile, stride);
}

template <bool IS_BRAIN>
Factor load_right(const Half* tile, int stride) { return standin::load_factor<IS_BRAIN>(Factor::RIGHT, tile, stride); }

template <bool IS_BRAIN>
void multiply_add(Sums& sums, const Factor& left, const Factor& right) {
    standin::multiply(Factor::LEFT, sums, left, right);
}

template <bool IS_BRAIN>
void multiply_add_transposed(Sums& sums, const Factor& left, const Factor& right) {
    standin::multiply(Factor::LEFT_TRANSPOSED, sums, left, right);
}

inline void store_sums(float* tile, const Sums& sums) {
    static const bool is_faulty = std::getenv("STANDIN_FAULTY_TENSOR_CORES");
    standin::check_tile(tile, 16 * sizeof(float));
    for (int at = 0; at < 8; at++) {
        tile[standin::own_row() * 16 + standin::own_first_column() + at] = sums.values[is_faulty ? 7 - at : at];
    }
}

inline void copy_eight(Half* target, const Half* source, bool is_real) {
    standin::require((reinterpret_cast<uintptr_t>(target) | reinterpret_cast<uintptr_t>(source)) % 16 == 0);
    std::memset(target, 0xff, 16);
    standin::copies_of_threads[threadIdx.x].push_back({target, is_real ? source : nullptr, false});
}

inline void wait_for_earlier_copies() {
    std::vector<standin::Copy> closed;
    for (const standin::Copy& copy : standin::copies_of_threads[threadIdx.x]) {
        if (!copy.is_in_closed_group) closed.push_back({copy.target, copy.source, true});
        else if (copy.source) std::memcpy(copy.target, copy.source, 16);
        else std::memset(copy.target, 0, 16);
    }
    standin::copies_of_threads[threadIdx.x] = closed;
}
