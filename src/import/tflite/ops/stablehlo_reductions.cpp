// StableHLO's reductions, products and sort.
#include <algorithm>

#include "import/lower/movement.h"
#include "import/lower/window.h"
#include "import/tflite/ops/stablehlo.h"
#include "import/tflite/subgraph.h"

namespace ingot::tfl {
namespace {

// Combines the `reduced` elements with the initial value in input 1, and restores the type of input 0.
Value apply_initial_value(const Layer& layer, const Value& reduced, Combine combine) {
  static const std::map<Combine, Fn> functions{
      {Combine::Sum, Fn::Add}, {Combine::Product, Fn::Mul}, {Combine::Min, Fn::Min}, {Combine::Max, Fn::Max}};
  return cast(binary(functions.at(combine), reduced, widen_bool(reshape(layer.input(1), {}))), layer.input(0)->dtype);
}

Combine identify_reducer(const Layer& layer, int subgraph) {
  if (layer.input_count() != 2)
    fail("expected one operand and its initial value, found {} inputs", layer.input_count());
  const Combine combine = identify_combiner(layer, subgraph, layer.input(0)->dtype);
  if (combine == Combine::Replace) fail("the body (subgraph {}) ignores its first input", subgraph);
  return combine;
}

Value lower_reduce(const Layer& layer) {
  const auto& options = layer.get_required_options<HloReduceOptions>();
  const Combine combine = identify_reducer(layer, options.body_subgraph());
  std::vector<int> axes = read_axes(options.dimensions(), "dimensions", layer.input(0)->rank());
  std::ranges::sort(axes);
  return apply_initial_value(layer, lower::without_axes(reduce(widen_bool(layer.input(0)), combine, axes), axes),
                             combine);
}

// The combiners are associative and commutative, so the window is reduced one axis at a time.
Value reduce_windows(Value x, const Ints& sizes, const Ints& strides, const Ints& dilations, Combine combine) {
  for (int axis = 0; axis < x->rank(); ++axis) {
    const lower::WindowAxis window{positive(sizes[axis], "window size"), positive(strides[axis], "stride"),
                                   positive(dilations[axis], "dilation")};
    if (window.size == 1 && window.stride == 1) continue;
    const Shape grid{max((x->dim(axis) - window.span()) / window.stride + 1, 0), window.size};
    const Value indices = lower::positions_along(grid, 0) * dim_value(window.stride) +
                          lower::positions_along(grid, 1) * dim_value(window.dilation);
    x = squeeze(reduce(take(x, indices, axis), combine, {axis + 1}), axis + 1);
  }
  return x;
}

Value lower_stablehlo_reduce_window(const Layer& layer) {
  const auto& options = layer.get_required_options<HloReduceWindowOptions>();
  const Combine combine = identify_reducer(layer, options.body_subgraph());
  Value x = widen_bool(layer.input(0));
  const Value fill = widen_bool(layer.input(1));
  const int rank = x->rank();
  const Ints base_dilations = read_attribute(options.base_dilations(), "base_dilations", rank, 1);
  const Ints padding = read_attribute(options.padding(), "padding", 2 * rank, 0);
  for (int axis = 0; axis < rank; ++axis) {
    const size_t pair = 2 * static_cast<size_t>(axis);
    x = pad(dilate_axis(x, axis, base_dilations[axis], fill), axis, padding[pair], padding[pair + 1], fill);
  }
  x = reduce_windows(x, read_attribute(options.window_dimensions(), "window_dimensions", rank),
                     read_attribute(options.window_strides(), "window_strides", rank, 1),
                     read_attribute(options.window_dilations(), "window_dilations", rank, 1), combine);
  return apply_initial_value(layer, x, combine);
}

Value lower_reduce_window(const Layer& layer) {
  using enum ReduceWindowFunction;
  static const std::map<ReduceWindowFunction, Combine> combiners{{ADD, Combine::Sum},     {MUL, Combine::Product},
                                                                 {MINIMUM, Combine::Min}, {MAXIMUM, Combine::Max},
                                                                 {ALL, Combine::Min},     {ANY, Combine::Max}};
  const ReduceWindowFunction function = layer.get_required_options<ReduceWindowOptions>().function();
  if (!combiners.contains(function)) fail("the reduce function {} is unknown", static_cast<int>(function));
  const Value x = widen_bool(layer.input(0));
  const Value reduced = reduce_windows(x, layer.ints(2, x->rank()), layer.ints(3, x->rank()), layer.ints(4, x->rank()),
                                       combiners.at(function));
  return apply_initial_value(layer, reduced, combiners.at(function));
}

std::vector<int> join_axes(std::vector<int> first, const std::vector<int>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// An operand of dot_general as [batch axes..., merged free axes, merged contracting axes].
struct DotOperand {
  DotOperand(const Value& x, const flatbuffers::Vector<int64_t>* batching,
             const flatbuffers::Vector<int64_t>* contracting) {
    const std::vector<int> batch_axes = read_axes(batching, "the batching dimensions", x->rank());
    const std::vector<int> contracting_axes = read_axes(contracting, "the contracting dimensions", x->rank());
    const std::vector<int> free_axes = list_other_axes(x->rank(), join_axes(batch_axes, contracting_axes));
    batch_shape = permuted(x->shape, batch_axes);
    free_shape = permuted(x->shape, free_axes);
    matrix =
        reshape(transpose(x, join_axes(join_axes(batch_axes, free_axes), contracting_axes)),
                lower::joined({batch_shape, {count_of(free_shape), count_of(permuted(x->shape, contracting_axes))}}));
  }

  Shape batch_shape;
  Shape free_shape;
  Value matrix;
};

Value lower_dot_general(const Layer& layer) {
  const auto& options = layer.get_required_options<HloDotGeneralOptions>();
  const DotOperand left(layer.input(0), options.lhs_batching_dimensions(), options.lhs_contracting_dimensions());
  const DotOperand right(layer.input(1), options.rhs_batching_dimensions(), options.rhs_contracting_dimensions());
  const Value product = matmul(left.matrix, move_axis(right.matrix, -1, -2));
  return cast(reshape(product, lower::joined({left.batch_shape, left.free_shape, right.free_shape})),
              layer.output().dtype);
}

Value lower_convolution(const Layer& layer) {
  const auto& options = layer.get_required_options<HloConvolutionOptions>();
  if (options.batch_group_count() > 1) fail("expected a batch_group_count of 1, found {}", options.batch_group_count());
  const int rank = layer.input(0)->rank();
  const int spatial_rank = static_cast<int>(positive(rank - 2, "number of spatial axes"));
  const auto get_axis = [&](int64_t axis) { return std::vector{normalize_axis(axis, rank)}; };
  const auto get_channels_last_order = [&](int64_t batch, const flatbuffers::Vector<int64_t>* spatial,
                                           int64_t feature) {
    return join_axes(join_axes(get_axis(batch), read_axes(spatial, "the spatial dimensions", rank)), get_axis(feature));
  };
  Value x = transpose(layer.input(0),
                      get_channels_last_order(options.input_batch_dimension(), options.input_spatial_dimensions(),
                                              options.input_feature_dimension()));
  Value weights =
      move_axis(transpose(layer.input(1), get_channels_last_order(options.kernel_input_feature_dimension(),
                                                                  options.kernel_spatial_dimensions(),
                                                                  options.kernel_output_feature_dimension())),
                0, -2);

  const Ints strides = read_attribute(options.window_strides(), "window_strides", spatial_rank, 1);
  const Ints padding = read_attribute(options.padding(), "padding", 2 * spatial_rank, 0);
  const Ints input_dilations = read_attribute(options.lhs_dilation(), "lhs_dilation", spatial_rank, 1);
  const Ints window_dilations = read_attribute(options.rhs_dilation(), "rhs_dilation", spatial_rank, 1);
  const auto is_reversed = list_of<uint8_t>(options.window_reversal());
  const Value zero = scalar(x->dtype, 0);
  lower::Sliding window;
  for (int axis = 0; axis < spatial_rank; ++axis) {
    const size_t pair = 2 * static_cast<size_t>(axis);
    x = pad(dilate_axis(x, axis + 1, input_dilations[axis], zero), axis + 1, padding[pair], padding[pair + 1], zero);
    if (!is_reversed.empty() && is_reversed.at(axis) != 0) weights = lower::flip(weights, axis);
    window.push_back(
        {weights->dim(axis).value(), positive(strides[axis], "stride"), positive(window_dilations[axis], "dilation")});
  }
  const Value result = lower::conv_nd(x, weights, window, std::max<int64_t>(options.feature_group_count(), 1));

  const std::vector<int> output_axes = get_channels_last_order(
      options.output_batch_dimension(), options.output_spatial_dimensions(), options.output_feature_dimension());
  std::vector<int> order;
  for (int axis = 0; axis < rank; ++axis) {
    order.push_back(static_cast<int>(std::ranges::find(output_axes, axis) - output_axes.begin()));
  }
  return cast(transpose(result, order), layer.output().dtype);
}

// Returns true if the comparator in `subgraph` sorts by input 0 in descending order, and false if in ascending order.
bool is_descending_comparator(const Layer& layer, int subgraph) {
  const ModelFile& file = layer.scope.state.file;
  const Subgraph& comparator = file.subgraph(subgraph);
  const auto parameters = list_of<int>(comparator.inputs());
  const auto operators = list_of<const Operator*>(comparator.operators());
  if (operators.size() == 1 && parameters.size() >= 2 &&
      list_of<int>(operators[0]->inputs()) == std::vector{parameters[0], parameters[1]}) {
    const std::string name = file.operator_name(*operators[0]);
    const auto* compare = name == "STABLEHLO_COMPARE" ? operators[0]->more_options_as<HloCompareOptions>() : nullptr;
    if (name == "LESS" || (compare && compare->direction() == ComparisonDirection::LT)) return false;
    if (name == "GREATER" || (compare && compare->direction() == ComparisonDirection::GT)) return true;
  }
  fail("the comparator (subgraph {}) must be one < or > comparison of the first operand's elements", subgraph);
}

Values lower_sort(const Layer& layer) {
  const auto& options = layer.get_required_options<HloSortOptions>();
  const int axis = normalize_axis(options.dimension(), layer.input(0)->rank());
  const Value keys = move_axis(widen_bool(layer.input(0)), axis, -1);
  const Value indices =
      move_axis(argsort(keys, keys->dim(-1), is_descending_comparator(layer, options.comparator_subgraph())), -1, axis);
  Values results = layer.inputs();
  for (Value& result : results) result = lower::take_along_axis(result, indices, axis);
  return results;
}

}  // namespace

Lowerings get_stablehlo_reduction_lowerings() {
  return {{"STABLEHLO_REDUCE", lower_reduce},           {"STABLEHLO_REDUCE_WINDOW", lower_stablehlo_reduce_window},
          {"REDUCE_WINDOW", lower_reduce_window},       {"STABLEHLO_DOT_GENERAL", lower_dot_general},
          {"STABLEHLO_CONVOLUTION", lower_convolution}, {"STABLEHLO_SORT", lower_sort}};
}

}  // namespace ingot::tfl
