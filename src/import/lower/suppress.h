// Greedy non-maximum suppression.
#pragma once

#include "graph/build.h"

namespace ingot::lower {

// `boxes` is [..., boxes, 4], two opposite corners each, and broadcasts against `scores`, [..., boxes].
// Each row of scores is suppressed alone: its best remaining `eligible` box is kept, the first on a tie, and those
// whose intersection over union with it is above the threshold are dropped.
// Gives I64 [..., limit]: the kept boxes, best first, then -1.
Value suppress_overlaps(const Value& boxes, const Value& scores, const Value& eligible, const Operand& iou_threshold,
                        const Dim& limit);

// The same, where each kept box also multiplies the other scores by exp(-iou^2 / (2 sigma)), and boxes stay while they
// are above `least_score`. Gives the kept boxes, and their scores when they were kept.
Values suppress_softly(const Value& boxes, const Value& scores, const Value& least_score, const Value& iou_threshold,
                       const Value& sigma, const Dim& limit);

}  // namespace ingot::lower
