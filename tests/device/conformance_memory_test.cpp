#include <cstring>

#include "tests/device/conformance.h"

namespace ingot::test {
namespace {

using Bytes = std::vector<std::byte>;

Bytes pattern(size_t size) {
  Bytes bytes(size);
  for (size_t index = 0; index < size; ++index) bytes[index] = static_cast<std::byte>(index + index / 251);
  return bytes;
}

Bytes content_of(const Buffer& buffer) {
  Bytes bytes(buffer.size(), std::byte{0xEE});
  buffer.read(bytes);
  return bytes;
}

TEST_P(Conformance, DescribesItself) {
  const DeviceAttributes& attributes = device.attributes();
  EXPECT_EQ(attributes.name, GetParam().name());
  EXPECT_EQ(attributes.threads, GetParam().threads);
  EXPECT_EQ(find_target(target).features & ~attributes.processor.features, 0);
  EXPECT_THAT(attributes.pointer_bits, testing::AnyOf(32, 64));
}

TEST_P(Conformance, NewBuffersAreZerosEvenWhereOthersWere) {
  device.allocate(1000).write(pattern(1000));
  EXPECT_EQ(content_of(device.allocate(1000)), Bytes(1000));
  EXPECT_EQ(device.allocate(0).size(), 0);
}

TEST_P(Conformance, CopiesAtOffsets) {
  const Bytes data = pattern(70'001);
  const Buffer buffer = device.allocate(data.size() + 10);
  buffer.write(data, 7);
  buffer.flush();
  buffer.invalidate();
  Bytes expected(buffer.size());
  std::ranges::copy(data, expected.begin() + 7);
  EXPECT_EQ(content_of(buffer), expected);
  Bytes part(5);
  buffer.read(part, 8);
  EXPECT_EQ(part, Bytes(data.begin() + 1, data.begin() + 6));
}

TEST_P(Conformance, CopiesWithinABufferInBothDirections) {
  for (const auto& [from, to] : {std::pair{0, 3}, {3, 0}}) {
    Bytes expected = pattern(300);
    const Buffer buffer = device.allocate(expected.size());
    buffer.write(expected);
    buffer.copy_from(buffer, from, to, 297);
    std::memmove(&expected[to], &expected[from], 297);
    EXPECT_EQ(content_of(buffer), expected);
  }
}

TEST_P(Conformance, CopiesBetweenDevices) {
  const Buffer source = Device().allocate(100);
  const Buffer middle = device.allocate(100);
  const Buffer sink = Device().allocate(90);
  source.write(pattern(100));
  middle.copy_from(source, 0, 10, 90);
  sink.copy_from(middle, 10, 0, 90);
  EXPECT_EQ(content_of(sink), pattern(90));
}

TEST_P(Conformance, RefusesCopiesOutOfBounds) {
  const Buffer buffer = device.allocate(16);
  Bytes data(8);
  EXPECT_THAT([&] { buffer.write(data, 9); }, refuses("8 bytes at offset 9", "16 bytes"));
  EXPECT_THAT([&] { buffer.read(data, SIZE_MAX - 3); }, refuses("do not fit"));
  EXPECT_THAT([&] { buffer.copy_from(buffer, 9, 0, 8); }, refuses("do not fit"));
  EXPECT_THAT([&] { buffer.copy_from(buffer, 0, 9, 8); }, refuses("do not fit"));
  EXPECT_THAT([&] { DeviceTensor(buffer, DType::I32, {4}, 4); }, refuses("does not fit 12 bytes"));
  EXPECT_THAT([&] { DeviceTensor(buffer, DType::I32, {1}, 2); }, refuses("offset 2"));
}

TEST_P(Conformance, RefusesImpossibleAllocationsAndGoesOn) {
  EXPECT_THAT([&] { device.allocate(8, "texture"); }, refuses("no memory scope \"texture\""));
  EXPECT_THAT([&] { device.allocate(8, kGlobalScope, 48); }, refuses("power of two"));
  EXPECT_THAT([&] { device.allocate(SIZE_MAX); }, refuses("address space"));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(device.allocate(8, kGlobalScope, 16384).host_address()) % 16384, 0);
}

TEST_P(Conformance, FastMemoryIsABoundedPoolOrAbsent) {
  const size_t size = device.attributes().fast_bytes;
  if (size == 0) {
    EXPECT_THAT([&] { device.allocate(8, kVtcmScope); }, refuses("no memory scope"));
    return;
  }
  device.workspace(size / 2, kVtcmScope);  // An idle workspace gives way.
  const Buffer all = device.allocate(size, kVtcmScope);
  EXPECT_THAT([&] { device.allocate(8, kVtcmScope); }, refuses("global.vtcm", "out of memory"));
}

TEST_P(Conformance, WorkspacesAreReusedButNeverShared) {
  device.workspace(3000).write(pattern(3000));
  const Buffer again = device.workspace(2999);
  device.workspace(2999).write(Bytes(2999));
  EXPECT_EQ(content_of(again), pattern(2999));
}

TEST_P(Conformance, ResetMakesEarlierObjectsStale) {
  const Buffer buffer = device.allocate(4);
  const Executable network(device, summing_network(target));
  device.reset();
  EXPECT_THAT([&] { content_of(buffer); }, refuses("buffer is stale"));
  EXPECT_THAT([&] { run_on(network, {1}); }, refuses("executable is stale"));
  EXPECT_EQ(run_on(Executable(device, summing_network(target)), {5}), Numbers{5});
}

}  // namespace
}  // namespace ingot::test
