#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ingot {

using PageRuns = std::vector<std::span<const std::byte>>;

// Where long runs of pages in `fresh` equal runs in `earlier`, maps the earlier pages in their place, so that both
// take memory once. No byte changes, and either may be unmapped first. Only pages of mapped files are shared.
// Gives the runs that stay fresh's own, which alone may serve as `earlier`.
PageRuns share_pages(std::span<const std::byte> fresh, const PageRuns& earlier);

}  // namespace ingot
