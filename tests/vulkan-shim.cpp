// A Vulkan driver that is the one in REAL_VULKAN_DRIVER, dressed as some other GPU. scripts/env.sh builds it.
//
// VULKAN_CAP_MB           Its memory. Lavapipe has no limit of its own, and crashes under the process's.
// VULKAN_DEVICE_TYPE      1 for an integrated GPU, and 2 for a discrete one.
// VULKAN_STORAGE_BUFFERS  The storage buffers that a shader may bind.
#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

namespace {

constexpr int SUCCESS = 0, OUT_OF_DEVICE_MEMORY = -2;

// The start of VkMemoryAllocateInfo.
struct Request {
    int type;
    const void* next;
    uint64_t bytes;
};

// The start of VkPhysicalDeviceProperties, up to maxPerStageDescriptorStorageBuffers among its limits.
struct Properties {
    uint32_t versions_and_ids[4];
    uint32_t device_type;
    char name_and_uuid[256 + 16];
    alignas(8) uint32_t earlier_limits[19];
    uint32_t storage_buffers;
};

struct Properties2 {
    int type;
    void* next;
    Properties properties;
};

void (*real_properties)(void*, Properties*);
void (*real_properties2)(void*, Properties2*);
void* (*real_device_function)(void*, const char*);
int (*real_allocate)(void*, const Request*, const void*, uint64_t*);
void (*real_free)(void*, uint64_t, const void*);

std::mutex one_at_a_time;
std::map<uint64_t, uint64_t> sizes;
uint64_t used;

uint32_t setting(const char* variable, uint32_t otherwise) {
    const char* chosen = std::getenv(variable);
    return chosen ? std::atoi(chosen) : otherwise;
}

void dress(Properties& properties) {
    properties.device_type = setting("VULKAN_DEVICE_TYPE", properties.device_type);
    properties.storage_buffers = setting("VULKAN_STORAGE_BUFFERS", properties.storage_buffers);
}

void properties(void* adapter, Properties* found) {
    real_properties(adapter, found);
    dress(*found);
}

void properties2(void* adapter, Properties2* found) {
    real_properties2(adapter, found);
    dress(found->properties);
}

int allocate(void* device, const Request* request, const void* callbacks, uint64_t* memory) {
    const std::lock_guard lock(one_at_a_time);
    if (used + request->bytes > uint64_t(setting("VULKAN_CAP_MB", ~0u)) << 20) return OUT_OF_DEVICE_MEMORY;
    const int status = real_allocate(device, request, callbacks, memory);
    if (status == SUCCESS) used += sizes[*memory] = request->bytes;
    return status;
}

void free_memory(void* device, uint64_t memory, const void* callbacks) {
    const std::lock_guard lock(one_at_a_time);
    used -= sizes[memory];
    sizes.erase(memory);
    real_free(device, memory, callbacks);
}

template <class Function>
void* replace(Function* ours, Function*& real, void* found) {
    real = reinterpret_cast<Function*>(found);
    return reinterpret_cast<void*>(ours);
}

void* device_function(void* device, const char* name) {
    void* found = real_device_function(device, name);
    if (!std::strcmp(name, "vkGetDeviceProcAddr")) return reinterpret_cast<void*>(device_function);
    if (!std::strcmp(name, "vkAllocateMemory")) return replace(allocate, real_allocate, found);
    if (!std::strcmp(name, "vkFreeMemory")) return replace(free_memory, real_free, found);
    return found;
}

template <class Function>
Function* real(Function*, const char* name) {
    static void* driver = dlopen(std::getenv("REAL_VULKAN_DRIVER"), RTLD_NOW);
    return reinterpret_cast<Function*>(dlsym(driver, name));
}

}  // namespace

extern "C" int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
    return real(vk_icdNegotiateLoaderICDInterfaceVersion, __func__)(version);
}

extern "C" void* vk_icdGetInstanceProcAddr(void* instance, const char* name) {
    void* found = real(vk_icdGetInstanceProcAddr, __func__)(instance, name);
    if (!found) return nullptr;
    if (!std::strcmp(name, "vkGetDeviceProcAddr")) return replace(device_function, real_device_function, found);
    if (!std::strcmp(name, "vkGetPhysicalDeviceProperties")) return replace(properties, real_properties, found);
    if (std::strstr(name, "vkGetPhysicalDeviceProperties2")) return replace(properties2, real_properties2, found);
    return found;
}

// A loader that is older than the driver finds the newer extensions through this.
extern "C" void* vk_icdGetPhysicalDeviceProcAddr(void* instance, const char* name) {
    return real(vk_icdGetPhysicalDeviceProcAddr, __func__)(instance, name);
}
