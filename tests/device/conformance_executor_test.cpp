#include <thread>

#include "tests/device/conformance.h"

namespace ingot::test {
namespace {

using namespace std::chrono_literals;

Executable bound(const Executable& network, const std::vector<Binding>& inputs, const Binding& output) {
  for (int index = 0; index < inputs.size(); ++index) network.bind_input(index, inputs[index]);
  network.bind_output(0, output);
  return network;
}

TEST_P(Conformance, RunsTheQueueInTheOrderOfItsSubmissions) {
  const Executor executor(device);
  std::vector<Binding> links = {tensor_of({1, 2, 3, 4})};
  Group chain;
  for (const int factor : {2, 3, 2, 3}) {
    links.emplace_back(device.allocate_tensor(DType::I32, {4}));
    chain.push_back(bound(executor.load(reverse_network(target, factor)), {links[chain.size()]}, links.back()));
  }
  executor.submit({chain[3]});
  executor.submit_before({chain[0]}, chain[3]);
  executor.submit_after({chain[1], chain[2]}, chain[0]);
  EXPECT_EQ(executor.queued(), 4);
  executor.trigger();
  EXPECT_EQ(executor.queued(), 0);
  EXPECT_EQ(numbers_of(chain[3].output(0)), (Numbers{64, 100, 136, 172}));
  executor.trigger();
}

TEST_P(Conformance, ChainsThroughHostTensors) {
  const Executor executor(device);
  const Tensor middle = tensor_of(Numbers(4));
  const Tensor last = tensor_of(Numbers(4));
  executor.submit({bound(executor.load(reverse_network(target)), {tensor_of({1, 2, 3, 4})}, middle),
                   bound(executor.load(reverse_network(target)), {middle}, last)});
  executor.trigger();
  EXPECT_EQ(numbers_of(last), (Numbers{7, 11, 15, 19}));
}

TEST_P(Conformance, ChainsSizesThatDependOnData) {
  const Executor executor(device);
  const DeviceTensor middle = device.allocate_tensor(DType::I32, {8});
  const Executable second = bound(executor.load(filter_network(target)), {middle, middle}, tensor_of(Numbers(8)));
  executor.submit(
      {bound(executor.load(filter_network(target)), {tensor_of({4, 0, 5, 6}), tensor_of({1, 1, 0, 1})}, middle),
       second});
  executor.trigger();
  EXPECT_EQ(middle.sizes(), Ints{3});
  EXPECT_EQ(numbers_of(second.output(0)), (Numbers{4, 6}));
}

TEST_P(Conformance, RunsOneExecutableManyTimesInATask) {
  const Executor executor(device);
  const Executable sum = executor.load(summing_network(target));
  sum.allocate_input(0).write(tensor_of({2}));
  sum.allocate_output(0);
  executor.submit(Group(70, sum));
  executor.trigger();
  EXPECT_EQ(numbers_of(sum.output(0)), Numbers{140});
}

TEST_P(Conformance, RefusesBadSubmissionsWhole) {
  const Executor executor(device);
  const Executable unbound = executor.load(summing_network(target));
  const Executable ready = bound(executor.load(summing_network(target)), {tensor_of({1})}, tensor_of({0}));
  EXPECT_THAT([&] { executor.submit({ready, unbound}); }, refuses("input \"x\" is not bound"));
  EXPECT_THAT([&] { executor.submit_after({ready}, unbound); }, refuses("not in this executor's queue"));
  EXPECT_THAT([&] { Executor(Device()).submit({ready}); }, refuses("another device"));
  EXPECT_EQ(executor.queued(), 0);
}

TEST_P(Conformance, ATaskEndsAtItsFirstFailure) {
  const Executor executor(device);
  const Tensor before = tensor_of({0});
  const Tensor after = tensor_of({0});
  executor.submit({bound(executor.load(summing_network(target)), {tensor_of({1})}, before),
                   bound(executor.load(obedient_network(target)), {tensor_of({kIndexFault})}, tensor_of({0})),
                   bound(executor.load(summing_network(target)), {tensor_of({1})}, after)});
  std::exception_ptr told;
  const auto future = executor.trigger_async({}, [&](std::exception_ptr error) { told = std::move(error); });
  EXPECT_THAT([&] { future.get(); }, refuses("(culprit)"));
  EXPECT_TRUE(told);
  EXPECT_EQ(numbers_of(before), Numbers{1});
  EXPECT_EQ(numbers_of(after), Numbers{0});
}

TEST_P(Conformance, AsynchronousTasksKeepTheirOrderAndTheirBindings) {
  const Executor executor(device);
  const Executable sum = executor.load(summing_network(target));
  std::vector<Tensor> totals;
  std::shared_future<void> last;
  for (int turn = 1; turn <= 5; ++turn) {
    executor.submit({bound(sum, {tensor_of({turn})}, totals.emplace_back(tensor_of({0})))});
    last = executor.trigger_async();
  }
  device.synchronize();
  EXPECT_EQ(last.wait_for(0s), std::future_status::ready);
  for (int turn = 1; turn <= 5; ++turn) EXPECT_EQ(numbers_of(totals[turn - 1]), Numbers{turn * (turn + 1) / 2});
}

TEST_P(Conformance, ACallbackMayTriggerAgainAndHoldTheLastHandle) {
  const Tensor total = tensor_of({0});
  std::promise<std::shared_future<void>> second;
  {
    const Executor executor(device);
    const Executable sum = bound(executor.load(summing_network(target)), {tensor_of({1})}, total);
    executor.submit({sum});
    executor.trigger_async({}, [executor, sum, &second](const std::exception_ptr&) {
      executor.submit({sum});
      EXPECT_THAT([&] { executor.trigger(); }, refuses("trigger it asynchronously"));
      second.set_value(executor.trigger_async());
    });
  }
  second.get_future().get().get();
  EXPECT_EQ(numbers_of(total), Numbers{2});
}

TEST_P(Conformance, TwoExecutorsDoNotDisturbEachOther) {
  const auto work = [&](const Executable& network, int factor, const Executable& saboteur) {
    const Executor executor(device);
    for (int turn = 0; turn < 10; ++turn) {
      executor.submit({bound(network, {tensor_of(Numbers(4, turn))}, tensor_of(Numbers(4))), saboteur});
      EXPECT_THROW(executor.trigger(), Error);
      EXPECT_EQ(numbers_of(network.output(0)), Numbers(4, turn * factor + 1));
    }
  };
  const Executable saboteur = bound({device, obedient_network(target)}, {tensor_of({kIndexFault})}, tensor_of({0}));
  const std::jthread first(work, Executable(device, reverse_network(target, 2)), 2, saboteur);
  const std::jthread second(work, Executable(device, reverse_network(target, 3)), 3, saboteur);
}

TEST_P(Conformance, ObjectsKeepAliveWhatTheyNeed) {
  std::optional<DeviceTensor> result;
  {
    const Executor executor(open_device());
    {
      const Executable network = executor.load(reverse_network(target));
      network.allocate_input(0).write(tensor_of({1, 2, 3, 4}));
      result = network.allocate_output(0);
      executor.submit({network});
    }
    executor.trigger_async();
  }
  EXPECT_EQ(numbers_of(result->read()), (Numbers{9, 7, 5, 3}));
}

}  // namespace
}  // namespace ingot::test
