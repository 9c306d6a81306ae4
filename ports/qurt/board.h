// A DSP's memory and loader, as the agent uses them.
#pragma once

#include "ports/hexagon/vtcm.h"
#include "rpc/board.h"

namespace ingot::qurt {

// The session that derives from this supplies the stream.
class QurtBoard : public rpc::Board {
 public:
  static constexpr uint32_t kReportMs = 20;

  // Whether the DSP can run any of Ingot's code.
  static bool is_supported();

  // Powers HVX up and takes the VTCM that is free, until power_down(). False if HVX stays off.
  bool power_up();
  void power_down();

  rpc::Hello describe() override;
  uint8_t* allocate(rpc::Scope scope, size_t bytes, size_t alignment, uint64_t token) override;
  void release(const rpc::Block& block) override;
  bool make_executable(const Network& network) override;
  Entry entry_of(const Network& network) override;

 protected:
  ~QurtBoard() = default;

 private:
  // What must be given back with a block: its mapping, or the library that the DSP's loader made of it.
  struct Loan {
    Loan* next;
    const uint8_t* block;
    int descriptor;
    void* library;
    Entry entry;
  };

  bool add(const Loan& loan);
  Loan*& find(const uint8_t* block);
  uint8_t* map(int descriptor);

  Loan* loans_ = nullptr;
  void* vtcm_start_ = nullptr;
  hexagon::VtcmPool vtcm_;
};

}  // namespace ingot::qurt
