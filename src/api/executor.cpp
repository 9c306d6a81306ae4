#include "api/handles.h"

using namespace ingot;
using namespace ingot::c_api;

ingot_executor* ingot_executor_create(const ingot_device* device) {
  return guarded([&] { return new ingot_executor{Executor(value_of(device))}; });
}

int ingot_executor_submit(const ingot_executor* executor, ingot_executable* const* group, int count,
                          ingot_placement placement, const ingot_executable* reference) {
  return guarded([&] {
    Group members;
    for (const ingot_executable* member : span_of(group, count, "group")) members.push_back(value_of(member));
    switch (placement) {
      case INGOT_AT_END:
        return value_of(executor).submit(members);
      case INGOT_BEFORE:
        return value_of(executor).submit_before(members, value_of(reference));
      case INGOT_AFTER:
        return value_of(executor).submit_after(members, value_of(reference));
    }
    fail("there is no placement {}", static_cast<int>(placement));
  });
}

int ingot_executor_trigger(const ingot_executor* executor, const ingot_run_options* options) {
  return guarded([&] { value_of(executor).trigger(options_of(options)); });
}

ingot_future* ingot_executor_trigger_async(const ingot_executor* executor, const ingot_run_options* options,
                                           ingot_callback callback, void* context) {
  const auto tell = [callback, context](const std::exception_ptr& error) {
    if (callback) callback(context, error ? message_of(error).c_str() : nullptr);
  };
  return guarded([&] { return new ingot_future{value_of(executor).trigger_async(options_of(options), tell)}; });
}

void ingot_executor_release(ingot_executor* executor) { delete executor; }

int ingot_future_wait(const ingot_future* future, int64_t timeout_ms) {
  return guarded([&] {
    const std::shared_future<void> task = value_of(future);
    if (future->fork_generation != os::get_fork_generation() &&
        task.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      fail("the task runs in the process that this one was forked from");
    }
    const std::chrono::milliseconds timeout(timeout_ms);
    const bool is_limited = timeout_ms >= 0 && timeout < std::chrono::years(100);
    if (is_limited && task.wait_for(timeout) != std::future_status::ready) return 1;
    task.get();
    return 0;
  });
}

void ingot_future_release(ingot_future* future) { delete future; }
