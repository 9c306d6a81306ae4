// What `inspect`, `profile`, `bench` and `devices` print, as a table, JSON, a page or a trace.
#pragma once

#include <string>
#include <vector>

#include "device/executable.h"
#include "session/measure.h"

namespace ingot::cli {

struct NetworkReport {
  std::string name;
  Description description;
  // Both are empty unless the network was profiled.
  std::vector<StepTiming> timings;
  DeviceAttributes device;
  std::vector<std::string> signatures;  // Of a TFLite model; only `inspect` lists them.

  int64_t macs() const;
  // Working memory for one worker, without the caller's inputs and outputs.
  int64_t ram_bytes() const;
  // Whether steps are compared by their counts, as on an emulator, and not by time.
  bool counts() const { return device.emulated && !device.counter.empty(); }
  Sample total() const;
  double share_of(size_t step) const;
};

using Row = std::vector<std::string>;

struct Table {
  std::vector<Row> rows;
  std::string_view alignment;  // '<' or '>' for each column.
};

// text.cpp
Table summary_of(const NetworkReport& report);
// The first row holds the headings.
Table steps_of(const NetworkReport& report);
void print_network(const NetworkReport& report);
void print_timing(const Timing& timing, const NetworkReport& report);
void print_devices(const std::vector<DeviceListing>& devices);

// json.cpp
std::string network_json(const NetworkReport& report);
std::string timing_json(const Timing& timing, const NetworkReport& report);
std::string devices_json(const std::vector<DeviceListing>& devices);
// In the Trace Event Format, which Perfetto opens.
std::string trace_json(const NetworkReport& report);

// page.cpp
std::string network_page(const NetworkReport& report);

}  // namespace ingot::cli
