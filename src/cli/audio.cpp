#include "cli/audio.h"

#include <sndfile.h>

#include <algorithm>
#include <cstring>

#include "codegen/records.h"
#include "session/values.h"

namespace ingot::cli {
namespace {

constexpr int64_t kMaxSamples = int64_t{1} << 28;

// libsndfile's virtual I/O over bytes in memory.
struct MemoryStream {
  std::span<const std::byte> bytes;
  sf_count_t position = 0;

  static MemoryStream& from(void* context) { return *static_cast<MemoryStream*>(context); }
  static sf_count_t get_size(void* context) { return std::ssize(from(context).bytes); }
  static sf_count_t get_position(void* context) { return from(context).position; }

  static sf_count_t seek(sf_count_t offset, int whence, void* context) {
    const sf_count_t base = whence == SEEK_CUR ? get_position(context) : whence == SEEK_END ? get_size(context) : 0;
    if (offset < -base || offset > INT64_MAX - base) return -1;
    return from(context).position = base + offset;
  }

  static sf_count_t read(void* destination, sf_count_t count, void* context) {
    MemoryStream& stream = from(context);
    count = std::min(count, get_size(context) - stream.position);
    if (count <= 0) return 0;
    std::memcpy(destination, &stream.bytes[stream.position], count);
    stream.position += count;
    return count;
  }
};

struct Recording {
  std::vector<double> samples;  // By frame, then by channel.
  SF_INFO info{};
};

// libsndfile accepts a truncated WAV file. A writer to a pipe declares a size near 2^31 or 2^32 as a placeholder.
void reject_truncated_wav(std::span<const std::byte> file) {
  constexpr uint32_t kMinPlaceholderSize = 0x7FFF0000;
  if (file.size() < 8 || std::memcmp(file.data(), "RIFF", 4) != 0) return;
  // Some writers count the 8 bytes of the chunk header too, so those are not required.
  const auto declared_size = read_at<uint32_t>(file, 4);
  if (declared_size > file.size() && declared_size < kMinPlaceholderSize) {
    fail("it is truncated: its header declares {} bytes, but it has {}", declared_size + 8, file.size());
  }
}

Recording decode_audio(std::span<const std::byte> file) {
  reject_truncated_wav(file);
  MemoryStream stream{file};
  SF_VIRTUAL_IO io{MemoryStream::get_size, MemoryStream::seek, MemoryStream::read, nullptr, MemoryStream::get_position};
  Recording recording;
  const std::unique_ptr<SNDFILE, decltype(&sf_close)> decoder(sf_open_virtual(&io, SFM_READ, &recording.info, &stream),
                                                              sf_close);
  if (!decoder) fail("it is not a readable audio file ({})", sf_strerror(nullptr));
  // SF_INFO::frames is only an estimate for some formats, so this reads to the end.
  std::vector<double> block(size_t{4096} * recording.info.channels);
  for (;;) {
    const sf_count_t count = sf_read_double(decoder.get(), block.data(), std::ssize(block));
    if (sf_error(decoder.get()) != SF_ERR_NO_ERROR) fail("its audio is damaged ({})", sf_strerror(decoder.get()));
    if (count <= 0) return recording;
    if (std::ssize(recording.samples) + count > kMaxSamples) fail("it exceeds the limit of {} samples", kMaxSamples);
    recording.samples.insert(recording.samples.end(), block.begin(), block.begin() + count);
  }
}

struct AudioAxes {
  int time;
  int channel = -1;  // -1 for mono.
};

// The channel axis is fixed at `channel_count`, and the time axis is the last other axis that may exceed 1.
AudioAxes find_audio_axes(const Ranges& shape, int channel_count) {
  AudioAxes axes{-1};
  bool others_allow_one = true;
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    const auto [low, high] = shape[axis];
    if (channel_count > 1 && axes.channel < 0 && low == channel_count && high == channel_count) {
      axes.channel = axis;
    } else if (axes.time < 0 && high > 1) {
      axes.time = axis;
    } else {
      others_allow_one = others_allow_one && low <= 1 && high >= 1;
    }
  }
  if (axes.time < 0 || !others_allow_one || (channel_count > 1 && axes.channel < 0)) {
    fail(
        "it has {} channel(s), but the input's shape {} is not that of one such waveform; convert the audio, or give "
        "--shape or a .npy file",
        channel_count, describe(shape));
  }
  return axes;
}

// Samples could enter a wide integer as they are or scaled to its range, unless the two are the same.
void check_element_type(DType dtype, const SF_INFO& info) {
  const bool is_pcm32 = (info.format & SF_FORMAT_SUBMASK) == SF_FORMAT_PCM_32;
  const bool is_real = is_float(dtype) || dtype == DType::F16 || dtype == DType::BF16;
  if (is_real || is_narrow_integer(dtype) || (dtype == DType::I32 && is_pcm32)) return;
  fail("the scale of its samples as {} is ambiguous; give a .npy file", name_of(dtype));
}

}  // namespace

Audio::Audio(std::span<const std::byte> file, const Signature& input) {
  if (!input.shape) fail("the model does not give its shape; add --shape {}=1x16000 or the like", input.name);
  const Ranges& shape = *input.shape;
  Recording recording = decode_audio(file);
  check_element_type(input.dtype, recording.info);
  const int channel_count = recording.info.channels;
  const int64_t frame_count = std::ssize(recording.samples) / channel_count;
  const AudioAxes axes = find_audio_axes(shape, channel_count);

  sizes_.assign(shape.size(), 1);
  sizes_[axes.time] = frame_count;
  if (axes.channel >= 0) sizes_[axes.channel] = channel_count;
  if (!contains(shape, sizes_)) {
    fail(
        "it has {} samples in each of {} channel(s) at {} Hz, but axis {} of the input's shape {} takes {}; audio is "
        "not padded, trimmed or resampled",
        frame_count, channel_count, recording.info.samplerate, axes.time, describe(shape),
        describe(Ranges{shape[axes.time]}));
  }
  if (axes.channel < 0 || axes.channel > axes.time) {
    samples_ = std::move(recording.samples);
    return;
  }
  samples_.resize(recording.samples.size());
  for (size_t index = 0; index < samples_.size(); ++index) {
    samples_[index % channel_count * frame_count + index / channel_count] = recording.samples[index];
  }
}

Tensor Audio::to_input(const ProgramTensor& input) const {
  std::optional<Quantization> quantization = input.quantization;
  if (!quantization && is_integer(input.dtype)) {
    const double half_range = (highest_of(input.dtype) - lowest_of(input.dtype) + 1) / 2;
    quantization = {static_cast<float>(1 / half_range), static_cast<int32_t>(lowest_of(input.dtype) + half_range)};
  }
  return from_reals(input.dtype, sizes_, samples_, quantization);
}

}  // namespace ingot::cli
