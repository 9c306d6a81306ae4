#include <algorithm>

#include "device/device.h"
#include "device/driver.h"
#include "graph/error.h"

namespace ingot {

Buffer::Buffer(std::shared_ptr<Driver> driver, std::shared_ptr<Memory> memory, size_t size, std::string_view scope)
    : driver_(std::move(driver)), memory_(std::move(memory)), size_(size), scope_(scope) {}

Memory& Buffer::memory() const {
  driver_->check_generation(memory_->generation, "buffer");
  return *memory_;
}

std::byte* Buffer::host_address() const { return memory().host_address(); }
void Buffer::flush() const { memory().flush(); }
void Buffer::invalidate() const { memory().invalidate(); }

void Buffer::check_range(size_t offset, size_t bytes) const {
  if (offset > size_ || bytes > size_ - offset) {
    fail("{} bytes at offset {} do not fit a buffer of {} bytes", bytes, offset, size_);
  }
}

void Buffer::write(std::span<const std::byte> from, size_t offset) const {
  check_range(offset, from.size());
  if (!from.empty()) memory().write(from, offset);
}

void Buffer::read(std::span<std::byte> to, size_t offset) const {
  check_range(offset, to.size());
  if (!to.empty()) memory().read(to, offset);
}

void Buffer::copy_from(const Buffer& from, size_t from_offset, size_t offset, size_t bytes) const {
  from.check_range(from_offset, bytes);
  check_range(offset, bytes);
  if (bytes == 0) return;
  if (from.driver_ == driver_) {
    memory().copy_from(from.memory(), from_offset, offset, bytes);
    return;
  }
  constexpr size_t kPiece = 16 << 20;
  std::vector<std::byte> piece;
  for (size_t done = 0; done < bytes; done += piece.size()) {
    piece.resize(std::min(kPiece, bytes - done));
    from.read(piece, from_offset + done);
    write(piece, offset + done);
  }
}

DeviceTensor::DeviceTensor(Buffer buffer, DType dtype, Ints sizes, size_t offset)
    : buffer_(std::move(buffer)), offset_(offset), dtype_(dtype), sizes_(std::make_shared<Ints>(std::move(sizes))) {
  if (offset > buffer_.size() || offset % size_of(dtype) != 0) {
    fail("a tensor of {} cannot start at offset {} of a buffer of {} bytes", name_of(dtype), offset, buffer_.size());
  }
  resize(*sizes_);
}

void DeviceTensor::resize(const Ints& sizes) const {
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; }) || count_of(sizes) > room() / size_of(dtype_)) {
    fail("a tensor of {} {} does not fit {} bytes", describe(to_shape(sizes)), name_of(dtype_), room());
  }
  if (sizes != *sizes_) *sizes_ = sizes;
}

void DeviceTensor::write(const Tensor& from) const {
  if (from.dtype() != dtype_) fail("a tensor of {} cannot take {}", name_of(dtype_), name_of(from.dtype()));
  resize(from.sizes());
  buffer_.write(from.bytes(), offset_);
}

Tensor DeviceTensor::read() const {
  Tensor result(dtype_, *sizes_);
  buffer_.read(result.bytes(), offset_);
  return result;
}

}  // namespace ingot
