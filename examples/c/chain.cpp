// Compiles models for a device and runs them there as one task, each on the output of the one before.
// The first gets an input of ones, and the last must give float32.
//   chain qemu:aarch64 FIRST.onnx SECOND.onnx
#include <cstdio>
#include <ingot/ingot.hpp>

using namespace ingot::api;

int main(int count, char** words) try {
  if (count < 3) throw std::runtime_error("give a device and one or more models");
  const Device device(words[1]);
  Executor::Group chain;
  for (int word = 2; word < count; ++word) {
    const Executable next(device, Binary::compile(words[word], device.attributes().target));
    if (!chain.empty()) next.bind_input(0, chain.back().allocate_output(0));  // This tensor never leaves the device.
    chain.push_back(next);
  }

  const ingot_tensor_info& input = chain.front().input(0);
  std::vector<int64_t> shape(input.bounds, input.bounds + input.rank);
  std::vector<float> ones(input.bytes / sizeof(float), 1);
  chain.front().bind_input(
      0, Tensor::borrow({ones.data(), {kDLCPU, 0}, input.rank, {kDLFloat, 32, 1}, shape.data(), nullptr, 0}));
  chain.back().allocate_output(0);

  const Executor executor(device);
  executor.submit(chain);
  executor.trigger();
  std::printf("%g\n", chain.back().read_output(0).data<float>()[0]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "chain: %s\n", error.what());
  return 1;
}
