// The warp-level matrix instructions (wmma) and the asynchronous copies of PTX ISA 7.0.
//
// A fragment is a 16 by 16 matrix that is spread over the registers of a warp, in a layout that only the hardware knows.
// All threads of the warp must run each matrix instruction together, with the same addresses. Every row of a tile in
// shared memory must be aligned to 32 bytes. IS_BRAIN chooses bfloat16 over IEEE half precision.

using Half = unsigned short;

// A fragment of a factor. One of bfloat16 uses only the first four words.
struct Factor {
    unsigned words[8];
};

// A fragment of sums.
struct Sums {
    float values[8];
};

#define FOUR(kind, array, at) kind(array[at]), kind(array[at + 1]), kind(array[at + 2]), kind(array[at + 3])
#define EIGHT(kind, array) FOUR(kind, array, 0), FOUR(kind, array, 4)

DEVICE unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Declares a function that loads the factor `which` from a tile with this `layout`, whose rows are `stride` values apart.
#define LOADER(name, which, layout)                                                                              \
    template <bool IS_BRAIN>                                                                                     \
    DEVICE Factor name(const Half* tile, int stride) {                                                           \
        Factor factor = {};                                                                                      \
        if constexpr (IS_BRAIN) {                                                                                \
            asm volatile("wmma.load." which ".sync.aligned." layout ".m16n16k16.shared.bf16 "                    \
                         "{%0, %1, %2, %3}, [%4], %5;"                                                           \
                         : FOUR("=r", factor.words, 0) : "r"(shared_address(tile)), "r"(stride) : "memory");     \
        } else {                                                                                                 \
            asm volatile("wmma.load." which ".sync.aligned." layout ".m16n16k16.shared.f16 "                     \
                         "{%0, %1, %2, %3, %4, %5, %6, %7}, [%8], %9;"                                           \
                         : EIGHT("=r", factor.words) : "r"(shared_address(tile)), "r"(stride) : "memory");       \
        }                                                                                                        \
        return factor;                                                                                           \
    }

LOADER(load_left, "a", "row")
LOADER(load_left_transposed, "a", "col")
LOADER(load_right, "b", "row")

// Declares a function that adds `left` times `right` to `sums`. `layout` must be the one that `left` was loaded with.
#define MULTIPLIER(name, layout)                                                                                 \
    template <bool IS_BRAIN>                                                                                     \
    DEVICE void name(Sums& sums, const Factor& left, const Factor& right) {                                      \
        if constexpr (IS_BRAIN) {                                                                                \
            asm volatile("wmma.mma.sync.aligned." layout ".row.m16n16k16.f32.bf16.bf16.f32 "                     \
                         "{%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9, %10, %11}, {%12, %13, %14, %15}, "          \
                         "{%0, %1, %2, %3, %4, %5, %6, %7};"                                                     \
                         : EIGHT("+f", sums.values) : FOUR("r", left.words, 0), FOUR("r", right.words, 0));      \
        } else {                                                                                                 \
            asm volatile("wmma.mma.sync.aligned." layout ".row.m16n16k16.f32.f32 "                               \
                         "{%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9, %10, %11, %12, %13, %14, %15}, "            \
                         "{%16, %17, %18, %19, %20, %21, %22, %23}, {%0, %1, %2, %3, %4, %5, %6, %7};"           \
                         : EIGHT("+f", sums.values) : EIGHT("r", left.words), EIGHT("r", right.words));          \
        }                                                                                                        \
    }

MULTIPLIER(multiply_add, "row")
MULTIPLIER(multiply_add_transposed, "col")

// Writes the sums to shared memory as 16 rows of 16 values.
DEVICE void store_sums(float* tile, const Sums& sums) {
    asm volatile("wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 [%0], {%1, %2, %3, %4, %5, %6, %7, %8}, 16;"
                 : : "r"(shared_address(tile)), EIGHT("f", sums.values) : "memory");
}

// Starts to copy eight values into shared memory, or zeros unless `is_real`. Both addresses must be aligned to 16 bytes.
DEVICE void copy_eight(Half* target, const Half* source, bool is_real) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 : : "r"(shared_address(target)), "l"(__cvta_generic_to_global(source)), "r"(is_real ? 16 : 0) : "memory");
}

// Closes a group of this thread's copies, and waits for all the groups before it.
DEVICE void wait_for_earlier_copies() {
    asm volatile("cp.async.commit_group;" : : : "memory");
    asm volatile("cp.async.wait_group 1;" : : : "memory");
}
