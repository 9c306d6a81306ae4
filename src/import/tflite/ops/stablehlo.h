// What the lowerings of the StableHLO operators share.
#pragma once

#include "import/tflite/layer.h"

namespace ingot::tfl {

// Returns the attribute `values`. It must have `count` elements, or none if there is a `default_value`.
Ints read_attribute(const flatbuffers::Vector<int64_t>* values, const char* name, int count,
                    std::optional<int64_t> default_value = std::nullopt);
// Returns the attribute `axes`, whose elements must be distinct and in [0, rank).
std::vector<int> read_axes(const flatbuffers::Vector<int64_t>* axes, const char* name, int rank);
// Returns the axes in [0, rank) that are not in `excluded_axes`, ascending.
std::vector<int> list_other_axes(int rank, const std::vector<int>& excluded_axes);

// Inserts `dilation` - 1 copies of the scalar `fill` between neighbouring elements along `axis`.
Value dilate_axis(const Value& x, int axis, int64_t dilation, const Value& fill);

// Returns the function that `subgraph` applies to its two scalar inputs, whose type is `dtype`.
Combine identify_combiner(const Layer& layer, int subgraph, DType dtype);

// Bool becomes U8, on which Min and Max are the logical AND and OR.
inline Value widen_bool(const Value& x) { return x->dtype == DType::Bool ? cast(x, DType::U8) : x; }

}  // namespace ingot::tfl
