// What the skeleton imports from a DSP's own libraries: QuRT, FastRPC's HAP functions, and the C library.
// These are declared here, so that no SDK is needed.
#pragma once

#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

// qurt_thread_attr_t. Later versions of QuRT add fields at its end, for which zero is the default.
struct QurtThreadAttributes {
  char name[16] = "ingot";
  uint8_t partition = 0;
  uint8_t profiling_id = 0;
  uint16_t priority = 0;
  uint8_t group = 0;
  uint8_t bus_priority = 255;
  uint16_t timetest_id = 0xFFFE;
  uint32_t stack_bytes = 0;
  void* stack = nullptr;
  uint32_t later[4] = {};
};

int qurt_thread_create(uint32_t* thread, QurtThreadAttributes* attributes, void (*body)(void*), void* argument);
int qurt_thread_join(uint32_t thread, int* status);
void qurt_thread_exit(int status);
uint32_t qurt_thread_get_id();
int qurt_thread_get_priority(uint32_t thread);
int qurt_futex_wait(void* word, int value);
int qurt_futex_wake(void* word, int threads);
void qurt_sleep(uint64_t microseconds);
uint64_t qurt_sysclock_get_hw_ticks();  // At 19.2 MHz.
uint64_t qurt_get_core_pcycles();
int qurt_sysenv_get_arch_version(uint32_t* version);  // Its lowest byte reads 0x66 on v66.
int qurt_hvx_get_units();                             // Its second byte counts those of 128 bytes.
int qurt_hvx_lock(int mode);
int qurt_hvx_unlock();
int qurt_mem_cache_clean(uintptr_t start, size_t bytes, int operation, int cache);

// HAP_power_request_t, as it asks for HVX.
struct alignas(8) HapPowerRequest {
  uint32_t type = 2;
  alignas(8) uint8_t power_up = 0;
  uint8_t other_payloads[240] = {};
};

int HAP_power_set(void* context, HapPowerRequest* request);
int HAP_mmap_get(int descriptor, void** data, uint64_t* physical_address);
int HAP_mmap_put(int descriptor);
// A DSP without VTCM lacks these.
[[gnu::weak]] int HAP_query_avail_VTCM(uint32_t* block_bytes, uint32_t* page_bytes, uint32_t* pages);
[[gnu::weak]] void* HAP_request_VTCM(uint32_t bytes, uint32_t single_page);
[[gnu::weak]] int HAP_release_VTCM(void* data);

void* memalign(size_t alignment, size_t bytes);
void free(void* data);
void* dlopenbuf(const char* name, const char* file, int bytes, int flags);
void* dlsym(void* library, const char* name);
int dlclose(void* library);
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

namespace ingot::qurt {

constexpr int kHvx128Bytes = 1;
constexpr int kFlushAndInvalidateAll = 4;
constexpr int kDataCache = 1;
constexpr int kBindNow = 2;

inline uint32_t hvx_units() { return qurt_hvx_get_units() >> 8 & 0xFF; }

}  // namespace ingot::qurt
