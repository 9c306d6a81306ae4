// Reports as tables of text.
#include <algorithm>

#include "cli/report.h"
#include "graph/error.h"

namespace ingot::cli {
namespace {

constexpr size_t kMaxCellBytes = 160;

// A model's names must not steer or flood the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, '?');
  return text.size() > kMaxCellBytes ? text.substr(0, kMaxCellBytes) + "..." : text;
}

void print_table(const Table& table) {
  std::vector<size_t> widths(table.alignment.size() - 1);  // The last column is not padded.
  for (const Row& row : table.rows) {
    for (size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], printable(row[column]).size());
    }
  }
  for (const Row& row : table.rows) {
    for (size_t column = 0; column < widths.size(); ++column) {
      fmt::print(fmt::runtime(table.alignment[column] == '<' ? "{:<{}}  " : "{:>{}}  "), printable(row[column]),
                 widths[column]);
    }
    fmt::print("{}\n", printable(row.back()));
  }
}

std::string grouped(int64_t number) {
  std::string digits = std::to_string(number);
  for (int64_t place = std::ssize(digits) - 3; place > 0; place -= 3) digits.insert(place, ",");
  return digits;
}

std::string duration(int64_t nanoseconds) {
  const double microseconds = static_cast<double>(nanoseconds) / 1e3;
  return microseconds < 1000 ? fmt::format("{:.2f} us", microseconds) : fmt::format("{:.3f} ms", microseconds / 1e3);
}

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string cost_heading(const NetworkReport& report) { return report.counts() ? report.device.counter : "time"; }

std::string cost_text(const NetworkReport& report, const Sample& sample) {
  return report.counts() ? grouped(sample.count) : duration(sample.nanoseconds);
}

std::string setting_of(const NetworkReport& report) {
  const int threads = report.device.threads;
  return fmt::format("on {}, {}, {} thread{}", report.device.name, report.description.target, threads,
                     threads == 1 ? "" : "s");
}

void add_tensors(std::vector<Row>& rows, const char* role, const std::vector<ProgramTensor>& tensors) {
  for (const ProgramTensor& tensor : tensors) {
    std::string text = fmt::format("{}: {} {}", tensor.name, name_of(tensor.dtype), describe_shape(tensor));
    if (tensor.quantization) {
      text += fmt::format(", scale {}, zero point {}", tensor.quantization->scale, tensor.quantization->zero_point);
    }
    rows.push_back({role, text});
  }
}

}  // namespace

Table summary_of(const NetworkReport& report) {
  const Description& network = report.description;
  const std::string features = describe_features(network.needs.features);
  std::vector<Row> rows = {{"target", fmt::format("{} ({}{}{})", network.target, name_of(network.needs.machine),
                                                  features.empty() ? "" : ": ", features)}};
  for (const std::string& signature : report.signatures) rows.push_back({"signature", signature});
  add_tensors(rows, "input", network.inputs);
  add_tensors(rows, "output", network.outputs);
  rows.push_back({"MACs", grouped(report.macs())});
  rows.push_back({"RAM", grouped(report.ram_bytes()) + " bytes"});
  rows.push_back({"weights", grouped(network.memory.weights) + " bytes"});
  rows.push_back({"code", grouped(network.memory.code) + " bytes"});
  if (!report.timings.empty()) {
    rows.push_back({cost_heading(report), fmt::format("{} {}", cost_text(report, report.total()), setting_of(report))});
  }
  return {rows, "<<"};
}

Table steps_of(const NetworkReport& report) {
  const std::vector<ProgramStep>& steps = report.description.steps;
  const std::vector<bool> detours = find_float_detours(steps);
  Table table{{{"step", "MACs", "bytes", "type", "kernel", "layers"}}, ">>><<<"};
  for (size_t index = 0; index < steps.size(); ++index) {
    const ProgramStep& step = steps[index];
    table.rows.push_back({std::to_string(index), grouped(step.macs), grouped(step.bytes),
                          fmt::format("{}{}", name_of(step.dtype), detours[index] ? "*" : ""), step.kernel,
                          step.layers});
  }
  if (report.timings.empty()) return table;

  table.alignment = ">>>>>><<<";
  const auto add_timing = [&](size_t row, const Row& cells) {
    table.rows[row].insert(table.rows[row].begin() + 1, cells.begin(), cells.end());
  };
  add_timing(0, {cost_heading(report), "share", "of peak"});
  for (size_t index = 0; index < steps.size(); ++index) {
    const StepTiming& timing = report.timings[index];
    add_timing(index + 1, {cost_text(report, timing.median), percent(report.share_of(index)),
                           timing.share_of_peak ? percent(*timing.share_of_peak) : ""});
  }
  return table;
}

void print_network(const NetworkReport& report) {
  print_table(summary_of(report));
  fmt::print("\n");
  print_table(steps_of(report));
  if (std::ranges::count(find_float_detours(report.description.steps), true) > 0) {
    fmt::print("* a float detour between quantised steps\n");
  }
}

void print_timing(const Timing& timing, const NetworkReport& report) {
  const DeviceAttributes& device = report.device;
  if (!device.counter.empty()) fmt::print("{} {} a run\n", grouped(timing.median.count), device.counter);
  fmt::print("median {}, p99 {}, least {} ({} runs {})\n", duration(timing.median.nanoseconds),
             duration(timing.p99.nanoseconds), duration(timing.least.nanoseconds), timing.runs, setting_of(report));
  if (device.emulated)
    fmt::print("This is an emulator: its times say nothing about hardware, and counts are not cycles.\n");
}

void print_devices(const std::vector<DeviceListing>& devices) {
  Table table{.alignment = "<<<"};
  for (const DeviceListing& device : devices) {
    table.rows.push_back({device.name, device.available ? "available" : "unavailable", device.detail});
  }
  print_table(table);
}

}  // namespace ingot::cli
