#include "cli/image.h"

#include <stb_image.h>
#include <stb_image_resize.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "cli/exif.h"
#include "codegen/records.h"
#include "session/values.h"

namespace ingot::cli {
namespace {

constexpr int64_t kMaxPixels = int64_t{1} << 28;

struct Layout {
  int row_axis;  // Columns follow.
  int channels;
  bool planar;
};

Layout layout_of(const Ranges& shape) {
  const auto holds_channels = [](const SizeRange& axis) {
    return axis.low == axis.high && (axis.low == 1 || axis.low == 3 || axis.low == 4);
  };
  const auto allows_one = [](const SizeRange& axis) { return axis.low <= 1 && axis.high >= 1; };
  const auto one_picture_before = [&](int axis) {
    return std::all_of(shape.begin(), shape.begin() + axis, allows_one);
  };
  const int rank = static_cast<int>(shape.size());
  if (rank >= 3 && one_picture_before(rank - 3)) {
    if (holds_channels(shape[rank - 3])) return {rank - 2, static_cast<int>(shape[rank - 3].low), true};
    if (holds_channels(shape[rank - 1])) return {rank - 3, static_cast<int>(shape[rank - 1].low), false};
  }
  if ((rank == 2 || rank == 3) && one_picture_before(rank - 2) && shape[rank - 2].high > 1) return {rank - 2, 1, false};
  fail("its shape {} is not that of one picture with 1, 3 or 4 channels; give a .npy file", describe(shape));
}

// One value for each channel.
std::vector<double> per_channel(const std::vector<double>& given, double otherwise, int channels, const char* option) {
  if (given.size() > 1 && given.size() != channels) {
    fail("{} has {} values, but the input has {} channels", option, given.size(), channels);
  }
  if (!std::ranges::all_of(given, [](double value) { return std::isfinite(value); })) fail("{} must be finite", option);
  return given.size() > 1 ? given : std::vector<double>(channels, given.empty() ? otherwise : given[0]);
}

template <class Sample>
struct Bitmap {
  int width = 0;
  int height = 0;
  int channels = 0;
  std::vector<Sample> samples;  // By row, column and channel.
};

std::pair<const stbi_uc*, int> get_stb_buffer(const Blob& file) {
  return {reinterpret_cast<const stbi_uc*>(file.bytes.data()),
          static_cast<int>(std::min<size_t>(file.bytes.size(), INT32_MAX))};
}

void check_image_size(const Blob& file) {
  const auto [bytes, length] = get_stb_buffer(file);
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(bytes, length, &width, &height, nullptr) &&
      std::abs(int64_t{width} * height) > kMaxPixels) {
    fail("it has {}x{} pixels, and the limit is {} in all", width, height, kMaxPixels);
  }
  // stb_image reads the missing rows of a BMP file as black.
  if (length < 6 || !file.text().starts_with("BM")) return;
  if (const auto declared_size = read_at<uint32_t>(file.bytes, 2); declared_size > file.bytes.size()) {
    fail("it is truncated: its header declares {} bytes, but it has {}", declared_size, file.bytes.size());
  }
}

// Returns the pixels as they are displayed, converted to `channels` channels.
template <class Sample>
Bitmap<Sample> decode_bitmap(const Blob& file, int channels) {
  const auto [bytes, length] = get_stb_buffer(file);
  int width = 0;
  int height = 0;
  const std::unique_ptr<void, void (*)(void*)> decoded(
      sizeof(Sample) == 1 ? static_cast<void*>(stbi_load_from_memory(bytes, length, &width, &height, nullptr, channels))
                          : stbi_load_16_from_memory(bytes, length, &width, &height, nullptr, channels),
      stbi_image_free);
  if (!decoded) fail("it is not a readable PNG, JPEG or BMP image ({})", stbi_failure_reason());

  const auto [flips_rows, flips_columns, transposes] = read_orientation(file.text());
  Bitmap<Sample> bitmap{transposes ? height : width, transposes ? width : height, channels,
                        std::vector<Sample>(size_t{1} * width * height * channels)};
  const auto* source = static_cast<const Sample*>(decoded.get());
  for (int stored_row = 0; stored_row < height; ++stored_row) {
    const size_t row = flips_rows ? height - 1 - stored_row : stored_row;
    for (int stored_column = 0; stored_column < width; ++stored_column, source += channels) {
      const size_t column = flips_columns ? width - 1 - stored_column : stored_column;
      std::copy_n(source, channels,
                  &bitmap.samples[(transposes ? column * height + row : row * width + column) * channels]);
    }
  }
  return bitmap;
}

template <class Sample>
std::vector<uint16_t> resize_bitmap(const Bitmap<Sample>& bitmap, int width, int height) {
  if (width == bitmap.width && height == bitmap.height) return {bitmap.samples.begin(), bitmap.samples.end()};
  std::vector<Sample> resized(size_t{1} * width * height * bitmap.channels);
  if (!stbir_resize(bitmap.samples.data(), bitmap.width, bitmap.height, 0, resized.data(), width, height, 0,
                    sizeof(Sample) == 1 ? STBIR_TYPE_UINT8 : STBIR_TYPE_UINT16, bitmap.channels,
                    STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP, STBIR_FILTER_DEFAULT,
                    STBIR_FILTER_DEFAULT, STBIR_COLORSPACE_LINEAR, nullptr)) {
    fail("it cannot be resized to {}x{}", width, height);
  }
  return {resized.begin(), resized.end()};
}

}  // namespace

