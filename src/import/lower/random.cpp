#include "import/lower/random.h"

#include <numbers>

#include "graph/error.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"

namespace ingot::lower {
namespace {

Value exclusive_or(const Value& a, const Value& b) { return binary(Fn::Xor, a, b); }

// A bijection of U32 in which each bit depends on all: the last stage of MurmurHash3.
Value scrambled(Value x) {
  x = exclusive_or(x, shift_right(x, 16)) * 0x85ebca6b;
  x = exclusive_or(x, shift_right(x, 13)) * 0xc2b2ae35;
  return exclusive_or(x, shift_right(x, 16));
}

}  // namespace

Value random_uniform(Graph& graph, const Shape& shape, std::optional<uint32_t> seed) {
  // Layers without a seed differ by their order.
  const Value stream = scrambled(scalar(DType::U32, seed.value_or(~static_cast<uint32_t>(graph.states.size()))));
  const Value runs = input(DType::U32, {});
  graph.states.push_back({runs, runs + 1});
  const Value key = scrambled(stream + runs);
  const Value places = cast(iota({count_of(shape)}, 0), DType::U32);
  const Value bits = scrambled(exclusive_or(scrambled(places + key), stream) + runs);
  return reshape(cast(cast(shift_right(bits, 8), DType::I32), DType::F32) * 0x1p-24, shape);
}

// By the Box-Muller transform.
Value random_normal(Graph& graph, const Shape& shape, std::optional<uint32_t> seed) {
  const Value pairs = random_uniform(graph, joined({{2}, shape}), seed);
  return sqrt(log(1 - pick(pairs, 0, 0)) * -2) * map(Fn::Cos, {pick(pairs, 0, 1) * (2 * std::numbers::pi)});
}

// A draw falls into the first class whose running total is above it.
Value random_classes(Graph& graph, const Value& logits, const Dim& samples, std::optional<uint32_t> seed) {
  if (logits->rank() != 2) fail("expected logits of shape batch x classes, found {}", describe(logits->shape));
  const Value totals = unsqueeze(cumulate(softmax(cast(logits, DType::F32), {1}), Combine::Sum), 1);
  const Value draws = random_uniform(graph, {logits->dim(0), samples, 1}, seed) * reduce(totals, Combine::Max, {2});
  return cast(squeeze(sum(cast(less_equal(totals, draws), DType::I32), {2}), 2), DType::I64);
}

}  // namespace ingot::lower
