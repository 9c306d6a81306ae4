#include "tvm/serve/tracker.h"

#include <algorithm>

#include "tvm/bytes.h"
#include "tvm/serve/keys.h"

namespace ingot::tvm {
namespace {

using namespace std::chrono_literals;

constexpr int32_t kTrackerMagic = 0x2F271;
constexpr int32_t kMaxMessageBytes = 1 << 20;
constexpr int kPut = 3;
constexpr int kAnnounce = 5;
constexpr int kListUnclaimed = 7;

constexpr auto kTimeout = 10s;
constexpr auto kPollPeriod = 2s;
// A key that the tracker has handed out is replaced if nobody has come with it by then.
constexpr auto kClaimPeriod = 8s;

}  // namespace

TrackerOffer::TrackerOffer(std::string_view tracker, std::string label, const std::string& host, int port)
    : tracker_(tracker), label_(std::move(label)), host_json_(host.empty() ? "null" : tvm::quoted(host)), port_(port) {
  if (label_.empty() || label_.find_first_of(" \t\r\n:") != std::string::npos) {
    fail("--tracker-key must be one word, without a colon");
  }
  try {
    refresh();
  } catch (const Error& error) {
    fail("cannot register with the tracker {}: {}", tracker, error.what());
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { keep_offering(stop); });
}

bool TrackerOffer::claim(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  if (key_.empty() || !is_same_key(key, key_)) return false;
  key_.clear();
  is_in_use_ = true;
  return true;
}

void TrackerOffer::release() {
  const std::scoped_lock lock(mutex_);
  is_in_use_ = false;
  released_.notify_all();
}

void TrackerOffer::connect() {
  link_.emplace(connect_to(tracker_, kTimeout));
  send_all(*link_, std::as_bytes(std::span(&kTrackerMagic, 1)), kTimeout);
  if (receive_record<int32_t>(*link_, kTimeout) != kTrackerMagic) fail("what listens there is no TVM tracker");
  exchange(fmt::format(R"([{}, {{"key": {}, "addr": [{}, {}]}}])", kAnnounce, tvm::quoted("server:" + label_),
                       host_json_, port_))
      .integer(0, 0);
}

Json TrackerOffer::exchange(const std::string& message) {
  ByteWriter request;
  request.write<int32_t>(message.size());
  request.append(bytes_of(message));
  send_all(*link_, request.bytes, kTimeout);
  const auto length = receive_record<int32_t>(*link_, kTimeout);
  if (length < 0 || length > kMaxMessageBytes) fail("its reply has {} bytes", length);
  std::vector<std::byte> reply(length);
  receive_all(*link_, reply, kTimeout);
  return Json::parse(as_text(reply));
}

void TrackerOffer::refresh() {
  if (!link_) connect();
  if (!exchange(fmt::format("[{}]", kListUnclaimed)).items().empty()) last_unclaimed_ = Clock::now();
  const std::string key = fmt::format("{}:{}", label_, random_key());
  {
    const std::scoped_lock lock(mutex_);
    if (is_in_use_ || (!key_.empty() && Clock::now() - last_unclaimed_ < kClaimPeriod)) return;
    key_ = key;
  }
  exchange(fmt::format("[{}, {}, [{}, {}], {}]", kPut, tvm::quoted(label_), port_, tvm::quoted(key), host_json_))
      .integer(0, 0);
  last_unclaimed_ = Clock::now();
}

void TrackerOffer::keep_offering(const std::stop_token& stop) {
  while (true) {
    {
      std::unique_lock lock(mutex_);
      released_.wait_for(lock, stop, kPollPeriod, [this] { return link_ && key_.empty() && !is_in_use_; });
    }
    if (stop.stop_requested()) return;
    try {
      refresh();
    } catch (const Error&) {
      link_.reset();
      const std::scoped_lock lock(mutex_);
      key_.clear();
    }
  }
}

}  // namespace ingot::tvm
