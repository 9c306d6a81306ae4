#include "session/session.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "codegen/tools.h"
#include "session/tune.h"
#include "tvm/graph_executable.h"

namespace ingot {
namespace {

Signature signature_of(const ProgramTensor& tensor) {
  return {tensor.name, tensor.dtype, ranges_of(tensor.lows, tensor.bounds),
          std::vector<std::string>(tensor.bounds.size())};
}

Signature signature_of(const DeclaredTensor& tensor) {
  Signature signature{tensor.name, tensor.dtype, std::nullopt, tensor.dim_names, tensor.alias, tensor.is_resizable};
  if (!tensor.sizes) return signature;
  Ranges& shape = signature.shape.emplace();
  for (const int64_t size : *tensor.sizes) shape.push_back(size < 0 ? kAnySize : SizeRange{size, size});
  signature.dim_names.resize(shape.size());
  return signature;
}

template <class Described>
std::vector<Signature> signatures_of(const std::vector<Described>& tensors) {
  std::vector<Signature> signatures;
  signatures.reserve(tensors.size());
  for (const Described& tensor : tensors) signatures.push_back(signature_of(tensor));
  return signatures;
}

bool fits(const ProgramTensor& place, const Tensor& tensor) {
  return std::ranges::equal(place.lows, tensor.sizes(), std::less_equal()) &&
         std::ranges::equal(tensor.sizes(), place.bounds, std::less_equal());
}

// Whether all axes that share an extent have one size.
bool agree(const std::vector<ProgramTensor>& places, std::span<const Tensor> tensors) {
  std::map<int, int64_t> extents;
  for (size_t index = 0; index < places.size(); ++index) {
    for (size_t axis = 0; axis < places[index].slots.size(); ++axis) {
      const int slot = places[index].slots[axis];
      const int64_t size = tensors[index].sizes()[axis];
      if (slot >= 0 && extents.try_emplace(slot, size).first->second != size) return false;
    }
  }
  return true;
}

// Whether `import` gives an axis a bounded range of sizes.
bool has_ranges(const ImportOptions& import) {
  return std::ranges::any_of(import.shapes, [](const auto& entry) {
    return std::ranges::any_of(entry.second,
                               [](const SizeRange& range) { return range.low != range.high && !is_free(range); });
  });
}

Tensor copy_of(const Tensor& tensor) {
  Tensor copy(tensor.dtype(), tensor.sizes());
  std::ranges::copy(tensor.bytes(), copy.bytes().begin());
  return copy;
}

// Returns null if `executable` has no state.
std::shared_ptr<StatefulNetwork> make_stateful_network(const Executable& executable,
                                                       std::function<StateLayout()> compute_layout) {
  if (executable.memory().state == 0) return nullptr;
  return std::make_shared<StatefulNetwork>(executable, std::move(compute_layout));
}

// Assigns so that a forked child sees the old or the new value. The old one is destroyed after the guard.
template <class T>
void assign_atomically(T& variable, std::type_identity_t<T> value) {
  const os::ForkGuard guard;
  std::swap(variable, value);
}

}  // namespace

Executable load_compiled(const Model& file, const Device& device, const Regions& regions) {
  if (tvm::KernelLibrary::is_one(file.file)) return tvm::open_model(device, file.file, file.name);
  return {device, Binary::open(file.file, file.name), regions};
}

bool Signature::has_free_axes() const { return !shape || std::ranges::any_of(*shape, is_free); }

size_t index_named(const std::vector<Signature>& tensors, std::string_view name, std::string_view role) {
  auto found = std::ranges::find(tensors, name, &Signature::name);
  if (found == tensors.end() && !name.empty()) found = std::ranges::find(tensors, name, &Signature::alias);
  if (found != tensors.end()) return found - tensors.begin();
  std::string names;
  for (const Signature& tensor : tensors) names += fmt::format("{}'{}'", names.empty() ? "" : ", ", tensor.name);
  fail("there is no {0} named '{1}'; the {0}s are {2}", role, name, names.empty() ? "none" : names);
}

bool Session::Network::takes(std::span<const Tensor> inputs) const {
  return std::ranges::equal(executable.description().inputs, inputs, fits) &&
         agree(executable.description().inputs, inputs) && std::ranges::all_of(values, [&](const auto& value) {
           return std::ranges::equal(value.second.bytes(), inputs[value.first].bytes());
         });
}

Target target_for(const SessionOptions& options, const Device& device) {
  const DeviceAttributes& attributes = device.attributes();
  Target target = find_target(options.target.empty() ? attributes.target : options.target);
  if (attributes.fast_bytes > 0) target.cache_bytes = attributes.fast_bytes / attributes.threads;
  return target;
}

Blob compile_for(const Model& model, const SessionOptions& options, const Device& device) {
  const Target target = target_for(options, device);
  return options.tunes ? compile_tuned(model, target, options.compile, device)
                       : compile(model, target, options.compile);
}

Session::Session(Model file, Device device, SessionOptions options)
    : file_(std::move(file)),
      device_(std::move(device)),
      options_(std::move(options)),
      compiled_(Binary::is_signature(file_.file.bytes)) {
  if (is_compiled()) {
    if (!options_.compile.import.shapes.empty() || !options_.target.empty()) {
      fail("{} is already compiled, so its shapes and target are fixed; give the model to change them", file_.name);
    }
    if (!options_.compile.import.signature.empty()) {
      fail("{} is already compiled, so its signature is fixed; give the model to select another", file_.name);
    }
    const Executable executable = load_compiled(file_, device_);
    // The only network needs no names for its state tensors, so the region counts as one.
    const auto get_layout = [size = executable.memory().state] { return StateLayout{{"state", DType::U8, {size}, 0}}; };
    networks_.push_front({{executable, make_stateful_network(executable, get_layout)}});
    if (const auto& binary = executable.binary()) file_.file = {binary->bytes(), binary, file_.file.path};
    loads_ = 1;
    inputs_ = signatures_of(networks_.front().executable.description().inputs);
    outputs_ = signatures_of(networks_.front().executable.description().outputs);
    return;
  }
  const ModelSummary summary = summarize_model(file_.source(), options_.compile.import.signature);
  file_ = file_.with_external_data(summary);
  inputs_ = signatures_of(summary.inputs);
  outputs_ = signatures_of(summary.outputs);
  for (const DeclaredTensor& input : summary.overridable_inputs) {
    (options_.compile.import.shapes.contains(input.name) ? inputs_ : overridable_inputs_)
        .push_back(signature_of(input));
  }
  for (const auto& [name, shape] : options_.compile.import.shapes) {
    Signature& input = inputs_[index_named(inputs_, name, "input")];
    input.shape = shape;
    input.is_resizable = false;
    input.dim_names.resize(shape.size());
  }
}

Target Session::target() const { return target_for(options_, device_); }

Session& Session::get_overriding_session(const std::map<std::string, Ints>& sizes) {
  if (sizes.empty()) return *this;
  SessionOptions options = options_;
  std::string key;
  for (const auto& [name, input_sizes] : sizes) {
    const size_t index = index_named(overridable_inputs_, name, "overridable input");
    const Ranges shape = overridable_inputs_[index].shape.value_or(Ranges(input_sizes.size(), kAnySize));
    options.compile.import.shapes[name] = shape;
    key += fmt::format("{}:{} ", index, shape.size());
  }
  const std::scoped_lock lock(*mutex_);
  if (!overriding_sessions_.contains(key)) {
    auto session = std::make_unique<Session>(file_, device_, std::move(options));
    session->state_ = state_;
    const os::ForkGuard guard;
    overriding_sessions_.emplace(key, std::move(session));
  }
  return *overriding_sessions_.at(key);
}

void Session::prepare() {
  if (compiled_) return;
  try {
    if (std::ranges::none_of(inputs_, &Signature::has_free_axes)) load(options_.compile.import);
  } catch (const NeedsValues&) {  // NOLINT(bugprone-empty-catch): the first run brings the values
  }
  compiled_ = !networks_.empty() && !max_size_ && !has_ranges(options_.compile.import) &&
              std::ranges::none_of(inputs_, &Signature::is_resizable);
}

Executable Session::network() {
  const std::scoped_lock lock(*mutex_);
  if (!is_compiled()) load(options_.compile.import);
  return networks_.front().executable;
}

Executable Session::network_for(std::span<const Tensor> inputs) { return find_or_load(inputs, true).executable; }

std::vector<Tensor> Session::run(std::span<const Tensor> inputs, const RunOptions& options) {
  for (bool may_widen = true;;) {
    const auto [network, stateful] = find_or_load(inputs, may_widen);
    try {
      return stateful ? state_->run(stateful, inputs, options) : network.run(inputs, options);
    } catch (const SizeFault& fault) {
      const bool has_other = fault.over_bound && guesses_max_size()
                                 ? raise_max_size(network, inputs)
                                 : std::exchange(may_widen, false) && has_exact_alternative(network, inputs);
      if (!has_other) throw;
    }
  }
}

// A network for ranges assumes that no dynamic size broadcasts or is squeezed; one for exact shapes assumes nothing.
bool Session::has_exact_alternative(const Executable& failed, std::span<const Tensor> inputs) {
  try {
    return find_or_load(inputs, false).executable != failed;
  } catch (const ToolchainError&) {
    throw;
  } catch (const Error&) {
    // If the user chose the ranges, the run's own fault is the one to report.
    if (has_ranges(options_.compile.import)) return false;
    throw;
  }
}

Session::NetworkHandle Session::find_or_load(std::span<const Tensor> inputs, bool may_widen) {
  check(inputs);
  const std::scoped_lock lock(*mutex_);
  if (compiled_) return networks_.front();
  const auto found = std::ranges::find_if(
      networks_, [&](const Network& network) { return (may_widen || !network.widened) && network.takes(inputs); });
  if (found == networks_.end()) {
    load_for(inputs, may_widen);
  } else if (found != networks_.begin()) {
    const os::ForkGuard guard;
    networks_.splice(networks_.begin(), networks_, found);
  }
  return networks_.front();
}

bool Session::guesses_max_size() const {
  const std::scoped_lock lock(*mutex_);
  return max_size_.has_value();
}

// False if the bound can grow no further.
bool Session::raise_max_size(const Executable& too_small, std::span<const Tensor> inputs) {
  const std::scoped_lock lock(*mutex_);
  // If the network is gone, another thread has raised it already.
  if (std::ranges::count(networks_, too_small, &Network::executable) == 0) return true;
  assign_atomically(networks_, {});
  const int64_t raised = max_size_.value_or(kFirstMaxSize) * 4;
  max_size_ = raised;
  try {
    if (raised <= kLastMaxSize) load_for(inputs, true);
  } catch (const ToolchainError&) {
    max_size_ = raised / 4;
    throw;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the fault of the run says more
  }
  // An absurd input must not cost later ones their memory.
  if (networks_.empty()) max_size_ = kFirstMaxSize;
  return !networks_.empty();
}

ImportOptions Session::import_options_for(std::span<const Tensor> inputs) const {
  const std::scoped_lock lock(*mutex_);
  return exact_options(inputs);
}

size_t Session::loads() const {
  const std::scoped_lock lock(*mutex_);
  return loads_;
}

void Session::check(std::span<const Tensor> inputs) const {
  if (inputs.size() != inputs_.size()) fail("{} takes {} inputs, not {}", file_.name, inputs_.size(), inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Signature& expected = inputs_[index];
    const Tensor& found = inputs[index];
    if (found.dtype() != expected.dtype) {
      fail("input '{}' must have type {}, not {}", expected.name, name_of(expected.dtype), name_of(found.dtype()));
    }
    if (expected.is_resizable) continue;
    if (expected.shape && !contains(*expected.shape, found.sizes())) {
      fail("input '{}' must have shape {}, not {}", expected.name, describe(*expected.shape),
           describe(to_shape(found.sizes())));
    }
  }
}

ImportOptions Session::exact_options(std::span<const Tensor> inputs) const {
  ImportOptions import = options_.compile.import;
  if (max_size_) import.max_size = max_size_;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Ints& sizes = inputs[index].sizes();
    const Signature& input = inputs_[index];
    const bool is_resized = input.is_resizable && input.shape && !contains(*input.shape, sizes);
    if (input.has_free_axes() || is_resized) import.shapes[input.name] = ranges_of(sizes, sizes);
  }
  for (const size_t index : deciding_inputs_) {
    const Ints& sizes = inputs[index].sizes();
    import.values[inputs_[index].name] = copy_of(inputs[index]);
    if (import.shapes.contains(inputs_[index].name)) import.shapes[inputs_[index].name] = ranges_of(sizes, sizes);
  }
  return import;
}

