// Relays between its standard streams and the DSP of the board that it runs on. It is linked dynamically, because only
// libcdsprpc.so reaches the DSP. The source that includes this defines kSkeleton, the bytes of the skeleton library.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "ports/fastrpc/client.cpp"
#include "ports/linux/start.cpp"
// NOLINTEND(bugprone-suspicious-include)

namespace ingot {
namespace {

constexpr uint32_t kWaitMs = 20;

fastrpc::Client client;
uint8_t requests[fastrpc::kMaxExchangeBytes];
uint8_t replies[fastrpc::kMaxExchangeBytes];

[[noreturn]] void end(const char* reason) {
  client.close();
  for (const char* letter = reason; *letter != '\0'; ++letter) os::write_fully(2, letter, 1);
  for (;;) os::call(os::Call::ExitGroup, *reason != '\0');
}

bool write_skeleton() {
  os::call(os::Call::Unlinkat, os::kCurrentFolder, fastrpc::kSkeletonFile, 0);  // Another session may be reading it.
  const long file = os::open_file(fastrpc::kSkeletonFile, true);
  return file >= 0 && os::write_fully(file, kSkeleton, sizeof kSkeleton - 1) == sizeof kSkeleton - 1 &&
         os::call(os::Call::Close, file) == 0;
}

// A write to a host that has gone must fail, and not end this process before it has freed the DSP.
void ignore_broken_pipes() {
  constexpr long kBrokenPipe = 13;
  const unsigned long ignore[5] = {1};
  os::call(os::Call::Sigaction, kBrokenPipe, ignore, 0, 8);
}

}  // namespace

void os::main(char** /*arguments*/) {
  ignore_broken_pipes();
  if (!write_skeleton()) end("cannot write libingot_skel.so to the agent's folder");
  if (!client.open(".")) end(client.error());
  fastrpc::Exchanged moved{.idle = 1};
  for (size_t taken = 0, received = 0;; taken += moved.taken) {
    if (taken == received && moved.idle) {
      const long got = call(Call::Read, 0, requests, sizeof requests);
      if (got <= 0 && got != kInterrupted) end("");
      taken = 0;
      received = got < 0 ? 0 : got;
    }
    if (!client.exchange(requests + taken, received - taken, replies, sizeof replies, kWaitMs, moved))
      end(client.error());
    if (write_fully(1, replies, moved.given) != moved.given) end("");
  }
}

}  // namespace ingot
