#pragma once

#include "graph/build.h"

namespace ingot {

// Whether `dim` is an expression of an extent that one of the DefineExtent nodes `definitions` sets.
bool depends_on_definitions(const Dim& dim, const Values& definitions);

// Like `loop`, for a body that may define extents in `graph`. They become the body's own, set anew in each trip, so no
// result may have them in its shape.
Values loop_with_extents(Graph& graph, const Dim& trips, const Values& carried, const LoopBody& body);

}  // namespace ingot
