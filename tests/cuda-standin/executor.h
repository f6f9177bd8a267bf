// Runs a kernel's grid on the calling thread.
#pragma once
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace standin {

constexpr unsigned WARP = 32;

// ferro3d launches in one dimension only.
struct Index {
    unsigned x;
};
extern Index threadIdx, blockIdx, blockDim, gridDim;

void barrier(int line);

// Waits for the lanes in `mask`, and returns the value of each lane of the warp.
const uint32_t* meet_warp(unsigned mask, uint32_t value);

// Constructing one adds it to the list that starts at `first`.
struct Kernel {
    // Its module's name and its own, with a colon between.
    const char* name;
    void (*call)(void** arguments);
    // Bit i is set if parameter i is a pointer.
    uint64_t pointers;
    const Kernel* next;

    static inline const Kernel* first = nullptr;

    template <auto function>
    static Kernel of(const char* name) {
        return describe<function>(name, function);
    }

private:
    Kernel(const char* name, void (*call)(void**), uint64_t pointers)
        : name(name), call(call), pointers(pointers), next(std::exchange(first, this)) {}

    template <auto function, class... Parameters>
    static Kernel describe(const char* name, void (*)(Parameters...)) {
        return unpack<function, Parameters...>(name, std::index_sequence_for<Parameters...>{});
    }

    template <auto function, class... Parameters, size_t... at>
    static Kernel unpack(const char* name, std::index_sequence<at...>) {
        const auto call = [](void** arguments) { function(*static_cast<Parameters*>(arguments[at])...); };
        return Kernel(name, call, ((uint64_t(std::is_pointer_v<Parameters>) << at) | ...));
    }
};

// Returns null, or what went wrong.
const char* run_grid(const Kernel& kernel, void** arguments, unsigned blocks, unsigned threads);

}  // namespace standin

#define STANDIN_KERNEL(module, name) \
    static const standin::Kernel standin_##name = standin::Kernel::of<name>(#module ":" #name);