// Notes the sizes in `seen_sizes`. True if one is just above what the last network took; all that have risen then get
// room.
bool Session::note_sizes(std::span<const Tensor> inputs, SeenSizes& seen_sizes) const {
  bool grows = false;
  std::vector<std::pair<SizeRange*, int64_t>> risen;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Ints& sizes = inputs[index].sizes();
    const Ints last = networks_.empty() ? Ints() : networks_.front().executable.description().inputs[index].bounds;
    Ranges& seen = seen_sizes[inputs_[index].name];
    if (seen.size() != sizes.size()) seen = ranges_of(sizes, sizes);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const int64_t size = sizes[axis];
      seen[axis] = {std::min(seen[axis].low, size), std::max(seen[axis].high, size)};
      if (axis >= last.size() || size <= last[axis]) continue;
      risen.emplace_back(&seen[axis], size);
      grows = grows || (size > 2 && size == last[axis] + 1);
    }
  }
  if (!grows) return false;
  for (const auto& [seen, size] : risen) seen->high = std::max(seen->high, size * kGrowthRoom);
  return true;
}

// Bounds are powers of two, so that a varying axis causes few compilations. Sizes of 0 and 1 stay exact if another
// axis can take a range: they decide what broadcasts, and a decoder's single token wants other kernels than its prompt.
std::optional<ImportOptions> Session::widened(ImportOptions exact, const SeenSizes& seen_sizes) const {
  for (const int64_t least : {2, 0}) {
    bool varied = false;
    for (const Signature& input : inputs_) {
      const bool may_vary = input.has_free_axes() || (input.is_resizable && exact.shapes.contains(input.name));
      if (!may_vary || exact.values.contains(input.name)) continue;
      Ranges& shape = exact.shapes.at(input.name);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const SizeRange seen = seen_sizes.at(input.name)[axis];
        if (seen.low == seen.high || shape[axis].low < least) continue;
        shape[axis] = {std::min<int64_t>(shape[axis].low, 1), int64_t(std::bit_ceil(uint64_t(seen.high)))};
        varied = true;
      }
    }
    if (varied) return exact;
  }
  return std::nullopt;
}

