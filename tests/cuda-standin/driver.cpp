// The functions of the CUDA driver API that ferro3d calls.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "executor.h"

namespace {

enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    LAUNCH_FAILED = 719,
};

enum Attribute { MULTIPROCESSOR_COUNT = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

constexpr size_t GUARD_BYTES = 1 << 20;
constexpr size_t LARGEST_ALLOCATION = size_t(2) << 30;
// As a float it is NaN, and as an index -1.
constexpr char POISON = char(0xff);

std::mutex one_at_a_time;
char primary_context;
thread_local void* current_context;

// For each stream, how many of its calls are known to come earlier. Null is the default stream.
using Clock = std::map<void*, long>;

struct Allocation {
    size_t bytes;
    // The call that last used it.
    void* stream = nullptr;
    long call = 0;
};

// An allocation ends at an unmapped region, and the rest of its first page holds poison.
std::map<char*, Allocation> allocations;
std::map<void*, Clock> streams = {{nullptr, {}}};
// What the host has waited for.
Clock finished;
// The real driver may read the host's memory after the call returns, so an upload waits for the next call.
std::function<void()> queued_upload;

Status fail(Status status, const char* where, const char* problem) {
    std::fprintf(stderr, "CUDA stand-in: %s: %s\n", where, problem);
    return status;
}

size_t slack_before(size_t bytes) { return -bytes % getpagesize(); }

auto allocation_around(const void* address, size_t bytes) {
    char* start = static_cast<char*>(const_cast<void*>(address));
    auto found = allocations.upper_bound(start);
    if (found == allocations.begin()) return allocations.end();
    --found;
    return start + bytes <= found->first + found->second.bytes ? found : allocations.end();
}

void merge_into(Clock& clock, const Clock& other) {
    for (const auto& [stream, calls] : other) clock[stream] = std::max(clock[stream], calls);
}

// Work runs at once here, but on a GPU it would race with another stream's unless something orders the two.
bool use_in_order(Allocation& allocation, void* stream) {
    Clock& clock = streams[stream];
    const bool is_ordered = allocation.call <= std::max(clock[allocation.stream], finished[allocation.stream]);
    allocation.stream = stream;
    allocation.call = ++clock[stream];
    return is_ordered;
}

constexpr char UNORDERED[] = "nothing orders this stream after the one that last used the memory";

template <class Action>
Status in_context(const char* where, void* stream, Action action) {
    const std::lock_guard lock(one_at_a_time);
    if (queued_upload) std::exchange(queued_upload, nullptr)();
    if (current_context != &primary_context) return fail(INVALID_CONTEXT, where, "no current context");
    if (!streams.count(stream)) return fail(INVALID_HANDLE, where, "unknown stream");
    return action();
}

template <class Action>
Status on_memory(const char* where, void* stream, const void* address, size_t bytes, Action action) {
    return in_context(where, stream, [&] {
        const auto found = allocation_around(address, bytes);
        if (found == allocations.end()) return fail(INVALID_VALUE, where, "out of range");
        if (!use_in_order(found->second, stream)) return fail(LAUNCH_FAILED, where, UNORDERED);
        action();
        return SUCCESS;
    });
}

// Each pointer argument must be null or in an allocation, whose poison is intact.
Status check_pointers(const standin::Kernel& kernel, void** arguments, void* stream) {
    for (unsigned at = 0; kernel.pointers >> at; at++) {
        const void* address = kernel.pointers >> at & 1 ? *static_cast<void**>(arguments[at]) : nullptr;
        if (!address) continue;
        const auto found = allocation_around(address, 0);
        if (found == allocations.end()) return fail(INVALID_VALUE, kernel.name, "an argument is not device memory");
        auto& [start, allocation] = *found;
        if (!use_in_order(allocation, stream)) return fail(LAUNCH_FAILED, kernel.name, UNORDERED);
        if (std::any_of(start - slack_before(allocation.bytes), start, [](char byte) { return byte != POISON; })) {
            return fail(LAUNCH_FAILED, kernel.name, "write before the start of a buffer");
        }
    }
    return SUCCESS;
}

}  // namespace

static int setting(const char* variable, int otherwise) {
    const char* chosen = std::getenv(variable);
    return chosen ? std::atoi(chosen) : otherwise;
}

extern "C" {

int cuInit(unsigned) { return setting("STANDIN_INIT_STATUS", SUCCESS); }

Status cuDriverGetVersion(int* version) {
    *version = setting("STANDIN_DRIVER_VERSION", 11080);
    return SUCCESS;
}

Status cuDeviceGetCount(int* count) { return *count = 1, SUCCESS; }

Status cuDeviceGet(int* device, int ordinal) { return *device = ordinal, ordinal == 0 ? SUCCESS : INVALID_DEVICE; }

Status cuDeviceGetName(char* name, int len, int) { return std::snprintf(name, len, "CUDA stand-in"), SUCCESS; }

Status cuDeviceGetAttribute(int* value, Attribute attribute, int) {
    const int capability = setting("STANDIN_CAPABILITY", 80);
    *value = attribute == CAPABILITY_MAJOR ? capability / 10 : attribute == CAPABILITY_MINOR ? capability % 10 : 0;
    if (attribute == MULTIPROCESSOR_COUNT) *value = setting("STANDIN_MULTIPROCESSORS", 0);
    const bool known = attribute == CAPABILITY_MAJOR || attribute == CAPABILITY_MINOR || attribute == MULTIPROCESSOR_COUNT;
    return known ? SUCCESS : INVALID_VALUE;
}

Status cuDevicePrimaryCtxRetain(void** context, int) { return *context = &primary_context, SUCCESS; }

Status cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }

