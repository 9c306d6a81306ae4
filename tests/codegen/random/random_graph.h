// Seeded graphs of the primitives, with odd sizes, broadcasts, paddings, views, and shared and unused values.
#pragma once

#include <map>
#include <random>

#include "graph/build.h"

namespace ingot::testing {

// How far compiled code may be from the evaluator. Only values that it must give exactly feed steps and comparisons.
enum class Grade : uint8_t {
  Coarse,   // Exact, and of so few bits that one more layer of arithmetic is exact too, in any order.
  Exact,    // The same bytes.
  Rounded,  // Floats within the float32 guarantee; integers within 1 LSB.
  Float32,  // The values of the evaluator in float32, which differ from those in float64. Only for outputs.
};

struct Graded {
  Value value;
  Grade grade;
};

class RandomGraph {
 public:
  // Chains of layers on tall images are what runs strip by strip, and would be rare among mixed steps.
  // A Quantized graph gives exactly what the evaluator gives once the target-independent passes have run.
  enum class Style : uint8_t { Mixed, ImageChains, Quantized };

  // Each step adds a few nodes.
  RandomGraph(uint32_t seed, int steps, Style style, int64_t max_element_count);
  RandomGraph(const RandomGraph&) = delete;
  RandomGraph& operator=(const RandomGraph&) = delete;

  const Graph& graph() const { return graph_; }
  Grade output_grade(size_t index) const { return output_grades_.at(index); }
  // With the run-time extent, if there is one, at this fraction of its range.
  std::vector<Tensor> inputs(double fraction);

 private:
  using Step = Graded (RandomGraph::*)();

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool chance(int percent) { return between(0, 99) < percent; }
  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[between(0, std::ssize(options) - 1)];
  }
  int any_axis(const Value& x) { return static_cast<int>(between(0, x->rank() - 1)); }
  Step any_step();
  int64_t channel_count();
  Shape any_shape(int rank);
  Window any_window(const Value& x);
  Tensor coarse_data(DType dtype, const Ints& sizes);

  Graded new_input(DType dtype, const Shape& shape);
  Value new_constant(DType dtype, const Shape& shape) { return constant(coarse_data(dtype, static_sizes(shape))); }
  // A value made so far, or else a new input. Rank 0 stands for any but 0.
  Graded take_value(DType dtype, int rank, Grade worst);
  Graded take_any(Grade worst);
  // Something that broadcasts to x.
  Graded partner(const Graded& x);
  Value dequantized(const Value& q);
  // Conv or MatMul of x, with weights that `weights` makes from their shape.
  Value product_of(const Value& x, const std::function<Value(const Shape&)>& weights, const ZeroPoints& zeros);
  Value activated(const Value& x);

  Graded float_function();
  Graded float_arithmetic();
  Graded integer_arithmetic();
  Graded selection();
  Graded conversion();
  Graded view();
  Graded joining();
  Graded indexing();
  Graded reduction();
  Graded normalization();
  Graded ordering();
  Graded pooling();
  Graded float_product();
  Graded integer_product();
  Graded quantized_layer();
  Graded recurrence();

  double draw_scale();
  Graded build_qdq_layer();

  // In [-2, 2], with a full significand.
  float draw_float();
  // An input of draw_float() values, which `modify` may then change. No other step takes it.
  Value add_float_input(const Shape& shape, const std::function<void(std::span<float>)>& modify = nullptr);
  void add_output(const Graded& output);
  Graded build_exact_arithmetic();
  Graded build_scaled_conversion();
  Graded build_input_quantization();
  Graded build_masked_softmax();
  Graded build_outlier_convolution();
  Graded build_offset_normalization();
  Graded build_extreme_function();

  std::mt19937 random_;
  Style style_;
  int64_t max_element_count_;
  Graph graph_;
  std::map<Value, std::function<void(std::span<float>)>> input_modifiers_;
  std::optional<Dim> extent_;
  std::vector<Graded> values_;
  std::vector<Grade> output_grades_;
};

}  // namespace ingot::testing