void Session::load(ImportOptions import) {
  const bool is_widened = has_ranges(import);
  SessionOptions options = options_;
  options.compile.import = std::move(import);
  if (max_size_) options.compile.import.max_size = max_size_;
  Blob file;
  try {
    file = compile_for(file_, options, device_);
  } catch (const NeedsMaxSize&) {
    assign_atomically(max_size_, kFirstMaxSize);
    options.compile.import.max_size = kFirstMaxSize;
    file = compile_for(file_, options, device_);
  }
  const std::shared_ptr<const Binary> binary = Binary::open(file, file_.name);
  PageRuns earlier;
  for (const Network& other : networks_)
    earlier.insert(earlier.end(), other.own_weights.begin(), other.own_weights.end());
  const format::Range& weights = binary->network().header().weights;
  PageRuns own_weights = share_pages(binary->bytes().subspan(weights.offset, weights.bytes), earlier);
  const Executable executable(device_, binary);
  const auto compute_layout = [this, import = options.compile.import] {
    return compute_state_layout(import_model(file_.source(), import).graph, target());
  };
  Network network{
      {executable, make_stateful_network(executable, compute_layout)}, {}, is_widened, std::move(own_weights)};
  for (const auto& [name, value] : options.compile.import.values)
    network.values.emplace_back(index_named(inputs_, name, "input"), value);
  std::list<Network> evicted;  // Destroyed after the guard.
  const os::ForkGuard guard;
  networks_.push_front(std::move(network));
  if (networks_.size() > kMaxNetworks) evicted.splice(evicted.end(), networks_, std::prev(networks_.end()));
  ++loads_;
}

