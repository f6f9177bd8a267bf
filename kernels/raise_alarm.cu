// A deferred check of an array, with one thread for each word. See src/device/deferred.rs.
#include "generated/raise_alarm.cuh"

KERNEL(256) raise_alarm(const unsigned* __restrict__ words, unsigned* alarm, const Params params) {
    const unsigned index = thread_index();
    if (index < unsigned(params.count) && (words[index] & params.mask) >= unsigned(params.limit)) {
        atomicMax(alarm, unsigned(params.code));
    }
}
