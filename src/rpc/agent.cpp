#include "rpc/agent.h"

namespace ingot::rpc {
namespace {

// In the order of Function.
constexpr int8_t kArgumentCounts[] = {2, 4, 1, 5, 3, 3, 1};

void send_nothing(Stream& stream) { send_values(stream, Code::Return, {1, {Type::Null}, {}}); }

bool same_text(const char* a, const char* b) {
  for (; *a == *b; ++a, ++b) {
    if (*a == '\0') return true;
  }
  return false;
}

}  // namespace

bool Agent::serve_one() {
  PacketReader packet(board_);
  if (packet.code() == Code::Shutdown) return false;
  if (!packet.error()) serve(packet);
  packet.skip_rest();
  if (!packet.connected()) return false;
  if (packet.error()) send_exception(board_, packet.error());
  board_.flush();
  return true;
}

void Agent::release_all() {
  tasks_.release_room();
  buffers_.release_all();
}

void Agent::serve(PacketReader& packet) {
  switch (packet.code()) {
    case Code::InitServer:
      return send_nothing(board_);
    case Code::GetGlobalFunc:
      return serve_lookup(packet);
    case Code::CallFunc:
      return serve_call(packet);
    case Code::CopyFromRemote:
    case Code::CopyToRemote:
      return serve_copy(packet);
    default:
      packet.require(false, "the agent does not know this request");
  }
}

void Agent::serve_copy(PacketReader& packet) {
  const CopyRange range = packet.read_copy_range();
  uint8_t* const data = buffers_.locate(packet, range);
  if (!data) return;
  if (packet.code() == Code::CopyFromRemote) {
    send_head(board_, Code::CopyAck, range.bytes);
    board_.send(data, range.bytes);
  } else if (packet.read(data, range.bytes)) {
    send_nothing(board_);
  }
}

void Agent::serve_lookup(PacketReader& packet) {
  packet.require(packet.read_values().types[0] == Type::String, "a function's name is not a string");
  char name[24] = {};
  if (packet.remaining() < sizeof name) packet.read(name, packet.remaining());
  uint64_t handle = sizeof kFunctionNames / sizeof *kFunctionNames;
  while (handle != 0 && !same_text(name, kFunctionNames[handle - 1])) --handle;
  if (!packet.error()) send_values(board_, Code::Return, {1, {Type::Handle}, {handle}});
}

void Agent::serve_call(PacketReader& packet) {
  const auto handle = packet.read<uint64_t>();
  const Values arguments = packet.read_values();
  packet.require(handle - 1 < sizeof kArgumentCounts && arguments.count == kArgumentCounts[handle - 1],
                 "the agent has no such function, or it takes other arguments");
  if (packet.error()) return;

  const uint64_t* const value = arguments.values;
  uint64_t result = 0;
  switch (static_cast<Function>(handle)) {
    case Function::Hello:
      return hello(packet, value[0], value[1]);
    case Function::Trigger:
      return tasks_.trigger(packet);
    case Function::Allocate:
      result = buffers_.allocate(packet, value[0], value[1], value[2], value[3]);
      break;
    case Function::Release:
      if (BufferEntry* entry = buffers_.find(packet, value[0])) buffers_.release(*entry);
      break;
    case Function::Copy:
      copy(packet, {value[0], value[1], value[4]}, {value[2], value[3], value[4]});
      break;
    case Function::Recall:
      if (buffers_.locate(packet, {value[0], 0, 0})) {
        BufferEntry& entry = *buffers_.find(packet, value[0]);
        result = board_.recall({value[1], value[2]}, entry.block) && !load(entry);
      }
      break;
    case Function::Load:
      if (BufferEntry* entry = buffers_.find(packet, value[0])) {
        const char* const refusal = load(*entry);
        if (packet.require(!refusal, refusal)) board_.keep({value[1], value[2]}, Network(entry->block.data));
      }
      break;
  }
  if (!packet.error()) send_result(board_, Type::Int, result);
}

void Agent::hello(PacketReader& packet, uint64_t version, uint64_t threads) {
  if (!packet.require(version == kProtocolVersion, "the agent belongs to another version of Ingot")) return;
  release_all();
  Hello hello = board_.describe();
  if (threads == 0) threads = hello.threads;
  if (team_.size() == 1) team_.start(threads < port::kMaxWorkers ? threads : port::kMaxWorkers);
  hello.threads = team_.size();
  hello.pointer_bits = sizeof(void*) * 8;
  send_result(board_, Type::Bytes, sizeof hello);
  board_.send(&hello, sizeof hello);
}

void Agent::copy(PacketReader& packet, const CopyRange& from, const CopyRange& to) const {
  const uint8_t* const source = buffers_.locate(packet, from);
  uint8_t* const target = buffers_.locate(packet, to);
  if (!source || !target) return;
  board_.synchronize_caches();
  __builtin_memmove(target, source, to.bytes);
  board_.synchronize_caches();
}

const char* Agent::load(BufferEntry& entry) {
  const auto address = reinterpret_cast<uintptr_t>(entry.block.data);
  if (entry.block.scope != Scope::Global || address % kRegionAlignment != 0) return "is in unsuitable memory";
  const Network network(entry.block.data);
  const Hello board = board_.describe();
  Refusal refusal = Network::check(entry.block.data, entry.block.bytes);
  if (refusal == Refusal::None) refusal = network.check_processor({board.machine, board.features});
  if (refusal != Refusal::None) return explain(refusal);
  if ((address & (network.header().load_alignment - 1)) != 0) return "is in unsuitable memory";
  entry.is_network = board_.make_executable(network);
  return entry.is_network ? nullptr : "could not be made executable";
}

}  // namespace ingot::rpc
