// The rewrites that `make` applies to every new node. Each gives null where it does not apply.
#pragma once

#include "graph/graph.h"

namespace ingot {

// Drops views that do nothing, merges views, and keeps Broadcast and Dequantize outermost.
Value fold_views(const Node& node);

// Does arithmetic on dimensions while compiling, so that computed shapes stay known.
Value fold_dims(const Node& node);

// What x repeats: x itself unless it is a Broadcast.
inline const Value& unbroadcast(const Value& x) { return x->as<op::Broadcast>() ? x->inputs[0] : x; }

// Whether x can take `shape` without expanding a broadcast.
bool reshapes_compactly(const Value& x, const Shape& shape);

}  // namespace ingot
