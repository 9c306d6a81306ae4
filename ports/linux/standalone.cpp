// The static agent: a whole program, which speaks through its standard streams.
//   --keep   keeps network binaries in the current folder
//   --count  reads instruction counts from descriptor 3, as ports/qemu/counter.cpp provides them
// NOLINTBEGIN(bugprone-suspicious-include)
#include "ports/linux/board.cpp"
#include "ports/linux/processor.cpp"
#include "ports/linux/start.cpp"
// NOLINTEND(bugprone-suspicious-include)
#include "ports/qemu/counter.h"
#include "rpc/sources.h"

namespace ingot {
namespace {

bool counting;

}  // namespace

uint64_t port::count(uint32_t worker) {
  uint64_t count = 0;
  if (counting) os::call(os::Call::Pread, qemu::kCounterFile, &count, sizeof count, worker * sizeof count);
  return count;
}

void os::main(char** arguments) {
  os::LinuxBoard::Options options;
  for (; *arguments; ++arguments) {
    options.keeps_binaries |= rpc::same_text(*arguments, "--keep");
    counting |= rpc::same_text(*arguments, "--count");
  }
  if (counting) options.counter = rpc::Counter::Instructions;
  os::LinuxBoard(options).serve();
}

}  // namespace ingot
