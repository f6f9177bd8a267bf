#include "executor.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>

// The linker defines these around all __shared__ variables.
extern char __start_standin_shared[] __attribute__((weak)), __stop_standin_shared[] __attribute__((weak));

namespace standin {

Index threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr size_t STACK_BYTES = 128 << 10;
constexpr size_t GUARD_BYTES = 64 << 10;
constexpr unsigned MAX_THREADS = 1024;

#ifdef __x86_64__
// swapcontext makes a system call on every switch, which is some twenty times slower.
using Context = void*;

__attribute__((naked, noinline)) void switch_to(Context* /* save */, Context* /* resume */) {
    asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov (%rsi), %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; pop %rax; jmp *%rax");
}

void prepare(Context* context, char* stack, void (*entry)()) {
    constexpr int SAVED_REGISTERS = 6;
    void** top = reinterpret_cast<void**>(stack + STACK_BYTES) - 2;
    *top = reinterpret_cast<void*>(entry);
    *context = top - SAVED_REGISTERS;
}
#else
using Context = ucontext_t;

void switch_to(Context* save, Context* resume) { swapcontext(save, resume); }

void prepare(Context* context, char* stack, void (*entry)()) {
    getcontext(context);
    context->uc_stack.ss_sp = stack;
    context->uc_stack.ss_size = STACK_BYTES;
    makecontext(context, entry, 0);
}
#endif

enum class State { Ready, AtBarrier, AtWarp, Done };

struct Fiber {
    Context context;
    char* stack;
    State state;
    // The barrier's line, or the mask of lanes it waits for.
    unsigned waits_for;
    uint32_t offered;
};

Fiber fibers[MAX_THREADS];
uint32_t exchanged[MAX_THREADS];
Context scheduler;
const Kernel* running;
void** running_arguments;
sigjmp_buf on_fault;

void park(State state, unsigned waits_for) {
    Fiber& fiber = fibers[threadIdx.x];
    fiber.state = state;
    fiber.waits_for = waits_for;
    switch_to(&fiber.context, &scheduler);
}

void fiber_main() {
    running->call(running_arguments);
    park(State::Done, 0);
}

char* new_stack(unsigned thread) {
    void* block = mmap(nullptr, STACK_BYTES + 2 * GUARD_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED || mprotect(block, GUARD_BYTES, PROT_NONE) != 0) std::abort();
    // Staggered, or the tops of all stacks would fall in one set of the cache.
    return static_cast<char*>(block) + GUARD_BYTES + thread % 64 * 320;
}

// Wakes the lanes that wait with `thread`, if all of them have arrived.
bool release_warp(unsigned thread) {
    const unsigned first = thread / WARP * WARP, mask = fibers[thread].waits_for;
    if (!(mask >> (thread - first) & 1)) return false;
    for (unsigned lane = 0; lane < WARP; lane++) {
        const Fiber& other = fibers[first + lane];
        const bool arrived = first + lane < blockDim.x && other.state == State::AtWarp && other.waits_for == mask;
        if (mask >> lane & 1 && !arrived) return false;
    }
    for (unsigned lane = 0; lane < WARP; lane++) {
        if (!(mask >> lane & 1)) continue;
        exchanged[first + lane] = fibers[first + lane].offered;
        fibers[first + lane].state = State::Ready;
    }
    return true;
}

const char* run_block(bool reverse) {
    const unsigned threads = blockDim.x;
    if (__start_standin_shared) std::memset(__start_standin_shared, 0xff, __stop_standin_shared - __start_standin_shared);
    for (unsigned thread = 0; thread < threads; thread++) {
        Fiber& fiber = fibers[thread];
        if (!fiber.stack) fiber.stack = new_stack(thread);
        fiber.state = State::Ready;
        prepare(&fiber.context, fiber.stack, fiber_main);
    }
    for (;;) {
        for (unsigned turn = 0; turn < threads; turn++) {
            threadIdx.x = reverse ? threads - 1 - turn : turn;
            if (fibers[threadIdx.x].state == State::Ready) switch_to(&scheduler, &fibers[threadIdx.x].context);
        }
        bool woke = false, stuck = false;
        unsigned at_barrier = 0;
        for (unsigned thread = 0; thread < threads; thread++) {
            if (fibers[thread].state == State::AtWarp) (release_warp(thread) ? woke : stuck) = true;
            at_barrier += fibers[thread].state == State::AtBarrier;
        }
        if (woke) continue;
        if (stuck) return "a lane named in a warp mask never arrived";
        if (at_barrier == 0) return nullptr;
        if (at_barrier < threads) return "some threads returned before a barrier";
        for (unsigned thread = 0; thread < threads; thread++) {
            if (fibers[thread].waits_for != fibers[0].waits_for) return "threads wait at different barriers";
            fibers[thread].state = State::Ready;
        }
    }
}

const char* run_blocks() {
    const bool reverse = std::getenv("STANDIN_REVERSE");
    for (unsigned turn = 0; turn < gridDim.x; turn++) {
        blockIdx.x = reverse ? gridDim.x - 1 - turn : turn;
        if (const char* problem = run_block(reverse)) return problem;
    }
    return nullptr;
}

}  // namespace

void barrier(int line) { park(State::AtBarrier, line); }

const uint32_t* meet_warp(unsigned mask, uint32_t value) {
    fibers[threadIdx.x].offered = value;
    park(State::AtWarp, mask);
    return exchanged + threadIdx.x / WARP * WARP;
}

const char* run_grid(const Kernel& kernel, void** arguments, unsigned blocks, unsigned threads) {
    if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > MAX_THREADS) return "bad launch size";
    running = &kernel;
    running_arguments = arguments;
    gridDim.x = blocks;
    blockDim.x = threads;

    struct sigaction catch_fault = {}, previous;
    catch_fault.sa_flags = SA_ONSTACK;
    catch_fault.sa_handler = [](int) { siglongjmp(on_fault, 1); };
    sigaction(SIGSEGV, &catch_fault, &previous);
    const char* problem = sigsetjmp(on_fault, 1) ? "illegal address" : run_blocks();
    sigaction(SIGSEGV, &previous, nullptr);
    return problem;
}

}  // namespace standin
