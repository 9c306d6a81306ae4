// TVM's time evaluator.
#pragma once

#include "tvm/serve/value.h"

namespace ingot::tvm {

// `settings` are the arguments of `runtime.RPCTimeEvaluator`, in any version's form. The result warms up, and gives
// the mean seconds a call of each repeat, as doubles.
FunctionPointer make_timer(const Device& device, FunctionPointer timed, const Arguments& settings);

}  // namespace ingot::tvm
