// Layers that keep state between runs in variable tensors.
#include <algorithm>
#include <cmath>

#include "import/lower/movement.h"
#include "import/tflite/ops/activations.h"
#include "import/tflite/ops/products.h"
#include "import/tflite/subgraph.h"

namespace ingot::tfl {
namespace {

// Where an LSTM's operands are. Weights, biases and norms come for the gates in this order.
enum Gate : uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate, kGateCount };
constexpr int kInputWeights = 1;
constexpr int kRecurrentWeights = 5;
constexpr int kPeepholes[] = {9, 10, -1, 11};
constexpr int kBiases = 12;
constexpr int kProjectionWeights = 16;
constexpr int kProjectionBias = 17;
constexpr int kHiddenState = 18;
constexpr int kCellState = 19;
constexpr int kNorms = 20;

// The share of every step's sums that comes from the input, [time, batch, units], and the rest of one step.
// The first state is the step's output.
struct Recurrence {
  Value from_input;
  std::function<Values(const Value& from_input, const Values& states)> step;
};

Value columns_of(const Value& weights) { return transpose(weights, {1, 0}); }

// [time, batch, features]; a single step has no time axis.
Value time_first(const Value& x, bool time_major) {
  if (x->rank() == 2) return unsqueeze(x, 0);
  return time_major ? with_rank(x, 3) : move_axis(with_rank(x, 3), 1, 0);
}

Value run(const Layer& layer, const Recurrence& recurrence, const std::vector<int>& state_inputs, bool time_major) {
  Values carried{scalar(DType::Bool, 1)};
  const Dim batch = recurrence.from_input->dim(1);
  for (const int index : state_inputs) {
    const Value state = layer.input(index);
    carried.push_back(reshape(state, {batch, count_of(state->shape) / positive(batch.value(), "batch size")}));
  }
  const Values results = loop(recurrence.from_input->dim(0), carried, [&](const Value& time, const Values& current) {
    Values next = recurrence.step(take(recurrence.from_input, time, 0), {current.begin() + 1, current.end()});
    next.push_back(next[0]);
    next.insert(next.begin(), current[0]);
    return next;
  });
  for (size_t state = 0; state < state_inputs.size(); ++state) {
    const int index = state_inputs[state];
    layer.scope.assign(layer.input_tensor(index), reshape(results[state + 1], layer.input(index)->shape));
  }
  if (layer.input(0)->rank() == 2) return squeeze(results.back(), 0);
  return time_first(results.back(), time_major);
}

Value clipped(const Value& x, double limit) { return limit > 0 ? clamp(x, -limit, limit) : x; }

Value standardized(const Value& x) {
  const Value centered = x - lower::mean(x, {1});
  return centered / lower::sqrt(lower::mean(centered * centered, {1}) + 1e-8);
}

// With `has_diagonal_weights`, each gate's recurrent weights are a vector: the diagonal of their matrix.
template <class Table>
Recurrence float_lstm(const Layer& layer, const Value& x, const Table& options, bool has_diagonal_weights = false) {
  // Without an input gate, the cell takes in what it forgets.
  const int first = layer.has(kInputWeights) ? kInputGate : kForgetGate;
  const auto real = [&layer](int index) { return layer.get_hybrid_weights(index).real(); };
  const auto of_all_gates = [=](int base) {
    Values parts;
    for (int gate = first; gate < kGateCount; ++gate) parts.push_back(real(base + gate));
    return concat(parts, 0);
  };
  const bool normalized = layer.has(kNorms + kForgetGate);
  const Value from_input = matmul(x, columns_of(of_all_gates(kInputWeights)));
  const auto step = [=, &layer, &options](const Value& now, const Values& states) {
    const Value weights = of_all_gates(kRecurrentWeights);
    const Value sums = now + (has_diagonal_weights ? lower::tile(states[0], {1, kGateCount - first}) * weights
                                                   : matmul(states[0], columns_of(weights)));
    const Dim units = states[1]->dim(1);
    const auto sum_of = [&](int gate, const Value& cell) {
      Value sum = slice(sums, 1, units * (gate - first), units);
      if (gate != kCellGate && layer.has(kPeepholes[gate])) sum = sum + cell * real(kPeepholes[gate]);
      return normalized ? standardized(sum) * real(kNorms + gate) + real(kBiases + gate) : sum;
    };
    const auto opening = [&](int gate, const Value& cell) { return map(Fn::Sigmoid, {sum_of(gate, cell)}); };
    const Value kept = opening(kForgetGate, states[1]);
    const Value added = first == kInputGate ? opening(kInputGate, states[1]) : 1 - kept;
    const Value candidate = activate(sum_of(kCellGate, states[1]), options.activation());
    const Value cell = clipped(kept * states[1] + added * candidate, options.cell_clip());
    Value hidden = opening(kOutputGate, cell) * activate(cell, options.activation());
    if (layer.has(kProjectionWeights)) {
      hidden = matmul(hidden, columns_of(real(kProjectionWeights)));
      hidden = clipped(layer.has(kProjectionBias) ? hidden + real(kProjectionBias) : hidden, options.projection_clip());
    }
    return Values{hidden, cell};
  };
  return {normalized ? from_input : from_input + of_all_gates(kBiases), step};
}

Value saturated_word(const Value& x) { return clamp(x, INT16_MIN, INT16_MAX); }

// x times the weights of all gates, in units of 2^-12.
Value integer_gates(const Layer& layer, const Encoded& x, int weights_base, const Value& bias) {
  Values weights;
  IntegerProduct product{.multiply = matmul, .bias = bias, .wide = x.dtype == DType::I16};
  for (int gate = 0; gate < kGateCount; ++gate) {
    const Encoded part = layer.encoded(weights_base + gate);
    const int64_t units = with_rank(part.value, 2)->dim(0).value();
    weights.push_back(part.value);
    product.weight_zeros.insert(product.weight_zeros.end(), units, part.zero());
    product.multipliers.insert(product.multipliers.end(), units, scale_ratio(x.scale(), part.scale(), 0x1p-12));
  }
  product.weights = columns_of(concat(weights, 0));
  return saturated_word(product(x));
}

// Normalises each row to units of 2^-10, then applies the gate's gain and bias, to give units of 2^-12.
Value integer_norm(const Value& x, const Encoded& gain, const Value& bias) {
  const int64_t units = positive(x->dim(1).value(), "number of units");
  const Value wide = cast(x, DType::I64);
  const Value mean = lower::sum(wide, {1}) * 1024 / static_cast<double>(units);
  const Value squares = lower::sum(wide * wide, {1}) * dim_value((1 << 20) / units);
  const Value variance = cast((squares - mean * mean) / 0x1p20, DType::I32);
  const double stand_in = std::clamp(std::trunc(10000 * gain.scale()), 1.0F, 0x1p30F);
  const Scaled inverse = fixed_inverse_sqrt(select(less(variance, 1), stand_in, variance));
  const Value normal = rescale(x * 1024 - cast(mean, DType::I32), inverse.fraction, inverse.exponent);
  const Value scaled = cast(normal * gain.centered() + bias, DType::I64);
  return saturated_word(rescale(cast(rounding_shift(scaled, 10), DType::I32), Multiplier(gain.scale() * 0x1p12)));
}

// LiteRT's arithmetic, for the kinds of LSTM that Micro lacks. It works out multipliers in float32.
class FullIntegerLstm {
 public:
  FullIntegerLstm(const Layer& layer, float cell_clip, float projection_clip)
      : layer_(layer),
        cell_clip_(cell_clip),
        projection_clip_(projection_clip),
        first_(layer.has(kInputWeights) ? kInputGate : kForgetGate),
        cell_scale_(layer.encoded(kCellState).scale()),
        cell_bits_(static_cast<int>(std::lround(std::log2(cell_scale_))) + 15) {
    if (cell_bits_ < 0 || cell_bits_ > 6) fail("the cell state's scale of {} is out of range", cell_scale_);
  }

