#include "device/remote/instance.h"

#include <deque>

namespace ingot {
namespace {

template <class Record>
std::span<const std::byte> bytes_of(const Record& record) {
  return std::as_bytes(std::span(&record, 1));
}

uint32_t handle_of(const std::optional<Buffer>& region) { return region ? handle_of(*region) : 0; }

// Samples that the agent fills in a buffer of its own.
class RemoteSamples {
 public:
  RemoteSamples(const std::shared_ptr<Connection>& connection, std::span<Sample> samples) : samples_(samples) {
    if (!samples.empty()) memory_.emplace(connection, samples.size_bytes(), alignof(Sample), rpc::Scope::Global);
  }

  uint32_t handle() const { return memory_ ? memory_->handle() : 0; }

  void fetch() {
    if (memory_) memory_->read(std::as_writable_bytes(samples_), 0);
  }

 private:
  std::span<Sample> samples_;
  std::optional<RemoteMemory> memory_;
};

// A task in pieces, so that tensors go to the link from where they lie.
struct TaskBytes {
  rpc::Task head;
  std::deque<rpc::TensorPlace> places;
  std::vector<std::span<const std::byte>> parts;
};

class RemoteInstance final : public Instance {
 public:
  RemoteInstance(std::shared_ptr<Connection> connection, std::shared_ptr<const Binary> binary,
                 std::shared_ptr<RemoteMemory> network, const InstanceMemory& memory)
      : connection_(std::move(connection)),
        binary_(std::move(binary)),
        network_(std::move(network)),
        record_{network_->handle(), handle_of(memory.regions.activations), handle_of(memory.regions.scratch),
                handle_of(memory.regions.fast), handle_of(memory.state)},
        staging_(binary_->network().tensor_count()) {}

  Outcome run(std::span<const Call> calls, const Request& request) override {
    RemoteSamples runs(connection_, request.runs);
    RemoteSamples steps(connection_, request.steps);
    TaskBytes task{{.calls = static_cast<uint32_t>(calls.size()),
                    .repeats = std::max<uint32_t>(request.runs.size(), 1),
                    .deadline_ms = static_cast<uint32_t>(request.deadline.count()),
                    .run_samples = runs.handle(),
                    .step_samples = steps.handle()}};
    task.parts.push_back(bytes_of(task.head));
    for (const Call& call : calls) of(call).add_to(task, call);

    std::optional<rpc::Report> progress;
    rpc::TaskResult ending{};
    try {
      connection_->trigger(task.parts, request.deadline, progress, [&](rpc::PacketReader& packet) {
        ending = packet.read<rpc::TaskResult>();
        if (!packet.require(ending.completed <= calls.size(), "it ran calls that it was not given")) return;
        for (const Call& call : calls.first(ending.completed)) of(call).read_results(packet, call);
      });
    } catch (const Error& error) {
      if (!progress || progress->call >= calls.size()) return {0, -1, error.what()};
      return {progress->call, static_cast<int>(progress->step), error.what()};
    }
    if (ending.completed < calls.size()) {
      return {ending.completed, static_cast<int>(ending.result.step), explain(ending.result.status)};
    }
    runs.fetch();
    steps.fetch();
    return {calls.size()};
  }

 private:
  static RemoteInstance& of(const Call& call) { return *static_cast<RemoteInstance*>(call.instance); }

  // Where a host tensor stays while the network runs.
  RemoteMemory& staging_for(size_t place) {
    std::optional<RemoteMemory>& staging = staging_[place];
    if (staging) return *staging;
    return staging.emplace(connection_, binary_->network().tensor_bytes(place, nullptr), kRegionAlignment,
                           rpc::Scope::Shared);
  }

  void add_to(TaskBytes& task, const Call& call) {
    task.head.tensors += call.tensors.size();
    task.head.extents += call.extents.size();
    task.parts.push_back(bytes_of(record_));
    task.parts.push_back(std::as_bytes(call.extents));
    for (size_t place = 0; place < call.tensors.size(); ++place) {
      rpc::TensorPlace& where = task.places.emplace_back();
      task.parts.push_back(bytes_of(where));
      if (const auto* placed = std::get_if<DeviceTensor>(&call.tensors[place])) {
        where = {handle_of(placed->buffer()), 0, placed->offset()};
        continue;
      }
      RemoteMemory& staging = staging_for(place);
      where = {staging.handle(), staging.host_address() == nullptr, 0};
      const std::span<std::byte> data = std::get<Tensor>(call.tensors[place]).bytes();
      if (place >= binary_->description().inputs.size() || data.empty()) continue;
      if (where.travels) {
        task.parts.emplace_back(data);
      } else {
        staging.write(data, 0);
      }
    }
  }

  void read_results(rpc::PacketReader& packet, const Call& call) {
    packet.read(call.extents.data(), call.extents.size_bytes());
    for (size_t place = binary_->description().inputs.size(); place < call.tensors.size(); ++place) {
      const int64_t bytes = binary_->network().tensor_bytes(place, call.extents.data());
      if (!packet.require(bytes >= 0, "an output is larger than its bounds")) {
        std::ranges::fill(call.extents, 0);
        return;
      }
      const auto* host = std::get_if<Tensor>(&call.tensors[place]);
      if (!host || bytes == 0) continue;
      if (RemoteMemory& staging = staging_for(place); staging.host_address()) {
        staging.read(host->bytes().first(bytes), 0);
      } else {
        packet.read(host->bytes().data(), bytes);
      }
    }
  }

  std::shared_ptr<Connection> connection_;
  std::shared_ptr<const Binary> binary_;
  std::shared_ptr<RemoteMemory> network_;
  rpc::CallRecord record_;
  std::vector<std::optional<RemoteMemory>> staging_;
};

}  // namespace

std::unique_ptr<Instance> make_remote_instance(std::shared_ptr<Connection> connection,
                                               std::shared_ptr<const Binary> binary,
                                               std::shared_ptr<RemoteMemory> network, const InstanceMemory& memory) {
  return std::make_unique<RemoteInstance>(std::move(connection), std::move(binary), std::move(network), memory);
}

}  // namespace ingot
