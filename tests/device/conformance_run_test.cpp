#include <thread>

#include "codegen/files.h"
#include "codegen/work_folder.h"
#include "graph/npy.h"
#include "tests/device/conformance.h"

namespace ingot::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::Field;
using testing::Gt;

TEST_P(Conformance, RunsANetwork) {
  const Executable network(device, reverse_network(target));
  EXPECT_EQ(run_on(network, {1, 2, 3, 4}), (Numbers{9, 7, 5, 3}));
  EXPECT_EQ(run_on(network, {0, 0, -1, 5}), (Numbers{11, -1, 1, 1}));
  EXPECT_EQ(network.memory().activations, 16);
  EXPECT_EQ(network.memory().scratch, 128 * device.attributes().threads);
}

TEST_P(Conformance, DistinguishesBinariesWithTheSameChecksum) {
  const auto [first, second] = build_colliding_networks(target);
  const Executable first_network(device, first);
  EXPECT_EQ(run_on(Executable(device, second), {10}), Numbers{12});
  EXPECT_EQ(run_on(first_network, {10}), Numbers{11});
}

TEST_P(Conformance, RefusesWrongInputsByName) {
  const Executable network(device, reverse_network(target));
  EXPECT_THAT([&] { run_on(network, {1, 2}); }, refuses("input \"x\" must have the shape 4, but has 2"));
  EXPECT_THAT([&] { network.run(std::vector{Tensor(DType::F32, {4})}); }, refuses("must be int32, but is float32"));
  EXPECT_THAT([&] { network.run({}); }, refuses("takes 1 inputs (\"x\"), but got 0"));
  EXPECT_THAT([&] { network.input_index("z"); }, refuses("no input \"z\"", "\"x\""));
  EXPECT_THAT([&] { network.bind_output(1, {}); }, refuses("no output 1"));
}

TEST_P(Conformance, RefusesABinaryForAnotherProcessor) {
  const bool is_x86 = device.attributes().processor.machine == format::Machine::X86_64;
  const std::string other = is_x86 ? "aarch64" : "haswell";
  EXPECT_THAT([&] { Executable(device, summing_network(other)); }, refuses("was compiled for " + other));
}

TEST_P(Conformance, CarriesRunTimeExtents) {
  const Executable filter(device, filter_network(target));
  const auto kept = [&](const Numbers& values, const Numbers& flags) {
    return numbers_of(filter.run(std::vector{tensor_of(values), tensor_of(flags)})[0]);
  };
  EXPECT_EQ(kept({5, 6, 7}, {1, 0, 1}), (Numbers{5, 7}));
  EXPECT_EQ(kept({5}, {0}), Numbers{});
  EXPECT_EQ(kept(Numbers(8, 3), Numbers(8, 1)), Numbers(8, 3));
  EXPECT_THAT([&] { kept({1, 2}, {1}); }, refuses("input \"flags\" is 1", "input \"values\", which has 2"));
  EXPECT_THAT([&] { kept(Numbers(9), Numbers(9)); }, refuses("1..8"));
}

TEST_P(Conformance, InstancesKeepTheirOwnState) {
  const Executable first(device, summing_network(target));
  const Executable second(device, summing_network(target));
  run_on(first, {3});
  EXPECT_EQ(run_on(second, {10}), Numbers{10});
  EXPECT_EQ(run_on(first, {4}), Numbers{7});
  first.reset_state();
  EXPECT_EQ(run_on(first, {1}), Numbers{1});
}

TEST_P(Conformance, BindsVerifiesAndRebinds) {
  const Executable network(device, reverse_network(target));
  const DeviceTensor input = network.allocate_input(network.input_index("x"));
  EXPECT_THAT([&] { network.verify(); }, refuses("output \"y\" is not bound"));
  EXPECT_THAT([&] { network.trigger(); }, refuses("output \"y\" is not bound"));
  EXPECT_THAT([&] { network.bind_output(0, tensor_of({0})); }, refuses("needs room"));
  EXPECT_THAT([&] { network.bind_output(0, Device().allocate_tensor(DType::I32, {4})); }, refuses("another device"));
  network.bind_output(0, input);
  EXPECT_THAT([&] { network.verify(); }, refuses("output \"y\" overlaps input \"x\""));

  const Tensor on_host = tensor_of({0, 0, 0, 0});
  network.bind_output(0, on_host);
  input.write(tensor_of({1, 2, 3, 4}));
  network.trigger();
  EXPECT_EQ(numbers_of(on_host), (Numbers{9, 7, 5, 3}));

  network.bind_input(0, on_host);
  network.bind_output(0, DeviceTensor(device.allocate(40), DType::I32, {4}, 20));
  network.trigger();
  EXPECT_EQ(numbers_of(network.output(0)), (Numbers{7, 11, 15, 19}));
}