  Value from_input(const Encoded& x) const {
    Values parts;
    for (int gate = first_; gate < kGateCount; ++gate) {
      const Value bias = is_normalized() ? nullptr : layer_.input(kBiases + gate);
      parts.push_back(saturated_word(product(x, kInputWeights + gate, bias, scale_of(gate))));
    }
    return concat(parts, -1);
  }

  Values operator()(const Value& now, const Values& states) const {
    const Value old_cell = cast(states[1], DType::I32);
    const auto opening = [&](int gate, const Value& cell) {
      return cast(fixed_logistic(sum_of(gate, now, states[0], cell), 3), DType::I32);
    };
    const Value kept = opening(kForgetGate, old_cell);
    const Value added = first_ == kInputGate ? opening(kInputGate, old_cell) : INT16_MAX - kept;
    const Value candidate = cast(fixed_tanh(sum_of(kCellGate, now, states[0], old_cell), 3), DType::I32);
    const Value sum = rounding_shift(kept * old_cell, 15) + rounding_shift(added * candidate, 15 + cell_bits_);
    const Value cell = clipped(saturated_word(sum), std::trunc(std::fmin(cell_clip_ / cell_scale_, INT16_MAX)));
    const Value squashed = cast(fixed_tanh(cast(cell, DType::I16), cell_bits_), DType::I32);
    return {output(opening(kOutputGate, cell) * squashed), cast(cell, DType::I16)};
  }

