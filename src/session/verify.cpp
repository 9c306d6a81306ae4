#include "session/verify.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "graph/build.h"
#include "graph/evaluate.h"
#include "session/rounding_bias.h"
#include "session/values.h"

namespace ingot {
namespace {

using Tensors = std::vector<Tensor>;

// How much further from float64 than plain float32 is, compiled code may be.
constexpr double kPeerFactor = 4;

bool is_real(DType type) { return is_float(type) || type == DType::F16 || type == DType::BF16; }

struct Gap {
  double size = 0;  // Infinite where NaNs or infinities lie in different places.
  int64_t index = 0;
  double expected = 0;
  double found = 0;
};

Gap widest_gap(const Tensor& expected, const Tensor& found) {
  if (expected.sizes() != found.sizes()) return {.size = HUGE_VAL};
  const auto numbers = [](const Tensor& tensor) {
    return is_convertible(tensor.dtype()) ? to_reals(tensor) : tensor.to_vector<double>();
  };
  const std::vector<double> a = numbers(expected);
  const std::vector<double> b = numbers(found);
  Gap widest;
  for (int64_t index = 0; index < std::ssize(a); ++index) {
    if (a[index] == b[index] || (std::isnan(a[index]) && std::isnan(b[index]))) continue;
    const double size = std::isnan(a[index] - b[index]) ? HUGE_VAL : std::abs(a[index] - b[index]);
    if (size > widest.size) widest = {size, index, a[index], b[index]};
  }
  return widest;
}

double largest_finite(const Tensor& tensor) {
  double largest = 0;
  for (const double real : to_reals(tensor))
    largest = std::isfinite(real) ? std::max(largest, std::abs(real)) : largest;
  return largest;
}

// Importers hand a tensor from layer to layer in their own layout; its named form is a view that nothing may use.
Value beneath_views(Value value) {
  while (value->as<op::Transpose>() || value->as<op::Reshape>()) value = value->inputs[0];
  return value;
}

class Verifier {
 public:
  Verifier(const ImportedModel& model, std::span<const Tensor> inputs, const Runner& run)
      : graph_(model.graph), inputs_(inputs), run_(run) {
    choose_checkpoints(model.tensors);
    find_rounded_values();
    probed_ = run_(ending_in(checkpoints_), inputs_);
  }

  Verdict verdict() {
    auto difference = check_layers();
    return {checkpoints_.size(), difference ? std::move(difference) : check_whole()};
  }

 private:
  // The values of all checkpoints. Float32 is evaluated only if something is far from float64.
  struct Reference {
    bool by_layer;
    Tensors exact;
    std::optional<Tensors> plain;
    std::optional<Tensors> perturbed;
  };

  // The named tensors in the order of their computation, and then the outputs as they are.
  void choose_checkpoints(const std::vector<Port>& named) {
    const Values used = nodes_of(graph_.roots());
    std::unordered_set<Value> candidates(used.begin(), used.end());
    for (const Port& port : named) {
      const Value value = beneath_views(port.value);
      if (!value->as<op::Input>() && !is_constant(value) && candidates.erase(value))
        checkpoints_.push_back({port.name, value});
    }
    std::ranges::stable_sort(checkpoints_, {}, [](const Port& port) { return port.value->serial; });
    // Floats between quantised tensors exist only in the model's notation; asking for them would change the kernels.
    quantized_ =
        std::ranges::any_of(checkpoints_, [](const Port& port) { return is_narrow_integer(port.value->dtype); });
    std::erase_if(checkpoints_, [&](const Port& port) { return quantized_ && is_real(port.value->dtype); });
    for (size_t index = 0; index < checkpoints_.size(); ++index) cuts_[checkpoints_[index].value] = index;
    checkpoints_.insert(checkpoints_.end(), graph_.outputs.begin(), graph_.outputs.end());
  }

  void find_rounded_values() {
    for (const Value& node : nodes_of(graph_.roots())) {
      const auto brings_rounding = [&](const Value& operand) {
        return is_real(operand->dtype) || (rounded_.contains(operand) && !cuts_.contains(operand));
      };
      if (std::ranges::any_of(node->inputs, brings_rounding)) rounded_.insert(node);
    }
  }

