#pragma once

#include <cstdlib>
#include <string_view>

namespace ingot {

// An environment variable; empty if it is not set.
inline std::string_view setting(const char* name) {
  const char* const value = std::getenv(name);
  return value ? value : "";
}

}  // namespace ingot