TEST_P(Conformance, UsesMemoryThatTheCallerSupplies) {
  const Buffer arena = device.allocate(16);
  run_on(Executable(device, reverse_network(target), {.activations = arena}), {1, 2, 3, 4});
  EXPECT_EQ(numbers_of(DeviceTensor(arena, DType::I32, {4}).read()), (Numbers{2, 4, 6, 8}));
  EXPECT_THAT([&] { Executable(device, reverse_network(target), {.activations = device.allocate(15)}); },
              refuses("activations has 15 bytes, but needs 16"));
}

TEST_P(Conformance, MeasuresRunsAndSteps) {
  const Executable network(device, reverse_network(target, 2, 1000));
  const std::vector inputs{tensor_of(Numbers(1000))};
  const std::vector<Sample> runs = network.measure(inputs, 3);
  const std::vector<Sample> steps = network.profile(inputs);
  ASSERT_EQ(runs.size(), 3);
  ASSERT_EQ(steps.size(), 3);
  EXPECT_THAT(runs, Each(Field(&Sample::nanoseconds, Gt(0))));
  EXPECT_THAT(steps, Each(Field(&Sample::nanoseconds, Gt(0))));
  if (device.attributes().counter.empty()) return;
  EXPECT_THAT(steps, Each(Field(&Sample::count, Gt(1000))));
  EXPECT_NEAR(steps[0].count + steps[1].count + steps[2].count, runs[0].count, runs[0].count / 10.0);
}

TEST_P(Conformance, AFaultNamesItsStepAndLeavesACaptureThatRepeatsIt) {
  const Executable network(device, obedient_network(target));
  const WorkFolder folder;
  EXPECT_THAT([&] { run_on(network, {kIndexFault}, {.capture_dir = folder / "captures"}); },
              refuses("at step 1 (culprit): an index is out of range", "Captured in"));
  EXPECT_EQ(run_on(network, {kBehave}), Numbers{kBehave});

  const auto capture = std::filesystem::directory_iterator(folder / "captures")->path();
  EXPECT_THAT(read_whole_file(capture / "failure.txt").text(), testing::HasSubstr("step 1 (culprit)"));
  const std::vector inputs{parse_npy(read_whole_file(capture / "input0.npy").bytes)};
  EXPECT_THAT([&] { Executable(device, Binary::open(capture / "network.ingot")).run(inputs); }, refuses("(culprit)"));
}

TEST_P(Conformance, ADeadlineStopsATaskAndSparesTheDevice) {
  const Executable network(device, obedient_network(target));
  EXPECT_THAT([&] { run_on(network, {kLoop}, {.deadline = 2ms}); }, refuses("(culprit): the deadline passed"));
  EXPECT_EQ(run_on(network, {kBehave}, {.deadline = 1min}), Numbers{kBehave});
}

TEST_P(Conformance, ACrashOrAHangNamesItsStepAndAResetMendsIt) {
  if (!GetParam().isolated) GTEST_SKIP() << "the network runs in this process";
  for (const auto& [order, cause] : {std::pair{kCrash, "crashed"}, {kHang, "the deadline passed"}}) {
    const Executable network(device, obedient_network(target));
    EXPECT_THAT([&] { run_on(network, {order}, {.deadline = 300ms}); }, refuses("at step 1 (culprit)", cause));
    EXPECT_THAT([&] { run_on(network, {kBehave}); }, refuses("lost earlier", "Reset it"));
    device.reset();
  }
  EXPECT_EQ(run_on(Executable(device, obedient_network(target)), {kBehave}), Numbers{kBehave});
}

TEST_P(Conformance, ThreadsTakeTurnsOnOneExecutable) {
  const Executable network(device, summing_network(target));
  {
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int run = 0; run < 10; ++run) run_on(network, {1});
      });
    }
  }
  EXPECT_EQ(run_on(network, {0}), Numbers{30});
}

}  // namespace
}  // namespace ingot::test
