#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "device/links/hexagon.h"
#include "device/links/linux.h"
#include "device/remote/socket_link.h"
#include "graph/tensor.h"
#include "ports/linux/system.h"
#include "ports/qemu/hexagon.h"

namespace ingot {
namespace {

// Shared blocks are parts of one sparse file, which only grows. A released block becomes a hole.
class QemuHexagonLink final : public ProcessLink {
 public:
  QemuHexagonLink(std::shared_ptr<const Descriptor> file, const Descriptor& agent)
      : ProcessLink({"qemu-hexagon", "/proc/self/fd/4"}, {file.get(), &agent}), file_(std::move(file)) {}

  std::optional<SharedBlock> share(size_t bytes, size_t alignment) override {
    const std::scoped_lock lock(mutex_);
    const int64_t offset = size_;
    const int64_t length = round_up(std::max<int64_t>(static_cast<int64_t>(bytes), 1), qemu::kHexagonPageBytes);
    if (::ftruncate(file_->number(), offset + length) != 0) return std::nullopt;
    size_ += length;
    auto* data = reinterpret_cast<std::byte*>(os::map_shared(file_->number(), offset, bytes, alignment));
    if (!data) return std::nullopt;
    const auto release = [file = file_, offset, length, bytes](std::byte* pages) {
      os::unmap_pages(pages, bytes);
      ::fallocate(file->number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length);
    };
    return SharedBlock{{data, release}, static_cast<uint64_t>(offset)};
  }

 private:
  const std::shared_ptr<const Descriptor> file_;
  std::mutex mutex_;
  int64_t size_ = 0;
};

}  // namespace

std::unique_ptr<Link> connect_qemu_hexagon() {
  return std::make_unique<QemuHexagonLink>(std::make_shared<const Descriptor>(memory_file()),
                                           memory_file(linux_agent(format::Machine::Hexagon).bytes));
}

}  // namespace ingot
