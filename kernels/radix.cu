// One pass of a stable radix sort, with a block of threads for each block of keys and a thread for each value of a digit.
// src/primitives/radix_sort.rs launches it, and its twin is in shaders/radix.
#include "generated/radix.cuh"

// The words that have one bit for each thread.
constexpr int WORDS = DIGITS / 32;

DEVICE int digit_of(unsigned key, const Params& params) { return key >> params.shift & (DIGITS - 1); }

// Writes how many keys of each block have each digit, digit by digit.
KERNEL(DIGITS) count_digits(const unsigned* __restrict__ keys, unsigned* __restrict__ counts, const Params params) {
    __shared__ unsigned histogram[DIGITS];
    const int block = blockIdx.x, thread = threadIdx.x;
    histogram[thread] = 0;
    __syncthreads();
    const int end = min((block + 1) * BLOCK_LEN, params.len);
    for (int at = block * BLOCK_LEN + thread; at < end; at += DIGITS) atomicAdd(&histogram[digit_of(keys[at], params)], 1u);
    __syncthreads();
    counts[thread * params.blocks + block] = histogram[thread];
}

// The threads take one key each at a time. A key's rank among those of its digit is the number of earlier threads that
// hold the same digit, which keeps the sort stable. `ends` has the running totals of `count_digits`.
KERNEL(DIGITS) scatter_by_digit(const unsigned* __restrict__ keys, const unsigned* __restrict__ values,
                                const unsigned* __restrict__ ends, unsigned* __restrict__ sorted_keys,
                                unsigned* __restrict__ sorted_values, const Params params) {
    // For each digit, the place of the block's next key.
    __shared__ unsigned places[DIGITS];
    // Bit `thread % 32` of `holders[thread / 32][digit]` is set if that thread's key has that digit.
    __shared__ unsigned holders[WORDS][DIGITS];

    const int block = blockIdx.x, thread = threadIdx.x;
    const int counter = thread * params.blocks + block;
    places[thread] = counter > 0 ? ends[counter - 1] : 0;
    for (int word = 0; word < WORDS; word++) holders[word][thread] = 0;

    const unsigned own_bit = 1u << thread % 32;
    const int end = min((block + 1) * BLOCK_LEN, params.len);
    for (int start = block * BLOCK_LEN; start < end; start += DIGITS) {
        const int at = start + thread;
        const unsigned key = keys[min(at, end - 1)];
        const int digit = digit_of(key, params);
        __syncthreads();
        if (at < end) atomicOr(&holders[thread / 32][digit], own_bit);
        __syncthreads();
        if (at < end) {
            unsigned place = places[digit] + __popc(holders[thread / 32][digit] & (own_bit - 1));
            for (int word = 0; word < thread / 32; word++) place += __popc(holders[word][digit]);
            sorted_keys[place] = key;
            sorted_values[place] = params.has_values ? values[at] : at;
        }
        __syncthreads();

        // Each thread now looks after the digit of its own number.
        for (int word = 0; word < WORDS; word++) {
            places[thread] += __popc(holders[word][thread]);
            holders[word][thread] = 0;
        }
    }
}
