#include "tests/kernels/isa/products.h"

#include <algorithm>
#include <cmath>

#include "graph/build.h"
#include "graph/evaluate.h"
#include "session/values.h"

namespace ingot {
namespace {

class Cases {
 public:
  Cases(DType a, DType b) : a_(a), b_(b) {}

  ProductCase matrices(const Ints& first, int64_t columns) {
    const Value x = input(a_, to_shape(first));
    const Value sums = matmul(x, constant(random(b_, {first.back(), columns})), zeros());
    return case_of("matrices " + describe(x->shape), {x}, biased(sums));
  }

  ProductCase two_inputs(const Ints& first, const Ints& second) {
    const Values operands = {input(a_, to_shape(first)), input(b_, to_shape(second))};
    return case_of("two inputs", operands, matmul(operands[0], operands[1], zeros()));
  }

  // Attention's two products, in which rows, columns and depth all follow the length.
  ProductCase varying(int64_t width, int64_t bound, const Ints& lengths) {
    ProductCase result{"varying"};
    const Dim length = result.graph.new_extent(1, bound);
    const Values x = {input(a_, {length, width}), input(b_, {width, length}), input(a_, {length, length}),
                      input(b_, {length, width})};
    result.graph.inputs = {{"queries", x[0]}, {"keys", x[1]}, {"shares", x[2]}, {"values", x[3]}};
    result.graph.outputs = {{"scores", matmul(x[0], x[1], zeros())}, {"mixed", matmul(x[2], x[3], zeros())}};
    for (const int64_t n : lengths) {
      result.trials.push_back(
          {random(a_, {n, width}), random(b_, {width, n}), random(a_, {n, n}), random(b_, {n, width})});
    }
    return result;
  }

  ProductCase convolution(const Ints& image, int64_t size, int64_t stride, int64_t groups, int64_t columns) {
    const Value x = input(a_, to_shape(image));
    const Window window{{size, size}, {stride, stride}, {1, 1}, {size / 2, size / 2}, {size / 2, size / 2}};
    const Value weights = constant(random(b_, {size, size, image[3] / groups, columns}));
    return case_of("convolution " + describe(x->shape), {x}, biased(conv(x, weights, window, groups, zeros())));
  }

 private:
  Tensor random(DType type, const Ints& sizes) {
    Tensor tensor = random_tensor(type, sizes, ++seed_);
    if (type == DType::F32) {
      for (float& element : tensor.elements<float>()) element = std::round(element * 8);
    }
    return tensor;
  }

  ZeroPoints zeros() const { return is_float(a_) ? ZeroPoints{} : ZeroPoints{scalar(a_, 3)}; }

  Value biased(const Value& sums) { return sums + cast(constant(random(b_, {sums->dim(-1).value()})), sums->dtype); }

  ProductCase case_of(std::string name, const Values& inputs, const Value& output) {
    ProductCase result{std::move(name), {.outputs = {{"y", output}}}, {{}}};
    for (const Value& x : inputs) {
      result.graph.inputs.push_back({"x" + std::to_string(result.graph.inputs.size()), x});
      result.trials[0].push_back(random(x->dtype, static_sizes(x->shape)));
    }
    return result;
  }

  DType a_;
  DType b_;
  uint32_t seed_ = 0;
};

}  // namespace

std::vector<ProductCase> dense_products(DType a, DType b) {
  Cases cases(a, b);
  return {cases.matrices({64, 128}, 64),
          cases.matrices({49, 192}, 45),
          cases.matrices({37, 64}, 250),
          cases.matrices({421, 64}, 16),
          cases.matrices({11, 256}, 33),
          cases.matrices({19, 157}, 83),
          cases.two_inputs({3, 21, 64}, {3, 64, 40}),
          cases.varying(64, 100, {1, 15, 16, 17, 33, 64, 100}),
          cases.convolution({2, 9, 7, 20}, 3, 1, 1, 48),
          cases.convolution({1, 23, 21, 3}, 7, 2, 1, 32),
          cases.convolution({1, 5, 5, 128}, 1, 1, 2, 96)};
}

bool are_right(const std::vector<Tensor>& outputs, const Graph& graph, const std::vector<Tensor>& inputs) {
  return std::ranges::equal(outputs, evaluate(graph, inputs), [](const Tensor& found, const Tensor& expected) {
    const auto is_near = [](double a, double b) { return std::abs(a - b) < 0.1; };
    return found.sizes() == expected.sizes() && std::ranges::equal(to_reals(found), to_reals(expected), is_near);
  });
}

}  // namespace ingot
