#include "tvm/serve/tvm_session.h"

#include "rpc/protocol.h"
#include "runtime/frame.h"

namespace ingot::tvm {
namespace {

using rpc::Code;

// The codes that follow rpc::Code's, which no agent needs. Each has arguments and gives one value.
enum class DeviceCall : int32_t {
  FreeHandle = 10,
  SetDevice,
  GetAttribute,
  Allocate,
  Free,
  Synchronize,
  Copy,
  AllocateInScope,
  CreateStream,
  FreeStream,
  SetStream,
  GetStream,
};

constexpr std::string_view kVersion = "0.8.0";

// TVM's own servers can be told to forward a session to another host. This one offers only its device.
void check_greeting(const std::string& version, const Arguments& constructor) {
  if (version != kVersion) fail("the client speaks version {} of the protocol, not {}", version, kVersion);
  if (constructor.size() == 0) return;
  const std::string& name = constructor.get<std::string>(0);
  if (name != "rpc.LocalSession" && name != "tvm.contrib.hexagon.create_hexagon_session") {
    fail("there is no session constructor '{}'; `ingot serve --device` chooses the device", name);
  }
}

Value attribute_of(const Device& device, int kind) {
  constexpr int kName = 5;
  constexpr int kProcessors = 7;
  constexpr int kMemory = 14;
  const DeviceAttributes& attributes = device.attributes();
  if (kind == kName) return attributes.name;
  if (kind == kProcessors) return attributes.threads;
  return kind == kMemory ? Value(attributes.memory_bytes) : Value();
}

}  // namespace

std::optional<std::vector<std::byte>> TvmSession::answer(Bytes request) {
  try {
    ByteReader reader(request);
    const auto code = reader.read<int32_t>();
    if (Code{code} == Code::Shutdown) return std::nullopt;
    ByteWriter reply;
    reply.write(Code{code} == Code::CopyFromRemote ? Code::CopyAck : Code::Return);
    answer(code, reader, reply);
    return std::move(reply.bytes);
  } catch (const std::exception& error) {
    return refusal(error.what());
  }
}

std::vector<std::byte> TvmSession::refusal(std::string_view why) {
  ByteWriter reply;
  reply.write(Code::Exception);
  codec_.write_value(reply, fmt::format("ingot serve refused a request: {}", why));
  return std::move(reply.bytes);
}

void TvmSession::answer(int32_t code, ByteReader& request, ByteWriter& reply) {
  switch (Code{code}) {
    case Code::InitServer: {
      const std::string version = request.text();
      check_greeting(version, codec_.read_arguments(request));
      return codec_.write_value(reply, {});
    }
    case Code::GetGlobalFunc: {
      const FunctionPointer function = find_global(place_, codec_.read_arguments(request).get<std::string>(0));
      return codec_.write_value(reply, function ? handles_.add(function) : Handle{});
    }
    case Code::CallFunc: {
      const FunctionPointer function = handles_.get<FunctionPointer>(request.read<uint64_t>());
      return codec_.write_result(reply, function->call(codec_.read_arguments(request)));
    }
    case Code::CopyToRemote: {
      const Array to = codec_.read_array(request);
      to.memory().write(request.counted(), to.offset);
      return codec_.write_value(reply, {});
    }
    case Code::CopyFromRemote: {
      const Array from = codec_.read_array(request);
      const auto bytes = request.read<uint64_t>();
      from.memory().check_range(from.offset, bytes);
      reply.bytes.resize(reply.bytes.size() + bytes);
      return from.memory().read(std::span(reply.bytes).last(bytes), from.offset);
    }
    default:
      if (DeviceCall{code} < DeviceCall::FreeHandle || DeviceCall{code} > DeviceCall::GetStream) {
        fail("there is no request of code {}", code);
      }
      return codec_.write_value(reply, serve_device_call(code, codec_.read_arguments(request)));
  }
}

Handle TvmSession::allocate(size_t bytes, std::string_view scope, size_t alignment) {
  return handles_.add(place_.device().allocate(bytes, scope.empty() ? kGlobalScope : scope,
                                               std::max<size_t>(alignment, kRegionAlignment)));
}

Value TvmSession::serve_device_call(int32_t code, const Arguments& arguments) {
  switch (DeviceCall{code}) {
    case DeviceCall::FreeHandle:
    case DeviceCall::Free:
      handles_.remove(arguments.get<Handle>(DeviceCall{code} == DeviceCall::Free ? 1 : 0));
      return {};
    case DeviceCall::GetAttribute: {
      const bool exists = is_served(arguments.get<DeviceId>(0));
      if (arguments.integer(1) == 0) return int64_t{exists};
      return exists ? attribute_of(place_.device(), arguments.integer(1)) : Value();
    }
    case DeviceCall::Allocate:
      served(arguments.get<DeviceId>(0));
      return allocate(arguments.get<int64_t>(1), kGlobalScope, arguments.integer(2, 0));
    case DeviceCall::AllocateInScope: {
      const auto* scope = arguments.find<std::string>(1);
      return allocate(arguments.get<Array>(0).bytes(), scope ? *scope : "", 0);
    }
    case DeviceCall::Copy: {
      const auto& from = arguments.get<Array>(0);
      const auto& to = arguments.get<Array>(1);
      if (from.bytes() != to.bytes()) fail("cannot copy a tensor of {} bytes to one of {}", from.bytes(), to.bytes());
      to.memory().copy_from(from.memory(), from.offset, to.offset, to.bytes());
      return Handle{};  // From 0.21 on, clients take the reply for a pointer.
    }
    case DeviceCall::CreateStream:
    case DeviceCall::GetStream:
      return Handle{};
    default:  // Every request is complete when it is answered, so streams need nothing.
      return {};
  }
}

}  // namespace ingot::tvm
