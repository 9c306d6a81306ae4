#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace ingot {

// A refusal: the user can act on the message.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// For faults of ours, which no input should be able to cause.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw std::logic_error(fmt::format("internal error, please report it: {}", invariant));
}

}  // namespace ingot
