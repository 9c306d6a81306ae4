#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "device/remote/socket_link.h"

namespace ingot::test {

// An emulated board at the far end of a pseudo-terminal, with a cable that can be made faulty.
class SerialBoard {
 public:
  explicit SerialBoard(std::string cpu);

  // The device's name.
  std::string name() const;

  // In both directions; half of those bytes are lost, and the others changed.
  void harm_one_byte_in(int bytes) { harm_period_ = bytes; }
  int bytes_harmed() const { return harmed_; }
  void press_reset();

 private:
  void relay(const std::stop_token& stop);

  std::string cpu_;
  Descriptor master_;
  Descriptor held_open_;  // So that the terminal does not hang up between hosts.
  std::atomic<int> harm_period_ = 0;
  std::atomic<int> harmed_ = 0;
  std::jthread cable_;
};

}  // namespace ingot::test
