// Frames for a serial line, which may lose or damage bytes. Both ends use this file.
//
// The host sends a frame and the board answers it, once it wants more bytes or has some to give. Only the host repeats
// a frame that got no answer, so the board needs no timer, and no receive buffer while it computes.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace ingot::serial {

constexpr uint32_t kMaxPayload = 512;

enum class Kind : uint16_t {
  Data,
  Open,     // From the host: starts the session, unless that has been done.
  Unknown,  // From the board: it is in another session, or has been reset.
  Note,     // From a board that computes, unasked. The payload joins the stream, but is not counted or repeated.
};

struct Frame {
  uint32_t session;  // The host's choice, and not 0.
  uint8_t sequence;  // How many of the sender's payloads came before this one.
  uint8_t received;  // How many payloads the sender has taken.
  Kind kind;
  uint8_t payload[kMaxPayload + sizeof(uint32_t)];  // On the line, the CRC follows the last byte in use.
};

constexpr uint32_t kHeadBytes = offsetof(Frame, payload);

// A frame lies between two kFlag bytes. Within it, either of these two is sent as kEscape and the byte XOR kFlip.
constexpr uint8_t kFlag = 0x7E;
constexpr uint8_t kEscape = 0x7D;
constexpr uint8_t kFlip = 0x20;

// Ethernet's CRC-32.
constexpr uint32_t kCrcStart = 0xFFFFFFFF;
constexpr uint32_t kCrcResidue = 0xDEBB20E3;  // After a message and its own CRC.
constexpr uint32_t add_to_crc(uint32_t crc, uint8_t byte) {
  crc ^= byte;
  for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((0 - (crc & 1)) & 0xEDB88320);
  return crc;
}

// Calls put(byte) for all that goes on the line.
template <class Put>
void encode(const Frame& frame, uint32_t payload_bytes, Put put) {
  const uint32_t end = kHeadBytes + payload_bytes;
  uint32_t crc = kCrcStart;
  put(kFlag);
  for (uint32_t at = 0; at < end + sizeof crc; ++at) {
    auto byte = static_cast<uint8_t>(at < end ? reinterpret_cast<const uint8_t*>(&frame)[at] : ~crc >> 8 * (at - end));
    if (at < end) crc = add_to_crc(crc, byte);
    if (byte == kFlag || byte == kEscape) {
      put(kEscape);
      byte ^= kFlip;
    }
    put(byte);
  }
  put(kFlag);
}

// Finds the intact frames in what comes from the line. All zeros is its first state.
class Decoder {
 public:
  // True if the byte ends an intact frame, which stays readable until the next call.
  bool take(uint8_t byte) {
    if (byte == kFlag) {
      const bool intact = filled_ >= kOverhead && filled_ <= sizeof frame_ && ~inverse_crc_ == kCrcResidue;
      payload_bytes_ = filled_ - kOverhead;
      filled_ = inverse_crc_ = flip_ = 0;
      return intact;
    }
    if (byte == kEscape) {
      flip_ = kFlip;
    } else if (filled_ <= sizeof frame_) {
      byte ^= flip_;
      flip_ = 0;
      inverse_crc_ = ~add_to_crc(~inverse_crc_, byte);
      if (filled_ < sizeof frame_) reinterpret_cast<uint8_t*>(&frame_)[filled_] = byte;
      ++filled_;
    }
    return false;
  }

  const Frame& frame() const { return frame_; }
  uint32_t payload_bytes() const { return payload_bytes_; }

 private:
  static constexpr uint32_t kOverhead = kHeadBytes + sizeof(uint32_t);

  Frame frame_{};
  uint32_t filled_ = 0;
  uint32_t payload_bytes_ = 0;
  uint32_t inverse_crc_ = 0;
  uint8_t flip_ = 0;
};

}  // namespace ingot::serial
