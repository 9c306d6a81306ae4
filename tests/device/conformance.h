// The suite that every device passes. To add a device, add a row to subjects.cpp.
#pragma once

#include <functional>
#include <ostream>

#include "device/executor.h"
#include "tests/device/networks.h"

namespace ingot::test {

struct Subject {
  std::string label;
  std::function<std::string()> name;  // May start a server that the name stands for.
  bool isolated = true;               // A network that crashes or hangs leaves this process alone.
  int threads = 2;

  friend void PrintTo(const Subject& subject, std::ostream* out) { *out << subject.label; }
};

// The tests share one device of each subject, so one that loses it must reset it.
class Conformance : public testing::TestWithParam<Subject> {
 protected:
  static Device open_device() { return Device(GetParam().name(), {.threads = GetParam().threads}); }
  static const Device& shared_device();

  const Device& device = shared_device();
  const std::string& target = device.attributes().target;
};

}  // namespace ingot::test
