#include "ingot/runtime.h"

#include "tests/device/networks.h"

namespace ingot::test {
namespace {

using testing::HasSubstr;
using Loaded = std::unique_ptr<ingot_network, decltype(&ingot_network_release)>;

Loaded load(std::span<const std::byte> file, int threads = 2) {
  return {ingot_network_from_bytes(file.data(), file.size(), threads), ingot_network_release};
}

int run(const Loaded& network, const Numbers& input, Numbers& output) {
  const void* inputs[] = {input.data()};
  void* outputs[] = {output.data()};
  return ingot_network_run(network.get(), inputs, nullptr, outputs);
}

TEST(RuntimeOnly, RunsWithThreads) {
  Numbers output(4);
  ASSERT_EQ(run(load(reverse_network("native")->bytes(), 3), {1, 2, 3, 4}, output), 0);
  EXPECT_EQ(output, (Numbers{9, 7, 5, 3}));
}

TEST(RuntimeOnly, TakesAndGivesShapes) {
  const Loaded network = load(filter_network("native")->bytes());
  ASSERT_EQ(ingot_network_input_count(network.get()), 2);
  const ingot_tensor_info& flags = *ingot_network_input(network.get(), 1);
  EXPECT_STREQ(flags.name, "flags");
  EXPECT_EQ(std::tuple(flags.rank, flags.lows[0], flags.bounds[0], flags.bytes), std::tuple(1, 1, 8, 32));
  EXPECT_EQ(ingot_network_output(network.get(), 1), nullptr);

  const Numbers values = {5, 0, 7};
  Numbers kept(8);
  int64_t sizes[] = {3, 3};
  const void* inputs[] = {values.data(), values.data()};
  const int64_t* shapes[] = {&sizes[0], &sizes[1]};
  void* outputs[] = {kept.data()};
  ASSERT_EQ(ingot_network_run(network.get(), inputs, shapes, outputs), 0);
  kept.resize(*ingot_network_output_shape(network.get(), 0));
  EXPECT_EQ(kept, (Numbers{5, 7}));
  sizes[1] = 2;
  EXPECT_EQ(ingot_network_run(network.get(), inputs, shapes, outputs), -1);
  EXPECT_THAT(ingot_network_error(), HasSubstr("input \"flags\" is 2"));
}

TEST(RuntimeOnly, KeepsAndResetsState) {
  const Loaded network = load(summing_network("native")->bytes());
  Numbers total(1);
  run(network, {2}, total);
  run(network, {3}, total);
  EXPECT_EQ(total, Numbers{5});
  ingot_network_reset_state(network.get());
  run(network, {1}, total);
  EXPECT_EQ(total, Numbers{1});
}

TEST(RuntimeOnly, NamesWhatIsWrong) {
  Numbers output(1);
  const auto obedient = obedient_network("native");
  EXPECT_EQ(run(load(obedient->bytes()), {kIndexFault}, output), -1);
  EXPECT_THAT(ingot_network_error(), HasSubstr("step 1 (culprit)"));
  EXPECT_EQ(load(obedient->bytes().first(600)), nullptr);
  EXPECT_THAT(ingot_network_error(), HasSubstr("cut short"));
  EXPECT_EQ(load(obedient_network("cortex-m4")->bytes()), nullptr);
  EXPECT_THAT(ingot_network_error(), HasSubstr("compiled for cortex-m4"));
  EXPECT_EQ(ingot_network_open("/nonexistent", 1), nullptr);
  EXPECT_THAT(ingot_network_error(), HasSubstr("/nonexistent: No such file"));
}

}  // namespace
}  // namespace ingot::test
