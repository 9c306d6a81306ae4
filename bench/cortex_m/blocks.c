/* A QEMU plugin that lists each block of guest code on the standard output, a line each with tabs between fields:
   its address, how often it ran, how often a taken branch led to it, and its instructions.
   QEMU's packages have no header for plugins; the declarations follow qemu-plugin.h of QEMU 7.2. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*callback)(uint64_t, void*));
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, void (*callback)(unsigned, void*), int flags, void* data);
void qemu_plugin_register_atexit_cb(uint64_t plugin, void (*callback)(uint64_t, void*), void* data);
size_t qemu_plugin_tb_n_insns(const void* block);
uint64_t qemu_plugin_tb_vaddr(const void* block);
void* qemu_plugin_tb_get_insn(const void* block, size_t index);
size_t qemu_plugin_insn_size(const void* instruction);
char* qemu_plugin_insn_disas(const void* instruction);

int qemu_plugin_version = 1;

static struct Block {
  struct Block* next;
  uint64_t start, end, runs, jumps;
  size_t length;
  char* instructions[];
}* blocks;
static uint64_t last_end;

static void on_run(unsigned cpu, void* data) {
  struct Block* block = data;
  block->runs += 1;
  block->jumps += block->start != last_end;
  last_end = block->end;
}

static void on_translation(uint64_t plugin, void* code) {
  const size_t length = qemu_plugin_tb_n_insns(code);
  struct Block* block = malloc(sizeof *block + length * sizeof(char*));
  *block = (struct Block){blocks, qemu_plugin_tb_vaddr(code), qemu_plugin_tb_vaddr(code), 0, 0, length};
  for (size_t index = 0; index < length; ++index) {
    block->instructions[index] = qemu_plugin_insn_disas(qemu_plugin_tb_get_insn(code, index));
    block->end += qemu_plugin_insn_size(qemu_plugin_tb_get_insn(code, index));
  }
  blocks = block;
  qemu_plugin_register_vcpu_tb_exec_cb(code, on_run, 0, block);
}

static void on_end(uint64_t plugin, void* data) {
  for (const struct Block* block = blocks; block; block = block->next) {
    printf("%" PRIu64 "\t%" PRIu64 "\t%" PRIu64, block->start, block->runs, block->jumps);
    for (size_t index = 0; index < block->length; ++index) printf("\t%s", block->instructions[index]);
    printf("\n");
  }
}

int qemu_plugin_install(uint64_t plugin, const void* info, int argument_count, char** arguments) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_atexit_cb(plugin, on_end, NULL);
  return 0;
}
