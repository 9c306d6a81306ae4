#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "codegen/compile.h"
#include "graph/build.h"
#include "graph/evaluate.h"
#include "tests/codegen/random/guarded_run.h"
#include "tests/random_tensor.h"

namespace ingot::testing {

// y(x), compiled for this machine.
class Compiled {
 public:
  Compiled(const Value& x, const Value& y, const Target& target = find_target("native"),
           const GenerateOptions& options = {})
      : Compiled({.inputs = {{"x", x}}, .outputs = {{"y", y}}}, target, options) {}
  explicit Compiled(Graph graph, const Target& target = find_target("native"), const GenerateOptions& options = {})
      : graph_(std::move(graph)), program_(generate(graph_, target, options)), binary_(assemble(program_, target)) {}

  const Program& program() const { return program_; }

  std::string kernels() const {
    std::string all;
    for (const ProgramStep& step : program_.steps) all += step.kernel + "; ";
    return all;
  }

  std::vector<double> run(const Tensor& x) const {
    const Tensor alone = run_guarded(program_, binary_, {&x, 1}, 1, Guard::After)[0];
    // As in the runtime, code that cannot share its work gets one worker.
    const Tensor shared = run_guarded(program_, binary_, {&x, 1}, program_.threaded ? 3 : 1, Guard::Before)[0];
    EXPECT_TRUE(std::ranges::equal(alone.bytes(), shared.bytes())) << "three workers give other bytes than one";
    return alone.to_vector<double>();
  }

  std::vector<double> reference(const Tensor& x) const {
    return evaluate(graph_, {&x, 1}, {.float64 = true})[0].to_vector<double>();
  }

  // The largest error as a share of the largest magnitude, in any run of `span` results. NaN and infinity must agree.
  double error(const Tensor& x, size_t span = SIZE_MAX) const {
    const std::vector<double> found = run(x);
    const std::vector<double> expected = reference(x);
    span = std::min(span, found.size());
    double worst = 0;
    for (size_t first = 0; first < found.size(); first += span) {
      double gap = 0;
      double size = 0;
      for (size_t i = first; i < first + span; ++i) {
        if (std::isnan(expected[i]) ? std::isnan(found[i]) : std::isinf(expected[i]) && found[i] == expected[i])
          continue;
        if (!std::isfinite(found[i] - expected[i])) return HUGE_VAL;
        gap = std::max(gap, std::abs(found[i] - expected[i]));
        size = std::max(size, std::abs(expected[i]));
      }
      if (gap > 0) worst = std::max(worst, gap / size);
    }
    return worst;
  }

 private:
  Graph graph_;
  Program program_;
  Blob binary_;
};

constexpr Window kPadded3x3{.size = {3, 3}, .pad_before = {1, 1}, .pad_after = {1, 1}};

inline Value random_weights(const Ints& sizes) { return constant(random_tensor(DType::F32, sizes)); }

}  // namespace ingot::testing
