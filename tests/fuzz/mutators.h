// Changes that keep a file well formed, so that they reach the code behind its parser.
#pragma once

#include <random>
#include <string>

namespace ingot::fuzz {

using Random = std::minstd_rand;  // It is seeded for every change, so that must be cheap.

// Changes, drops, repeats or copies one field of a protobuf message, at any depth. Anything else stays as it is.
void mutate_protobuf(std::string& message, Random& random);
// Replaces one aligned 32-bit number of a FlatBuffer that looks like a size, an index or a scale, and not an offset.
void mutate_flatbuffer(std::string& file, Random& random);

}  // namespace ingot::fuzz
