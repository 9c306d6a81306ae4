#include "import/lower/suppress.h"

#include <cmath>

#include "import/lower/math.h"
#include "import/lower/movement.h"

namespace ingot::lower {
namespace {

Value any(const Value& mask, std::vector<int> axes) { return reduce(mask, Combine::Max, std::move(axes)); }
Value any_at_all(const Value& mask) { return reshape(any(mask, axis_range(0, mask->rank())), {}); }

// The best remaining box of each row.
struct Choice {
  Value score;
  Value number;   // Counted from 1, and 0 if none remains, as for the trips that a loop does not make.
  Value overlap;  // Its intersection over union with each box.
  Value others;   // The boxes that remain beside it.
};

class Boxes {
 public:
  explicit Boxes(const Value& corners) {
    for (int axis = 0; axis < 2; ++axis) {
      low_.push_back(minimum(pick(corners, -1, axis), pick(corners, -1, axis + 2)));
      high_.push_back(maximum(pick(corners, -1, axis), pick(corners, -1, axis + 2)));
    }
    area_ = (high_[0] - low_[0]) * (high_[1] - low_[1]);
  }

  Choice best(const Value& scores, const Value& alive) const {
    const Value top = reduce(select(alive, scores, -INFINITY), Combine::Max, {-1});
    const Value best = arg_extreme(both(alive, equal(scores, top)), Combine::Max, -1);
    const auto of_best = [&](const Value& x) { return take_along_axis(broadcast(x, scores->shape), best, -1); };
    const auto shared = [&](int axis) {
      return relu(minimum(high_[axis], of_best(high_[axis])) - maximum(low_[axis], of_best(low_[axis])));
    };
    const Value intersection = shared(0) * shared(1);
    return {squeeze(top, -1), squeeze(select(any(alive, {-1}), best + 1, 0), -1),
            intersection / (area_ + of_best(area_) - intersection),
            both(alive, invert(equal(positions_along(scores->shape, -1), best)))};
  }

 private:
  Values low_;
  Values high_;
  Value area_;
};

Value none_kept(const Value& scores, const Dim& limit) {
  return full(DType::I64, joined({part(scores->shape, 0, scores->rank() - 1), {limit}}), -1);
}

}  // namespace

Value suppress_overlaps(const Value& boxes, const Value& scores, const Value& eligible, const Operand& iou_threshold,
                        const Dim& limit) {
  if (count_of(scores->shape) == 0 || limit == 0) return none_kept(scores, limit);
  const Boxes all(boxes);
  const Value candidates = both(eligible, invert(is_nan(scores)));
  const Values results =
      loop(limit, {any_at_all(candidates), candidates}, [&](const Value&, const Values& carried) -> Values {
        const Choice choice = all.best(scores, carried[1]);
        const Value left = both(choice.others, invert(less(iou_threshold, choice.overlap)));
        return {any_at_all(left), left, choice.number};
      });
  return move_axis(results[2], 0, -1) - 1;
}

Values suppress_softly(const Value& boxes, const Value& scores, const Value& least_score, const Value& iou_threshold,
                       const Value& sigma, const Dim& limit) {
  if (count_of(scores->shape) == 0 || limit == 0) {
    return {none_kept(scores, limit), cast(none_kept(scores, limit) + 1, scores->dtype)};
  }
  const Boxes all(boxes);
  const Value rate = select(less(0, sigma), -0.5 / sigma, 0);
  const Value candidates = less(least_score, scores);
  const Values start{any_at_all(candidates), candidates, scores};
  const Values results = loop(limit, start, [&](const Value&, const Values& carried) -> Values {
    const Choice choice = all.best(carried[2], carried[1]);
    const Value overlap = select(is_nan(choice.overlap), 0, choice.overlap);
    const Value lowered = carried[2] * exp(rate * overlap * overlap);
    const Value left = both(choice.others, both(less(overlap, iou_threshold), less(least_score, lowered)));
    return {any_at_all(left), left, lowered, choice.number, select(equal(choice.number, 0), 0, choice.score)};
  });
  return {move_axis(results[3], 0, -1) - 1, move_axis(results[4], 0, -1)};
}

}  // namespace ingot::lower
