#include "runtime/network.h"

#include "runtime/frame.h"

namespace ingot {
namespace {

bool has_magic(const format::Header& header) {
  for (size_t index = 0; index < sizeof header.magic; ++index) {
    if (header.magic[index] != format::kMagic[index]) return false;
  }
  return true;
}

bool lies_within(const format::Range& range, uint64_t bytes, uint32_t alignment) {
  return range.offset <= bytes && range.bytes <= bytes - range.offset && (range.offset & (alignment - 1)) == 0;
}

bool is_known(DType type) { return static_cast<uint32_t>(type) < kDTypeCount; }

// The number of bits in `value`. A product has no more than its factors have together.
int width_of(uint64_t value) {
  int width = 0;
  for (; value != 0; value >>= 1) ++width;
  return width;
}

}  // namespace

const char* explain(Refusal refusal) {
  switch (refusal) {
    case Refusal::None:
      return "is sound";
    case Refusal::NotANetwork:
      return "is not a network binary";
    case Refusal::Version:
      return "has a format version that this Ingot does not know";
    case Refusal::Length:
      return "is cut short, or has bytes added";
    case Refusal::Checksum:
      return "is damaged: its checksum does not match";
    case Refusal::Machine:
      return "is for another kind of processor";
    case Refusal::Features:
      return "needs features that the processor lacks";
    default:
      return "is damaged: its description is inconsistent";
  }
}

Refusal Network::check(const void* file, size_t bytes) {
  const Network network(file);
  if (bytes < format::kHeaderOffset + format::kChecksumBlock || !has_magic(network.header())) {
    return Refusal::NotANetwork;
  }
  const format::Header& header = network.header();
  if (header.version != format::kVersion) return Refusal::Version;
  if (header.file_bytes != bytes) return Refusal::Length;
  if (bytes < format::kHeaderOffset + sizeof header || bytes % format::kChecksumBlock != 0) return Refusal::Malformed;
  if (header.checksum != format::checksum_of(file, bytes)) return Refusal::Checksum;
  return network.is_well_formed() ? Refusal::None : Refusal::Malformed;
}

Refusal Network::check_processor(const Processor& processor) const {
  if (header().machine != processor.machine) return Refusal::Machine;
  return (header().features & ~processor.features) != 0 ? Refusal::Features : Refusal::None;
}

const format::TensorRecord& Network::tensor(uint32_t index) const {
  const uint32_t inputs = header().inputs.count;
  return index < inputs ? (*this)[header().inputs][index] : (*this)[header().outputs][index - inputs];
}

int64_t Network::tensor_bytes(uint32_t index, const int32_t* extents) const {
  const format::TensorRecord& record = tensor(index);
  int64_t bytes = size_of(record.dtype);
  for (const format::AxisRecord& axis : (*this)[record.axes]) {
    const int64_t size = axis.slot >= 0 && extents ? extents[axis.slot] : axis.bound;
    if (size < 0 || size > axis.bound) return -1;
    bytes *= size;
  }
  return bytes;
}

template <class Record>
bool Network::holds(const format::Table<Record>& table) const {
  return lies_within({table.offset, uint64_t{table.count} * sizeof(Record)}, header().description.bytes, 8);
}

bool Network::holds(const format::Text& text) const {
  return uint64_t{text.offset} + text.count < header().description.bytes && (*this)[text][text.count] == '\0';
}

bool Network::is_well_formed(const format::TensorRecord& tensor) const {
  if (!is_known(tensor.dtype) || !holds(tensor.name) || !holds(tensor.axes)) return false;
  uint64_t bytes = size_of(tensor.dtype);
  for (const format::AxisRecord& axis : (*this)[tensor.axes]) {
    if (axis.low < 0 || axis.low > axis.bound || width_of(bytes) + width_of(axis.bound) > 63) return false;
    if (axis.slot >= static_cast<int32_t>(header().extent_slots)) return false;
    if (axis.slot >= 0 ? axis.bound > INT32_MAX : axis.low != axis.bound) return false;
    if (axis.bound != 0) bytes *= axis.bound;
  }
  return bytes < kMaxBytes;
}

bool Network::is_well_formed() const {
  const format::Header& header = this->header();
  const uint32_t alignment = header.load_alignment;
  const bool parts_fit = lies_within(header.code, header.file_bytes, 1) &&
                         lies_within(header.description, header.file_bytes, 8) &&
                         lies_within(header.weights, header.file_bytes, kRegionAlignment) &&
                         header.entry - header.code.offset < header.code.bytes;
  const bool sizes_fit =
      alignment >= kRegionAlignment && alignment <= 4096 && (alignment & (alignment - 1)) == 0 &&
      (header.arena_bytes | header.scratch_bytes | header.fast_bytes | header.state_bytes) < kMaxBytes &&
      (header.scratch_bytes | header.fast_bytes) % kRegionAlignment == 0 && header.extent_slots <= kMaxExtents;
  if (!parts_fit || !sizes_fit || !holds(header.target) || !holds(header.inputs) || !holds(header.outputs) ||
      !holds(header.steps) || !holds(header.buffers)) {
    return false;
  }
  for (uint32_t index = 0; index < tensor_count(); ++index) {
    if (!is_well_formed(tensor(index))) return false;
  }
  for (const format::StepRecord& step : (*this)[header.steps]) {
    if (!is_known(step.dtype) || !holds(step.layers) || !holds(step.kernel)) return false;
  }
  return true;
}

}  // namespace ingot
