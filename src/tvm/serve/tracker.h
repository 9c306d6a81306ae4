// Registration with a TVM tracker, which hands the device to one of its clients at a time.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "device/links/tcp.h"
#include "tvm/json.h"

namespace ingot::tvm {

// Talks to the tracker on a thread of its own, so that a slow one holds up no client. It reconnects by itself.
// The tracker gets only keys that work once.
class TrackerOffer {
 public:
  // `host` is where clients reach the server; empty for the address that the tracker sees. Fails if it is unreachable.
  TrackerOffer(std::string_view tracker, std::string label, const std::string& host, int port);

  // True once for the key on offer. Nothing more is offered until release().
  bool claim(std::string_view key);
  void release();

 private:
  void connect();
  Json exchange(const std::string& message);
  void keep_offering(const std::stop_token& stop);
  void refresh();

  const Endpoint tracker_;
  const std::string label_;
  const std::string host_json_;
  const int port_;
  std::optional<SocketLink> link_;
  Clock::time_point last_unclaimed_;  // When the tracker was last seen to hold the key.

  std::mutex mutex_;  // Guards the next two.
  std::string key_;   // Empty if none is on offer.
  bool is_in_use_ = false;
  std::condition_variable_any released_;
  std::jthread thread_;
};

}  // namespace ingot::tvm
