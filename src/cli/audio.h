// Audio files as a network's input.
#pragma once

#include <span>
#include <vector>

#include "session/session.h"

namespace ingot::cli {

// The samples of an audio file in the layout of an input. Nothing is resampled, mixed, padded or trimmed.
class Audio {
 public:
  Audio(std::span<const std::byte> file, const Signature& input);

  const Ints& sizes() const { return sizes_; }
  // A float or quantised input gets real values whose full scale is 1; another integer input gets its type's range.
  Tensor to_input(const ProgramTensor& input) const;

 private:
  Ints sizes_;
  std::vector<double> samples_;  // Row-major in `sizes_`.
};

}  // namespace ingot::cli
