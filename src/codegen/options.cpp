#include "codegen/options.h"

#include "graph/error.h"

namespace ingot {

Precision parse_precision(std::string_view name) {
  if (name != "float32" && name != "bf16") fail("the precision must be float32 or bf16, not '{}'", name);
  return name == "bf16" ? Precision::Bfloat16 : Precision::Float32;
}

}  // namespace ingot
