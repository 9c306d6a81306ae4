// What the models of ai.onnx.ml share: feature matrices, class labels and score transforms.
#pragma once

#include "import/onnx/call.h"

namespace ingot::onnx {

// A vector of `values`, converted to `dtype`.
template <class T>
Value make_vector(DType dtype, const std::vector<T>& values) {
  return constant(Tensor::of(dtype, {std::ssize(values)}, values));
}

// Input 0 as [samples, features] of type `dtype`. A vector is one sample.
Value get_feature_matrix(const Call& call, DType dtype);

// An attribute that lists floats, as a matrix of `row_count` rows.
Value read_matrix(const Call& call, std::string_view name, int64_t row_count, DType dtype);

// Rejects string labels, and says how to export without them.
Ints read_class_labels(const Call& call, std::string_view integer_attribute);

// [samples]: the label of the first highest of scores [samples, classes].
Value select_top_label(const Value& scores, const Ints& labels);
// [samples]: the second of two labels where `is_positive` [samples, 1] holds, else the first.
Value select_binary_label(const Value& is_positive, const Ints& labels);

// In the order of TreeEnsemble's numbering.
enum class PostTransform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

PostTransform read_post_transform(const Call& call);
// On scores [samples, classes].
Value apply_post_transform(const Value& scores, PostTransform transform);
// [samples, 2] from the positive class's score [samples, 1]. The other is 1 - score for a probability, else -score.
Value expand_binary_score(const Value& score, bool is_probability, PostTransform transform);

}  // namespace ingot::onnx
