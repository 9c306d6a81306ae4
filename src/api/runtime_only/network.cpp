// ingot/runtime.h. It may use libc, but nothing of the C++ library.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ingot/runtime.h"
#include "ports/linux/fork.h"
#include "ports/linux/system.h"
#include "runtime/git_lfs.h"
#include "runtime/team.h"

using namespace ingot;

namespace {

thread_local char last_error[1024];

// Returns false.
template <class... Arguments>
bool refuse(const char* pattern, Arguments... arguments) {
  snprintf(last_error, sizeof last_error, pattern, arguments...);
  return false;
}

struct Pages {
  uint8_t* data;
  size_t bytes;

  bool map(size_t size) {
    bytes = size;
    data = os::map_pages(size);
    return data || refuse("there is no room for %zu bytes", size);
  }
  void unmap() const { os::unmap_pages(data, bytes); }
};

template <class Item>
bool allocate(Item*& items, size_t count) {
  items = static_cast<Item*>(calloc(count + 1, sizeof(Item)));  // NOLINT(bugprone-sizeof-expression)
  return items || refuse("there is no room for %zu items", count);
}

}  // namespace

// It starts as zeros, and can be released at any stage of its making.
struct ingot_network {  // NOLINT(readability-identifier-naming)
  Team team;
  uint32_t fork_generation;  // Of the process that started the threads of `team`.
  uint32_t worker_count;     // What `scratch` and `fast` are sized for.
  Pages file;
  Pages arena, scratch, fast, state;
  ingot_tensor_info* infos;  // Inputs, then outputs.
  int64_t* sizes;            // Of each tensor: its lows, its bounds and its last shape.
  void** tensors;
  int32_t* extents;

  Network view() const { return Network(file.data); }
  const format::Header& header() const { return view().header(); }
  int64_t* shape_of(uint32_t place) const { return sizes + (infos[place].bounds - sizes) + infos[place].rank; }

  bool copy_file(const void* data, size_t bytes);
  bool read_file(const char* path);
  void start_team(uint32_t requested_count);
  bool load(const char* name, int threads);
  bool check(const char* name) const;
  bool describe();
  bool set_input(uint32_t index, const int64_t* shape);
  bool run(const void* const* inputs, const int64_t* const* shapes, void* const* outputs);
  const ingot_tensor_info* info_at(int index, uint32_t first, uint32_t count) const;
};

bool ingot_network::copy_file(const void* data, size_t bytes) {
  if (!file.map(bytes)) return false;
  memcpy(file.data, data, bytes);
  return true;
}

// Copies the file, since a mapping would change with later writes to it.
bool ingot_network::read_file(const char* path) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return refuse("cannot open %s: %s", path, strerror(errno));
  struct stat status{};
  const bool has_size = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
  const bool is_allocated = has_size ? file.map(status.st_size) : refuse("%s is empty, or not a regular file", path);
  const size_t read_size = is_allocated ? os::read_fully(descriptor, file.data, file.bytes) : 0;
  close(descriptor);
  return is_allocated && (read_size == file.bytes || refuse("cannot read %s: the read failed after %zu of %zu bytes",
                                                            path, read_size, file.bytes));
}

// In a forked child, discards the record of the parent's threads.
void ingot_network::start_team(uint32_t requested_count) {
  const os::ForkGuard guard;
  if (worker_count != 0) memset(static_cast<void*>(&team), 0, sizeof team);
  team.start(requested_count);
  worker_count = team.size();
  fork_generation = os::get_fork_generation();
}

bool ingot_network::check(const char* name) const {
  if (is_git_lfs_pointer(file.data, file.bytes)) return refuse("%s %s", name, kGitLfsPointerMessage);
  if (const Refusal refusal = Network::check(file.data, file.bytes); refusal != Refusal::None) {
    return refuse("%s %s", name, explain(refusal));
  }
  const Processor processor = os::this_processor();
  const Refusal refusal = view().check_processor(processor);
  if (refusal == Refusal::None) return true;
  refuse("%s was compiled for %s, and %s", name, view()[header().target].data, explain(refusal));
  for (const FeatureName& feature : kFeatureNames) {
    if (refusal != Refusal::Features || (header().features & ~processor.features & feature.bit) == 0) continue;
    const size_t length = strlen(last_error);
    snprintf(last_error + length, sizeof last_error - length, " [%s]", feature.name);
  }
  return false;
}

