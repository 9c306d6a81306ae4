#include "device/links/serial.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <vector>

#include "device/links/terminal.h"
#include "graph/error.h"
#include "rpc/serial.h"

namespace ingot {
namespace {

using namespace std::chrono_literals;

class SerialLink final : public Link {
 public:
  SerialLink(std::unique_ptr<Link> line, int baud, std::chrono::milliseconds timeout)
      : line_(std::move(line)), first_wait_(kLatency + kRoundTripBits * 1'000'000us / baud) {
    std::random_device entropy;
    request_.session = std::uniform_int_distribution<uint32_t>(1)(entropy);
    request_.kind = serial::Kind::Open;
    const Clock::time_point limit = Clock::now() + timeout;
    transmit(limit);
    if (!await(limit, [&] { return request_.kind == serial::Kind::Data; })) {
      fail("no agent answered on the serial line for {} ms; check the port, its speed and the firmware",
           timeout.count());
    }
  }

  size_t send_some(std::span<const std::byte> from, Clock::time_point limit) override {
    if (!await(limit, [&] { return unconfirmed_ == 0; })) return 0;
    unconfirmed_ = std::min<size_t>(from.size(), serial::kMaxPayload);
    std::memcpy(request_.payload, from.data(), unconfirmed_);
    wait_ = first_wait_;
    transmit(limit);
    return unconfirmed_;
  }

  size_t receive_some(std::span<std::byte> to, Clock::time_point limit) override {
    if (!await(limit, [&] { return !inbox_.empty(); })) return 0;
    const size_t count = std::min(to.size(), inbox_.size());
    std::memcpy(to.data(), inbox_.data(), count);
    inbox_.erase(inbox_.begin(), inbox_.begin() + static_cast<ptrdiff_t>(count));
    return count;
  }

  void cut() override { line_->cut(); }

 private:
  static constexpr auto kLatency = 50ms;
  static constexpr int64_t kRoundTripBits = 2 * 10 * sizeof(serial::Frame);
  // A board that is computing does not answer, so the repeats slow down.
  static constexpr auto kLongestWait = 1s;

  void transmit(Clock::time_point limit) {
    std::vector<std::byte> bytes;
    serial::encode(request_, unconfirmed_, [&](uint8_t byte) { bytes.push_back(std::byte{byte}); });
    // What a full line does not take counts as lost.
    repeat_at_ = Clock::now() + wait_;
    for (std::span rest(bytes); !rest.empty();) {
      const size_t sent = line_->send_some(rest, std::min(limit, repeat_at_));
      rest = rest.subspan(sent == 0 ? rest.size() : sent);
    }
  }

  // False at `limit`.
  template <class Condition>
  bool await(Clock::time_point limit, Condition holds) {
    while (!holds()) {
      if (Clock::now() >= limit) return false;
      if (Clock::now() >= repeat_at_) {
        transmit(limit);
        wait_ = std::min<Clock::duration>(2 * wait_, first_wait_ + kLongestWait);
      }
      std::array<std::byte, sizeof(serial::Frame)> bytes{};
      for (const std::byte byte : std::span(bytes).first(line_->receive_some(bytes, std::min(limit, repeat_at_)))) {
        if (decoder_.take(static_cast<uint8_t>(byte))) take(decoder_.frame(), decoder_.payload_bytes());
      }
    }
    return true;
  }

  // An answer that brings nothing new is the echo of a repeat. Answering it would double the traffic for good.
  void take(const serial::Frame& answer, size_t payload_bytes) {
    const bool opening = request_.kind == serial::Kind::Open;
    if (answer.kind == serial::Kind::Unknown && !opening) fail("the board was reset, or another host took it over");
    if (answer.kind == serial::Kind::Unknown || answer.session != request_.session) return;
    if (answer.kind == serial::Kind::Note) {
      inbox_.insert(inbox_.end(), answer.payload, answer.payload + payload_bytes);
      repeat_at_ = Clock::now() + kLongestWait;
      return;
    }
    const bool confirms = unconfirmed_ > 0 && answer.received == static_cast<uint8_t>(request_.sequence + 1);
    const bool gives = payload_bytes > 0 && answer.sequence == request_.received;
    if (!opening && !confirms && !gives) return;
    request_.kind = serial::Kind::Data;
    if (confirms) {
      ++request_.sequence;
      unconfirmed_ = 0;
    }
    if (gives) {
      ++request_.received;
      inbox_.insert(inbox_.end(), answer.payload, answer.payload + payload_bytes);
    }
    wait_ = first_wait_;
    repeat_at_ = {};
  }

  std::unique_ptr<Link> line_;
  Clock::duration first_wait_;
  Clock::duration wait_ = first_wait_;
  Clock::time_point repeat_at_;
  serial::Frame request_{};
  size_t unconfirmed_ = 0;  // Bytes of its payload.
  serial::Decoder decoder_;
  std::vector<uint8_t> inbox_;
};

}  // namespace

std::unique_ptr<Link> over_serial_line(std::unique_ptr<Link> line, int baud, std::chrono::milliseconds timeout) {
  return std::make_unique<SerialLink>(std::move(line), baud, timeout);
}

std::unique_ptr<Link> connect_serial(std::string_view address, std::chrono::milliseconds timeout) {
  constexpr std::string_view kBaudOption = "?baud=";
  const size_t option = address.find(kBaudOption);
  const int baud =
      baud_named(option == std::string_view::npos ? "115200" : address.substr(option + kBaudOption.size()));
  return over_serial_line(open_terminal(std::string(address.substr(0, option)), baud), baud, timeout);
}

}  // namespace ingot