  Graph ending_in(std::vector<Port> outputs) const {
    Graph graph = graph_;
    graph.outputs = std::move(outputs);
    return graph;
  }

  // By layer, each checkpoint's users see what compiled code made of it.
  Tensors evaluate_checkpoints(bool by_layer, bool float64) const {
    std::unordered_map<Value, Tensor> own;
    const auto substitute = [&](const Value& value, Tensor& tensor) {
      const auto cut = cuts_.find(value);
      if (!by_layer || cut == cuts_.end() || probed_[cut->second].sizes() != tensor.sizes()) return;
      own[value] = std::exchange(tensor, probed_[cut->second]);
    };
    Tensors values = evaluate(ending_in(checkpoints_), inputs_, {.float64 = float64, .observe = substitute});
    for (const auto& [value, tensor] : own) values[cuts_.at(value)] = tensor;
    return values;
  }

  // The float64 evaluator with a relative error of up to 1e-5 before each Quantize. A value that then rounds the other
  // way changes later layers, as it does between any two correct implementations.
  Tensors evaluate_perturbed_checkpoints() const {
    std::unordered_set<Value> perturbed_values;
    for (const Value& node : nodes_of(graph_.roots())) {
      if (node->is(Fn::Quantize) && !node->known) perturbed_values.insert(node->inputs[0]);
    }
    std::mt19937 random;  // NOLINT(cert-msc51-cpp): the verdict must be repeatable
    std::uniform_real_distribution<double> factor(1 - 1e-5, 1 + 1e-5);
    const auto perturb = [&](const Value& value, Tensor& tensor) {
      if (!perturbed_values.contains(value)) return;
      std::vector<double> elements = tensor.to_vector<double>();
      for (double& element : elements) element *= factor(random);
      tensor = Tensor::of(tensor.dtype(), tensor.sizes(), elements);
    };
    return evaluate(ending_in(checkpoints_), inputs_, {.float64 = true, .observe = perturb});
  }

  double tolerance(size_t index, const Tensor& exact) const {
    const Value& value = checkpoints_[index].value;
    if (!is_real(value->dtype)) return is_narrow_integer(value->dtype) && rounded_.contains(value) ? 1 : 0;
    return largest_finite(exact) * (value->dtype == DType::F16 ? 0x1p-9 : value->dtype == DType::BF16 ? 0x1p-6 : 1e-4);
  }

  // Says how `found` differs from a checkpoint's value, if it does.
  std::optional<std::string> judge(size_t index, const Tensor& found, Reference& reference) const {
    const Tensor& exact = reference.exact[index];
    if (exact.sizes() != found.sizes()) {
      return fmt::format("its shape is {}, not {}", describe(to_shape(found.sizes())),
                         describe(to_shape(exact.sizes())));
    }
    const Gap gap = widest_gap(exact, found);
    double allowed = tolerance(index, exact);
    if (gap.size <= allowed) {
      const Value& value = checkpoints_[index].value;
      const bool may_be_biased = reference.by_layer && gap.size > 0 && !is_real(value->dtype);
      return may_be_biased ? detect_rounding_bias(value, found, exact) : std::nullopt;
    }

    const bool accumulates_rounding = quantized_ && !reference.by_layer;
    // Each layer of the probed network has passed, so its result is correct.
    if (accumulates_rounding && widest_gap(probed_[index], found).size <= (is_real(found.dtype()) ? allowed : 0))
      return std::nullopt;
    if (!reference.plain) reference.plain = evaluate_checkpoints(reference.by_layer, false);
    Tensors peers = {(*reference.plain)[index]};
    if (accumulates_rounding) {
      if (!reference.perturbed) reference.perturbed = evaluate_perturbed_checkpoints();
      peers.push_back((*reference.perturbed)[index]);
    }
    for (const Tensor& peer : peers) {
      if (widest_gap(peer, found).size <= tolerance(index, exact)) return std::nullopt;
      const double peer_gap = widest_gap(exact, peer).size;
      // One tie that float32 rounds the other way does not entitle a quantised layer to 4 LSB.
      if (std::isfinite(peer_gap) && (is_real(found.dtype()) || !reference.by_layer || peer_gap > 1))
        allowed = std::max(allowed, kPeerFactor * peer_gap);
    }
    if (gap.size <= allowed) return std::nullopt;
    return fmt::format("element {} is {:.9g}, not {:.9g}; the tolerance is {:.3g}", gap.index, gap.found, gap.expected,
                       allowed);
  }