Image::Image(const Blob& file, const Signature& input) {
  if (!input.shape) fail("the model does not give its shape; add --shape {}=1x3x224x224 or the like", input.name);
  const Ranges& shape = *input.shape;
  const Layout layout = layout_of(shape);
  channels_ = layout.channels;
  planar_ = layout.planar;
  check_image_size(file);

  sizes_.assign(shape.size(), 1);
  if (shape.size() > 2) sizes_[planar_ ? layout.row_axis - 1 : shape.size() - 1] = channels_;
  const auto fit_axis = [&](int axis, int64_t image_size) {
    sizes_[axis] = std::clamp(image_size, shape[axis].low, shape[axis].high);
    return static_cast<int>(sizes_[axis]);
  };
  const auto fit_bitmap = [&](const auto& bitmap) {
    return resize_bitmap(bitmap, fit_axis(layout.row_axis + 1, bitmap.width), fit_axis(layout.row_axis, bitmap.height));
  };
  if (std::apply(stbi_is_16_bit_from_memory, get_stb_buffer(file))) {
    max_value_ = UINT16_MAX;
    pixels_ = fit_bitmap(decode_bitmap<uint16_t>(file, channels_));
  } else {
    pixels_ = fit_bitmap(decode_bitmap<uint8_t>(file, channels_));
  }
}

Tensor Image::to_input(const ProgramTensor& input, const ImageOptions& options) const {
  const bool as_they_are =
      is_integer(input.dtype) && options.mean.empty() && options.deviation.empty() && !options.white;
  const double offset = as_they_are && input.dtype == DType::I8 ? 128 : 0;
  const std::vector<double> mean = per_channel(options.mean, offset, channels_, "--mean");
  const std::vector<double> deviation = per_channel(options.deviation, 1, channels_, "--std");
  if (std::ranges::count(deviation, 0) > 0) fail("--std must not be 0");
  const bool in_bytes = as_they_are || std::ranges::max(mean) > 1 || std::ranges::max(deviation) > 1;
  const bool keeps_depth = as_they_are && !is_byte(input.dtype);
  const double white = options.white.value_or(keeps_depth ? max_value_ : in_bytes ? 255 : 1);
  if (keeps_depth && !pixels_.empty() && std::ranges::max(pixels_) > highest_of(input.dtype)) {
    fail("the image for input '{}' has the value {}, which {} cannot hold; scale it with --white or --mean", input.name,
         std::ranges::max(pixels_), name_of(input.dtype));
  }

  const size_t area = pixels_.size() / channels_;
  std::vector<double> reals(pixels_.size());
  for (int channel = 0; channel < channels_; ++channel) {
    const int source = options.bgr && channels_ >= 3 && channel < 3 ? 2 - channel : channel;
    for (size_t pixel = 0; pixel < area; ++pixel) {
      reals[planar_ ? channel * area + pixel : pixel * channels_ + channel] =
          (pixels_[pixel * channels_ + source] * white / max_value_ - mean[channel]) / deviation[channel];
    }
  }
  return from_reals(input.dtype, sizes_, std::move(reals), as_they_are ? std::nullopt : input.quantization);
}

}  // namespace ingot::cli