bool ingot_network::describe() {
  const uint32_t count = view().tensor_count();
  size_t axes = 0;
  for (uint32_t place = 0; place < count; ++place) axes += view().tensor(place).axes.count;
  if (!allocate(infos, count) || !allocate(sizes, axes * 3) || !allocate(tensors, count) ||
      !allocate(extents, header().extent_slots)) {
    return false;
  }
  int64_t* next = sizes;
  for (uint32_t place = 0; place < count; ++place) {
    const format::TensorRecord& record = view().tensor(place);
    const size_t rank = record.axes.count;
    infos[place] = {view()[record.name].data,
                    static_cast<ingot_dtype>(record.dtype),
                    static_cast<int>(rank),
                    next,
                    next + rank,
                    static_cast<size_t>(view().tensor_bytes(place, nullptr)),
                    record.quantized ? record.scale : 0,
                    record.zero_point};
    for (const format::AxisRecord& axis : view()[record.axes]) {
      next[0] = axis.low;
      next[rank] = next[2 * rank] = axis.bound;
      ++next;
    }
    next += 2 * rank;
  }
  return true;
}

bool ingot_network::load(const char* name, int threads) {
  if (threads < 0 || threads > static_cast<int>(port::kMaxWorkers))
    return refuse("%d threads are not possible", threads);
  if (!check(name)) return false;
  if (!os::make_executable(view())) return refuse("the system does not let this process run %s", name);
  start_team(view().workers_from(threads == 0 ? os::processor_count() : threads));
  return describe() && arena.map(header().arena_bytes) && scratch.map(header().scratch_bytes * team.size()) &&
         fast.map(header().fast_bytes * team.size()) && state.map(header().state_bytes);
}

// Extents that no input has set yet are -1.
bool ingot_network::set_input(uint32_t index, const int64_t* shape) {
  const auto axes = view()[view().tensor(index).axes];
  for (uint32_t at = 0; at < axes.size; ++at) {
    const format::AxisRecord& axis = axes[at];
    const int64_t size = shape ? shape[at] : axis.bound;
    const bool is_set = axis.slot >= 0 && extents[axis.slot] >= 0;
    const int64_t low = is_set ? extents[axis.slot] : axis.low;
    const int64_t high = is_set ? low : axis.bound;
    if (size < low || size > high) {
      return refuse("axis %u of input \"%s\" is %ld, but must be from %ld to %ld%s", at, infos[index].name, size, low,
                    high, is_set ? " to match an earlier one" : "");
    }
    if (axis.slot >= 0) extents[axis.slot] = static_cast<int32_t>(size);
  }
  return true;
}

bool ingot_network::run(const void* const* inputs, const int64_t* const* shapes, void* const* outputs) {
  const uint32_t input_count = header().inputs.count;
  memset(extents, -1, header().extent_slots * sizeof *extents);
  for (uint32_t place = 0; place < view().tensor_count(); ++place) {
    const bool is_input = place < input_count;
    const void* const* given = is_input ? inputs : outputs;
    tensors[place] = given ? const_cast<void*>(given[is_input ? place : place - input_count]) : nullptr;
    const auto address = reinterpret_cast<uintptr_t>(tensors[place]);
    if (address == 0 || address % size_of(view().tensor(place).dtype) != 0) {
      return refuse("the data of \"%s\" is null, or not aligned to its element type", infos[place].name);
    }
    if (is_input && !set_input(place, shapes ? shapes[place] : nullptr)) return false;
  }
  for (int32_t& extent : Items<int32_t>{extents, header().extent_slots}) extent = extent < 0 ? 0 : extent;

  if (fork_generation != os::get_fork_generation()) start_team(worker_count);
  // A forked child must not inherit a partially updated state.
  if (state.bytes != 0) os::ForkGuard::acquire();
  const RunResult result = team.run({file.data, arena.data, scratch.data, fast.data, state.data, tensors, extents});
  if (state.bytes != 0) os::ForkGuard::release();
  if (result.status != Status::Done) {
    const auto steps = view()[header().steps];
    const char* layers = result.step < steps.size ? view()[steps[result.step].layers].data : "";
    return refuse("the network failed at step %u (%s): %s", result.step, layers, explain(result.status));
  }
  for (uint32_t place = input_count; place < view().tensor_count(); ++place) {
    int64_t* size = shape_of(place);
    for (const format::AxisRecord& axis : view()[view().tensor(place).axes]) {
      *size++ = axis.slot < 0 ? axis.bound : extents[axis.slot];
    }
  }
  return true;
}

