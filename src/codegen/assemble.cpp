// Writes the network binary of runtime/format.h. Only code goes through the linker; the rest is appended to its output.
#include <algorithm>
#include <cstring>

#include "codegen/compile.h"
#include "codegen/link.h"
#include "runtime/format.h"
#include "runtime/frame.h"

namespace ingot {
namespace {

class DescriptionWriter {
 public:
  std::span<const std::byte> bytes() const { return bytes_; }

  format::Text text(const std::string& text) {
    const format::Text place{size(), static_cast<uint32_t>(text.size())};
    append(std::span(text.c_str(), text.size() + 1));
    return place;
  }

  template <class Record>
  format::Table<Record> table(const std::vector<Record>& records) {
    bytes_.resize(round_up(size(), 8));
    const format::Table<Record> place{size(), static_cast<uint32_t>(records.size())};
    append(std::span(records));
    return place;
  }

  template <class Item>
  auto describe_all(const std::vector<Item>& items) {
    std::vector<decltype(describe(items[0]))> records;
    records.reserve(items.size());
    for (const Item& item : items) records.push_back(describe(item));
    return table(records);
  }

 private:
  uint32_t size() const { return static_cast<uint32_t>(bytes_.size()); }

  template <class T>
  void append(std::span<const T> items) {
    const auto added = std::as_bytes(items);
    bytes_.insert(bytes_.end(), added.begin(), added.end());
  }

  format::TensorRecord describe(const ProgramTensor& tensor) {
    std::vector<format::AxisRecord> axes;
    axes.reserve(tensor.bounds.size());
    for (size_t axis = 0; axis < tensor.bounds.size(); ++axis) {
      axes.push_back({.low = tensor.lows[axis], .bound = tensor.bounds[axis], .slot = tensor.slots[axis]});
    }
    const Quantization quantization = tensor.quantization.value_or(Quantization{});
    return {.name = text(tensor.name),
            .axes = table(axes),
            .dtype = tensor.dtype,
            .quantized = tensor.quantization.has_value(),
            .scale = quantization.scale,
            .zero_point = quantization.zero_point};
  }

  format::StepRecord describe(const ProgramStep& step) {
    return {text(step.layers), text(step.kernel), step.macs, step.bytes, step.dtype};
  }

  static format::BufferRecord describe(const ProgramBuffer& buffer) {
    return {buffer.offset, buffer.bytes, buffer.first_step, buffer.last_step};
  }

  std::vector<std::byte> bytes_;
};

format::Range append_part(std::vector<std::byte>& file, std::span<const std::byte> part, int64_t alignment) {
  file.resize(round_up(std::ssize(file), alignment));
  const format::Range range{file.size(), part.size()};
  file.insert(file.end(), part.begin(), part.end());
  return range;
}

}  // namespace

Blob assemble(const Program& program, const Target& target) {
  return Blob::holding(assemble(program, target, link_program(program, program.source, target)));
}

std::vector<std::byte> assemble(const Program& program, const Target& target, const LinkedCode& linked) {
  const int64_t least_alignment = linked.machine == format::Machine::AArch64 ? kPageBytes : kRegionAlignment;

  DescriptionWriter description;
  format::Header header{
      .version = format::kVersion,
      .machine = linked.machine,
      .load_alignment = static_cast<uint32_t>(std::max<uint64_t>(linked.alignment, least_alignment)),
      .features = target.features,
      .entry = linked.entry,
      .code = linked.code,
      .arena_bytes = static_cast<uint64_t>(program.arena_bytes),
      .scratch_bytes = static_cast<uint64_t>(program.scratch_bytes),
      .fast_bytes = static_cast<uint64_t>(program.fast_bytes),
      .state_bytes = static_cast<uint64_t>(program.state_bytes),
      .extent_slots = static_cast<uint32_t>(program.extent_slots),
      .max_workers = program.threaded ? 0U : 1U,
      .target = description.text(target.name),
      .inputs = description.describe_all(program.inputs),
      .outputs = description.describe_all(program.outputs),
      .steps = description.describe_all(program.steps),
      .buffers = description.describe_all(program.buffers),
  };
  std::ranges::copy(format::kMagic, header.magic);

  std::vector<std::byte> file;
  file.reserve(linked.file.bytes.size() + description.bytes().size() + program.weights.size() + 2 * kPageBytes);
  append_part(file, linked.file.bytes, 1);
  header.description = append_part(file, description.bytes(), 8);
  const bool paged = target.threaded && std::ssize(program.weights) >= kPagedWeightBytes;
  header.weights = append_part(file, program.weights, paged ? kPageBytes : kRegionAlignment);
  seal(file, header);
  return file;
}

void seal(std::vector<std::byte>& file, format::Header header) {
  header.file_bytes = append_part(file, {}, format::kChecksumBlock).offset;

  // The checksum covers most of the header, and then goes into it.
  std::memcpy(&file[format::kHeaderOffset], &header, sizeof(header));
  header.checksum = format::checksum_of(file.data(), file.size());
  std::memcpy(&file[format::kHeaderOffset], &header, sizeof(header));
}

}  // namespace ingot
