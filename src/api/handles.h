// What stands behind the handles of ingot.h, and how its functions keep exceptions from C.
#pragma once

#include <type_traits>

#include "device/executor.h"
#include "graph/error.h"
#include "ingot/ingot.h"
#include "ports/linux/fork.h"

// NOLINTBEGIN(readability-identifier-naming): the C API's names
struct ingot_binary {
  std::shared_ptr<const ingot::Binary> value;
};
struct ingot_buffer {
  ingot::Buffer value;
};
struct ingot_device {
  ingot::Device value;
};
struct ingot_executable {
  ingot::Executable value;
  std::vector<ingot_tensor_info> inputs;
  std::vector<ingot_tensor_info> outputs;
};
struct ingot_executor {
  ingot::Executor value;
};
struct ingot_future {
  std::shared_future<void> value;
  uint32_t fork_generation = ingot::os::get_fork_generation();
};
struct ingot_tensor {
  ingot::Binding value;
};
// NOLINTEND(readability-identifier-naming)

namespace ingot::c_api {

void remember_current_exception() noexcept;

// Returns what `body` does, or 0 if that is nothing. If it throws: null or -1.
template <class Body>
auto guarded(Body body) noexcept {
  using Result = std::conditional_t<std::is_void_v<decltype(body())>, int, decltype(body())>;
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return 0;
    } else {
      return body();
    }
  } catch (...) {
    remember_current_exception();
    if constexpr (std::is_pointer_v<Result>) {
      return Result{};
    } else {
      return Result{-1};
    }
  }
}

template <class Pointee>
Pointee* required(Pointee* pointer, const char* name) {
  if (!pointer) fail("the argument `{}` is null", name);
  return pointer;
}

template <class Handle>
const auto& value_of(const Handle* handle) {
  if (!handle) fail("a handle is null: look for the failure of the call that should have made it");
  return handle->value;
}

template <class Item>
std::span<Item> span_of(Item* items, int64_t count, const char* name) {
  if (count < 0) fail("the size of `{}` is out of range", name);
  return {count == 0 ? items : required(items, name), static_cast<size_t>(count)};
}

RunOptions options_of(const ingot_run_options* options);

}  // namespace ingot::c_api
