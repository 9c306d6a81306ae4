#pragma once

#include <string>

#include "graph/dim.h"
#include "graph/error.h"

namespace ingot {

// Two sizes must be equal, and only a run can tell whether they are. An importer can go on by having the run check.
class SizeConflict : public Error {
 public:
  SizeConflict(const std::string& message, Dim a, Dim b) : Error(message), a(std::move(a)), b(std::move(b)) {}
  Dim a;
  Dim b;
};

// Two sizes must be equal, and differ in every run. Code that a run can skip may still be valid.
class SizeMismatch : public Error {
 public:
  using Error::Error;
};

inline bool may_be_equal(const Dim& a, const Dim& b) {
  return (a - b).low() <= 0 && (a - b).bound() >= 0 && a.low() <= b.bound() && b.low() <= a.bound();
}

// Refuses sizes that are not provably equal, with a SizeConflict if they might be.
[[noreturn]] inline void refuse_sizes(const Dim& a, const Dim& b, const std::string& message) {
  if (may_be_equal(a, b)) throw SizeConflict(message, a, b);
  throw SizeMismatch(message);
}

}  // namespace ingot
