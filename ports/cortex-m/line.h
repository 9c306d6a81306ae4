// The board's end of the serial link; see rpc/serial.h.
#pragma once

#include "ports/cortex-m/board.h"
#include "rpc/serial.h"

namespace ingot::serial {

class Line {
 public:
  // Waits for a host, unless a new one is why the last session ended.
  void accept() {
    while (!opening_) listen();
    answer_.session = decoder_.frame().session;
    answer_.sequence = answer_.received = 0;
    unread_ = unsent_ = 0;
    opening_ = offered_ = false;
  }

  // False once another host has opened a session.
  bool receive(uint8_t* to, size_t bytes) {
    for (; bytes > 0; --bytes, --unread_) {
      while (unread_ == 0 && !opening_) exchange();
      if (opening_) return false;
      *to++ = decoder_.frame().payload[decoder_.payload_bytes() - unread_];
    }
    return true;
  }

  // The bytes go out with the next answer.
  void send(const uint8_t* from, size_t bytes) {
    for (; bytes > 0; --bytes) {
      if (offered_ || unsent_ == kMaxPayload) drain();
      if (opening_) return;
      answer_.payload[unsent_++] = *from++;
    }
  }

  // For an interrupt handler, while a request has been read whole and nothing of its answer is sent.
  void note(const void* from, uint32_t bytes) {
    __builtin_memcpy(answer_.payload, from, bytes);
    write(Kind::Note, bytes);
  }

  // Returns when the host has all that was sent, or another host has come.
  void drain() {
    while (unsent_ > 0 && !opening_) exchange();
  }

 private:
  // A host sends no more until its request is answered, so nothing unread is overwritten here.
  void exchange() {
    write(Kind::Data, unsent_);
    offered_ = unsent_ > 0;
    unread_ = 0;
    listen();
    if (opening_) return;
    const Frame& frame = decoder_.frame();
    if (offered_ && frame.received == static_cast<uint8_t>(answer_.sequence + 1)) {
      ++answer_.sequence;
      unsent_ = 0;
      offered_ = false;
    }
    if (decoder_.payload_bytes() > 0 && frame.sequence == answer_.received) {
      ++answer_.received;
      unread_ = decoder_.payload_bytes();
    }
  }

  // Waits for a frame of this session, or one that opens another.
  void listen() {
    for (;;) {
      while (!decoder_.take(board::read_byte())) {
      }
      if (decoder_.frame().session == answer_.session) return;
      opening_ = decoder_.frame().kind == Kind::Open;
      if (opening_) return;
      write(Kind::Unknown, 0);
    }
  }

  void write(Kind kind, uint32_t payload_bytes) {
    answer_.kind = kind;
    encode(answer_, payload_bytes, board::write_byte);
  }

  Decoder decoder_;
  Frame answer_{};
  uint32_t unread_ = 0;   // At the end of the decoder's payload.
  uint32_t unsent_ = 0;   // In the answer's payload, until the host confirms them.
  bool offered_ = false;  // Those have been on the line, so they must stay as they are.
  bool opening_ = false;
};

}  // namespace ingot::serial