Status cuCtxGetCurrent(void** context) { return *context = current_context, SUCCESS; }

Status cuCtxSetCurrent(void* context) { return current_context = context, SUCCESS; }

// Kernels are done by the time they are launched.
Status cuStreamSynchronize(void* stream) {
    return in_context(__func__, stream, [&] { return merge_into(finished, streams[stream]), SUCCESS; });
}

Status cuCtxSynchronize() {
    return in_context(__func__, nullptr, [] {
        for (const auto& [stream, clock] : streams) merge_into(finished, clock);
        return SUCCESS;
    });
}

Status cuEventCreate(Clock** event, unsigned) {
    return in_context(__func__, nullptr, [&] { return *event = new Clock, SUCCESS; });
}

Status cuEventDestroy_v2(Clock* event) { return delete event, SUCCESS; }

Status cuEventRecord(Clock* event, void* stream) {
    return in_context(__func__, stream, [&] { return *event = streams[stream], SUCCESS; });
}

Status cuStreamWaitEvent(void* stream, Clock* event, unsigned) {
    return in_context(__func__, stream, [&] { return merge_into(streams[stream], *event), SUCCESS; });
}

Status cuStreamCreate(void** stream, unsigned) {
    return in_context(__func__, nullptr, [&] { return streams[*stream = new char] = {}, SUCCESS; });
}

Status cuStreamDestroy_v2(char* stream) {
    // The handle is leaked, so that a later use of it cannot pass for a new stream.
    return in_context(__func__, stream, [&] { return streams.erase(stream), SUCCESS; });
}

Status cuMemAlloc_v2(char** address, size_t bytes) {
    return in_context(__func__, nullptr, [&] {
        if (bytes == 0) return INVALID_VALUE;
        if (bytes > LARGEST_ALLOCATION) return OUT_OF_MEMORY;
        const size_t mapped = slack_before(bytes) + bytes;
        void* block = mmap(nullptr, mapped + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        char* first_page = static_cast<char*>(block) + GUARD_BYTES;
        if (block == MAP_FAILED || mprotect(first_page, mapped, PROT_READ | PROT_WRITE) != 0) return OUT_OF_MEMORY;
        std::memset(first_page, POISON, mapped);
        *address = first_page + slack_before(bytes);
        allocations[*address] = {bytes};
        return SUCCESS;
    });
}

Status cuMemFree_v2(char* address) {
    return in_context(__func__, nullptr, [&] {
        const auto freed = allocations.extract(address);
        if (!freed) return fail(INVALID_VALUE, "cuMemFree", "not an allocation");
        const size_t slack = slack_before(freed.mapped().bytes);
        munmap(address - slack - GUARD_BYTES, slack + freed.mapped().bytes + 2 * GUARD_BYTES);
        return SUCCESS;
    });
}

Status cuMemcpyHtoDAsync_v2(void* device, const void* host, size_t bytes, void* stream) {
    return on_memory(__func__, stream, device, bytes, [&] { queued_upload = [=] { std::memcpy(device, host, bytes); }; });
}

Status cuMemcpyDtoHAsync_v2(void* host, const void* device, size_t bytes, void* stream) {
    return on_memory(__func__, stream, device, bytes, [&] { std::memcpy(host, device, bytes); });
}

Status cuMemcpyDtoDAsync_v2(void* target, const void* source, size_t bytes, void* stream) {
    if (const Status status = on_memory(__func__, stream, source, bytes, [] {})) return status;
    return on_memory(__func__, stream, target, bytes, [&] { std::memcpy(target, source, bytes); });
}

Status cuMemsetD8Async(void* device, unsigned char value, size_t bytes, void* stream) {
    return on_memory(__func__, stream, device, bytes, [&] { std::memset(device, value, bytes); });
}

Status cuModuleLoadData(std::string** module, const char* ptx) {
    return in_context(__func__, nullptr, [&] { return *module = new std::string(ptx), SUCCESS; });
}

Status cuModuleUnload(std::string* module) { return delete module, SUCCESS; }

Status cuModuleGetFunction(const standin::Kernel** function, const std::string* module, const char* name) {
    if (module->find(std::string(".entry ") + name + "(") == std::string::npos) return NOT_FOUND;
    // The PTX starts with its module's name in a comment.
    const std::string full_name = module->substr(3, module->find('\n') - 3) + ":" + name;
    for (*function = standin::Kernel::first; *function; *function = (*function)->next) {
        if (full_name == (*function)->name) return SUCCESS;
    }
    return NOT_FOUND;
}

Status cuLaunchKernel(const standin::Kernel* kernel, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                      unsigned threads_y, unsigned threads_z, unsigned shared_bytes, void* stream, void** arguments, void**) {
    return in_context(__func__, stream, [&] {
        if (blocks_y * blocks_z * threads_y * threads_z != 1 || shared_bytes != 0) {
            return fail(INVALID_VALUE, kernel->name, "only one dimension and static shared memory are imitated");
        }
        if (const Status status = check_pointers(*kernel, arguments, stream)) return status;
        if (const char* problem = standin::run_grid(*kernel, arguments, blocks, threads)) {
            return fail(LAUNCH_FAILED, kernel->name, problem);
        }
        return check_pointers(*kernel, arguments, stream);
    });
}

}  // extern "C"
