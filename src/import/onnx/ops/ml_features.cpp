// The preprocessing operators of ai.onnx.ml.
#include <cmath>

#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/ml_scores.h"

namespace ingot::onnx {
namespace {

using namespace lower;

void reject_string_attributes(const Call& call, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (call.has(name))
      fail("{} is not supported; encode strings as integers before the model, and export it again", name);
  }
}

// Checks that `values` has one element, or one for each feature of input 0.
Value align_with_features(const Call& call, const Value& values, std::string_view name) {
  if (values->dim(0) == 1) return reshape(values, {});
  const int axis = call[0]->rank() == 1 ? 0 : 1;
  if (values->dim(0) != call[0]->dim(axis)) {
    fail("the attribute '{}' has {} values for an input of shape {}", name, describe(values->shape),
         describe(call[0]->shape));
  }
  return along_axis(values, axis, call[0]->rank());
}

Value lower_scaler(const Call& call) {
  const DType dtype = call[0]->dtype == DType::F64 ? DType::F64 : DType::F32;
  const auto read_parameter = [&](std::string_view name, double default_value) {
    return call.has(name) ? align_with_features(call, make_vector(dtype, call.reals(name)), name)
                          : scalar(dtype, default_value);
  };
  return cast((cast(call[0], dtype) - read_parameter("offset", 0)) * read_parameter("scale", 1), DType::F32);
}

Value lower_normalizer(const Call& call) {
  enum class Norm : uint8_t { Max, L1, L2 };
  const Norm norm = call.choice<Norm>("norm", {{"MAX", Norm::Max}, {"L1", Norm::L1}, {"L2", Norm::L2}});
  const Value x = get_feature_matrix(call, DType::F32);
  if (norm != Norm::Max) {
    return reshape(lower_as("LpNormalization", call.with({x}).with("p", int64_t{norm == Norm::L1 ? 1 : 2})),
                   call[0]->shape);
  }
  const Value divisor = reduce(x, Combine::Max, {1});
  return reshape(x / select(equal(divisor, 0), 1, divisor), call[0]->shape);
}

Value lower_binarizer(const Call& call) {
  const Value x = is_float(call[0]->dtype) ? call[0] : cast(call[0], DType::F64);
  return cast(less(call.real("threshold", 0), x), call[0]->dtype);
}

// NaN matches NaN.
Value match_values(const Value& x, const Value& keys) {
  return is_float(x->dtype) ? either(equal(x, keys), both(is_nan(x), is_nan(keys))) : equal(x, keys);
}

Value lower_imputer(const Call& call) {
  const Value x = call[0];
  const bool has_floats = is_float(x->dtype);
  const std::string_view name = has_floats ? "imputed_value_floats" : "imputed_value_int64s";
  const Value imputed = has_floats ? make_vector(x->dtype, call.reals(name)) : make_vector(x->dtype, call.ints(name));
  const Value is_missing = has_floats ? match_values(x, scalar(x->dtype, call.real("replaced_value_float", 0)))
                                      : equal(cast(x, DType::I64), dim_value(call.integer("replaced_value_int64", 0)));
  return select(is_missing, align_with_features(call, imputed, name), x);
}

Value lower_array_feature_extractor(const Call& call) {
  return take(call[0]->rank() == 1 ? unsqueeze(call[0], 0) : call[0], flatten(call[1]), -1);
}

Value lower_feature_vectorizer(const Call& call) {
  const Ints widths = call.ints("inputdimensions");
  if (widths.size() != call.items().size()) {
    fail("inputdimensions has {} values for {} inputs", widths.size(), call.items().size());
  }
  Values columns;
  for (size_t index = 0; index < widths.size(); ++index) {
    const Value x = cast(call[index], DType::F32);
    columns.push_back(with_size(x->rank() == 1 ? unsqueeze(x, 0) : merge_axes(x, 1, x->rank()), 1, widths[index]));
  }
  return concat(columns, 1);
}

// LabelEncoder's keys or values, from the attribute of whichever type the node has.
Value read_encoder_list(const Call& call, const std::string& prefix) {
  if (call.has(prefix + "_tensor")) return flatten(constant(call.tensor(prefix + "_tensor")));
  if (call.has(prefix + "_floats")) return make_vector(DType::F32, call.reals(prefix + "_floats"));
  return make_vector(DType::I64, call.ints(prefix + "_int64s"));
}

Item lower_label_encoder(const Call& call) {
  reject_string_attributes(call, {"classes_strings", "keys_strings", "values_strings"});
  const Value keys = read_encoder_list(call, "keys");
  const Value values = read_encoder_list(call, "values");
  if (keys->shape != values->shape)
    fail("it has {} keys but {} values", describe(keys->shape), describe(values->shape));
  Value default_value = is_float(values->dtype) ? scalar(values->dtype, call.real("default_float", -0.0))
                                                : dim_value(call.integer("default_int64", -1));
  if (call.has("default_tensor")) default_value = constant(call.tensor("default_tensor"));
  // Index 0 selects the default. The last of equal keys takes precedence.
  const Value candidates =
      select(match_values(unsqueeze(call[0], -1), keys), cast(iota(keys->shape, 0) + 1, DType::I32), 0);
  const Value indices = squeeze(reduce(candidates, Combine::Max, {-1}), -1);
  return Item::of(take(concat({reshape(cast(default_value, values->dtype), {1}), values}, 0), indices, 0));
}

Value lower_one_hot_encoder(const Call& call) {
  reject_string_attributes(call, {"cats_strings"});
  const Value is_category =
      equal(unsqueeze(cast(call[0], DType::I64), -1), make_vector(DType::I64, call.ints("cats_int64s")));
  const Value encoded = cast(is_category, DType::F32);
  if (call.flag("zeros", true)) return encoded;
  // An unknown category must fail the run: it gives index 1 into a table of one element.
  const Value is_unknown = equal(reduce(encoded, Combine::Max, {-1}), 0);
  return encoded * take(make_vector(DType::F32, Ints{1}), cast(is_unknown, DType::I32), 0);
}

// With labels 0, 1, 2, ..., indexing the tensor gives what indexing the sequence of maps would.
Value lower_zip_map(const Call& call) {
  const Ints labels = call.ints("classlabels_int64s", {});
  const Value scores = get_feature_matrix(call, DType::F32);
  bool labels_are_indices = scores->dim(1) == std::ssize(labels);
  for (int64_t index = 0; index < std::ssize(labels); ++index) labels_are_indices &= labels[index] == index;
  if (!labels_are_indices) {
    fail(
        "maps are not supported, and the class labels are not 0, 1, 2, ...; export without ZipMap, as with "
        "skl2onnx's options={{'zipmap': False}}");
  }
  return scores;
}

}  // namespace

Operators get_ml_feature_operators() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", lower_array_feature_extractor},
      {"ai.onnx.ml.Binarizer", lower_binarizer},
      {"ai.onnx.ml.FeatureVectorizer", lower_feature_vectorizer},
      {"ai.onnx.ml.Imputer", lower_imputer},
      {"ai.onnx.ml.LabelEncoder", lower_label_encoder, "No strings"},
      {"ai.onnx.ml.Normalizer", lower_normalizer},
      {"ai.onnx.ml.OneHotEncoder", lower_one_hot_encoder, "No strings"},
      {"ai.onnx.ml.Scaler", lower_scaler},
      {"ai.onnx.ml.ZipMap", lower_zip_map, "The labels must be 0, 1, 2, ... Gives a samples x classes tensor"},
  };
}

}  // namespace ingot::onnx
