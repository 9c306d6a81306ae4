#include "tests/fuzz/targets.h"

#include <cstring>

#include "device/kinds.h"
#include "device/remote/remote.h"
#include "ports/linux/system.h"
#include "rpc/agent.h"
#include "rpc/serial.h"
#include "tests/device/networks.h"
#include "tests/device/traffic.h"

namespace ingot::fuzz {
namespace {

const std::shared_ptr<const Binary>& known_network() {
  static const auto binary = test::filter_network("generic");
  return binary;
}

size_t take(std::span<const std::byte>& from, std::span<std::byte> to) {
  const size_t bytes = std::min(from.size(), to.size());
  std::copy_n(from.begin(), bytes, to.begin());
  from = from.subspan(bytes);
  return bytes;
}

// Its data buffers come from the heap, where AddressSanitizer watches their edges.
class ScriptedBoard final : public rpc::Board {
 public:
  explicit ScriptedBoard(std::span<const std::byte> requests) : requests_(requests) {}

  bool receive(void* to, size_t bytes) override {
    return take(requests_, {static_cast<std::byte*>(to), bytes}) == bytes;
  }
  void send(const void* from, size_t bytes) override {
    replies.insert(replies.end(), static_cast<const std::byte*>(from), static_cast<const std::byte*>(from) + bytes);
  }
  void flush() override {}
  rpc::Hello describe() override { return {.machine = known_network()->description().needs.machine, .threads = 1}; }

  uint8_t* allocate(rpc::Scope scope, size_t bytes, size_t alignment, uint64_t /*token*/) override {
    if (scope != rpc::Scope::Global || bytes > 1 << 16 || alignment > 4096) return nullptr;
    if (may_be_network(bytes)) return os::map_pages(bytes);
    void* block = nullptr;
    if (::posix_memalign(&block, std::max(alignment, sizeof(void*)), bytes) != 0) return nullptr;
    return static_cast<uint8_t*>(std::memset(block, 0, bytes));
  }
  void release(const rpc::Block& block) override {
    may_be_network(block.bytes) ? os::unmap_pages(block.data, block.bytes) : std::free(block.data);
  }
  bool make_executable(const Network& network) override {
    const std::span file(reinterpret_cast<const std::byte*>(network.file()), network.header().file_bytes);
    return std::ranges::equal(file, known_network()->bytes()) && os::make_executable(network);
  }

  Bytes replies;

 private:
  static bool may_be_network(size_t bytes) { return bytes == known_network()->bytes().size(); }

  std::span<const std::byte> requests_;
};

class ScriptedLink final : public Link {
 public:
  explicit ScriptedLink(std::span<const std::byte> replies) : replies_(replies) {}

  size_t send_some(std::span<const std::byte> from, Clock::time_point /*limit*/) override { return from.size(); }
  size_t receive_some(std::span<std::byte> to, Clock::time_point /*limit*/) override { return take(replies_, to); }
  void cut() override { replies_ = {}; }

 private:
  std::span<const std::byte> replies_;
};

// Uses every function of the protocol.
void hold_session(const Connector& connect) {
  const Device device(open_remote("scripted", connect, {.threads = 1}));
  const Executable filter(device, known_network());
  const std::vector inputs{test::tensor_of({5, 6, 7}), test::tensor_of({1, 0, 1})};
  test::numbers_of(filter.run(inputs)[0]);
  filter.measure(inputs, 2);
  filter.profile(inputs);
  filter.bind_input(0, inputs[0]);
  filter.allocate_input(1).write(inputs[1]);
  const DeviceTensor output = filter.allocate_output(0);
  filter.trigger();
  output.buffer().copy_from(output.buffer(), 0, 4, 8);
  output.read();
}

}  // namespace

void reseal(Bytes& file) {
  if (file.size() < format::kHeaderOffset + format::kChecksumBlock) return;
  file.resize(round_up(std::ssize(file), format::kChecksumBlock));
  const uint64_t seal[] = {file.size(), format::checksum_of(file.data(), file.size())};
  std::memcpy(&file[format::kHeaderOffset + offsetof(format::Header, file_bytes)], seal, sizeof seal);
}

bool try_binary(Bytes file) {
  reseal(file);
  if (Network::check(file.data(), file.size()) != Refusal::None) return false;
  const auto binary = Binary::from_bytes(file);
  for (const auto* tensors : {&binary->description().inputs, &binary->description().outputs}) {
    for (const ProgramTensor& tensor : *tensors) describe_shape(tensor);
  }
  return true;
}

Bytes ask_agent(std::span<const std::byte> requests) {
  ScriptedBoard board(requests);
  const auto team = std::make_unique<Team>();
  team->start(2);  // Or a Hello could ask for hundreds of threads.
  rpc::BufferEntry entries[16] = {};
  rpc::Agent agent(board, *team, {entries, std::size(entries)});
  while (agent.serve_one()) {
  }
  agent.release_all();
  team->stop();
  return std::move(board.replies);
}

bool try_host(std::span<const std::byte> replies) {
  try {
    hold_session([&] { return std::make_unique<ScriptedLink>(replies); });
    return true;
  } catch (const Error&) {
    return false;
  }
}

Recording record_session() {
  test::Traffic traffic;
  hold_session([&] { return test::watched(open_link("local"), traffic); });
  return {traffic.sent, traffic.received};
}

void decode_frames(std::span<const std::byte> line) {
  serial::Decoder decoder;
  for (const std::byte byte : line) {
    if (!decoder.take(static_cast<uint8_t>(byte))) continue;
    const uint32_t bytes = decoder.payload_bytes();
    serial::Decoder again;
    bool intact = false;
    serial::encode(decoder.frame(), bytes, [&](uint8_t sent) { intact = again.take(sent); });
    ensure(bytes <= serial::kMaxPayload && intact && again.payload_bytes() == bytes &&
               std::memcmp(&again.frame(), &decoder.frame(), serial::kHeadBytes + bytes) == 0,
           "a frame is decoded as it was encoded");
  }
}

Bytes framed_session() {
  const Bytes requests = record_session().requests;
  Bytes line;
  serial::Frame frame{.session = 1};
  for (std::span rest(requests); !rest.empty(); ++frame.sequence) {
    const size_t bytes = take(rest, std::as_writable_bytes(std::span(frame.payload, serial::kMaxPayload)));
    serial::encode(frame, bytes, [&](uint8_t byte) { line.push_back(std::byte{byte}); });
  }
  return line;
}

Bytes mutated(Bytes bytes, std::mt19937& random) {
  constexpr uint8_t kEdges[] = {0, 1, 0x7F, 0x80, 0xFF};
  for (uint32_t changes = 1 + random() % 4; changes > 0; --changes) {
    bytes[random() % bytes.size()] = static_cast<std::byte>(random() % 2 ? random() : kEdges[random() % 5]);
  }
  return bytes;
}

}  // namespace ingot::fuzz
