// Hand-written networks, so that tests of devices do not depend on the compiler's passes and kernels.
// They are plain 32-bit integer code, which every target runs.
#pragma once

#include <gmock/gmock.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "device/executable.h"
#include "graph/error.h"

namespace ingot::test {

using Numbers = std::vector<int32_t>;

// "y" is "x" reversed, times `factor`, plus 1. Both have `size` elements. Three steps, shared by all workers.
std::shared_ptr<const Binary> reverse_network(const std::string& target, int factor = 2, int size = 4);

// "kept" holds those of "values" whose "flags" are not 0. Both inputs have the same 1 to 8 elements.
std::shared_ptr<const Binary> filter_network(const std::string& target);

// "total" is the sum of every "x" so far.
std::shared_ptr<const Binary> summing_network(const std::string& target);

// Returns two networks of equal size and checksum. Their output "y" is "x" plus 1 and "x" plus 2, respectively.
std::array<std::shared_ptr<const Binary>, 2> build_colliding_networks(const std::string& target);

// What the second of its three steps, "culprit", does when the input "order" is this. The output is the input.
enum Order : int32_t { kBehave, kIndexFault, kLoop, kHang, kCrash };
std::shared_ptr<const Binary> obedient_network(const std::string& target);

Tensor tensor_of(const Numbers& numbers);
Numbers numbers_of(const Tensor& tensor);
// The first output of a run on one input.
Numbers run_on(const Executable& network, const Numbers& input, const RunOptions& options = {});

template <class... Parts>
auto refuses(Parts... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::_, testing::HasSubstr(parts)...));
}

}  // namespace ingot::test
