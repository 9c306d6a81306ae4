// Linux as the `cpu` device, the runtime-only library and the agent all use it.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/features.h"
#include "runtime/network.h"

namespace ingot::os {

// On x86-64 this also asks the kernel for leave to use AMX, which holds for the whole process.
Processor this_processor();
// How many workers can run at full speed: the cores that this process may use, within its control group's quota.
uint32_t processor_count();
// 0 if unknown.
uint64_t memory_bytes();

// Zeroed whole pages; huge ones, where that saves enough TLB and cache misses. Null if there is no room.
uint8_t* map_pages(size_t bytes, size_t alignment = 1);
// The same, over part of a file that other processes may map too. `offset` is a multiple of the page size.
uint8_t* map_shared(long file, uint64_t offset, size_t bytes, size_t alignment);
void unmap_pages(const void* pages, size_t bytes);

// Makes the code of a network binary that starts on a page executable, and no longer writable.
// False if the system forbids it, as for a file on a noexec mount.
bool make_executable(const Network& network);

// Negative on failure.
long open_file(const char* path, bool for_writing);
// Both go on until done, and return how many bytes they moved.
size_t read_fully(long file, void* to, size_t bytes);
size_t write_fully(long file, const void* from, size_t bytes);

// hosted.cpp defines this and the threads and clocks of runtime/port.h over libc; start.cpp does without.
unsigned long auxiliary_value(unsigned long type);

}  // namespace ingot::os
