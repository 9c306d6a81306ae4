// What a kind of device implements. Device, Buffer and Executable check all arguments before they come here.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>

#include "codegen/process_local.h"
#include "device/executable.h"

namespace ingot {

class Memory {
 public:
  virtual ~Memory() = default;

  // Where the host can reach the bytes, or null. The copies go through it unless they are overridden.
  virtual std::byte* host_address() const = 0;
  virtual void write(std::span<const std::byte> from, size_t offset);
  virtual void read(std::span<std::byte> to, size_t offset);
  // `from` is memory of the same driver, and may overlap.
  virtual void copy_from(Memory& from, size_t from_offset, size_t offset, size_t bytes);
  // For memory that the host's and the device's caches do not keep coherent.
  virtual void flush() {}
  virtual void invalidate() {}

  uint32_t generation = 0;  // The driver's, when this was made.
};

// One executable's turn in a task.
struct Call {
  Instance* instance;
  std::span<const Binding> tensors;  // Inputs, then outputs. All are bound, and have room.
  std::span<int32_t> extents;        // As in Frame.
};

struct Request {
  std::chrono::milliseconds deadline{0};  // From now; 0 for none.
  std::span<Sample> runs;                 // If there are any, the calls are repeated for each, which is added to.
  std::span<Sample> steps;                // If there are any, one for each step of the only call.
};

struct Outcome {
  size_t completed;   // How many calls succeeded. If fewer than all, the next one failed:
  int step = -1;      // where, if known,
  std::string cause;  // and why.
};

// What runs an executable.
class Instance {
 public:
  virtual ~Instance() = default;

  // The first call is to this instance. Others follow only among instances that one driver made, as one trip.
  virtual Outcome run(std::span<const Call> calls, const Request& request) = 0;
};

// The memory that an instance works in. A region of no bytes may be missing.
struct InstanceMemory {
  Regions regions;
  std::optional<Buffer> state;
};

// Every function may be called from several threads at once.
class Driver {
 public:
  virtual ~Driver() = default;

  const DeviceAttributes& attributes() const { return attributes_; }

  // Filled with zeros. The scope is one that the attributes offer.
  virtual std::shared_ptr<Memory> allocate(size_t bytes, std::string_view scope, size_t alignment) = 0;
  virtual std::shared_ptr<Memory> wrap(std::shared_ptr<std::byte> data);
  // The binary suits the processor, and the regions are large enough for attributes().threads.
  virtual std::unique_ptr<Instance> instantiate(const std::shared_ptr<const Binary>& binary,
                                                const InstanceMemory& memory) = 0;

 protected:
  // Returns the device to a working state. Objects from before are not used again, but are still destroyed.
  virtual void restart() = 0;

  DeviceAttributes attributes_;

 private:
  // What follows is the same for every device.
  friend class Buffer;
  friend class Device;
  friend class Executable;
  friend class PendingTask;

  struct Workspace {
    std::shared_ptr<Memory> memory;
    size_t bytes;
    std::string scope;
  };

  struct WorkspacePool {
    std::mutex mutex;
    std::list<Workspace> idle;  // The last to be released comes first.
  };

  struct TaskTracker {
    std::mutex mutex;
    std::condition_variable task_ended;
    uint64_t triggered_count = 0;
    std::set<uint64_t> pending;  // Sequence numbers.
  };

  void check_generation(uint32_t generation, const char* what) const;
  bool drop_workspaces();

  std::atomic<uint32_t> generation_ = 0;
  ProcessLocal<WorkspacePool> workspaces_;
  ProcessLocal<TaskTracker> tasks_;
};

// While one exists, Device::synchronize() waits.
class PendingTask {
 public:
  explicit PendingTask(std::shared_ptr<Driver> driver);
  PendingTask(const PendingTask&) = delete;
  PendingTask& operator=(const PendingTask&) = delete;
  ~PendingTask();

 private:
  std::shared_ptr<Driver> driver_;
  uint64_t sequence_number_;
};

// A driver's record of the binaries that are loaded, so that executables of equal binaries share one copy.
template <class Loaded>
class LoadedBinaries {
 public:
  // Returns what `load` returned for a binary with the same bytes, if that is still in use; else calls `load`.
  template <class Load>
  std::shared_ptr<Loaded> find_or_load(const std::shared_ptr<const Binary>& binary, Load load) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_, [](const auto& entry) { return entry.expired(); });
    for (const std::weak_ptr<Entry>& candidate : entries_) {
      const std::shared_ptr<Entry> entry = candidate.lock();
      if (entry && entry->binary->has_same_bytes(*binary)) return {entry, entry->loaded.get()};
    }
    const auto entry = std::make_shared<Entry>(Entry{binary, load()});
    entries_.push_back(entry);
    return {entry, entry->loaded.get()};
  }

 private:
  struct Entry {
    std::shared_ptr<const Binary> binary;
    std::shared_ptr<Loaded> loaded;
  };

  std::mutex mutex_;
  std::vector<std::weak_ptr<Entry>> entries_;
};

// Where the host can reach a bound tensor, or null.
std::byte* host_address_of(const Binding& tensor);
// A tensor's sizes at these extents.
Ints sizes_at(const ProgramTensor& tensor, std::span<const int32_t> extents);
bool has_sizes(const ProgramTensor& tensor, std::span<const int32_t> extents, const Ints& sizes);

}  // namespace ingot
