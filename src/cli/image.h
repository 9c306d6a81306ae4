// Pictures as a network's input.
#pragma once

#include "cli/commands.h"
#include "session/session.h"

namespace ingot::cli {

// An image in its EXIF orientation, stretched to the height and width of an input where those are not free.
class Image {
 public:
  Image(const Blob& file, const Signature& input);

  const Ints& sizes() const { return sizes_; }
  // Without a mean or deviation, an integer input takes the pixels as they are; an 8-bit input takes 16-bit pixels
  // scaled to 255, and int8 takes pixels less 128.
  Tensor to_input(const ProgramTensor& input, const ImageOptions& options) const;

 private:
  Ints sizes_;
  int channels_ = 1;
  bool planar_ = false;           // The input's channel axis comes before its rows.
  int max_value_ = UINT8_MAX;     // Of a channel in the file.
  std::vector<uint16_t> pixels_;  // By row, column and channel.
};

}  // namespace ingot::cli
