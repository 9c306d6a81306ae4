// Shapes as users write them: 1x3x224x224, 1x1..512, or "scalar".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "import/import.h"

namespace ingot {

using Ranges = std::vector<SizeRange>;

// An axis that the model leaves free.
constexpr SizeRange kAnySize = {0, INT64_MAX};

Ranges parse_shape(std::string_view text);
// A free axis is "?".
std::string describe(const Ranges& ranges);
Ranges ranges_of(const Ints& lows, const Ints& highs);

bool is_free(const SizeRange& range);
bool contains(const Ranges& ranges, const Ints& sizes);

}  // namespace ingot