const ingot_tensor_info* ingot_network::info_at(int index, uint32_t first, uint32_t count) const {
  if (static_cast<uint32_t>(index) < count) return &infos[first + index];
  refuse("the index %d is not one of the %u tensors'", index, count);
  return nullptr;
}

namespace {

bool is_given(const void* pointer, const char* name) { return pointer || refuse("the argument `%s` is null", name); }

template <class Fill>
ingot_network* make_network(Fill fill) {
  Pages pages{};
  if (!pages.map(sizeof(ingot_network))) return nullptr;
  auto* network = reinterpret_cast<ingot_network*>(pages.data);
  if (fill(*network)) return network;
  ingot_network_release(network);
  return nullptr;
}

}  // namespace

const char* ingot_network_error() { return last_error; }

ingot_network* ingot_network_open(const char* path, int threads) {
  return make_network(
      [&](ingot_network& made) { return is_given(path, "path") && made.read_file(path) && made.load(path, threads); });
}

ingot_network* ingot_network_from_bytes(const void* data, size_t bytes, int threads) {
  return make_network([&](ingot_network& made) {
    return is_given(data, "data") && made.copy_file(data, bytes) && made.load("the network", threads);
  });
}

void ingot_network_release(ingot_network* network) {
  if (!network) return;
  if (network->fork_generation == os::get_fork_generation()) network->team.stop();
  const Pages regions[] = {network->file, network->arena, network->scratch, network->fast, network->state};
  for (const Pages& region : regions) region.unmap();
  void* const tables[] = {network->infos, network->sizes, static_cast<void*>(network->tensors), network->extents};
  for (void* table : tables) free(table);
  os::unmap_pages(network, sizeof *network);
}

int ingot_network_input_count(const ingot_network* network) {
  return is_given(network, "network") ? static_cast<int>(network->header().inputs.count) : -1;
}

int ingot_network_output_count(const ingot_network* network) {
  return is_given(network, "network") ? static_cast<int>(network->header().outputs.count) : -1;
}

const ingot_tensor_info* ingot_network_input(const ingot_network* network, int index) {
  return is_given(network, "network") ? network->info_at(index, 0, network->header().inputs.count) : nullptr;
}

const ingot_tensor_info* ingot_network_output(const ingot_network* network, int index) {
  if (!is_given(network, "network")) return nullptr;
  return network->info_at(index, network->header().inputs.count, network->header().outputs.count);
}

int ingot_network_run(ingot_network* network, const void* const* inputs, const int64_t* const* input_shapes,
                      void* const* outputs) {
  return is_given(network, "network") && network->run(inputs, input_shapes, outputs) ? 0 : -1;
}

const int64_t* ingot_network_output_shape(const ingot_network* network, int index) {
  const ingot_tensor_info* info = ingot_network_output(network, index);
  return info ? network->shape_of(info - network->infos) : nullptr;
}

void ingot_network_reset_state(ingot_network* network) {
  const os::ForkGuard guard;
  if (network) memset(network->state.data, 0, network->state.bytes);
}
