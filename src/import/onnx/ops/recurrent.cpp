// RNN, GRU and LSTM. The inputs of all steps are projected by one product before the loop.
#include <algorithm>
#include <cctype>

#include "import/lower/hybrid.h"
#include "import/lower/iterate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/linear.h"

namespace ingot::onnx {
namespace {

using namespace lower;
using Activation = std::function<Value(const Value&)>;

// Those of all directions. Each takes the next alpha and beta if it has such parameters.
std::vector<Activation> activations(const Call& c, const Names& names) {
  struct Kind {
    std::string_view name;
    int parameters;
  };
  constexpr std::array<Kind, 11> kKinds{{{"Relu", 0},
                                         {"Tanh", 0},
                                         {"Sigmoid", 0},
                                         {"Softsign", 0},
                                         {"Softplus", 0},
                                         {"LeakyRelu", 1},
                                         {"ThresholdedRelu", 1},
                                         {"Elu", 1},
                                         {"HardSigmoid", 2},
                                         {"Affine", 2},
                                         {"ScaledTanh", 2}}};
  std::vector<Activation> result;
  std::array<size_t, 2> used{};
  for (const std::string& name : names) {
    const auto same = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
    const auto* kind =
        std::ranges::find_if(kKinds, [&](const Kind& next) { return std::ranges::equal(next.name, name, same); });
    if (kind == kKinds.end()) fail("the activation '{}' is not supported", name);
    Call call = c;
    for (int i = 0; i < kind->parameters; ++i) {
      const std::string parameter = i == 0 ? "alpha" : "beta";
      const std::string list = "activation_" + parameter;
      if (c.has(list) && used[i] < c.reals(list).size()) call = call.with(parameter, c.reals(list)[used[i]++]);
    }
    result.emplace_back([call, op = kind->name](const Value& x) {
      if (op == "Affine") return x * call.real("alpha") + call.real("beta");
      if (op == "ScaledTanh") return tanh(x * call.real("beta")) * call.real("alpha");
      return lower_as(op, call.with({x}));
    });
  }
  return result;
}

// DynamicQuantizeLSTM sets the flag.
Value weighted(const Call& c, const Value& x, const Value& weights) {
  return c.flag("quantize_activations") && has_byte_columns(weights) ? hybrid_matmul(x, weights) : matmul(x, weights);
}

// One direction of a layer.
struct Cell {
  const Call& c;
  std::span<const Activation> functions;
  Value recurrence;  // [hidden, gates * hidden]
  Value bias;        // Of the recurrence, where it cannot join that of the input.
  Value peepholes;

