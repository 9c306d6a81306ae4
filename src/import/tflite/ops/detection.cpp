// Box decoding and non-maximum suppression.
#include <flatbuffers/flexbuffers.h>

#include <cmath>

#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/lower/suppress.h"
#include "import/tflite/subgraph.h"

namespace ingot::tfl {
namespace {

struct DetectionOptions {
  explicit DetectionOptions(const std::vector<uint8_t>& bytes) {
    if (bytes.empty() || !flexbuffers::VerifyBuffer(bytes.data(), bytes.size())) fail("the options are damaged");
    const flexbuffers::Map map = flexbuffers::GetRoot(bytes).AsMap();
    const auto count = [&](const char* key) { return positive(map[key].AsInt32(), key); };
    detections = count("max_detections");
    classes = count("num_classes");
    classes_per_box = count("max_classes_per_detection");
    if (!map["detections_per_class"].IsNull()) per_class = map["detections_per_class"].AsInt32();
    class_by_class = map["use_regular_nms"].AsBool();
    least_score = map["nms_score_threshold"].AsFloat();
    most_overlap = map["nms_iou_threshold"].AsFloat();
    for (const char* key : {"y_scale", "x_scale", "h_scale", "w_scale"}) scales.push_back(map[key].AsFloat());
  }

  int64_t detections;
  int64_t classes;
  int64_t classes_per_box;
  int64_t per_class = 100;
  bool class_by_class;
  float least_score;
  float most_overlap;
  std::vector<float> scales;
};

// Vectors with an element for each detection.
struct Detections {
  Value valid;
  Value box;
  Value label;
  Value score;
  Value count;
};

// From (y, x, height, width) relative to the anchors, to two corners.
Value decode_boxes(const Value& encodings, const Value& anchors, const DetectionOptions& options) {
  const Value offsets = slice(encodings, 1, 0, 4) / constant(Tensor::of(DType::F32, {4}, options.scales));
  const Value anchor_size = slice(anchors, 1, 2, 2);
  const Value centre = slice(offsets, 1, 0, 2) * anchor_size + slice(anchors, 1, 0, 2);
  const Value half = lower::exp(slice(offsets, 1, 2, 2)) * 0.5 * anchor_size;
  return concat({centre - half, centre + half}, 1);
}

Value count_true(const Value& mask) { return lower::sum(cast(mask, DType::I32), {0}); }

// Suppresses by each box's best score, and reports its best classes.
Detections by_best_class(const Value& boxes, const Value& scores, const DetectionOptions& options) {
  const Value best = squeeze(reduce(scores, Combine::Max, {1}), 1);
  const Value kept = lower::suppress_overlaps(boxes, best, less_equal(options.least_score, best), options.most_overlap,
                                              options.detections);
  const Value box = maximum(kept, 0);
  const Value rows = take(scores, box, 0);
  const int64_t reported = std::min(options.classes_per_box, options.classes);
  const Value labels = argsort(rows, reported, true);
  const auto spread = [&](const Value& x) {
    const Value grid = broadcast(x->rank() == 1 ? unsqueeze(x, 1) : x, labels->shape);
    return lower::flatten(pad(grid, 1, 0, options.classes_per_box - reported, scalar(x->dtype, 0)));
  };
  const Value valid = less_equal(0, kept);
  return {spread(valid), spread(box), spread(labels), spread(lower::take_along_axis(rows, labels, 1)),
          count_true(valid)};
}

// Suppresses within each class, then keeps the best of all.
Detections class_by_class(const Value& boxes, const Value& scores, const DetectionOptions& options) {
  const int64_t limit = std::min(positive(options.per_class, "detections_per_class"), options.detections);
  const Value rows = transpose(scores, {1, 0});
  const Value kept =
      lower::suppress_overlaps(boxes, rows, less_equal(options.least_score, rows), options.most_overlap, limit);
  const Value kept_scores =
      lower::flatten(select(less(kept, 0), -INFINITY, lower::take_along_axis(rows, maximum(kept, 0), 1)));
  const Value order = argsort(kept_scores, std::min(options.detections, limit * options.classes), true);
  const Value box = take(lower::flatten(kept), order, 0);
  const Value valid = less_equal(0, box);
  return {valid, maximum(box, 0), order / static_cast<double>(limit), take(kept_scores, order, 0), count_true(valid)};
}

Values detection_post_process(const Layer& layer) {
  const DetectionOptions options(layer.scope.state.file.read_custom_options(layer.op));
  const auto only_image = [&](int index) { return squeeze(with_rank(layer.encoded(index).real(), 3), 0); };
  const Value boxes = decode_boxes(only_image(0), with_rank(layer.encoded(2).real(), 2), options);
  // A background class comes first.
  const Value all_scores = only_image(1);
  const Value scores = slice(all_scores, 1, all_scores->dim(1) - options.classes, options.classes);
  const Detections found = (options.class_by_class ? class_by_class : by_best_class)(boxes, scores, options);
  const auto result = [&](const Value& x) {
    const Value masked = select(lower::along_axis(found.valid, 0, x->rank()), cast(x, DType::F32), 0);
    const Dim missing = options.detections * options.classes_per_box - x->dim(0);
    return unsqueeze(pad(masked, 0, 0, missing, scalar(DType::F32, 0)), 0);
  };
  return {result(take(boxes, found.box, 0)), result(found.label), result(found.score), cast(found.count, DType::F32)};
}

// Version 5 adds soft suppression, and gives the scores too.
Values non_max_suppression(const Layer& layer) {
  const auto number = [&](int index) { return reshape(layer.input(index), {}); };
  const Values kept = lower::suppress_softly(layer.input(0), with_rank(layer.input(1), 1), number(4), number(3),
                                             layer.has(5) ? number(5) : scalar(DType::F32, 0), layer.dims(2, 1)[0]);
  Values results{cast(maximum(kept[0], 0), DType::I32), reshape(count_true(less_equal(0, kept[0])), {})};
  if (layer.has(5)) results.insert(results.begin() + 1, kept[1]);
  return results;
}

}  // namespace

Lowerings detection_lowerings() {
  return {{"TFLite_Detection_PostProcess", detection_post_process},
          {"NON_MAX_SUPPRESSION_V4", non_max_suppression},
          {"NON_MAX_SUPPRESSION_V5", non_max_suppression}};
}

}  // namespace ingot::tfl
