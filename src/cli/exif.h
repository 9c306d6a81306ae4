// The EXIF orientation of JPEG and PNG files.
#pragma once

#include <string_view>

namespace ingot::cli {

// How to turn stored pixels into displayed ones: first the flips, then the transposition.
struct Orientation {
  bool flips_rows = false;
  bool flips_columns = false;
  bool transposes = false;
};

// Returns the identity for a file without a valid orientation tag.
Orientation read_orientation(std::string_view file);

}  // namespace ingot::cli
