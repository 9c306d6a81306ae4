// The agent as firmware: all of it but the board's three functions. With INGOT_COUNTS_INSTRUCTIONS it takes a
// nanosecond for an instruction, as QEMU does under `-icount shift=0`; otherwise it counts the core's cycles.
#include "kernels/arm/integers.h"
#include "kernels/arm/memory.h"
#include "ports/cortex-m/core.h"
#include "ports/cortex-m/heap.h"
#include "ports/cortex-m/line.h"
#include "rpc/sources.h"

extern "C" uint8_t data_image[], data_start[], data_end[], zeros_start[], zeros_end[], stack_top[];

namespace ingot {
namespace {

#ifdef INGOT_COUNTS_INSTRUCTIONS
constexpr rpc::Counter kCounter = rpc::Counter::Instructions;
#else
constexpr rpc::Counter kCounter = rpc::Counter::Cycles;
#endif

// What the firmware was compiled for.
constexpr uint64_t kFeatures = 0
#if __ARM_ARCH_ISA_THUMB == 2
                               | feature::kThumb2
#endif
#ifdef __ARM_FEATURE_DSP
                               | feature::kDsp
#endif
#if __ARM_FP & 4
                               | feature::kFpu
#endif
#if __ARM_FP & 8
                               | feature::kFpuDouble
#endif
#if __ARM_ARCH >= 8
                               | feature::kArmV8M
#endif
#if __ARM_FEATURE_MVE & 1
                               | feature::kMve
#endif
#if __ARM_FEATURE_MVE & 2
                               | feature::kMveFloat
#endif
    ;

constexpr uint32_t kBufferEntries = 256;
constexpr int kTickBits = 18;
constexpr uint32_t kTicksOn = 0b111;  // From the core's clock, with an interrupt at each wrap.
constexpr uint32_t kTicksOff = 0b110;
// An emulated clock is far slower than the host's.
constexpr uint32_t kReportMs = kCounter == rpc::Counter::Instructions ? 10 : 200;

board::Facts facts;
serial::Line line;
volatile uint32_t tick_wraps;
const rpc::Agent* volatile running_agent;

class Firmware final : public rpc::Board {
 public:
  bool receive(void* to, size_t bytes) override { return line.receive(static_cast<uint8_t*>(to), bytes); }
  void send(const void* from, size_t bytes) override { line.send(static_cast<const uint8_t*>(from), bytes); }
  void flush() override {}

  rpc::Hello describe() override {
    return {.machine = format::Machine::Arm,
            .features = kFeatures,
            .memory_bytes = facts.memory_bytes,
            .threads = 1,
            .counter = kCounter,
            .report_ms = kReportMs};
  }

  uint8_t* allocate(rpc::Scope scope, size_t bytes, size_t alignment, uint64_t /*token*/) override {
    uint8_t* const data = scope == rpc::Scope::Global ? heap_.allocate(bytes, alignment) : nullptr;
    if (data) __builtin_memset(data, 0, bytes);
    return data;
  }

  void release(const rpc::Block& block) override { heap_.release(block.data); }

  // On a core without caches these registers ignore writes.
  bool make_executable(const Network& network) override {
    if constexpr ((kFeatures & feature::kThumb2) != 0) {
      constexpr uintptr_t kLineBytes = 32;
      const auto start = reinterpret_cast<uintptr_t>(network.file());
      const format::Range& code = network.header().code;
      for (uintptr_t at = 0; at < code.offset + code.bytes; at += kLineBytes)
        core::at(core::kCleanDataCacheLine) = start + at;
      core::synchronize();
      core::at(core::kInvalidateInstructionCache) = 0;
    }
    core::synchronize();
    return true;
  }

  void set_running(bool running) override { running_agent = running ? &agent_ : nullptr; }

  [[noreturn]] void serve() {
    for (;;) {
      line.accept();
      while (agent_.serve_one()) {
      }
    }
  }

 private:
  Heap heap_{facts.memory, facts.memory_bytes};
  Team team_{};
  rpc::BufferEntry entries_[kBufferEntries]{};
  rpc::Agent agent_{*this, team_, {entries_, kBufferEntries}};
};

uint64_t ticks() {
  for (;;) {
    const uint32_t wraps = tick_wraps;
    // The timer counts down, and wraps as it reaches zero.
    const uint32_t part = (0 - core::at(core::kTickValue)) & ((1U << kTickBits) - 1);
    if (wraps == tick_wraps) return uint64_t{wraps} << kTickBits | part;
  }
}

// The clock stands still during a report, which is therefore part of no measurement.
void tick_handler() {
  tick_wraps = tick_wraps + 1;
  if (!running_agent || tick_wraps % ((facts.core_hertz / 1000 * kReportMs >> kTickBits) + 1) != 0) return;
  core::at(core::kTickControl) = kTicksOff;
  const rpc::ReportPacket packet = running_agent->report();
  line.note(&packet, sizeof packet);
  core::at(core::kTickControl) = kTicksOn;
}

rpc::Crash cause_of_fault() {
  constexpr uint32_t kAccessFaults = 0xFFFF;
  const bool has_status = (kFeatures & feature::kThumb2) != 0;
  return has_status && (core::at(core::kFaultStatus) & kAccessFaults) != 0 ? rpc::Crash::Access
                                                                           : rpc::Crash::Instruction;
}

// Tells the host where the network was, and starts afresh.
[[noreturn]] void fault_handler() {
  if (running_agent) {
    const rpc::ReportPacket packet = running_agent->report(cause_of_fault());
    line.send(reinterpret_cast<const uint8_t*>(&packet), sizeof packet);
    line.drain();
  }
  constexpr uint32_t kRequestReset = 0x05FA0004;
  for (;;) core::at(core::kResetControl) = kRequestReset;
}

}  // namespace

uint64_t port::nanoseconds() {
  const uint64_t now = ticks();
  constexpr uint64_t kPerSecond = 1'000'000'000;
  return now / facts.core_hertz * kPerSecond + now % facts.core_hertz * kPerSecond / facts.core_hertz;
}

uint64_t port::count(uint32_t /*worker*/) {
  constexpr uint32_t kQuarterNanosecondsPerSecond = 4'000'000'000;
  return kCounter == rpc::Counter::Cycles ? ticks() : ticks() * (kQuarterNanosecondsPerSecond / facts.core_hertz) / 4;
}

extern "C" [[noreturn]] void reset_handler() {
  constexpr uint32_t kFloatAndVectorAccess = 0xF << 20;
  if constexpr ((kFeatures & (feature::kFpu | feature::kMve)) != 0)
    core::at(core::kCoprocessorAccess) = kFloatAndVectorAccess;
  core::synchronize();
  __builtin_memcpy(data_start, data_image, data_end - data_start);
  __builtin_memset(zeros_start, 0, zeros_end - zeros_start);
  facts = board::start();
  core::at(core::kTickReload) = (1U << kTickBits) - 1;
  core::at(core::kTickValue) = 0;
  core::at(core::kTickControl) = kTicksOn;
  // Not inlined, so that no vector register is touched before the unit is on.
  [[clang::noinline]][] { Firmware().serve(); }
  ();
  __builtin_unreachable();
}

// Faults of all kinds escalate to the hard fault, and no interrupt line has a handler.
[[gnu::used, gnu::section(".vectors")]] constexpr struct {
  const void* stack = stack_top;
  void (*reset)() = reset_handler;
  void (*non_maskable)() = fault_handler;
  void (*hard_fault)() = fault_handler;
  void (*unused[11])() = {};
  void (*tick)() = tick_handler;
} kVectors;

}  // namespace ingot
