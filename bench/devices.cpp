// What devices and links cost: build/bin/bench_devices [SSH_DEVICE]
#include <algorithm>
#include <cstdio>

#include "codegen/compile.h"
#include "device/executor.h"
#include "device/kinds.h"
#include "device/remote/remote.h"
#include "device/remote/socket_link.h"
#include "tests/device/traffic.h"

namespace ingot {
namespace {

using namespace std::chrono_literals;

constexpr size_t kBulkBytes = 64 << 20;

// The median of `samples` times of `calls` calls, for each call.
template <class Work>
double microseconds_of(int samples, int calls, Work work) {
  std::vector<double> times(samples);
  work();
  for (double& time : times) {
    const Clock::time_point start = Clock::now();
    for (int call = 0; call < calls; ++call) work();
    time = std::chrono::duration<double, std::micro>(Clock::now() - start).count() / calls;
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// Adds 1 to one number, after `barriers` barriers: all its time is overhead.
Executable tiny_network(const Device& device, int barriers = 0) {
  const Program program{.source = fmt::format(R"(#include "runtime/frame.h"
extern "C" void ingot_entry(ingot::Frame* frame, uint32_t worker) {{
  for (int barrier = 0; barrier < {}; ++barrier) frame->sync(frame, worker, 0);
  if (worker == 0) *static_cast<int*>(frame->tensors[1]) = *static_cast<int*>(frame->tensors[0]) + 1;
}})",
                                              barriers),
                        .inputs = {{"x", DType::I32, {1}, {1}, {-1}}},
                        .outputs = {{"y", DType::I32, {1}, {1}, {-1}}},
                        .steps = {{"add", "add", DType::I32, 0, 8}},
                        .threaded = true};
  const Executable network(device,
                           Binary::from_bytes(assemble(program, find_target(device.attributes().target)).bytes));
  network.bind_input(0, Tensor(DType::I32, {1}));
  network.bind_output(0, Tensor(DType::I32, {1}));
  return network;
}

void show(std::string_view what, double value, std::string_view unit) {
  fmt::print("{:<58}{:10.3f} {}\n", what, value, unit);
}

void show_overhead(const std::string& name, int threads, int calls) {
  const Executable network = tiny_network(Device(name, {.threads = threads}));
  const std::vector inputs{Tensor(DType::I32, {1})};
  const std::string label = fmt::format("{}, {} thread(s): ", name.substr(0, name.find(':')), threads);
  show(label + "trigger on bound tensors", microseconds_of(101, calls, [&] { network.trigger(); }), "µs");
  show(label + "run with new outputs", microseconds_of(101, calls, [&] { network.run(inputs); }), "µs");
}

void show_barrier(int threads) {
  constexpr int kBarriers = 100;
  const Executable network = tiny_network(Device("cpu", {.threads = threads}), kBarriers);
  show(fmt::format("cpu, {} threads: a barrier", threads),
       microseconds_of(21, 1, [&] { network.trigger(); }) / kBarriers, "µs");
}

// The bare link is the same kind of connection, with dd at its far end.
void show_bulk(const std::string& name, std::vector<std::string> shell) {
  std::vector<std::byte> data(kBulkBytes, std::byte{1});
  const auto rate = [](auto work) { return kBulkBytes / microseconds_of(5, 1, work); };
  const auto bare = [&](const char* command) {
    std::vector<std::string> words = shell;
    words.emplace_back(command);
    return std::make_unique<ProcessLink>(words);
  };
  const double bare_to =
      rate([link = std::shared_ptr(bare("exec dd of=/dev/null bs=64M")), &data] { send_all(*link, data, 1min); });
  const double bare_from =
      rate([link = std::shared_ptr(bare("exec dd if=/dev/zero bs=1M")), &data] { receive_all(*link, data, 1min); });
  const Buffer buffer = Device(name).allocate(kBulkBytes);
  const double to = rate([&] { buffer.write(data); });
  const double from = rate([&] { buffer.read(data); });
  const std::string label = name.substr(0, name.find(':'));
  show(label + ": 64 MiB to the device", to, fmt::format("MB/s, {:.0f}% of the bare link", 100 * to / bare_to));
  show(label + ": 64 MiB from the device", from, fmt::format("MB/s, {:.0f}% of the bare link", 100 * from / bare_from));
}

void show_chain() {
  test::Traffic traffic;
  const Executor executor(
      Device(open_remote("local", [&] { return test::watched(open_link("local"), traffic); }, {.threads = 1})));
  const Group chain = {tiny_network(executor.device()), tiny_network(executor.device()),
                       tiny_network(executor.device())};
  chain[1].bind_input(0, chain[0].allocate_output(0));
  chain[2].bind_input(0, chain[1].allocate_output(0));
  const auto task = [&] {
    executor.submit(chain);
    executor.trigger();
  };
  const double time = microseconds_of(101, 20, task);
  traffic.round_trips = 0;
  task();
  show("local: a chain of three executables", time, fmt::format("µs, {} round trip(s)", traffic.round_trips));
}

void show_checksum() {
  const std::vector<std::byte> data(4 * kBulkBytes, std::byte{1});
  volatile uint64_t sum = 0;
  const double time = microseconds_of(5, 1, [&] { sum = format::checksum_of(data.data(), data.size()); });
  show("the checksum of a network binary", data.size() / time, "MB/s");
}

}  // namespace
}  // namespace ingot

int main(int count, char** words) try {
  using namespace ingot;
  show_overhead("cpu", 1, 1000);
  show_overhead("cpu", 2, 1000);
  show_barrier(2);
  show_barrier(4 * Device().attributes().threads);
  show_checksum();
  show_overhead("local", 1, 20);
  show_chain();
  show_bulk("local", {"sh", "-c"});
  if (count > 1) {
    const std::string name = words[1];
    show_overhead(name, 1, 5);
    show_bulk(name, {"sh", "-c", R"(exec ${INGOT_SSH:-ssh} -T "$0" "$1")", name.substr(0, name.find('/', 6))});
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
