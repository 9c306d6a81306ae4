#include "import/onnx/ops/ml_scores.h"

#include <numbers>

#include "import/lower/math.h"
#include "import/lower/movement.h"

namespace ingot::onnx {
namespace {

using namespace lower;

// By Winitzki's approximation of the inverse error function, which ONNX's reference implementation also uses.
Value compute_probit(const Value& probabilities) {
  constexpr double kShapeParameter = 0.147;
  const Value centered = probabilities * 2 - 1;
  const Value logarithm = log((1 - centered) * (1 + centered));
  const Value term = logarithm * 0.5 + 2 / (std::numbers::pi * kShapeParameter);
  return sign(centered) * sqrt(relu(sqrt(term * term - logarithm / kShapeParameter) - term)) * std::numbers::sqrt2;
}

// A softmax in which scores of zero stay zero.
Value compute_softmax_zero(const Value& scores) {
  constexpr double kZeroThreshold = 1e-7;
  const Value exponentials =
      select(less_equal(abs(scores), kZeroThreshold), 0, exp(scores - reduce(scores, Combine::Max, {1})));
  return exponentials / sum(exponentials, {1});
}

}  // namespace

Value get_feature_matrix(const Call& call, DType dtype) {
  const Value features = cast(call[0], dtype);
  if (features->rank() != 1 && features->rank() != 2) {
    fail("input 0 must have 1 or 2 axes, but has shape {}", describe(features->shape));
  }
  return features->rank() == 1 ? unsqueeze(features, 0) : features;
}

Value read_matrix(const Call& call, std::string_view name, int64_t row_count, DType dtype) {
  const std::vector<double> values = call.reals(name);
  if (row_count < 1 || std::ssize(values) % row_count != 0) {
    fail("the attribute '{}' has {} values, which do not form {} rows", name, values.size(), row_count);
  }
  return reshape(make_vector(dtype, values), {row_count, std::ssize(values) / row_count});
}

Ints read_class_labels(const Call& call, std::string_view integer_attribute) {
  if (call.has("classlabels_strings") && !call.texts("classlabels_strings").empty()) {
    fail(
        "classlabels_strings is not supported; fit the model on integer labels, as scikit-learn's LabelEncoder gives, "
        "and export it again");
  }
  const Ints labels = call.ints(integer_attribute);
  if (labels.empty()) fail("the attribute '{}' is empty", integer_attribute);
  return labels;
}

Value select_top_label(const Value& scores, const Ints& labels) {
  if (scores->dim(1) != std::ssize(labels)) {
    fail("there are {} class labels for {} scores", labels.size(), describe({scores->dim(1)}));
  }
  return take(make_vector(DType::I64, labels), squeeze(arg_extreme(scores, Combine::Max, 1), 1), 0);
}

Value select_binary_label(const Value& is_positive, const Ints& labels) {
  return select(squeeze(is_positive, 1), dim_value(labels.at(1)), dim_value(labels.at(0)));
}

PostTransform read_post_transform(const Call& call) {
  using enum PostTransform;
  return call.choice<PostTransform>("post_transform", {{"NONE", None},
                                                       {"SOFTMAX", Softmax},
                                                       {"LOGISTIC", Logistic},
                                                       {"SOFTMAX_ZERO", SoftmaxZero},
                                                       {"PROBIT", Probit}});
}

Value apply_post_transform(const Value& scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::Softmax:
      return softmax(scores, {1});
    case PostTransform::Logistic:
      return sigmoid(scores);
    case PostTransform::SoftmaxZero:
      return compute_softmax_zero(scores);
    case PostTransform::Probit:
      return compute_probit(scores);
    case PostTransform::None:
      break;
  }
  return scores;
}

Value expand_binary_score(const Value& score, bool is_probability, PostTransform transform) {
  if (transform != PostTransform::None && transform != PostTransform::Logistic) {
    fail("post_transform must be NONE or LOGISTIC where two classes share one score");
  }
  const Value other = is_probability && transform == PostTransform::None ? 1 - score : negate(score);
  return apply_post_transform(concat({other, score}, 1), transform);
}

}  // namespace ingot::onnx
