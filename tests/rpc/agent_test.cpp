// The agent against packets that are spelled out here as TVM's own sources lay them out.
#include <gmock/gmock.h>

#include "rpc/protocol.h"
#include "tests/fuzz/targets.h"

namespace ingot::test {
namespace {

using rpc::Function;
using testing::HasSubstr;

template <class... Numbers>
std::string raw(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

std::string packet(int32_t code, const std::string& body) { return raw(uint64_t{4 + body.size()}, code) + body; }
std::string text(const std::string& letters) { return raw(uint64_t{letters.size()}) + letters; }

template <class... Numbers>
std::string call(Function function, Numbers... numbers) {
  return packet(3, raw(function, int32_t{sizeof...(numbers)}, (void(numbers), 0)..., static_cast<int64_t>(numbers)...));
}

std::string bytes_tensor(uint64_t handle, uint64_t offset, uint64_t bytes) {
  return raw(handle, 1, 0, 1, uint8_t{1}, uint8_t{8}, uint16_t{1}, bytes, offset, bytes);
}

std::string ask(const std::string& requests) {
  const fuzz::Bytes replies = fuzz::ask_agent(std::as_bytes(std::span(requests)));
  return {reinterpret_cast<const char*>(replies.data()), replies.size()};
}

constexpr int64_t kFirstBuffer = 0x10001;
const std::string kAllocate = call(Function::Allocate, 8, 8, 0, 0);
const std::string kAllocated = packet(4, raw(2, 0, 0, int64_t{0}, kFirstBuffer));
const std::string kNothing = packet(4, raw(1, 4));

TEST(Agent, SpeaksTvmsEncoding) {
  EXPECT_EQ(ask(packet(2, text("0.8.0") + raw(0))), kNothing);
  EXPECT_EQ(ask(raw(uint64_t{0}) + packet(9, raw(1, 11) + text("ingot.allocate"))),
            packet(4, raw(1, 3, Function::Allocate)));
  EXPECT_EQ(ask(packet(9, raw(1, 11) + text("tvm.rpc.server.GetCRTMaxPacketSize"))), packet(4, raw(1, 3, uint64_t{0})));
  EXPECT_EQ(ask(kAllocate + packet(7, bytes_tensor(kFirstBuffer, 5, 3) + "abc") +
                packet(6, bytes_tensor(kFirstBuffer, 4, 4)) + packet(1, "") + kAllocate),
            kAllocated + kNothing + packet(8, std::string("\0abc", 4)));
}

TEST(Agent, RefusesStaleHandles) {
  const std::string release = call(Function::Release, kFirstBuffer);
  EXPECT_THAT(ask(kAllocate + release + kAllocate + release), HasSubstr("unknown or stale"));
  EXPECT_THAT(ask(call(Function::Release, 0)), HasSubstr("unknown or stale"));
}

TEST(Agent, GoesOnAfterEachBadRequest) {
  for (const auto& [request, cause] : std::vector<std::pair<std::string, std::string>>{
           {packet(77, "junk"), "does not know this request"},
           {packet(3, "cut"), "malformed"},
           {call(Function{99}, 1), "no such function"},
           {call(Function::Allocate, 8), "other arguments"},
           {call(Function::Allocate, 8, 3, 0, 0), "power of two"},
           {call(Function::Allocate, 1 << 30, 8, 0, 0), "out of memory"},
           {call(Function::Hello, 0, 1), "another version"},
           {call(Function::Copy, kFirstBuffer, 0, kFirstBuffer, -1, 2), "too small"},
           {packet(7, bytes_tensor(kFirstBuffer, 6, 3) + "abc"), "too small"},
           {packet(3, raw(Function::Trigger, 1, 12) + text(raw(rpc::Task{1, 0, 0, 1}, rpc::CallRecord{kFirstBuffer}))),
            "not a loaded network"},
       }) {
    const std::string replies = ask(kAllocate + request + packet(6, bytes_tensor(kFirstBuffer, 0, 1)));
    EXPECT_THAT(replies, testing::AllOf(HasSubstr(cause), testing::EndsWith(packet(8, std::string(1, '\0')))));
  }
}

TEST(Agent, SaysWhenItsTableIsFull) {
  std::string requests;
  for (int count = 0; count < 17; ++count) requests += kAllocate;
  EXPECT_THAT(ask(requests), testing::EndsWith("table of buffers is full"));
}

TEST(Wire, BothEndsSurviveRandomDamage) {
  const fuzz::Recording session = fuzz::record_session();
  ASSERT_TRUE(fuzz::try_host(session.replies));
  ASSERT_TRUE(fuzz::try_host(fuzz::ask_agent(session.requests)));
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    refused += !fuzz::try_host(fuzz::ask_agent(fuzz::mutated(session.requests, random)));
    refused += !fuzz::try_host(fuzz::mutated(session.replies, random));
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace ingot::test