  Value gate(size_t function, const Value& x) const {
    return functions[function](c.has("clip") ? clamp(x, -c.real("clip"), c.real("clip")) : x);
  }
};

Values rnn_step(const Cell& cell, const Value& input, const Values& state) {
  return {cell.gate(0, input + matmul(state[0], cell.recurrence))};
}

Values gru_step(const Cell& cell, const Value& input, const Values& state) {
  const Value& hidden = state[0];
  const Dim size = hidden->dim(1);
  const auto gates = [&](const Value& x) { return slice(x, -1, 0, size * 2); };
  const auto candidate = [&](const Value& x) { return slice(x, -1, size * 2, size); };
  const Value linear = cell.bias ? matmul(hidden, cell.recurrence) + cell.bias : matmul(hidden, gates(cell.recurrence));
  const Values opened = split(cell.gate(0, gates(input) + gates(linear)), 1, 2);
  const Value& update = opened[0];
  const Value& reset = opened[1];
  const Value recalled = cell.bias ? reset * candidate(linear) : matmul(reset * hidden, candidate(cell.recurrence));
  return {(1 - update) * cell.gate(1, candidate(input) + recalled) + update * hidden};
}

Values lstm_step(const Cell& cell, const Value& input, const Values& state) {
  enum Gate : uint8_t { Input, Output, Forget, Candidate };
  const Values linear = split(input + weighted(cell.c, state[0], cell.recurrence), 1, 4);
  const auto opened = [&](Gate gate, const Value& memory) {
    return cell.gate(0, cell.peepholes ? linear[gate] + split(cell.peepholes, 0, 3)[gate] * memory : linear[gate]);
  };
  const Value admitted = opened(Input, state[1]);
  const Value kept = cell.c.flag("input_forget") ? 1 - admitted : opened(Forget, state[1]);
  const Value memory = kept * state[1] + admitted * cell.gate(1, linear[Candidate]);
  return {opened(Output, memory) * cell.functions[2](memory), memory};
}

struct Layer {
  Values (*step)(const Cell&, const Value& input, const Values& state);
  size_t states;
  Names activations;  // The defaults for one direction.
};

// The last states, then the hidden state of every step. `x` is [steps, batch, features].
Values run_direction(const Call& c, const Layer& layer, std::span<const Activation> functions, const Value& x,
                     int64_t direction, bool backwards) {
  const auto own = [&](size_t index, int axis = 0) { return c.has(index) ? pick(c[index], axis, direction) : nullptr; };
  Cell cell{c, functions, transposed_if(true, pick(c[2], 0, direction)), nullptr, own(7)};
  const Values biases = split(c.has(3) ? own(3) : full(x->dtype, {cell.recurrence->dim(1) * 2}, 0), 0, 2);
  if (c.integer("linear_before_reset", 0) != 0) cell.bias = biases[1];
  const Value lengths =
      c.has(4) && dims_of(c[4]) != Shape(x->dim(1).bound(), x->dim(0)) ? cast(c[4], DType::I64) : nullptr;
  const auto in_order = [&](const Value& steps) {
    if (!backwards) return steps;
    return lengths ? reverse_sequences(steps, lengths, 0, 1) : flip(steps, 0);
  };
  const Value weights = transposed_if(true, pick(c[1], 0, direction));
  const Value inputs =
      split_axis(weighted(c, merge_axes(in_order(x), 0, 2), weights) + (cell.bias ? biases[0] : biases[0] + biases[1]),
                 0, {x->dim(0), x->dim(1)});

  Values start;
  for (size_t i = 0; i < layer.states; ++i) {
    const Value given = own(5 + i, c.flag("layout") ? 1 : 0);
    start.push_back(broadcast(given ? given : scalar(x->dtype, 0), {x->dim(1), cell.recurrence->dim(0)}));
  }
  Values results = iterate(x->dim(0), start, [&](const Value& step, const Values& state) {
    Values next = layer.step(cell, step_of(inputs, step), state);
    next.push_back(next[0]);
    for (size_t i = 0; lengths && i < next.size(); ++i) {
      next[i] = select(less(step, unsqueeze(lengths, 1)), next[i], i < state.size() ? Operand(state[i]) : 0.0);
    }
    return next;
  });
  results.back() = in_order(results.back());
  // As in ONNX Runtime, an empty sequence has final states of zero, whatever the initial ones.
  for (size_t i = 0; lengths && i < layer.states; ++i)
    results[i] = select(less(0, unsqueeze(lengths, 1)), results[i], 0);
  return results;
}

Values recurrent(const Call& c, const Layer& layer) {
  const auto backwards = c.choice<std::vector<bool>>(
      "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  if (c.has("hidden_size") && c[2]->dim(2) != c.integer("hidden_size")) {
    fail("hidden_size is {}, but the recurrence weights have shape {}", c.integer("hidden_size"),
         describe(c[2]->shape));
  }
  const size_t count = layer.activations.size();
  Names names = c.has("activations") ? c.texts("activations") : Names();
  for (size_t i = names.size(); i < count * backwards.size(); ++i) names.push_back(layer.activations[i % count]);
  const std::vector<Activation> functions = activations(c, names);

  const bool batch_first = c.flag("layout");
  const Value x = transpose(c[0], batch_first ? std::vector{1, 0, 2} : std::vector{0, 1, 2});
  std::vector<Values> layers(layer.states + 1);
  for (size_t direction = 0; direction < backwards.size(); ++direction) {
    const Values results = run_direction(c, layer, std::span(functions).subspan(direction * count, count), x,
                                         static_cast<int64_t>(direction), backwards[direction]);
    for (size_t i = 0; i < results.size(); ++i) layers[i].push_back(results[i]);
  }
  const Value y = stack(layers.back(), 1);
  Values outputs{batch_first ? move_axis(y, 2, 0) : y};
  for (size_t i = 0; i < layer.states; ++i) outputs.push_back(stack(layers[i], batch_first ? 1 : 0));
  return outputs;
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", [](const Call& c) { return recurrent(c, {gru_step, 1, {"Sigmoid", "Tanh"}}); }},
      {"LSTM", [](const Call& c) { return recurrent(c, {lstm_step, 2, {"Sigmoid", "Tanh", "Tanh"}}); }},
      {"RNN", [](const Call& c) { return recurrent(c, {rnn_step, 1, {"Tanh"}}); }},
  };
}

}  // namespace ingot::onnx
