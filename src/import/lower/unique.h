#pragma once

#include "graph/build.h"

namespace ingot::lower {

// I64 vectors.
struct DistinctRows {
  Value firsts;  // Where each distinct row first occurs. The length is a new run-time extent.
  Value places;  // For each row, its place in `firsts`.
  Value counts;  // How often each distinct row occurs.
};

// Of a matrix: in lexicographic order if `sorted`, else in the order of occurrence.
DistinctRows distinct_rows(Graph& graph, const Value& rows, bool sorted);

}  // namespace ingot::lower
