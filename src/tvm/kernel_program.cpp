#include "tvm/kernel_program.h"

#include <algorithm>
#include <bit>

#include "tvm/device_code.h"
#include "tvm/host_code.h"

namespace ingot::tvm {
namespace {

constexpr int64_t kLargestPool = 256 << 20;
constexpr int32_t kSmallestPool = 1024;
constexpr std::string_view kPoolScopes[kPools] = {kGlobalScope, kVtcmScope};

class PlanWriter {
 public:
  PlanWriter(const KernelLibrary& library, const std::vector<KernelCall>& calls) {
    for (const KernelCall& call : calls) most_arguments_ = std::max<uint32_t>(most_arguments_, call.arguments.size());
    for (const KernelCall& call : calls) add(library, call);
  }

  // What the runner keeps at the start of the arena.
  int64_t own_bytes() const {
    return round_up(kStateBytes + int64_t{most_arguments_} * kBytesPerArgument, kRegionAlignment);
  }

  std::vector<std::byte> bytes(size_t tensors) const {
    ByteWriter writer;
    writer.write(Plan{static_cast<uint32_t>(calls_.size()), static_cast<uint32_t>(arguments_.size()),
                      static_cast<uint32_t>(tensors), most_arguments_});
    writer.records(calls_);
    writer.records(arguments_);
    writer.records(sizes_);
    return std::move(writer.bytes);
  }

 private:
  void add(const KernelLibrary& library, const KernelCall& call) {
    CallRecord& record = calls_.emplace_back();
    record.first_argument = arguments_.size();
    record.arguments = call.arguments.size();
    if (call.function.empty()) {
      const auto& source = std::get<TensorArgument>(call.arguments.at(0));
      record.copied_bytes = count_of(source.sizes) * size_of(source.dtype);
    } else {
      record.function = library.find(call.function).value_or(0);
      if (record.function == 0) fail("{} has no function '{}'", library.name(), call.function);
    }
    for (const KernelArgument& argument : call.arguments) {
      arguments_.push_back(std::visit([&](const auto& value) { return record_of(value); }, argument));
    }
  }

  static ArgumentRecord record_of(std::monostate) { return {.type = TypeCode::Null}; }
  static ArgumentRecord record_of(int64_t value) { return {TypeCode::Int, 0, static_cast<uint64_t>(value)}; }
  static ArgumentRecord record_of(double value) { return {TypeCode::Float, 0, std::bit_cast<uint64_t>(value)}; }

  ArgumentRecord record_of(const TensorArgument& tensor) {
    const auto first_size = static_cast<uint32_t>(sizes_.size());
    sizes_.insert(sizes_.end(), tensor.sizes.begin(), tensor.sizes.end());
    return {TypeCode::Tensor,
            tensor.place,
            static_cast<uint64_t>(tensor.offset + (tensor.place == kInArena ? own_bytes() : 0)),
            tensor.device_type,
            static_cast<int32_t>(tensor.sizes.size()),
            std::bit_cast<ElementType>(old_tvm_type_of(tensor.dtype)),
            first_size};
  }

