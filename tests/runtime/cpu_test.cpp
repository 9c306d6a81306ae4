// What holds for `cpu` beyond the conformance suite.
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include "codegen/compile.h"
#include "codegen/work_folder.h"
#include "device/executor.h"
#include "ports/linux/system.h"
#include "tests/device/networks.h"

// Sanitizers bring their own allocator.
#define INGOT_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))

namespace {

thread_local int64_t allocations = 0;

}  // namespace

#if !INGOT_SANITIZED
// NOLINTBEGIN(misc-new-delete-overloads): the library's delete calls free
void* operator new(size_t bytes) {
  ++allocations;
  void* block = std::malloc(bytes);
  return block ? block : throw std::bad_alloc();
}
// NOLINTEND(misc-new-delete-overloads)
#endif

namespace ingot::test {
namespace {

using namespace std::chrono_literals;

struct Resources {
  int64_t threads = entries_of("/proc/self/task");
  int64_t files = entries_of("/proc/self/fd");
  int64_t heap_bytes = static_cast<int64_t>(::mallinfo2().uordblks);
  int64_t mapped_pages = 0;

  Resources() { std::ifstream("/proc/self/statm") >> mapped_pages; }

  static int64_t entries_of(const char* folder) {
    return std::ranges::distance(std::filesystem::directory_iterator(folder));
  }
};

TEST(Cpu, GivesTheSameAnswerWithFarMoreThreadsThanCores) {
  Numbers input(1000);
  std::iota(input.begin(), input.end(), 0);
  const auto binary = reverse_network("native", 3, 1000);
  const Numbers expected = run_on(Executable(Device("cpu", {.threads = 1}), binary), input);
  for (const int threads : {2, 3, 17}) {
    const Executable network(Device("cpu", {.threads = threads}), binary);
    for (int run = 0; run < 20; ++run) ASSERT_EQ(run_on(network, input), expected) << threads;
  }
}

TEST(Cpu, HelpersSleepWhenIdleAndWakeAgain) {
  const Executable network(Device("cpu", {.threads = 2}), reverse_network("native"));
  run_on(network, {1, 2, 3, 4});
  const auto helper_sleeps = [] {
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string status;
      std::getline(std::ifstream(task.path() / "stat"), status);
      if (task.path().filename() != std::to_string(::gettid()) && status.find(") S ") == std::string::npos)
        return false;
    }
    return true;
  };
  for (int patience = 30'000; !helper_sleeps() && patience > 0; --patience) std::this_thread::sleep_for(1ms);
  EXPECT_TRUE(helper_sleeps());
  EXPECT_EQ(run_on(network, {1, 2, 3, 4}), (Numbers{9, 7, 5, 3}));
}

TEST(Cpu, ATriggerAllocatesNothing) {
  const Executable network(Device("cpu", {.threads = 2}), filter_network("native"));
  network.bind_input(0, tensor_of({1, 2, 3}));
  network.allocate_input(1).write(tensor_of({1, 0, 1}));
  network.allocate_output(0);
  network.trigger();
  const int64_t before = allocations;
  network.trigger({.deadline = 1min});
  EXPECT_EQ(allocations, before);
}

TEST(Cpu, AForkedChildRunsWithThreadsOfItsOwn) {
#if __has_feature(thread_sanitizer)
  GTEST_SKIP() << "ThreadSanitizer cannot start threads after a fork";
#endif
  const Executable network(Device("cpu", {.threads = 2}), reverse_network("native"));
  const Numbers expected = run_on(network, {1, 2, 3, 4});
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    ::_exit(run_on(network, {1, 2, 3, 4}) == expected ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Cpu, RoundsToNearestWhateverTheCallerDoes) {
  const Program program{.source = R"(#include "runtime/frame.h"
extern "C" void ingot_entry(ingot::Frame* frame, uint32_t) {
  *static_cast<float*>(frame->tensors[1]) = *static_cast<float*>(frame->tensors[0]) + 1;
})",
                        .inputs = {{"x", DType::F32}},
                        .outputs = {{"y", DType::F32}}};
  const Executable network(Device("cpu", {.threads = 1}),
                           Binary::open(assemble(program, find_target("native")), "add"));
  const std::vector inputs{Tensor::of(DType::F32, {}, std::vector{1e-10F})};
  std::fesetround(FE_UPWARD);
  const Tensor sum = network.run(inputs)[0];
  const volatile float tiny = 1e-10F;
  const volatile float callers_sum = tiny + 1;
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(sum.elements<float>()[0], 1);
  EXPECT_GT(callers_sum, 1);
}

TEST(Cpu, WrapsTheCallersMemory) {
  const Device cpu;
  const auto memory = std::make_shared<std::array<int32_t, 64>>();
  const auto wrapped = [&](size_t offset) {
    return cpu.wrap({memory, reinterpret_cast<std::byte*>(memory->data()) + offset}, 16);
  };
  DeviceTensor(wrapped(4), DType::I32, {1}).write(tensor_of({9}));
  EXPECT_EQ(memory->at(1), 9);
  EXPECT_THAT([&] { Executable(cpu, reverse_network("native"), {.activations = wrapped(4)}); }, refuses("aligned"));
}

TEST(Cpu, PagesHaveTheAlignmentAskedFor) {
  for (const size_t bytes : {size_t{0}, size_t{5000}, size_t{3 << 20}}) {
    uint8_t* pages = os::map_pages(bytes, 1 << 16);
    ASSERT_NE(pages, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(pages) % (1 << 16), 0);
    EXPECT_EQ(std::count(pages, pages + bytes, 0), bytes);
    os::unmap_pages(pages, bytes);
  }
  EXPECT_EQ(os::map_pages(SIZE_MAX), nullptr);
}

TEST(Cpu, ManyRunsAndLoadsLeakNothing) {
  const WorkFolder folder;
  replace_file(folder / "network", {reverse_network("native")->bytes()});
  const auto cycle = [&](int runs) {
    const Executor executor(Device("cpu", {.threads = runs == 1 ? 2 : 1}));
    const Executable network = executor.load(Binary::open(folder / "network"));
    network.allocate_input(0);
    network.allocate_output(0);
    executor.device().workspace(100);
    executor.submit({network});
    executor.trigger_async().get();
    for (int run = 0; run < runs; ++run) run_on(network, {1, 2, 3, 4});
  };
  for (int warm_up = 0; warm_up < 20; ++warm_up) cycle(1);
  const Resources before;
  cycle(100'000);
  for (int load = 0; load < 1000; ++load) cycle(1);
  const Resources after;
  EXPECT_LE(after.threads, before.threads + 2);  // A thread that has been joined may be listed a moment longer.
  EXPECT_EQ(after.files, before.files);
  EXPECT_LT(after.heap_bytes - before.heap_bytes, 16 * 1000);
#if !INGOT_SANITIZED
  EXPECT_LT(after.mapped_pages - before.mapped_pages, 500);
#endif
}

}  // namespace
}  // namespace ingot::test
