#include "device/binary.h"

#include <algorithm>
#include <cstring>

#include "device/pages.h"
#include "graph/error.h"

namespace ingot {
namespace {

std::string text_of(const Network& network, const format::Text& text) { return {network[text].data, text.count}; }

std::vector<ProgramTensor> read_tensors(const Network& network, const format::Table<format::TensorRecord>& table) {
  std::vector<ProgramTensor> tensors;
  for (const format::TensorRecord& record : network[table]) {
    ProgramTensor& tensor = tensors.emplace_back(ProgramTensor{text_of(network, record.name), record.dtype});
    for (const format::AxisRecord& axis : network[record.axes]) {
      tensor.bounds.push_back(axis.bound);
      tensor.lows.push_back(axis.low);
      tensor.slots.push_back(axis.slot);
    }
    if (record.quantized) tensor.quantization = {record.scale, record.zero_point};
  }
  return tensors;
}

Description read_description(const Network& network) {
  const format::Header& header = network.header();
  const auto size = [](uint64_t bytes) { return static_cast<int64_t>(bytes); };
  Description description{.target = text_of(network, header.target),
                          .needs = {header.machine, header.features},
                          .inputs = read_tensors(network, header.inputs),
                          .outputs = read_tensors(network, header.outputs),
                          .memory = {size(header.code.bytes), size(header.weights.bytes), size(header.arena_bytes),
                                     size(header.scratch_bytes), size(header.fast_bytes), size(header.state_bytes)},
                          .extent_slots = static_cast<int>(header.extent_slots)};
  for (const format::StepRecord& step : network[header.steps]) {
    description.steps.push_back(
        {text_of(network, step.layers), text_of(network, step.kernel), step.dtype, step.macs, step.bytes});
  }
  for (const format::BufferRecord& buffer : network[header.buffers]) {
    description.buffers.push_back({buffer.offset, buffer.bytes, buffer.first_step, buffer.last_step});
  }
  return description;
}

std::string advice_on(Refusal refusal, std::span<const std::byte> file) {
  if (refusal == Refusal::NotANetwork) return "";
  const format::Header& header = Network(file.data()).header();
  std::string figures;
  if (refusal == Refusal::Version) figures = fmt::format(" (it is {}, not {})", header.version, format::kVersion);
  if (refusal == Refusal::Length) figures = fmt::format(" (it has {} bytes, not {})", file.size(), header.file_bytes);
  return figures + ". Compile the model again";
}

}  // namespace

Binary::Binary(std::string name, std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
    : name_(std::move(name)), owner_(std::move(owner)), bytes_(bytes) {
  if (const Refusal refusal = Network::check(bytes.data(), bytes.size()); refusal != Refusal::None) {
    fail("{} {}{}", name_, explain(refusal), advice_on(refusal, bytes));
  }
  description_ = read_description(network());
}

std::shared_ptr<const Binary> Binary::open(const std::string& path) { return open(read_whole_file(path), path); }

std::shared_ptr<const Binary> Binary::open(const Blob& file, std::string name) {
  if (file.path.empty()) return from_bytes(file.bytes, std::move(name));
  return std::shared_ptr<const Binary>(new Binary(std::move(name), file.bytes, file.owner));
}

std::shared_ptr<const Binary> Binary::from_bytes(std::span<const std::byte> bytes, std::string name) {
  const std::shared_ptr<std::byte> pages = allocate_pages(bytes.size());
  std::ranges::copy(bytes, pages.get());
  return std::shared_ptr<const Binary>(new Binary(std::move(name), {pages.get(), bytes.size()}, pages));
}

bool Binary::is_signature(std::span<const std::byte> start) {
  return start.size() >= 4 && std::memcmp(start.data(), "\177ELF", 4) == 0;
}

bool Binary::has_same_bytes(const Binary& other) const {
  return bytes_.size() == other.bytes_.size() &&
         (bytes_.data() == other.bytes_.data() || std::memcmp(bytes_.data(), other.bytes_.data(), bytes_.size()) == 0);
}

void Binary::check_runs_on(const Processor& processor, std::string_view device) const {
  const Refusal refusal = network().check_processor(processor);
  if (refusal == Refusal::None) return;
  const Processor& needs = description_.needs;
  const std::string reason = refusal == Refusal::Machine
                                 ? fmt::format("is {} and not {}", name_of(processor.machine), name_of(needs.machine))
                                 : "lacks " + describe_features(needs.features & ~processor.features);
  fail("{} was compiled for {}, but the device {} {}. Compile the model for this device", name_, description_.target,
       device, reason);
}

std::string_view name_of(format::Machine machine) {
  switch (machine) {
    case format::Machine::X86_64:
      return "x86-64";
    case format::Machine::AArch64:
      return "AArch64";
    case format::Machine::Hexagon:
      return "Hexagon";
    case format::Machine::Arm:
      return "Cortex-M";
  }
  return "an unknown processor";
}

std::string describe_features(uint64_t features) {
  std::string text;
  for (const FeatureName& feature : kFeatureNames) {
    if (features & feature.bit) text += fmt::format("{}, ", feature.name);
    features &= ~feature.bit;
  }
  if (features != 0) return text + "features that this Ingot does not know";
  return text.empty() ? text : text.substr(0, text.size() - 2);
}

std::string describe_shape(const ProgramTensor& tensor) {
  Shape shape;
  for (size_t axis = 0; axis < tensor.bounds.size(); ++axis) {
    const int slot = tensor.slots[axis];
    shape.push_back(slot < 0 ? tensor.bounds[axis] : Dim::extent(slot, tensor.lows[axis], tensor.bounds[axis]));
  }
  return describe(shape);
}

}  // namespace ingot
