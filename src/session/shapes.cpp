#include "session/shapes.h"

#include <algorithm>
#include <charconv>

#include "graph/validate.h"

namespace ingot {

Ranges parse_shape(std::string_view text) {
  if (text == "scalar") return {};
  std::string_view rest = text;
  const auto take = [&](std::string_view token) {
    const bool found = rest.starts_with(token);
    if (found) rest.remove_prefix(token.size());
    return found;
  };
  const auto refuse = [&] { fail("'{}' is not a shape; write it like 1x3x224x224, or 1x1..512 for a range", text); };
  const auto take_size = [&] {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), size);
    if (error != std::errc() || size < 0 || size > kMaxElements) refuse();
    rest.remove_prefix(end - rest.data());
    return size;
  };

  Ranges ranges;
  do {
    const int64_t low = take_size();
    const int64_t high = take("..") ? take_size() : low;
    if (high < low) refuse();
    ranges.push_back({low, high});
  } while (take("x") || take(","));
  if (!rest.empty()) refuse();
  return ranges;
}

std::string describe(const Ranges& ranges) {
  std::string text;
  for (const SizeRange& range : ranges) {
    if (!text.empty()) text += 'x';
    text += is_free(range)            ? "?"
            : range.low == range.high ? fmt::format("{}", range.low)
                                      : fmt::format("{}..{}", range.low, range.high);
  }
  return ranges.empty() ? "scalar" : text;
}

Ranges ranges_of(const Ints& lows, const Ints& highs) {
  Ranges ranges;
  ranges.reserve(lows.size());
  for (size_t axis = 0; axis < lows.size(); ++axis) ranges.push_back({lows[axis], highs[axis]});
  return ranges;
}

bool is_free(const SizeRange& range) { return range.high == kAnySize.high; }

bool contains(const Ranges& ranges, const Ints& sizes) {
  return std::ranges::equal(
      ranges, sizes, [](const SizeRange& range, int64_t size) { return range.low <= size && size <= range.high; });
}

}  // namespace ingot
