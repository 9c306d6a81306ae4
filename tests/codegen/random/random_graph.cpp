// How a random graph grows; random_steps.cpp has what it grows by.
#include "random_graph.h"

#include <algorithm>
#include <cmath>

#include "graph/error.h"

namespace ingot::testing {

RandomGraph::RandomGraph(uint32_t seed, int steps, Style style, int64_t max_element_count)
    : random_(seed), style_(style), max_element_count_(max_element_count) {
  if (style != Style::ImageChains && chance(35)) extent_ = graph_.new_extent(1, one_of({5, 19, 40}));
  while (steps > 0) {
    try {
      const Graded result = (this->*any_step())();
      if (count_of(result.value->shape).bound() > max_element_count_) continue;
      values_.push_back(result);
      --steps;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the step did not fit its operands, so another is drawn
    }
  }
  // Most ends are outputs, and so are a few inner values, inputs and repeats.
  for (size_t i = values_.size(); i-- > 0;) {
    const Values reached = nodes_of(graph_.roots());
    const bool is_end = std::ranges::find(reached, values_[i].value) == reached.end();
    for (int odds = is_end ? 90 : 12; graph_.outputs.empty() || chance(odds); odds = 4) {
      add_output(values_[i]);
    }
  }
  using R = RandomGraph;
  while (style == Style::Mixed) {
    try {
      const Step step =
          one_of<Step>({&R::build_exact_arithmetic, &R::build_scaled_conversion, &R::build_input_quantization,
                        &R::build_masked_softmax, &R::build_outlier_convolution, &R::build_offset_normalization,
                        &R::build_extreme_function});
      add_output((this->*step)());
      break;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its input was too large, so another is drawn
    }
  }
  const auto is_ranged = [](const Port& port) { return !is_static(port.value->shape); };
  if (std::ranges::none_of(graph_.inputs, is_ranged)) graph_.extent_count = 0;
}

void RandomGraph::add_output(const Graded& output) {
  graph_.outputs.push_back({fmt::format("y{}", graph_.outputs.size()), output.value});
  output_grades_.push_back(output.grade);
}

std::vector<Tensor> RandomGraph::inputs(double fraction) {
  const Ints extents{extent_ ? 1 + std::lround(fraction * static_cast<double>(extent_->bound() - 1)) : 0};
  std::vector<Tensor> tensors;
  for (const Port& port : graph_.inputs) {
    Ints sizes;
    for (const Dim& dim : port.value->shape) sizes.push_back(dim.evaluate(extents));
    tensors.push_back(coarse_data(port.value->dtype, sizes));
    if (input_modifiers_.contains(port.value)) input_modifiers_.at(port.value)(tensors.back().elements<float>());
  }
  return tensors;
}

RandomGraph::Step RandomGraph::any_step() {
  using R = RandomGraph;
  if (style_ == Style::Quantized) return &R::build_qdq_layer;
  if (style_ == Style::ImageChains) {
    return one_of<Step>({&R::float_product, &R::float_product, &R::float_product, &R::quantized_layer,
                         &R::quantized_layer, &R::quantized_layer, &R::pooling, &R::float_arithmetic, &R::joining});
  }
  return one_of<Step>({&R::float_function,
                       &R::float_arithmetic,
                       &R::float_arithmetic,
                       &R::integer_arithmetic,
                       &R::selection,
                       &R::conversion,
                       &R::view,
                       &R::view,
                       &R::view,
                       &R::joining,
                       &R::indexing,
                       &R::reduction,
                       &R::normalization,
                       &R::ordering,
                       &R::pooling,
                       &R::float_product,
                       &R::float_product,
                       &R::integer_product,
                       &R::quantized_layer,
                       &R::quantized_layer,
                       &R::recurrence});
}

int64_t RandomGraph::channel_count() {
  return chance(50) ? between(1, 20) : one_of({3, 8, 16, 24, 32, 33, 48, 64, 67, 96});
}

Shape RandomGraph::any_shape(int rank) {
  if (style_ == Style::ImageChains) return {1, between(16, 45), between(5, 24), channel_count()};
  Shape shape;
  for (int axis = 0; axis < rank - 1; ++axis)
    shape.emplace_back(axis == 0 && rank > 2 ? between(1, 2) : between(1, rank == 4 ? 14 : 37));
  shape.emplace_back(channel_count());
  if (extent_ && chance(60)) shape[between(0, rank == 4 ? 2 : rank - 1)] = *extent_;
  return shape;
}

Window RandomGraph::any_window(const Value& x) {
  Window window;
  const bool usual = chance(50);
  const int64_t size = one_of({1, 3, 3, 5});
  const int64_t stride = one_of({1, 1, 2});
  for (int axis = 0; axis < 2; ++axis) {
    window.size[axis] = usual ? size : between(1, 4);
    window.stride[axis] = usual ? stride : between(1, 3);
    window.dilation[axis] = usual || chance(60) ? 1 : between(2, 3);
    window.pad_before[axis] = usual ? size / 2 : between(0, window.size[axis] - 1);
    const int64_t missing = window.span(axis) - window.pad_before[axis] - x->dim(axis + 1).low();
    window.pad_after[axis] = std::max(usual ? size / 2 : between(0, window.size[axis] - 1), missing);
  }
  return window;
}

// Floats are quarters from -2 to 2. Integers span their type, and often lie at its ends.
Tensor RandomGraph::coarse_data(DType dtype, const Ints& sizes) {
  Tensor data(dtype, sizes);
  with_type(dtype, [&]<class T>(T) {
    for (T& element : data.elements<T>()) {
      if (is_float(dtype)) {
        element = static_cast<T>(static_cast<double>(between(-8, 8)) / 4);
      } else if (dtype == DType::Bool) {
        element = chance(50);
      } else if (chance(10)) {
        element = one_of<T>({std::numeric_limits<T>::min(), std::numeric_limits<T>::max(), 0, static_cast<T>(-1)});
      } else {
        element = static_cast<T>(static_cast<int32_t>(random_()));
      }
    }
  });
  return data;
}

Graded RandomGraph::new_input(DType dtype, const Shape& shape) {
  if (count_of(shape).bound() > max_element_count_) fail("too large");
  if (std::ranges::any_of(shape, [](const Dim& dim) { return !dim.is_static() && dim.slot() < 0; }))
    fail("not an input's shape");
  graph_.inputs.push_back({fmt::format("x{}", graph_.inputs.size()), input(dtype, shape)});
  values_.push_back({graph_.inputs.back().value, Grade::Coarse});
  return values_.back();
}

Graded RandomGraph::take_value(DType dtype, int rank, Grade worst) {
  // Integers that may be a step off feed nothing.
  if (!is_float(dtype)) worst = Grade::Exact;
  if (style_ == Style::ImageChains) {
    rank = 4;
    if (is_byte(dtype)) dtype = DType::U8;
  }
  for (auto next = values_.rbegin(); next != values_.rend(); ++next) {
    const Node& node = *next->value;
    const bool fits =
        node.dtype == dtype && node.rank() > 0 && (rank == 0 || node.rank() == rank) && next->grade <= worst;
    if (fits && chance(style_ == Style::Mixed ? 70 : 90)) return *next;
  }
  return new_input(dtype, any_shape(rank == 0 ? one_of({1, 2, 3, 3, 4, 4, 4}) : rank));
}

Graded RandomGraph::take_any(Grade worst) {
  using enum DType;
  return take_value(one_of({F32, F32, F32, F32, F32, U8, I8, I16, I32, I64}), 0, worst);
}

Graded RandomGraph::partner(const Graded& x) {
  const DType dtype = x.value->dtype;
  for (const Graded& other : values_) {
    const bool usable = other.grade <= std::max(x.grade, Grade::Exact) && other.value != x.value;
    if (usable && other.value->dtype == dtype && other.value->shape == x.value->shape && chance(60)) return other;
  }
  Shape shape = x.value->shape;
  const int odds = one_of({0, 50, 50, 100});
  for (Dim& dim : shape) dim = chance(odds) ? 1 : dim;
  return is_static(shape) && chance(60) ? Graded{new_constant(dtype, shape), Grade::Coarse} : new_input(dtype, shape);
}

}  // namespace ingot::testing
