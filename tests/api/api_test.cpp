// ingot.h, through its C++ wrappers where they exist.
#include "ingot/ingot.hpp"
#include "tests/device/networks.h"

namespace ingot::test {
namespace {

using testing::HasSubstr;

auto fails_with(const char* part) { return testing::ThrowsMessage<api::Error>(HasSubstr(part)); }

api::Binary handle_of(const std::shared_ptr<const Binary>& binary) {
  return api::Binary::from_bytes(binary->bytes().data(), binary->bytes().size());
}

struct Vector {
  Numbers numbers;
  int64_t size = std::ssize(numbers);

  DLTensor view() { return {numbers.data(), {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &size, nullptr, 0}; }
};

Numbers numbers_in(const api::Array& array) {
  return {array.data<int32_t>(), array.data<int32_t>() + array.shape().at(0)};
}

TEST(CApi, CompilesAndDescribesAModel) {
  const api::Executable digits(api::Device(),
                               api::Binary::compile(INGOT_SOURCE_DIR "/examples/digits/digits_f32.onnx"));
  const ingot_tensor_info& scores = digits.output(0);
  EXPECT_EQ(scores.dtype, INGOT_FLOAT32);
  EXPECT_EQ(scores.bytes, 10 * sizeof(float));
  EXPECT_EQ(digits.input_index(digits.input(0).name), 0);
  EXPECT_GT(digits.memory().weights, 0);
  EXPECT_THAT([&] { digits.input(1); }, fails_with("index 1"));
  EXPECT_THAT([] { api::Binary::compile("/nonexistent.onnx"); }, fails_with("/nonexistent.onnx"));
}

TEST(CApi, RunsOnDlpackTensorsThatOutliveTheNetwork) {
  Vector values{{5, 6, 7}};
  Vector flags{{1, 0, 1}};
  const auto outputs =
      api::Executable(api::Device(), handle_of(filter_network("native"))).run({values.view(), flags.view()});
  EXPECT_EQ(numbers_in(outputs.at(0)), (Numbers{5, 7}));
}

TEST(CApi, RefusesTensorsThatItCannotUseInPlace) {
  Vector vector{{1, 2, 3, 4}};
  int64_t stride = 2;
  const auto borrowing = [&](auto change) {
    DLTensor tensor = vector.view();
    change(tensor);
    return [=] { api::Tensor::borrow(tensor); };
  };
  EXPECT_THAT(borrowing([&](DLTensor& tensor) { tensor.strides = &stride; }), fails_with("dense"));
  EXPECT_THAT(borrowing([](DLTensor& tensor) { tensor.device.device_type = kDLCUDA; }), fails_with("CPU"));
  EXPECT_THAT(borrowing([](DLTensor& tensor) { tensor.dtype.lanes = 4; }), fails_with("4 lanes"));
  EXPECT_THAT(borrowing([](DLTensor& tensor) { tensor.data = nullptr; }), fails_with("no data"));
}

TEST(CApi, NullArgumentsAreErrors) {
  EXPECT_EQ(ingot_executable_verify(nullptr), -1);
  EXPECT_THAT(ingot_last_error(), HasSubstr("null"));
  EXPECT_EQ(ingot_device_open(nullptr, 0), nullptr);
  EXPECT_THAT(ingot_last_error(), HasSubstr("`name`"));
  EXPECT_EQ(ingot_buffer_write(api::Device().allocate(4).get(), 0, nullptr, 4), -1);
  ingot_executor_release(nullptr);
}

TEST(CApi, AnAdoptedTensorIsDeletedWithItsLastUse) {
  Vector vector{{1}};
  int deleted = 0;
  DLManagedTensor managed{vector.view(), &deleted,
                          [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  const api::Executable sum(api::Device(), handle_of(summing_network("native")));
  sum.bind_input(0, api::Tensor::adopt(&managed));
  EXPECT_EQ(deleted, 0);
  ingot_executable_bind_input(sum.get(), 0, nullptr);
  EXPECT_EQ(deleted, 1);
}

TEST(CApi, BuffersCopyAndHoldTensors) {
  const api::Device device("local");
  Numbers numbers = {1, 2, 3};
  const api::Buffer buffer = device.allocate(16);
  buffer.copy(4, api::Device().wrap(numbers.data(), 12), 0, 12);
  EXPECT_EQ(numbers_in(api::Tensor::in_buffer(buffer, 8, INGOT_INT32, {2}).read()), (Numbers{2, 3}));
  EXPECT_THAT([&] { buffer.read(8, numbers.data(), 12); }, fails_with("do not fit"));
  EXPECT_THAT([&] { buffer.host_address(); }, fails_with("cannot reach"));
  device.reset();
  EXPECT_THAT([&] { buffer.write(0, numbers.data(), 4); }, fails_with("stale"));
}

TEST(CApi, AnExecutorRunsAChainAndReportsThroughItsCallback) {
  const api::Device device("local", 2);
  EXPECT_EQ(device.attributes().threads, 2);
  const api::Executor executor(device);
  const api::Executable first(device, handle_of(summing_network("generic")));
  const api::Executable second(device, handle_of(obedient_network("generic")));
  Vector result{{-1}};
  const api::Tensor input = first.allocate_input(0);
  second.bind_input(0, first.allocate_output(0));
  second.bind_output(0, api::Tensor::borrow(result.view()));
  executor.submit({second});
  executor.submit_before({first}, second);
  executor.trigger();
  EXPECT_EQ(result.numbers, Numbers{kBehave});

  input.write(Vector{{kIndexFault}}.view());
  executor.submit({first, second});
  std::string told;
  const auto tell = [](void* context, const char* error) { *static_cast<std::string*>(context) = error; };
  EXPECT_THAT([&] { executor.trigger_async({60'000, nullptr}, tell, &told).wait(); }, fails_with("(culprit)"));
  EXPECT_THAT(told, HasSubstr("(culprit)"));
}

}  // namespace
}  // namespace ingot::test
