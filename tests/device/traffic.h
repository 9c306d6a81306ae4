// Watches what crosses a link.
#pragma once

#include <utility>
#include <vector>

#include "device/remote/link.h"

namespace ingot::test {

struct Traffic {
  std::vector<std::byte> sent;
  std::vector<std::byte> received;
  int round_trips = 0;  // How often the host waited after it had sent something.
};

inline std::unique_ptr<Link> watched(std::unique_ptr<Link> link, Traffic& traffic) {
  class WatchedLink final : public Link {
   public:
    WatchedLink(std::unique_ptr<Link> link, Traffic& traffic) : link_(std::move(link)), traffic_(traffic) {}

    size_t send_some(std::span<const std::byte> from, Clock::time_point limit) override {
      has_sent_ = true;
      return note(traffic_.sent, from.first(link_->send_some(from, limit)));
    }
    size_t receive_some(std::span<std::byte> to, Clock::time_point limit) override {
      traffic_.round_trips += std::exchange(has_sent_, false);
      return note(traffic_.received, to.first(link_->receive_some(to, limit)));
    }
    void cut() override { link_->cut(); }

   private:
    static size_t note(std::vector<std::byte>& record, std::span<const std::byte> moved) {
      record.insert(record.end(), moved.begin(), moved.end());
      return moved.size();
    }

    std::unique_ptr<Link> link_;
    Traffic& traffic_;
    bool has_sent_ = false;
  };
  return std::make_unique<WatchedLink>(std::move(link), traffic);
}

}  // namespace ingot::test
