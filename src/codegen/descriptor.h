#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string_view>
#include <utility>

#include "graph/error.h"

namespace ingot {

// An Error that says "cannot <action>", and errno's text.
[[noreturn]] inline void fail_to(std::string_view action) { fail("cannot {}: {}", action, std::strerror(errno)); }

// Owns a file descriptor.
class Descriptor {
 public:
  // A negative number is a failure to do `action`.
  Descriptor(int number, std::string_view action) : number_(number) {
    if (number < 0) fail_to(action);
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int number() const { return number_; }

 private:
  int number_;
};

}  // namespace ingot