  // The layers that end in a checkpoint, with those among the first `given` checkpoints that they need as inputs.
  Reproducer cut_out(size_t given, size_t index, const Tensor& expected) const {
    const Port& end = checkpoints_[index];
    Graph whole = ending_in({end});
    for (State& state : whole.states) state.next = state.current;
    std::vector<Port> ports = graph_.inputs;
    Tensors values(inputs_.begin(), inputs_.end());
    Reproducer layer{.expected = expected, .found = probed_[index]};
    layer.graph = rewrite(whole, [&](const Value& old, const Values& operands) {
      const auto cut = cuts_.find(old);
      if (cut == cuts_.end() || cut->second >= given || old == end.value || !is_static(old->shape))
        return with_inputs(old, operands);
      values.push_back(probed_[cut->second]);
      return ports.emplace_back(Port{checkpoints_[cut->second].name, input(old->dtype, old->shape)}).value;
    });
    layer.graph.inputs.clear();
    const Values used = nodes_of(layer.graph.roots());
    for (size_t place = 0; place < ports.size(); ++place) {
      // An input with a run-time extent may be needed for that alone.
      if (is_static(ports[place].value->shape) && std::ranges::count(used, ports[place].value) == 0) continue;
      layer.graph.inputs.push_back(ports[place]);
      layer.inputs.push_back(values[place]);
    }
    return layer;
  }

  std::optional<Difference> check_layers() const {
    Reference reference{true, evaluate_checkpoints(true, true)};
    for (size_t index = 0; index < checkpoints_.size(); ++index) {
      if (auto how = judge(index, probed_[index], reference)) {
        return Difference{checkpoints_[index].name, std::move(*how), false,
                          cut_out(index, index, reference.exact[index])};
      }
    }
    return std::nullopt;
  }

  // The fewest layers before a checkpoint that, fused, no longer give what they give one by one.
  std::optional<Reproducer> shrink(size_t index) const {
    const size_t end = std::min(index, cuts_.size());
    for (size_t layers = 1; layers < end; layers *= 2) {
      Reproducer part = cut_out(end - layers, index, probed_[index]);
      part.found = run_(part.graph, part.inputs).front();
      if (widest_gap(part.expected, part.found).size > tolerance(index, part.expected)) return part;
    }
    return std::nullopt;
  }

  std::optional<Difference> check_whole() const {
    Reference reference{false, evaluate_checkpoints(false, true)};
    std::optional<Difference> first;
    size_t first_index = 0;
    const auto differs = [&](size_t index, const Graph& graph, const Tensor& found) {
      const auto how = judge(index, found, reference);
      if (!how) return false;
      const Tensors inputs(inputs_.begin(), inputs_.end());
      first = {checkpoints_[index].name, *how, true, {graph, inputs, reference.exact[index], found}};
      first_index = index;
      return true;
    };

    const Tensors outputs = run_(graph_, inputs_);
    for (size_t output = 0; output < outputs.size() && !first; ++output) {
      differs(cuts_.size() + output, graph_, outputs[output]);
    }
    if (!first) return std::nullopt;
    // Bisects over the networks that end in each checkpoint.
    for (size_t low = 0, high = cuts_.size(); low < high;) {
      const size_t middle = (low + high) / 2;
      const Graph prefix = ending_in({checkpoints_[middle]});
      if (differs(middle, prefix, run_(prefix, inputs_).front())) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    first->reproducer = shrink(first_index).value_or(first->reproducer);
    return first;
  }

  const Graph& graph_;
  std::span<const Tensor> inputs_;
  const Runner& run_;
  std::vector<Port> checkpoints_;
  std::unordered_map<Value, size_t> cuts_;  // The checkpoints before the outputs, and their places.
  std::unordered_set<Value> rounded_;       // Values that floats have decided since the last checkpoint.
  bool quantized_ = false;
  Tensors probed_;  // The checkpoints as compiled code computes them.
};

}  // namespace

Verdict verify(const ImportedModel& model, std::span<const Tensor> inputs, const Runner& run) {
  return Verifier(model, inputs, run).verdict();
}

}  // namespace ingot