// Returns whether the importer or the planner rejects the model with `import`. Unlike loading a network, neither
// depends on the disk, the toolchain or the device, so a rejection is permanent.
bool Session::is_rejected(ImportOptions import) const {
  if (max_size_) import.max_size = max_size_;
  try {
    generate(import_model(file_.source(), import).graph, target(), options_.compile.generate);
    return false;
  } catch (const Error&) {
    return true;
  }
}

Session::RangedLoad Session::load_ranged(const ImportOptions& import, std::span<const Tensor> inputs) {
  try {
    load(import);
    return networks_.front().takes(inputs) ? RangedLoad::Loaded : RangedLoad::Unsupported;
  } catch (const ToolchainError&) {
    throw;
  } catch (const Error&) {
    return is_rejected(import) ? RangedLoad::Unsupported : RangedLoad::Failed;
  }
}

// Each rejection names more inputs whose values decide shapes.
void Session::load_exact(std::span<const Tensor> inputs, bool keeps_ranges) {
  for (;;) {
    try {
      ImportOptions import = exact_options(inputs);
      for (size_t index = 0; !keeps_ranges && index < inputs.size(); ++index) {
        const auto shape = import.shapes.find(inputs_[index].name);
        if (shape != import.shapes.end()) shape->second = ranges_of(inputs[index].sizes(), inputs[index].sizes());
      }
      return load(std::move(import));
    } catch (const NeedsValues& needs) {
      std::vector<size_t> indices = deciding_inputs_;
      for (const std::string& name : needs.inputs) {
        const size_t index = index_named(inputs_, name, "input");
        if (std::ranges::count(indices, index) == 0) indices.push_back(index);
      }
      if (indices == deciding_inputs_) throw;
      assign_atomically(deciding_inputs_, std::move(indices));
    }
  }
}

// Inputs for which no network can be loaded affect neither `seen_` nor `takes_ranges_`.
void Session::load_for(std::span<const Tensor> inputs, bool may_widen) {
  SeenSizes seen_sizes = seen_;
  const bool is_due = note_sizes(inputs, seen_sizes) || loads_ >= kExactShapes;
  const auto ranged = may_widen && takes_ranges_ && is_due ? widened(exact_options(inputs), seen_sizes) : std::nullopt;
  const auto result = ranged ? std::optional(load_ranged(*ranged, inputs)) : std::nullopt;
  if (result != RangedLoad::Loaded) {
    // A network for the user's ranges may give one extent to two axes that differ in these inputs.
    const auto shares_unequal_axes = [&](const Network& network) {
      const std::vector<ProgramTensor>& tensors = network.executable.description().inputs;
      return std::ranges::equal(tensors, inputs, fits) && !agree(tensors, inputs);
    };
    load_exact(inputs, may_widen && std::ranges::none_of(networks_, shares_unequal_axes));
    if (shares_unequal_axes(networks_.front())) load_exact(inputs, false);
  }
  if (result == RangedLoad::Unsupported) takes_ranges_ = false;
  assign_atomically(seen_, std::move(seen_sizes));
}

}  // namespace ingot
