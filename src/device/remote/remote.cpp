#include "device/remote/remote.h"

#include "codegen/cache.h"
#include "codegen/target.h"
#include "device/remote/instance.h"

namespace ingot {
namespace {

// In the order of rpc::Counter.
constexpr const char* kCounterNames[] = {"", "instructions", "packets", "cycles"};

class RemoteDriver final : public Driver {
 public:
  RemoteDriver(std::string name, Connector connect, const DeviceOptions& options, bool emulated)
      : connect_(std::move(connect)), timeout_(options.timeout) {
    attributes_.name = std::move(name);
    const rpc::Hello hello = start_session(options.threads == 0 && emulated ? 1 : options.threads);
    attributes_.processor = {hello.machine, hello.features};
    attributes_.target = best_target(attributes_.processor).name;
    attributes_.threads = static_cast<int>(hello.threads);
    attributes_.pointer_bits = static_cast<int>(hello.pointer_bits);
    attributes_.memory_bytes = static_cast<int64_t>(hello.memory_bytes);
    attributes_.fast_bytes = static_cast<int64_t>(hello.fast_bytes);
    attributes_.counter = kCounterNames[static_cast<uint32_t>(hello.counter)];
    attributes_.emulated = emulated;
  }

  std::shared_ptr<Memory> allocate(size_t bytes, std::string_view scope, size_t alignment) override {
    return std::make_shared<RemoteMemory>(session()->connection, bytes, alignment,
                                          scope == kVtcmScope ? rpc::Scope::Fast : rpc::Scope::Shared);
  }

  std::unique_ptr<Instance> instantiate(const std::shared_ptr<const Binary>& binary,
                                        const InstanceMemory& memory) override {
    const std::shared_ptr<Session> current = session();
    auto network = current->loaded->find_or_load(binary, [&] { return load(current->connection, *binary); });
    return make_remote_instance(current->connection, binary, std::move(network), memory);
  }

 private:
  struct Session {
    std::shared_ptr<Connection> connection;
    ProcessLocal<LoadedBinaries<RemoteMemory>> loaded;
  };

  std::shared_ptr<Session> session() {
    const std::scoped_lock lock(*session_mutex_);
    return session_;
  }

  rpc::Hello start_session(int threads) {
    try {
      auto started = std::make_shared<Session>();
      started->connection = std::make_shared<Connection>(connect_(), timeout_);
      const rpc::Hello hello = started->connection->greet(threads);
      const std::scoped_lock lock(*session_mutex_);
      const os::ForkGuard guard;
      session_.swap(started);
      return hello;
    } catch (const Error& error) {
      fail("cannot open the device {}: {}", attributes_.name, error.what());
    }
  }

  void restart() override {
    session()->connection->cut();
    const rpc::Hello hello = start_session(attributes_.threads);
    if (hello.machine == attributes_.processor.machine && hello.features == attributes_.processor.features) return;
    session()->connection->cut();
    fail("the device {} came back as another processor: open it again", attributes_.name);
  }

  std::shared_ptr<RemoteMemory> load(const std::shared_ptr<Connection>& connection, const Binary& binary) const {
    const format::Header& header = binary.network().header();
    auto network =
        std::make_shared<RemoteMemory>(connection, header.file_bytes, header.load_alignment, rpc::Scope::Global);
    const Key hash = Key().add(binary.bytes());
    if (connection->call(rpc::Function::Recall, {network->handle(), hash.high(), hash.low()}) != 0) return network;
    network->write(binary.bytes(), 0);
    try {
      connection->call(rpc::Function::Load, {network->handle(), hash.high(), hash.low()});
    } catch (const AgentRefusal& refusal) {
      fail("the copy of {} on the device {} {}", binary.name(), attributes_.name, refusal.what());
    }
    return network;
  }

  const Connector connect_;
  const std::chrono::milliseconds timeout_;
  ProcessLocalMutex session_mutex_;
  std::shared_ptr<Session> session_;
};

}  // namespace

std::shared_ptr<Driver> open_remote(std::string name, Connector connect, const DeviceOptions& options, bool emulated) {
  return std::make_shared<RemoteDriver>(std::move(name), std::move(connect), options, emulated);
}

}  // namespace ingot