  uint32_t most_arguments_ = 0;
  std::vector<CallRecord> calls_;
  std::vector<ArgumentRecord> arguments_;
  Ints sizes_;
};

Program program_for(std::vector<std::byte> plan, size_t calls, const Description& operands, const Tensor& ending) {
  Program program{.weights = std::move(plan), .outputs = operands.outputs, .extent_slots = kPools, .threaded = true};
  for (int pool = 0; pool < kPools; ++pool) program.inputs.push_back({"pool", DType::U8, {kLargestPool}, {0}, {pool}});
  program.inputs.insert(program.inputs.end(), operands.inputs.begin(), operands.inputs.end());
  program.outputs.push_back(fixed_tensor("ending", ending.dtype(), ending.sizes()));
  program.steps.resize(calls);
  return program;
}

}  // namespace

ProgramTensor fixed_tensor(std::string name, DType dtype, const Ints& sizes) {
  return {std::move(name), dtype, sizes, sizes, std::vector<int>(sizes.size(), -1)};
}

KernelProgram::KernelProgram(const Device& device, const LibraryPointer& library, const std::vector<KernelCall>& calls,
                             const Description& operands)
    : device_(device),
      ending_(DType::U64, {static_cast<int64_t>((sizeof(Ending) + calls.size() * sizeof(CallResult)) / 8)}),
      no_pool_(device.allocate(1), DType::U8, {0}) {
  const DeviceAttributes& attributes = device.attributes();
  if (library->object().machine != attributes.processor.machine) {
    fail("{} is for {}, but the device {} is {}", library->name(), name_of(library->object().machine), attributes.name,
         name_of(attributes.processor.machine));
  }
  if (library->object().has_hard_float_calls && (attributes.processor.features & feature::kFpu) == 0) {
    fail("{} needs a floating-point unit, which the device {} lacks", library->name(), attributes.name);
  }
  for (const KernelCall& call : calls) functions_.push_back(call.function);
  const PlanWriter writer(*library, calls);
  std::vector<std::byte> plan = writer.bytes(operands.inputs.size() + operands.outputs.size());
  const int64_t arena_bytes = writer.own_bytes() + operands.memory.activations;
  memory_.regions.activations = device.allocate(arena_bytes);
  if (is_cpu(device)) {
    instance_ = instantiate_on_cpu(device, host_code(library, std::move(plan)), memory_);
    return;
  }
  Program program = program_for(std::move(plan), calls.size(), operands, ending_);
  program.arena_bytes = arena_bytes;
  instance_ = device.driver()->instantiate(device_code(*library, program, attributes), memory_);
  const int64_t share_of_memory = attributes.memory_bytes == 0 ? kLargestPool : attributes.memory_bytes / 4;
  pool_bytes_[0] = static_cast<int32_t>(std::min(share_of_memory, kLargestPool));
  pool_bytes_[1] = static_cast<int32_t>(std::min(attributes.fast_bytes, kLargestPool));
}

bool KernelProgram::is_aligned(const Binding& tensor) const {
  constexpr uintptr_t kWidestCpuVector = 64;
  if (is_cpu(device_)) return reinterpret_cast<uintptr_t>(host_address_of(tensor)) % kWidestCpuVector == 0;
  const auto* placed = std::get_if<DeviceTensor>(&tensor);
  return !placed || placed->offset() % kRegionAlignment == 0;
}

// A library does not say how much it needs. It gets what is free, for the length of one run.
DeviceTensor KernelProgram::borrow_pool(size_t pool) {
  for (int32_t& bytes = pool_bytes_[pool]; bytes != 0; bytes /= 2) {
    try {
      return {device_.workspace(bytes, kPoolScopes[pool]), DType::U8, {bytes}};
    } catch (const Error&) {
      if (bytes <= kSmallestPool) break;
    }
  }
  return no_pool_;
}

Outcome KernelProgram::run(std::span<const Binding> tensors, const Request& request) {
  std::vector<Binding> bound;
  bound.reserve(kPools + tensors.size() + 1);
  int32_t extents[kPools];
  for (size_t pool = 0; pool < kPools; ++pool) {
    const DeviceTensor borrowed = borrow_pool(pool);
    extents[pool] = static_cast<int32_t>(borrowed.sizes()[0]);
    bound.emplace_back(borrowed);
  }
  bound.insert(bound.end(), tensors.begin(), tensors.end());
  bound.emplace_back(ending_);
  const Call call{instance_.get(), bound, extents};
  Outcome outcome = instance_->run({&call, 1}, request);

  const auto ending = ByteReader(ending_.bytes()).read<Ending>();
  if (outcome.completed == 0 || ending.failed_call == kNoFailure) return outcome;
  if (ending.failed_call == kCannotRun)
    return {0, -1, "its loader cannot run TVM's kernel libraries; give Ingot the model"};
  const std::string_view message(ending.message, ::strnlen(ending.message, sizeof ending.message));
  return {0, ending.failed_call,
          fmt::format("{} returned {}{}{}", functions_.at(ending.failed_call), ending.status,
                      message.empty() ? "" : ": ", message)};
}

void KernelProgram::run_or_fail(std::span<const Binding> tensors, const Request& request) {
  if (const Outcome outcome = run(tensors, request); outcome.completed == 0) throw Error(outcome.cause);
}

CallResult KernelProgram::result_of(size_t call) const {
  return ByteReader(ending_.bytes()).skip(sizeof(Ending) + call * sizeof(CallResult)).read<CallResult>();
}

}  // namespace ingot::tvm
