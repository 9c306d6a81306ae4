#include "tests/fuzz/mutators.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <optional>
#include <vector>

namespace ingot::fuzz {
namespace {

int64_t odd_integer(Random& random) {
  if (random() % 3 != 0) return static_cast<int64_t>(random() % 14) - 3;
  constexpr int kBits[] = {4, 5, 8, 16, 24, 30, 31, 32, 62, 63};
  const uint64_t edge = (uint64_t{1} << kBits[random() % std::size(kBits)]) - random() % 2;
  return static_cast<int64_t>(random() % 4 == 0 ? -edge : edge);
}

float odd_float(Random& random) {
  using Limits = std::numeric_limits<float>;
  constexpr float kValues[] = {
      0, 0.5F, 3, 1e-12F, 1e12F, Limits::denorm_min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
  return kValues[random() % std::size(kValues)] * (random() % 4 == 0 ? -1.0F : 1.0F);
}

// At a random multiple of the number's size.
template <class Number>
void overwrite(std::string& bytes, Number number, Random& random) {
  if (const size_t places = bytes.size() / sizeof number) {
    std::memcpy(&bytes[random() % places * sizeof number], &number, sizeof number);
  }
}

enum class Wire : uint8_t { Varint = 0, Fixed64 = 1, Counted = 2, Fixed32 = 5 };

struct Field {
  uint64_t tag = 0;
  uint64_t number = 0;  // Of a varint.
  std::string bytes;    // Of any other.

  Wire wire() const { return static_cast<Wire>(tag & 7); }
};
using Fields = std::vector<Field>;

bool read_varint(std::string_view& rest, uint64_t& number) {
  number = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    number |= uint64_t{byte & 127U} << shift;
    if (byte < 128) return true;
  }
  return false;
}

void write_varint(std::string& to, uint64_t number) {
  for (; number >= 128; number >>= 7) to += static_cast<char>(number | 128);
  to += static_cast<char>(number);
}

// Empty unless it is a message.
Fields fields_of(std::string_view rest) {
  Fields fields;
  while (!rest.empty()) {
    Field& field = fields.emplace_back();
    if (!read_varint(rest, field.tag) || field.tag < 8) return {};
    uint64_t length = field.wire() == Wire::Fixed64 ? 8 : field.wire() == Wire::Fixed32 ? 4 : 0;
    if (field.wire() == Wire::Varint || field.wire() == Wire::Counted) {
      if (!read_varint(rest, field.wire() == Wire::Varint ? field.number : length)) return {};
    } else if (length == 0) {
      return {};
    }
    if (length > rest.size()) return {};
    field.bytes = rest.substr(0, length);
    rest.remove_prefix(length);
  }
  return fields;
}

std::string message_of(const Fields& fields) {
  std::string message;
  for (const Field& field : fields) {
    write_varint(message, field.tag);
    if (field.wire() == Wire::Varint) write_varint(message, field.number);
    if (field.wire() == Wire::Counted) write_varint(message, field.bytes.size());
    message += field.bytes;
  }
  return message;
}

void mutate_value(Field& field, Random& random) {
  if (field.wire() == Wire::Varint) {
    field.number = odd_integer(random);
  } else if (!fields_of(field.bytes).empty()) {
    mutate_protobuf(field.bytes, random);
  } else if (field.bytes.size() % sizeof(int64_t) == 0 && random() % 4 != 0) {
    overwrite(field.bytes, odd_integer(random), random);
  } else {
    overwrite(field.bytes, odd_float(random), random);
  }
}

}  // namespace

void mutate_protobuf(std::string& message, Random& random) {
  Fields fields = fields_of(message);
  if (fields.empty()) return;
  // A longer field holds more to change.
  std::vector<size_t> weights;
  for (const Field& field : fields) weights.push_back(std::min<size_t>(8 + field.bytes.size(), 256));
  const auto chosen = fields.begin() + std::discrete_distribution(weights.begin(), weights.end())(random);
  const Field other = fields[random() % fields.size()];
  switch (random() % 24) {
    case 0:
      fields.erase(chosen);
      break;
    case 1:
      fields.insert(chosen, other);
      break;
    case 2:
      if (other.wire() == chosen->wire()) *chosen = {chosen->tag, other.number, other.bytes};
      break;
    default:
      mutate_value(*chosen, random);
  }
  message = message_of(fields);
}

void mutate_flatbuffer(std::string& file, Random& random) {
  constexpr int kTries = 8;
  for (int attempt = 0; attempt < kTries && file.size() >= sizeof(int32_t); ++attempt) {
    char* const place = &file[random() % (file.size() / sizeof(int32_t)) * sizeof(int32_t)];
    int32_t number = 0;
    std::memcpy(&number, place, sizeof number);
    const bool is_float = std::bit_cast<float>(number) > 1e-9F && std::bit_cast<float>(number) < 1e3F;
    const bool is_offset = number > 8 && number % 4 == 0;
    if (!is_float && (is_offset || number < -8 || number > 255)) continue;
    number = is_float ? std::bit_cast<int32_t>(odd_float(random)) : static_cast<int32_t>(odd_integer(random));
    std::memcpy(place, &number, sizeof number);
    return;
  }
}

}  // namespace ingot::fuzz
