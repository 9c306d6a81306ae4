// What a user may ask of the back end.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ingot {

enum class Precision : uint8_t {
  Float32,
  Bfloat16,  // Products may round their operands to bfloat16, where the target is quicker so. Sums stay float32.
};

// Of "float32" or "bf16"; anything else is an Error.
Precision parse_precision(std::string_view name);

// Measured choices that overrule the cost models.
struct Tuning {
  std::map<std::string, int> ranks;  // By Kernel::choice: the plan to take, counted from the one expected to be best.
  int strip_percent = 100;           // Of the target's fast memory, for chains of strips to plan with; 0 for no chains.
};

struct GenerateOptions {
  std::optional<int64_t> ram_bytes;
  Precision precision = Precision::Float32;
  Tuning tuning;
};

}  // namespace ingot
