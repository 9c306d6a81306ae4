#include "ports/linux/board.h"

#include "ports/linux/syscall.h"
#include "ports/linux/system.h"
#include "rpc/agent.h"

namespace ingot::os {
namespace {

constexpr uint32_t kReportMs = 50;

// Who may write to the host: the agent when it is Idle, and otherwise whoever moves this from Running to Reporting.
enum Activity : uint32_t { Idle, Running, Reporting };

// What signal handlers and the reporting thread see. A process has one agent.
struct {
  const rpc::Agent* agent;
  long output;
  uint32_t activity;
} watched;

// False if no task runs.
bool leave_running(Activity next) {
  for (;; port::yield()) {
    uint32_t seen = Running;
    if (__atomic_compare_exchange_n(&watched.activity, &seen, next, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
      return true;
    }
    if (seen == Idle) return false;
  }
}

bool send_report(rpc::Crash crash) {
  const rpc::ReportPacket packet = watched.agent->report(crash);
  return write_fully(watched.output, &packet, sizeof packet) == sizeof packet;
}

[[noreturn]] void end_process(int status) {
  for (;;) call(Call::ExitGroup, status);
}

// Also ends an agent that is stuck in a network after its host has gone.
void report_progress(port::Thread* /*thread*/) {
  const long pause[2] = {0, kReportMs * 1'000'000L};
  for (;;) {
    call(Call::Nanosleep, pause, 0);
    if (!leave_running(Reporting)) continue;
    if (!send_report(rpc::Crash::None)) end_process(1);
    __atomic_store_n(&watched.activity, Running, __ATOMIC_RELEASE);
  }
}

void report_crash(int signal) {
  if (leave_running(Reporting)) send_report(static_cast<rpc::Crash>(signal));
  end_process(128 + signal);
}

void catch_crashes() {
  constexpr size_t kStackBytes = 64 << 10;  // A signal frame with AMX state takes 11 KB.
  struct {
    void* base;
    int flags;
    size_t bytes;
  } const stack{map_pages(kStackBytes), 0, kStackBytes};
  call(Call::Sigaltstack, &stack, 0);

  // x86-64 insists on SA_RESTORER, though the handler never returns.
  constexpr unsigned long kOnStackWithRestorer = 0x08000000 | 0x04000000;
  struct {
    void (*handler)(int);
    unsigned long flags;
    unsigned long restorer_and_mask[3];
  } const action{report_crash, kOnStackWithRestorer, {}};
  using enum rpc::Crash;
  constexpr rpc::Crash kCrashes[] = {Instruction, Trap, Bus, Arithmetic, Access};
  for (const rpc::Crash crash : kCrashes) call(Call::Sigaction, static_cast<long>(crash), &action, 0, 8);
}

struct KeptName {
  char text[39] = "00000000000000000000000000000000.ingot";

  explicit KeptName(const rpc::ContentHash& hash) {
    for (int digit = 0; digit < 32; ++digit) {
      text[digit] = "0123456789abcdef"[(digit < 16 ? hash.high : hash.low) >> (60 - digit % 16 * 4) & 15];
    }
  }
};

}  // namespace

void LinuxBoard::serve() {
  static Team team;
  static rpc::BufferEntry entries[rpc::Buffers::kMaxEntries];
  rpc::Agent agent(*this, team, {entries, rpc::Buffers::kMaxEntries});
  watched = {&agent, options_.output, Idle};
  catch_crashes();
  port::Thread reporter{report_progress, {}};
  if (!port::start_thread(reporter)) end_process(1);
  while (agent.serve_one()) {
  }
  end_process(0);
}

bool LinuxBoard::receive(void* to, size_t bytes) {
  for (auto* next = static_cast<uint8_t*>(to); bytes != 0;) {
    if (taken_ == received_) {
      if (bytes >= kBufferBytes) return read_fully(options_.input, next, bytes) == bytes;
      const long got = call(Call::Read, options_.input, incoming_, kBufferBytes);
      if (got == kInterrupted) continue;
      if (got <= 0) return false;
      taken_ = 0;
      received_ = got;
    }
    const size_t part = bytes < received_ - taken_ ? bytes : received_ - taken_;
    __builtin_memcpy(next, incoming_ + taken_, part);
    taken_ += part;
    next += part;
    bytes -= part;
  }
  return true;
}

void LinuxBoard::send(const void* from, size_t bytes) {
  if (bytes > kBufferBytes - unsent_) flush();
  if (bytes > kBufferBytes) {
    write_fully(options_.output, from, bytes);
  } else {
    __builtin_memcpy(outgoing_ + unsent_, from, bytes);
    unsent_ += bytes;
  }
}

void LinuxBoard::flush() {
  write_fully(options_.output, outgoing_, unsent_);
  unsent_ = 0;
}

rpc::Hello LinuxBoard::describe() {
  const Processor processor = this_processor();
  return {.machine = processor.machine,
          .features = processor.features,
          .memory_bytes = memory_bytes(),
          .threads = processor_count(),
          .counter = options_.counter,
          .report_ms = kReportMs};
}

uint8_t* LinuxBoard::allocate(rpc::Scope scope, size_t bytes, size_t alignment, uint64_t /*token*/) {
  return scope == rpc::Scope::Global ? map_pages(bytes, alignment) : nullptr;
}

void LinuxBoard::release(const rpc::Block& block) { unmap_pages(block.data, block.bytes); }

bool LinuxBoard::make_executable(const Network& network) { return os::make_executable(network); }

// A file that a full disk or a second agent spoils fails its checksum, and is sent again.
void LinuxBoard::keep(const rpc::ContentHash& hash, const Network& network) {
  if (!options_.keeps_binaries) return;
  const KeptName name(hash);
  const long file = open_file(name.text, true);
  if (file < 0) return;
  const size_t bytes = network.header().file_bytes;
  if (write_fully(file, network.file(), bytes) != bytes) call(Call::Unlinkat, kCurrentFolder, name.text, 0);
  call(Call::Close, file);
}

bool LinuxBoard::recall(const rpc::ContentHash& hash, const rpc::Block& into) {
  if (!options_.keeps_binaries) return false;
  const KeptName name(hash);
  const long file = open_file(name.text, false);
  if (file < 0) return false;
  const bool whole = read_fully(file, into.data, into.bytes) == into.bytes;
  call(Call::Close, file);
  call(Call::Utimensat, kCurrentFolder, name.text, 0, 0);  // The files used longest ago are the first to go.
  return whole;
}

void LinuxBoard::set_running(bool running) {
  if (running) {
    __atomic_store_n(&watched.activity, Running, __ATOMIC_RELEASE);
  } else {
    leave_running(Idle);
  }
}

}  // namespace ingot::os
