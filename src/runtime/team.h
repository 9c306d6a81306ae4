// Workers that run a network together. The calling thread is worker 0.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/frame.h"
#include "runtime/port.h"
#include "runtime/run.h"

namespace ingot {

// What a team needs of a network binary.
struct Code {
  Entry entry;
  const uint8_t* weights;
  uint32_t steps;
  bool is_threaded;
};

Code code_of(const uint8_t* file);

// One thread uses a team at a time. All zeros is a team of one, so a static Team needs no constructor to run.
class Team {
 public:
  // Starts helper threads, which sleep when there has been nothing to do for a millisecond or two.
  // False if the system gave fewer; the team then works with those.
  bool start(uint32_t workers);
  void stop();
  uint32_t size() const { return helpers_ + 1; }

  // Regions are sized for Network::workers_from(size()). Allocates nothing.
  RunResult run(const Run& run) { return this->run(run, code_of(run.file)); }
  // The same for code that is no network binary. Run::file is not used.
  RunResult run(const Run& run, const Code& code);

  // The step that the current or last run has reached. May be called from a signal or interrupt handler.
  uint32_t step() const { return frame_.step; }
  const volatile uint32_t* step_word() const { return &frame_.step; }

 private:
  static constexpr bool kThreaded = port::kMaxWorkers > 1;
  static constexpr uint32_t kCacheLine = kThreaded ? 128 : 8;

  // A count that threads wait on. It may wrap.
  class alignas(kCacheLine) Counter {
   public:
    // Adds one. True if that makes it `goal`.
    bool advance(uint32_t goal);
    void await(uint32_t goal);

   private:
    bool yield_unless_crowded();

    uint32_t value_;
    uint32_t sleepers_;
    uint32_t crowded_until_;  // In microseconds, which wrap.
  };

  struct alignas(kCacheLine) Worker {
    port::Thread thread;  // First, so that its address is the worker's.
    Team* team;
    uint32_t starts;  // What starts_ and arrivals_ were, or will be, when this worker last waited for them.
    uint32_t arrivals;
    uint64_t count_mark;
    uint64_t counted;  // Since the last record().
  };

  static void help(port::Thread* thread);
  static bool sync(Frame* frame, uint32_t worker, uint32_t step);
  void work(uint32_t worker);
  void resume_count(uint32_t worker);
  void pause_count(uint32_t worker);
  bool arrive(uint32_t worker);
  void meet(uint32_t worker);
  void end_step(uint32_t step);
  void record(uint32_t step);

  Counter starts_;
  Counter arrivals_;                 // A barrier costs each worker one atomic addition here.
  alignas(kCacheLine) Entry entry_;  // Null tells the helpers to leave.
  bool measuring_;
  bool watching_;  // Every barrier calls end_step().
  uint32_t helpers_;
  // Worker 0 keeps writing Frame::step, so that starts a cache line: the others keep reading what lies before it.
  [[maybe_unused]] alignas(kCacheLine) char padding_[kCacheLine - offsetof(Frame, step) % kCacheLine];
  Frame frame_;
  alignas(kCacheLine) const Run* run_;
  uint32_t step_count_;
  uint64_t time_mark_;
  RunResult result_;
  Worker workers_[port::kMaxWorkers];
};

}  // namespace ingot
