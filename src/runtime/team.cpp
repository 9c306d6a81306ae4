#include "runtime/team.h"

#include "runtime/float_mode.h"
#include "runtime/network.h"

namespace ingot {
namespace {

// A waiter spins for some 10 µs at a time. Between rounds it yields, in case the worker that it waits for needs this
// very processor; after the last it sleeps.
constexpr uint32_t kSpinsPerRound = 384;
constexpr uint32_t kRounds = 160;
constexpr uint32_t kNoStep = UINT32_MAX;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` takes no time on cores without SMT.
#elif defined(__hexagon__)
  asm volatile("pause(#16)");
#endif
}

}  // namespace

bool Team::Counter::advance(uint32_t goal) {
  if constexpr (kThreaded) {
    if (__atomic_add_fetch(&value_, 1, __ATOMIC_SEQ_CST) != goal) return false;
    if (__atomic_load_n(&sleepers_, __ATOMIC_SEQ_CST) != 0) port::wake_all(&value_);
  }
  return true;
}

// A yield that takes long has handed the processor to someone else, perhaps for a whole time slice. Sleeping is then
// better for a while: the system runs a thread that wakes sooner, and on an idle core if there is one.
bool Team::Counter::yield_unless_crowded() {
  if constexpr (kThreaded) {
    constexpr uint32_t kSlowYield = 5;
    constexpr uint32_t kLongestSpell = 400'000;
    constexpr uint32_t kSpellPerLoss = 64;
    const auto microseconds = [] { return static_cast<uint32_t>(port::nanoseconds() >> 10); };
    const uint32_t before = microseconds();
    if (__atomic_load_n(&crowded_until_, __ATOMIC_RELAXED) - before <= kLongestSpell) return false;
    port::yield();
    const uint32_t lost = microseconds() - before;
    if (lost < kSlowYield) return true;
    const uint32_t spell = lost < kLongestSpell / kSpellPerLoss ? lost * kSpellPerLoss : kLongestSpell;
    __atomic_store_n(&crowded_until_, before + lost + spell, __ATOMIC_RELAXED);
  }
  return false;
}

void Team::Counter::await(uint32_t goal) {
  if constexpr (kThreaded) {
    uint32_t seen = 0;
    const auto is_reached = [&] {
      seen = __atomic_load_n(&value_, __ATOMIC_SEQ_CST);
      return static_cast<int32_t>(seen - goal) >= 0;
    };
    for (uint32_t round = 0; round < kRounds; ++round) {
      for (uint32_t spin = 0; spin < kSpinsPerRound; ++spin) {
        if (is_reached()) return;
        relax();
      }
      if (!yield_unless_crowded()) break;
    }
    __atomic_fetch_add(&sleepers_, 1, __ATOMIC_SEQ_CST);
    while (!is_reached()) port::sleep_while(&value_, seen);
    __atomic_fetch_sub(&sleepers_, 1, __ATOMIC_RELAXED);
  }
}

bool Team::start(uint32_t workers) {
  if constexpr (kThreaded) {
    for (; size() < workers && size() < port::kMaxWorkers; ++helpers_) {
      Worker& helper = workers_[size()];
      helper = {{help, {}}, this, workers_[0].starts, workers_[0].arrivals, 0, 0};
      if (!port::start_thread(helper.thread)) break;
    }
  }
  return size() == workers;
}

void Team::stop() {
  if constexpr (kThreaded) {
    entry_ = nullptr;
    starts_.advance(++workers_[0].starts);
    for (; helpers_ > 0; --helpers_) port::join_thread(workers_[helpers_].thread);
  }
}

void Team::help(port::Thread* thread) {
  auto* self = reinterpret_cast<Worker*>(thread);
  Team& team = *self->team;
  const uint32_t worker = self - team.workers_;
  for (team.starts_.await(++self->starts); team.entry_; team.starts_.await(++self->starts)) {
    team.work(worker);
    team.arrive(worker);
  }
}

// True for the last to arrive.
bool Team::arrive(uint32_t worker) { return arrivals_.advance(workers_[worker].arrivals += frame_.workers); }

void Team::meet(uint32_t worker) {
  if (kThreaded && frame_.workers > 1 && !arrive(worker)) arrivals_.await(workers_[worker].arrivals);
}

void Team::work(uint32_t worker) {
  const DefaultFloatMode mode;
  if constexpr (kThreaded) port::enter_run();
  resume_count(worker);
  entry_(&frame_, worker);
  pause_count(worker);
  if constexpr (kThreaded) port::leave_run();
}

void Team::resume_count(uint32_t worker) {
  if (measuring_) workers_[worker].count_mark = port::count(worker);
}

void Team::pause_count(uint32_t worker) {
  if (measuring_) workers_[worker].counted += port::count(worker) - workers_[worker].count_mark;
}

// Runs while no other worker does.
void Team::record(uint32_t step) {
  const uint64_t now = port::nanoseconds();
  Sample sample{static_cast<int64_t>(now - time_mark_), 0};
  time_mark_ = now;
  for (uint32_t worker = 0; worker < frame_.workers; ++worker) {
    sample.count += static_cast<int64_t>(workers_[worker].counted);
    workers_[worker].counted = 0;
  }
  Sample* const sums[] = {run_->total, step < step_count_ ? run_->steps + step : nullptr};
  for (Sample* sum : sums) {
    if (sum) *sum = {sum->nanoseconds + sample.nanoseconds, sum->count + sample.count};
  }
}

// Runs while no other worker does, so that it decides for all.
void Team::end_step(uint32_t step) {
  if (frame_.trace) record(step);
  if (frame_.cancel && port::nanoseconds() >= run_->deadline) result_ = {Status::Deadline, step};
}

bool Team::sync(Frame* frame, uint32_t worker, uint32_t step) {
  Team& team = *static_cast<Team*>(frame->team);
  team.pause_count(worker);
  team.meet(worker);
  bool go_on = true;
  if (team.watching_) {
    if (worker == 0) team.end_step(step);
    team.meet(worker);
    go_on = team.result_.status == Status::Done;
  }
  team.resume_count(worker);
  return go_on;
}

Code code_of(const uint8_t* file) {
  const format::Header& header = Network(file).header();
  return {reinterpret_cast<Entry>(const_cast<uint8_t*>(file + header.entry)), file + header.weights.offset,
          header.steps.count, header.max_workers != 1};
}

RunResult Team::run(const Run& run, const Code& code) {
  entry_ = run.entry ? run.entry : code.entry;
  measuring_ = run.total || run.steps;
  watching_ = run.steps || run.deadline != 0;
  run_ = &run;
  step_count_ = run.steps ? code.steps : 0;
  result_ = {Status::Done, 0};

  frame_.weights = code.weights;
  frame_.arena = run.arena;
  frame_.scratch = run.scratch;
  frame_.fast = run.fast;
  frame_.state = run.state;
  frame_.tensors = run.tensors;
  frame_.extents = run.extents;
  frame_.workers = code.is_threaded ? size() : 1;
  frame_.sync = sync;
  frame_.team = this;
  frame_.trace = run.steps != nullptr;
  frame_.cancel = run.deadline != 0;  // So that a lone worker calls `sync` too.
  frame_.step = 0;
  frame_.fault = Fault::None;

  if (measuring_) time_mark_ = port::nanoseconds();
  if (kThreaded && frame_.workers > 1) starts_.advance(++workers_[0].starts);
  work(0);
  meet(0);
  if (measuring_) record(kNoStep);

  if (frame_.fault == Fault::None) return result_;
  return {frame_.fault == Fault::IndexOutOfRange ? Status::IndexOutOfRange : Status::ExtentOverBound,
          frame_.fault_step};
}

}  // namespace ingot
