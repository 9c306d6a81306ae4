#include "device/cpu.h"

#include <algorithm>

#include "device/driver.h"
#include "device/pages.h"
#include "graph/error.h"

namespace ingot {
namespace {

// Runs that follow each other share one team, whose threads stay warm. Runs that overlap get a team each.
class Teams {
 public:
  explicit Teams(uint32_t workers) : workers_(workers) {}

  template <class Work>
  auto with_team(Work work) {
    IdleTeams& idle = *idle_;
    std::list<StartedTeam> taken;
    {
      const std::scoped_lock lock(idle.mutex);
      if (!idle.teams.empty()) taken.splice(taken.end(), idle.teams, idle.teams.begin());
    }
    if (taken.empty()) taken.emplace_back(workers_);
    auto result = work(taken.front().team);
    const std::scoped_lock lock(idle.mutex);
    idle.teams.splice(idle.teams.begin(), taken);
    return result;
  }

 private:
  struct StartedTeam {
    // Results do not depend on the number of workers, so a team that got fewer threads serves too.
    explicit StartedTeam(uint32_t workers) { team.start(workers); }
    StartedTeam(const StartedTeam&) = delete;
    StartedTeam& operator=(const StartedTeam&) = delete;
    ~StartedTeam() { team.stop(); }

    Team team{};
  };

  struct IdleTeams {
    std::mutex mutex;
    std::list<StartedTeam> teams;
  };

  uint32_t workers_;
  ProcessLocal<IdleTeams> idle_;  // A forked child has none of its parent's threads.
};

class HostMemory final : public Memory {
 public:
  explicit HostMemory(std::shared_ptr<std::byte> data) : data_(std::move(data)) {}
  std::byte* host_address() const override { return data_.get(); }

 private:
  std::shared_ptr<std::byte> data_;
};

uint8_t* address_of(const std::optional<Buffer>& region) {
  return region ? reinterpret_cast<uint8_t*>(region->host_address()) : nullptr;
}

std::shared_ptr<const Binary> made_executable(const std::shared_ptr<const Binary>& binary) {
  if (os::make_executable(binary->network())) return binary;
  std::shared_ptr<const Binary> copy = Binary::from_bytes(binary->bytes(), binary->name());
  if (!os::make_executable(copy->network())) fail("the system does not let this process run {}", binary->name());
  return copy;
}

class CpuInstance final : public Instance {
 public:
  CpuInstance(Teams& teams, HostCode code, const InstanceMemory& memory)
      : teams_(teams),
        code_(std::move(code)),
        tensors_(code_.tensors),
        run_{.arena = address_of(memory.regions.activations),
             .scratch = address_of(memory.regions.scratch),
             .fast = address_of(memory.regions.fast),
             .state = address_of(memory.state),
             .tensors = tensors_.data()} {}

  Outcome run(std::span<const Call> calls, const Request& request) override {
    const uint64_t allowed = std::chrono::nanoseconds(request.deadline).count();
    const uint64_t deadline = allowed == 0 ? 0 : port::nanoseconds() + allowed;
    return teams_.with_team([&](Team& team) -> Outcome {
      for (size_t repeat = 0; repeat < std::max<size_t>(request.runs.size(), 1); ++repeat) {
        for (size_t index = 0; index < calls.size(); ++index) {
          auto& instance = *static_cast<CpuInstance*>(calls[index].instance);
          Run& run = instance.prepare(calls[index]);
          run.deadline = deadline;
          run.total = request.runs.empty() ? nullptr : &request.runs[repeat];
          run.steps = request.steps.empty() ? nullptr : request.steps.data();
          std::optional<os::ForkGuard> guard;  // A forked child must not inherit a partially updated state.
          if (run.state) guard.emplace();
          const RunResult result = team.run(run, instance.code_.code);
          if (result.status != Status::Done) return {index, static_cast<int>(result.step), explain(result.status)};
        }
      }
      return {calls.size()};
    });
  }

 private:
  Run& prepare(const Call& call) {
    std::ranges::transform(call.tensors, tensors_.begin(), host_address_of);
    run_.extents = call.extents.data();
    return run_;
  }

  Teams& teams_;
  HostCode code_;
  std::vector<void*> tensors_;
  Run run_;
};

class CpuDriver final : public Driver {
 public:
  explicit CpuDriver(int threads) : teams_(threads) {
    static const Processor processor = os::this_processor();
    static const auto memory_bytes = static_cast<int64_t>(os::memory_bytes());
    attributes_ = {
        .name = "cpu", .target = "native", .processor = processor, .threads = threads, .memory_bytes = memory_bytes};
  }

  std::shared_ptr<Memory> allocate(size_t bytes, std::string_view /*scope*/, size_t alignment) override {
    return wrap(allocate_pages(bytes, alignment));
  }

  std::shared_ptr<Memory> wrap(std::shared_ptr<std::byte> data) override {
    return std::make_shared<HostMemory>(std::move(data));
  }

  std::unique_ptr<Instance> instantiate(const std::shared_ptr<const Binary>& binary,
                                        const InstanceMemory& memory) override {
    static const ProcessLocal<LoadedBinaries<const Binary>> loaded;  // All `cpu` devices are one address space.
    const auto runnable = loaded->find_or_load(binary, [&] { return made_executable(binary); });
    return instantiate({code_of(runnable->network().file()), runnable->network().tensor_count(), runnable}, memory);
  }

  std::unique_ptr<Instance> instantiate(HostCode code, const InstanceMemory& memory) {
    return std::make_unique<CpuInstance>(teams_, std::move(code), memory);
  }

 private:
  void restart() override {}

  Teams teams_;
};

}  // namespace

std::shared_ptr<Driver> open_cpu(const DeviceOptions& options) {
  return std::make_shared<CpuDriver>(options.threads == 0 ? os::processor_count() : options.threads);
}

bool is_cpu(const Device& device) { return dynamic_cast<CpuDriver*>(device.driver().get()) != nullptr; }

std::unique_ptr<Instance> instantiate_on_cpu(const Device& device, HostCode code, const InstanceMemory& memory) {
  return dynamic_cast<CpuDriver&>(*device.driver()).instantiate(std::move(code), memory);
}

std::string describe_cpu() {
  const Processor processor = os::this_processor();
  return fmt::format("this process: {}, {} threads, {}", name_of(processor.machine), os::processor_count(),
                     describe_features(processor.features));
}

}  // namespace ingot
