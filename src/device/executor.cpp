#include "device/executor.h"

#include <algorithm>
#include <deque>
#include <thread>

#include "device/task.h"
#include "graph/error.h"

namespace ingot {
namespace {

// Gives an executor's tasks their turns, in the order of their triggers. Asynchronous ones run on its thread.
class Lane {
 public:
  using Job = std::function<void()>;

  uint64_t take_ticket() { return tickets_++; }

  // Returns what the task threw.
  std::exception_ptr run_in_turn(uint64_t ticket, Task& task, const RunOptions& options) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return serving_ == ticket; });
    lock.unlock();
    std::exception_ptr error;
    try {
      task.run(options);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    ++serving_;
    changed_.notify_all();
    return error;
  }

  void post(Job job) {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    changed_.notify_all();
  }

  // Until close() has been called and no job is left.
  void serve() {
    while (const Job job = next_job()) job();
  }

  void close() { post({}); }

 private:
  Job next_job() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !jobs_.empty(); });
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  std::atomic<uint64_t> tickets_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t serving_ = 0;
  std::deque<Job> jobs_;
};

struct AsyncTask {
  // What the task holds of the caller's is let go before anyone who waits is told.
  void run(Lane& lane, uint64_t ticket) {
    const std::exception_ptr error = lane.run_in_turn(ticket, *task, options);
    task.reset();
    if (callback) std::exchange(callback, {})(error);
    error ? done.set_exception(error) : done.set_value();
    pending.reset();
  }

  std::unique_ptr<Task> task;
  std::unique_ptr<PendingTask> pending;
  RunOptions options;
  Executor::Callback callback;
  std::promise<void> done;
};

// An executor's lane, and the thread that serves it from the first asynchronous task on.
struct LaneThread {
  LaneThread() = default;
  LaneThread(const LaneThread&) = delete;
  LaneThread& operator=(const LaneThread&) = delete;

  // A callback may drop the last handle, on the very thread that would be joined.
  ~LaneThread() {
    if (!thread.joinable()) return;
    lane->close();
    is_current_thread() ? thread.detach() : thread.join();
  }

  bool is_current_thread() const { return thread.get_id() == std::this_thread::get_id(); }

  std::shared_ptr<Lane> lane = std::make_shared<Lane>();
  std::thread thread;
};

}  // namespace

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& known) {
    return known.what();
  } catch (...) {
    return "an unknown failure";
  }
}

struct Executor::State {
  explicit State(Device owner) : device(std::move(owner)) {}

  void insert(const Group& group, const Executable* reference, int distance) {
    for (const Executable& executable : group) {
      if (executable.device().driver() != device.driver()) fail("the executable was loaded on another device");
      executable.verify();
    }
    const std::scoped_lock lock(*mutex);
    auto place = queue.end();
    if (reference) {
      const auto found = std::find(queue.rbegin(), queue.rend(), *reference);
      if (found == queue.rend()) fail("the executable given as reference is not in this executor's queue");
      place = std::prev(found.base()) + distance;
    }
    const os::ForkGuard guard;
    queue.insert(place, group.begin(), group.end());
  }

  // Empties the queue and returns its executables. The caller holds `mutex`.
  Group take_queue() {
    const os::ForkGuard guard;
    return std::exchange(queue, {});
  }

  Device device;
  ProcessLocalMutex mutex;  // Guards what follows.
  Group queue;
  ProcessLocal<LaneThread> worker;  // A forked child does not run or wait for its parent's tasks.
};

Executor::Executor(const Device& device) : state_(std::make_shared<State>(device)) {}

const Device& Executor::device() const { return state_->device; }

Executable Executor::load(std::shared_ptr<const Binary> binary, const Regions& regions) const {
  return {device(), std::move(binary), regions};
}

void Executor::submit(const Group& group) const { state_->insert(group, nullptr, 0); }

void Executor::submit_before(const Group& group, const Executable& reference) const {
  state_->insert(group, &reference, 0);
}

void Executor::submit_after(const Group& group, const Executable& reference) const {
  state_->insert(group, &reference, 1);
}

size_t Executor::queued() const {
  const std::scoped_lock lock(*state_->mutex);
  return state_->queue.size();
}

void Executor::trigger(const RunOptions& options) const {
  std::unique_lock lock(*state_->mutex);
  if (state_->worker->is_current_thread())
    fail("a callback cannot wait for its own executor: trigger it asynchronously");
  Task task(state_->take_queue());
  const PendingTask pending(device().driver());
  const uint64_t ticket = state_->worker->lane->take_ticket();
  lock.unlock();
  if (const std::exception_ptr error = state_->worker->lane->run_in_turn(ticket, task, options))
    std::rethrow_exception(error);
}

std::shared_future<void> Executor::trigger_async(const RunOptions& options, Callback callback) const {
  const std::scoped_lock lock(*state_->mutex);
  LaneThread& worker = *state_->worker;
  if (!worker.thread.joinable()) worker.thread = std::thread([lane = worker.lane] { lane->serve(); });
  const auto work = std::make_shared<AsyncTask>(AsyncTask{std::make_unique<Task>(state_->take_queue()),
                                                          std::make_unique<PendingTask>(device().driver()), options,
                                                          std::move(callback)});
  std::shared_future<void> future = work->done.get_future();
  Lane* lane = worker.lane.get();
  lane->post([work, lane, ticket = lane->take_ticket()] { work->run(*lane, ticket); });
  return future;
}

}  // namespace ingot