 private:
  bool is_normalized() const { return layer_.has(kNorms + kForgetGate); }
  float scale_of(int gate) const { return is_normalized() ? layer_.intermediate(gate).scale() : 0x1p-12F; }

  // I32, in units of `scale`.
  Value product(const Encoded& x, int index, const Value& bias, float scale) const {
    const Encoded weights = layer_.encoded(index);
    const Multiplier multiplier(weights.scale() * x.scale() / scale);
    return IntegerProduct{matmul, columns_of(weights.value), weights.zeros, bias, {multiplier}, false}(x);
  }

  // I16, in units of 2^-12.
  Value sum_of(int gate, const Value& now, const Value& hidden, const Value& cell) const {
    const Value recalled =
        product({layer_.encoded(kHiddenState), hidden}, kRecurrentWeights + gate, nullptr, scale_of(gate));
    Value sum = saturated_word(slice(now, 1, cell->dim(1) * (gate - first_), cell->dim(1)) + recalled);
    if (gate != kCellGate && layer_.has(kPeepholes[gate])) {
      const Encoded weights = layer_.encoded(kPeepholes[gate]);
      const Multiplier multiplier(cell_scale_ * weights.scale() / scale_of(gate));
      sum = saturated_word(sum + rescale(cell * weights.centered(), multiplier));
    }
    if (is_normalized()) sum = integer_norm(sum, layer_.encoded(kNorms + gate), layer_.input(kBiases + gate));
    return cast(sum, DType::I16);
  }

  // From units of 2^-30.
  Value output(const Value& gated) const {
    Encoding inner = layer_.intermediate(kGateCount);
    const Value steps = rescale(gated, Multiplier(0x1p-30F / inner.scale()));
    if (!layer_.has(kProjectionWeights)) return encode(steps, inner);
    inner.zeros = {-inner.zero()};  // Before a projection LiteRT negates it, which moves where the values saturate.
    const Value hidden = encode(steps, inner);
    const Encoding outer = layer_.encoded(kHiddenState);
    const Value bias = layer_.has(kProjectionBias) ? layer_.input(kProjectionBias) : nullptr;
    const Value projected = encode(product({inner, hidden}, kProjectionWeights, bias, outer.scale()), outer);
    return clipped(projected, std::trunc(std::fmin(projection_clip_ / layer_.output().scale(), INT8_MAX)));
  }

