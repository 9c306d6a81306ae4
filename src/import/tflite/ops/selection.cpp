// Operators that choose or group elements by their values, and those that draw random ones.
#include <algorithm>
#include <cfloat>

#include "import/lower/movement.h"
#include "import/lower/random.h"
#include "import/lower/unique.h"
#include "import/tflite/subgraph.h"

namespace ingot::tfl {
namespace {

Graph& graph_of(const Layer& layer) { return layer.scope.state.sizes.graph(); }

Value where(const Layer& layer) {
  const Value x = layer.input(0);
  const Value positions = lower::true_positions(graph_of(layer), cast(lower::flatten(x), DType::Bool));
  if (x->rank() == 0) return full(DType::I64, {positions->dim(0), 0}, 0);
  return lower::stack(lower::unravelled(positions, x->shape), 1);
}

Values unique(const Layer& layer) {
  const Value x = with_rank(layer.input(0), 1);
  const lower::DistinctRows distinct = lower::distinct_rows(graph_of(layer), unsqueeze(x, 1), false);
  return {take(x, distinct.firsts, 0), cast(distinct.places, layer.output(1).dtype)};
}

// Elements with a negative number belong to no segment.
Value segments(const Layer& layer, Combine combine, const Dim& count) {
  const Value x = layer.input(0);
  const Value numbers = layer.input(1);
  const double limit = combine == Combine::Max ? lowest_of(x->dtype) : highest_of(x->dtype);
  const double finite = x->dtype == DType::F32 ? std::clamp<double>(limit, -FLT_MAX, FLT_MAX) : limit;
  const double start = combine == Combine::Sum ? 0 : combine == Combine::Product ? 1 : finite;
  const Shape shape = lower::joined({{count + 1}, lower::part(x->shape, numbers->rank(), x->rank())});
  const Value places = unsqueeze(maximum(numbers + 1, 0), numbers->rank());
  return slice(lower::scatter_nd(full(x->dtype, shape, start), places, x, combine), 0, 1, count);
}

template <Combine combine>
Value unsorted_segments(const Layer& layer) {
  return segments(layer, combine, layer.dims(2, 1)[0]);
}

Value segment_sum(const Layer& layer) {
  const Value count = maximum(reduce(with_rank(layer.input(1), 1), Combine::Max, {0}) + 1, 0);
  return segments(layer, Combine::Sum, layer.dims_in(count, 1).at(0));
}

Value bucketize(const Layer& layer) {
  const Value x = cast(layer.input(0), layer.input(0)->dtype == DType::F64 ? DType::F64 : DType::F32);
  const auto edges = list_of<float>(layer.options<BucketizeOptions>().boundaries());
  const Value below = less(unsqueeze(x, x->rank()), constant(Tensor::of(x->dtype, {std::ssize(edges)}, edges)));
  return squeeze(lower::sum(cast(lower::invert(below), DType::I32), {-1}), -1);
}

// x, with `diagonal` on the diagonal of its last two axes.
Value with_diagonal(const Value& x, const Value& diagonal) {
  const Value on_it = equal(lower::positions_along(x->shape, -2), lower::positions_along(x->shape, -1));
  return select(on_it, unsqueeze(lower::with_size(diagonal, -1, x->dim(-2)), diagonal->rank()), x);
}

Value matrix_diagonal(const Layer& layer) {
  const Value x = layer.input(0);
  return with_diagonal(make_zeros(layer.output(), lower::joined({x->shape, {x->dim(-1)}})), x);
}

std::optional<uint32_t> seed_of(const Layer& layer) {
  const auto& options = layer.options<RandomOptions>();
  if (options.seed() == 0 && options.second_seed() == 0) return std::nullopt;
  return static_cast<uint32_t>(options.seed()) * 65599 + static_cast<uint32_t>(options.second_seed());
}

Value multinomial(const Layer& layer) {
  return cast(lower::random_classes(graph_of(layer), layer.input(0), layer.dims(1, 1)[0], seed_of(layer)),
              layer.output().dtype);
}

}  // namespace

Lowerings selection_lowerings() {
  using L = const Layer&;
  return {
      {"WHERE", where},
      {"UNIQUE", unique},
      {"SEGMENT_SUM", segment_sum},
      {"UNSORTED_SEGMENT_SUM", unsorted_segments<Combine::Sum>},
      {"UNSORTED_SEGMENT_PROD", unsorted_segments<Combine::Product>},
      {"UNSORTED_SEGMENT_MIN", unsorted_segments<Combine::Min>},
      {"UNSORTED_SEGMENT_MAX", unsorted_segments<Combine::Max>},
      {"BUCKETIZE", bucketize},
      {"MATRIX_DIAG", matrix_diagonal},
      {"MATRIX_SET_DIAG", [](L layer) { return with_diagonal(layer.input(0), layer.input(1)); }},
      {"RANDOM_UNIFORM", [](L layer) { return lower::random_uniform(graph_of(layer), layer.dims(0), seed_of(layer)); }},
      {"RANDOM_STANDARD_NORMAL",
       [](L layer) { return lower::random_normal(graph_of(layer), layer.dims(0), seed_of(layer)); }},
      {"MULTINOMIAL", multinomial},
  };
}

}  // namespace ingot::tfl
