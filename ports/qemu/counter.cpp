// A TCG plugin that counts the instructions of an AArch64 guest. QEMU's packages have no header for plugins, so the
// few functions are declared here, as in QEMU 7.2's qemu-plugin.h.
#include "ports/qemu/counter.h"

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
extern "C" {

struct TranslationBlock;
using OnSyscall = void(uint64_t plugin, unsigned cpu, int64_t number, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                       uint64_t, uint64_t, uint64_t);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*callback)(uint64_t, TranslationBlock*));
void qemu_plugin_register_vcpu_tb_exec_cb(TranslationBlock* block, void (*callback)(unsigned cpu, void* data),
                                          int flags, void* data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, OnSyscall* callback);
size_t qemu_plugin_tb_n_insns(const TranslationBlock* block);
long pwrite(int file, const void* from, size_t bytes, long offset);

int qemu_plugin_version = 1;
int qemu_plugin_install(uint64_t plugin, const void* info, int argument_count, char** arguments);
}
#pragma GCC visibility pop

namespace {

constexpr unsigned kMaxThreads = 512;
constexpr int64_t kGuestPread = 67;

struct alignas(64) {
  uint64_t instructions;
} threads[kMaxThreads];

void on_block(unsigned cpu, void* length) {
  threads[cpu % kMaxThreads].instructions += reinterpret_cast<uintptr_t>(length);
}

void on_translation(uint64_t /*plugin*/, TranslationBlock* block) {
  constexpr int kReadsNoRegisters = 0;
  qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, kReadsNoRegisters,
                                       reinterpret_cast<void*>(qemu_plugin_tb_n_insns(block)));
}

// QEMU calls this before it carries out the guest's call.
void on_syscall(uint64_t /*plugin*/, unsigned cpu, int64_t number, uint64_t file, uint64_t /*to*/, uint64_t /*bytes*/,
                uint64_t offset, uint64_t, uint64_t, uint64_t, uint64_t) {
  if (number != kGuestPread || file != ingot::qemu::kCounterFile) return;
  pwrite(ingot::qemu::kCounterFile, &threads[cpu % kMaxThreads].instructions, sizeof(uint64_t),
         static_cast<long>(offset));
}

}  // namespace

int qemu_plugin_install(uint64_t plugin, const void* /*info*/, int /*argument_count*/, char** /*arguments*/) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(plugin, on_syscall);
  return 0;
}