  const Layer& layer_;
  float cell_clip_;
  float projection_clip_;
  int first_;
  float cell_scale_;
  int cell_bits_;  // Before the point.
};

template <class Table>
Recurrence integer_lstm(const Layer& layer, const Encoded& x, const Table& options) {
  if (options.activation() != Activation::TANH) fail("an integer LSTM needs tanh as its activation");
  const Encoding cell_type = layer.encoded(kCellState);
  const float cell_exponent = std::log2(cell_type.scale());
  if (cell_type.zero() != 0 || !(std::abs(cell_exponent - std::round(cell_exponent)) < 1e-3F)) {
    fail("an integer LSTM needs a cell state with a power-of-two scale and a zero point of 0; found {} and {}",
         cell_type.scale(), cell_type.zero());
  }
  if (std::is_same_v<Table, LSTMOptions> || !layer.has(kInputWeights) || layer.has(kPeepholes[kForgetGate]) ||
      layer.has(kProjectionWeights) || layer.has(kNorms + kForgetGate)) {
    if (x.dtype != DType::I8 || list_of<int>(layer.op.intermediates()).size() != kGateCount + 1) {
      fail("this kind of integer LSTM needs int8 inputs and five intermediate tensors");
    }
    const FullIntegerLstm full(layer, options.cell_clip(), options.projection_clip());
    return {full.from_input(x), full};
  }
  Values biases;
  for (int gate = 0; gate < kGateCount; ++gate) biases.push_back(layer.input(kBiases + gate));
  const Encoding hidden_type = layer.encoded(kHiddenState);
  const double cell_scale = layer.encoded(kCellState).scale();
  const int cell_shift = static_cast<int>(std::lround(std::log2(cell_scale))) + 12;
  if (std::abs(cell_shift) > 12) fail("the cell state's scale of {} is out of range", cell_scale);

  const auto step = [=, &layer, &options](const Value& now, const Values& states) {
    const Value recurrent = integer_gates(layer, {hidden_type, states[0]}, kRecurrentWeights, nullptr);
    const Value sums = saturated_word(cast(now, DType::I32) + recurrent) * 3;
    const Dim units = states[1]->dim(1);
    const auto sum_of = [&](int gate) { return slice(sums, 1, units * gate, units); };
    const Value kept = rescale(word_logistic(sum_of(kForgetGate)) * cast(states[1], DType::I32), Multiplier(0x1p-15));
    const Value added =
        rescale(word_logistic(sum_of(kInputGate)) * word_tanh(sum_of(kCellGate)), Multiplier(0x1p-30 / cell_scale));
    Value cell = saturated_word(saturated_word(kept) + saturated_word(added));
    if (options.cell_clip() > 0) {
      const double limit = std::trunc(std::fmin(options.cell_clip() / cell_scale, INT16_MAX));
      cell = clamp(cell, -limit, limit);
    }
    const Value squashed = word_tanh(cell_shift >= 0 ? cell * (3 << cell_shift)
                                                     : shift_right(cell * 3 + (1 << (-cell_shift - 1)), -cell_shift));
    const Value hidden =
        rescale(squashed * word_logistic(sum_of(kOutputGate)), Multiplier(0x1p-30 / hidden_type.scale()));
    return Values{encode(hidden, hidden_type), cast(cell, DType::I16)};
  };
  return {cast(integer_gates(layer, x, kInputWeights, concat(biases, 0)), DType::I16), step};
}

template <class Table>
Value lstm(const Layer& layer, const Table& options, bool time_major, bool has_diagonal_weights = false) {
  const Encoded x(layer.encoded(0), time_first(layer.input(0), time_major));
  if (x.is_quantized() && has_diagonal_weights)
    fail("an integer LSTM with diagonal recurrent weights is not supported");
  const Recurrence recurrence =
      x.is_quantized() ? integer_lstm(layer, x, options) : float_lstm(layer, x.value, options, has_diagonal_weights);
  const Encoding hidden_type = layer.encoded(kHiddenState);
  return requantize({hidden_type, run(layer, recurrence, {kHiddenState, kCellState}, time_major)}, layer.output());
}

Value lstm_sequence(const Layer& layer) {
  const auto& options = layer.options<UnidirectionalSequenceLSTMOptions>();
  return lstm(layer, options, options.time_major(), options.diagonal_recurrent());
}

Value lstm_step(const Layer& layer) {
  const auto& options = layer.options<LSTMOptions>();
  if (options.kernel_type() != 0) fail("kernel_type {} (the basic kernel) is not supported", options.kernel_type());
  return lstm(layer, options, true);
}

Recurrence make_rnn(const Layer& layer, const Value& x, Activation activation) {
  const auto get_columns = [&](int index) { return columns_of(layer.get_hybrid_weights(index).real()); };
  const auto step = [activation, weights = get_columns(2)](const Value& now, const Values& states) {
    return Values{activate(now + matmul(states[0], weights), activation)};
  };
  return {matmul(require_float(x), get_columns(1)) + layer.input(3), step};
}

Value rnn(const Layer& layer, Activation activation, bool time_major) {
  return run(layer, make_rnn(layer, time_first(layer.input(0), time_major), activation), {4}, time_major);
}

Value rnn_sequence(const Layer& layer) {
  const auto& options = layer.options<SequenceRNNOptions>();
  return rnn(layer, options.activation(), options.time_major());
}

// The inputs of one direction of a bidirectional layer.
struct Direction {
  std::vector<int> input_map;  // In the order of the unidirectional operator.
  std::vector<int> auxiliary_weights;
};

// The auxiliary input is multiplied by the auxiliary weights. Without any, it is the backward direction's input.
template <class Table>
Values lower_bidirectional(const Layer& layer, const Table& options, const std::array<Direction, 2>& directions,
                           int auxiliary_input, const std::vector<int>& state_inputs,
                           const std::function<Recurrence(const Layer&, const Value& x)>& make_recurrence) {
  const auto get_sequence = [&](int index) {
    return time_first(with_rank(layer.input(index), 3), options.time_major());
  };
  Values results;
  for (const Direction& direction : directions) {
    const bool is_backward = !results.empty();
    Values auxiliary_weights;
    for (const int index : direction.auxiliary_weights) {
      if (layer.has(index)) auxiliary_weights.push_back(layer.get_hybrid_weights(index).real());
    }
    const bool reads_auxiliary_input = is_backward && layer.has(auxiliary_input) && auxiliary_weights.empty();
    Layer one_direction = layer;
    one_direction.input_map = direction.input_map;
    Recurrence recurrence = make_recurrence(one_direction, get_sequence(reads_auxiliary_input ? auxiliary_input : 0));
    if (!auxiliary_weights.empty()) {
      recurrence.from_input =
          recurrence.from_input + matmul(get_sequence(auxiliary_input), columns_of(concat(auxiliary_weights, 0)));
    }
    if (is_backward) recurrence.from_input = lower::flip(recurrence.from_input, 0);
    const Value outputs = run(one_direction, recurrence, state_inputs, options.time_major());
    results.push_back(is_backward ? lower::flip(outputs, options.time_major() ? 0 : 1) : outputs);
  }
  return options.merge_outputs() ? Values{concat(results, -1)} : results;
}

Values lower_bidirectional_lstm(const Layer& layer) {
  const auto& options = layer.options<BidirectionalSequenceLSTMOptions>();
  const auto make_direction = [](int first_weights, int hidden_state, int first_auxiliary_weights) {
    Direction direction{lower::axis_range(first_weights - 1, first_weights + kProjectionBias),
                        lower::axis_range(first_auxiliary_weights, first_auxiliary_weights + kGateCount)};
    direction.input_map[0] = 0;
    direction.input_map.insert(direction.input_map.end(), {hidden_state, hidden_state + 1});
    return direction;
  };
  return lower_bidirectional(layer, options, {make_direction(1, 35, 40), make_direction(18, 37, 44)}, 39,
                             {kHiddenState, kCellState},
                             [&](const Layer& direction, const Value& x) { return float_lstm(direction, x, options); });
}

Values lower_bidirectional_rnn(const Layer& layer) {
  const auto& options = layer.options<BidirectionalSequenceRNNOptions>();
  return lower_bidirectional(
      layer, options, {Direction{{0, 1, 2, 3, 4}, {10}}, Direction{{0, 5, 6, 7, 8}, {11}}}, 9, {4},
      [&](const Layer& direction, const Value& x) { return make_rnn(direction, x, options.activation()); });
}

// Each filter weighs the input's features, then its own last outputs; a unit sums `rank` filters.
Value svdf(const Layer& layer) {
  const auto& options = layer.options<SVDFOptions>();
  const Encoded x = layer.encoded(0);
  const Encoded feature_weights = layer.encoded(1);
  const Encoded time_weights = layer.encoded(2);
  const Encoded state = layer.encoded(4);
  const Dim batch = with_rank(x.value, 2)->dim(0);
  const Dim filters = with_rank(time_weights.value, 2)->dim(0);
  const Dim memory = time_weights.value->dim(1);
  const int64_t rank = positive(options.rank(), "rank");

  const auto remember = [&](const Value& newest) {
    const Value older = slice(reshape(state.value, {batch, filters, memory}), 2, 1, memory - 1);
    const Value history = concat({older, unsqueeze(newest, 2)}, 2);
    layer.scope.assign(layer.input_tensor(4), reshape(history, state.value->shape));
    return history;
  };
  const auto unit_sums = [&](const Value& terms) {
    const Value sums = squeeze(reduce(reshape(terms, {batch, filters / rank, memory * rank}), Combine::Sum, {2}), 2);
    return layer.has(3) ? sums + layer.input(3) : sums;
  };
  if (!x.is_quantized()) {
    const Value history = remember(matmul(x.value, columns_of(layer.get_hybrid_weights(1).real())));
    return activate(unit_sums(history * layer.get_hybrid_weights(2).real()), options.activation());
  }
  const Multiplier to_state = scale_ratio(x.scale(), feature_weights.scale(), state.scale());
  const IntegerProduct features{matmul, columns_of(feature_weights.value), feature_weights.zeros, nullptr, {to_state},
                                false};
  const Encoded history(state, remember(encode(features(x), state)));
  const Multiplier to_result = scale_ratio(state.scale(), time_weights.scale(), layer.output().scale());
  return encode(rescale(unit_sums(history.centered() * time_weights.centered()), to_result), layer.output());
}

}  // namespace

Lowerings recurrent_lowerings() {
  return {{"UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_sequence},
          {"LSTM", lstm_step},
          {"UNIDIRECTIONAL_SEQUENCE_RNN", rnn_sequence},
          {"RNN", [](const Layer& layer) { return rnn(layer, layer.options<RNNOptions>().activation(), true); }},
          {"BIDIRECTIONAL_SEQUENCE_LSTM", lower_bidirectional_lstm},
          {"BIDIRECTIONAL_SEQUENCE_RNN", lower_bidirectional_rnn},
          {"SVDF", svdf}};
}

}  // namespace ingot::tfl
