// The linear models and support vector machines of ai.onnx.ml.
#include <algorithm>
#include <numeric>

#include "graph/validate.h"
#include "import/lower/iterate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/linear.h"
#include "import/onnx/ops/ml_scores.h"

namespace ingot::onnx {
namespace {

using namespace lower;

Value read_floats(const Call& call, std::string_view name, int64_t expected_count) {
  const std::vector<double> values = call.reals(name);
  if (std::ssize(values) != expected_count) {
    fail("the attribute '{}' must have {} values, but has {}", name, expected_count, values.size());
  }
  return make_vector(DType::F32, values);
}

bool has_floats(const Call& call, std::string_view name) { return call.has(name) && !call.reals(name).empty(); }

// [samples, row_count]
Value multiply_by_coefficients(const Call& call, int64_t row_count) {
  return matmul(get_feature_matrix(call, DType::F32),
                transposed_if(true, read_matrix(call, "coefficients", row_count, DType::F32)));
}

Value compute_linear_scores(const Call& call, int64_t score_count) {
  const Value scores = multiply_by_coefficients(call, score_count);
  return has_floats(call, "intercepts") ? scores + read_floats(call, "intercepts", score_count) : scores;
}

Value lower_linear_regressor(const Call& call) {
  return apply_post_transform(compute_linear_scores(call, call.integer("targets", 1)), read_post_transform(call));
}

Values lower_linear_classifier(const Call& call) {
  const Ints labels = read_class_labels(call, "classlabels_ints");
  const int64_t feature_count = get_feature_matrix(call, DType::F32)->dim(1).value();
  const int64_t score_count = std::ssize(call.reals("coefficients")) / std::max<int64_t>(feature_count, 1);
  const Value scores = compute_linear_scores(call, score_count);
  const PostTransform transform = read_post_transform(call);
  if (score_count > 1) return {select_top_label(scores, labels), apply_post_transform(scores, transform)};
  if (labels.size() > 2) fail("there are {} class labels for 1 score", labels.size());
  if (labels.size() == 1)
    return {select_binary_label(less(0, scores), {0, 1}), apply_post_transform(scores, transform)};
  return {select_binary_label(less(0, scores), labels), expand_binary_score(scores, true, transform)};
}

// [samples, vector_count]
Value compute_kernel_matrix(const Call& call, int64_t vector_count) {
  enum class KernelType : uint8_t { Linear, Polynomial, Rbf, Sigmoid };
  using enum KernelType;
  const auto type = call.choice<KernelType>(
      "kernel_type", {{"LINEAR", Linear}, {"POLY", Polynomial}, {"RBF", Rbf}, {"SIGMOID", Sigmoid}});
  const Value x = get_feature_matrix(call, DType::F32);
  const Value vectors = read_matrix(call, "support_vectors", vector_count, DType::F32);
  const Value products = matmul(x, transposed_if(true, vectors));
  if (type == Linear) return products;
  const Value parameters = read_floats(call, "kernel_params", 3);
  const Value gamma = pick(parameters, 0, 0);
  if (type == Rbf) {
    const Value differences = unsqueeze(x, 1) - vectors;
    return exp(squeeze(sum(differences * differences, {2}), 2) * negate(gamma));
  }
  const Value shifted = products * gamma + pick(parameters, 0, 1);
  return type == Sigmoid ? tanh(shifted) : power(shifted, pick(parameters, 0, 2));
}

Value lower_svm_regressor(const Call& call) {
  const int64_t vector_count = call.integer("n_supports", 0);
  const Value products = vector_count == 0 ? multiply_by_coefficients(call, 1)
                                           : matmul(compute_kernel_matrix(call, vector_count),
                                                    unsqueeze(read_floats(call, "coefficients", vector_count), 1));
  const Value scores = products + read_floats(call, "rho", 1);
  if (call.flag("one_class")) return select(less(0, scores), scalar(DType::F32, 1), -1);
  return apply_post_transform(scores, read_post_transform(call));
}

// [samples, pairs]: the decision value of each pair of classes i < j, in row-major order. Positive favours i.
Value compute_pair_scores(const Call& call, const Ints& vector_counts) {
  const int64_t class_count = std::ssize(vector_counts);
  Ints offsets(class_count + 1);
  std::partial_sum(vector_counts.begin(), vector_counts.end(), offsets.begin() + 1);
  const Value kernels = compute_kernel_matrix(call, offsets.back());
  const Value coefficients =
      reshape(read_floats(call, "coefficients", (class_count - 1) * offsets.back()), {class_count - 1, offsets.back()});
  // Column i * (classes - 1) + k sums class i's vectors against the k-th other class.
  Values class_sums;
  Ints first_columns;
  Ints second_columns;
  for (int64_t first = 0; first < class_count; ++first) {
    const auto select_vectors = [&](const Value& x) { return slice(x, 1, offsets[first], vector_counts[first]); };
    class_sums.push_back(matmul(select_vectors(kernels), transposed_if(true, select_vectors(coefficients))));
    for (int64_t second = first + 1; second < class_count; ++second) {
      first_columns.push_back(first * (class_count - 1) + second - 1);
      second_columns.push_back(second * (class_count - 1) + first);
    }
  }
  const Value sums = concat(class_sums, 1);
  return take(sums, make_vector(DType::I32, first_columns), 1) +
         take(sums, make_vector(DType::I32, second_columns), 1) + read_floats(call, "rho", std::ssize(first_columns));
}

// [samples, classes, classes] from [samples, pairs]: `upper` at (i, j), `lower` at (j, i), and 0 on the diagonal.
Value expand_pairs(const Value& upper, const Value& lower, int64_t class_count) {
  const int64_t pair_count = upper->dim(1).value();
  Ints columns(class_count * class_count, 2 * pair_count);
  for (int64_t first = 0, pair = 0; first < class_count; ++first) {
    for (int64_t second = first + 1; second < class_count; ++second, ++pair) {
      columns[first * class_count + second] = pair;
      columns[second * class_count + first] = pair_count + pair;
    }
  }
  const Value table = with_size(concat({upper, lower}, 1), 1, 2 * pair_count + 1);
  return take(table, reshape(make_vector(DType::I32, columns), {class_count, class_count}), 1);
}

// Class probabilities [samples, classes] from pairwise ones [samples, classes, classes], by the second method of Wu,
// Lin and Weng (2004), with LIBSVM's stopping rule.
Value couple_probabilities(const Value& pairwise) {
  constexpr int64_t kMaxIterations = 100;
  const Dim class_count = pairwise->dim(1);
  const double uniform_probability = 1 / static_cast<double>(class_count.value());
  const Value transposed = transposed_if(true, pairwise);
  const Value diagonal = sum(transposed * transposed, {2});
  const Value rows = iota({class_count, 1}, 0);
  const Value quadratic_form = select(equal(rows, iota({class_count}, 0)), diagonal, negate(transposed * pairwise));
  const auto compute_residuals = [&](const Value& probabilities) {
    const Value gradient = sum(quadratic_form * transposed_if(true, probabilities), {2});
    return sum(probabilities * gradient, {1}) - gradient;
  };
  const Values initial{scalar(DType::Bool, 1), full(DType::F32, diagonal->shape, uniform_probability)};
  const Values results = loop(kMaxIterations, initial, [&](const Value&, const Values& state) -> Values {
    const Value is_active =
        less_equal(0.005 * uniform_probability, reduce(abs(compute_residuals(state[1])), Combine::Max, {1}));
    const Values swept = iterate(class_count, {state[1]}, [&](const Value& row, const Values& current) -> Values {
      const Value update = select(equal(rows, row), compute_residuals(current[0]) / diagonal, 0);
      return {(current[0] + update) / (sum(update, {1}) + 1)};
    });
    const Value active_count = reshape(sum(cast(is_active, DType::I32), {0}), {});
    return {less(0, active_count), select(is_active, swept[0], state[1])};
  });
  return squeeze(results[1], 2);
}

Values lower_svm_classifier(const Call& call) {
  const Ints labels = read_class_labels(call, "classlabels_ints");
  const int64_t class_count = std::ssize(labels);
  const PostTransform transform = read_post_transform(call);
  const Ints vector_counts = call.ints("vectors_per_class", {});
  if (std::ranges::all_of(vector_counts, [](int64_t count) { return count == 0; })) {
    const Value scores = multiply_by_coefficients(call, class_count) + call.reals("rho").at(0);
    return {select_top_label(scores, labels), apply_post_transform(scores, transform)};
  }
  const auto is_invalid = [](int64_t count) { return count < 0 || count > kMaxElements; };
  if (class_count < 2 || vector_counts.size() != labels.size() || std::ranges::any_of(vector_counts, is_invalid)) {
    fail("vectors_per_class must give a count for each of the {} classes, of which there must be at least 2",
         class_count);
  }
  const int64_t pair_count = class_count * (class_count - 1) / 2;
  read_floats(call, "rho", pair_count);  // Bounds the class count by the file's size before any table is built.
  const Value scores = compute_pair_scores(call, vector_counts);
  const Value wins = cast(less(0, scores), DType::I32);
  const Value label = select_top_label(squeeze(sum(expand_pairs(wins, 1 - wins, class_count), {2}), 2), labels);
  if (has_floats(call, "prob_a")) {
    constexpr double kMinProbability = 1e-7;
    const Value logits = scores * read_floats(call, "prob_a", pair_count) + read_floats(call, "prob_b", pair_count);
    const Value pairwise = clamp(sigmoid(negate(logits)), kMinProbability, 1 - kMinProbability);
    return {label,
            apply_post_transform(couple_probabilities(expand_pairs(pairwise, 1 - pairwise, class_count)), transform)};
  }
  return {label,
          class_count == 2 ? expand_binary_score(scores, false, transform) : apply_post_transform(scores, transform)};
}

}  // namespace

Operators get_ml_linear_operators() {
  return {
      {"ai.onnx.ml.LinearClassifier", lower_linear_classifier, "No string labels"},
      {"ai.onnx.ml.LinearRegressor", lower_linear_regressor},
      {"ai.onnx.ml.SVMClassifier", lower_svm_classifier, "No string labels"},
      {"ai.onnx.ml.SVMRegressor", lower_svm_regressor},
  };
}

}  // namespace ingot::onnx
