// Reports for programs.
#include <nlohmann/json.hpp>

#include "cli/report.h"

namespace ingot::cli {
namespace {

using Json = nlohmann::ordered_json;

// A model's names need not be UTF-8.
std::string text_of(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace); }

double microseconds(const Sample& sample) { return static_cast<double>(sample.nanoseconds) / 1e3; }

Json tensors_json(const std::vector<ProgramTensor>& tensors) {
  Json list = Json::array();
  for (const ProgramTensor& tensor : tensors) {
    Json& item = list.emplace_back();
    item["name"] = tensor.name;
    item["dtype"] = name_of(tensor.dtype);
    item["shape"] = tensor.bounds;
    if (tensor.lows != tensor.bounds) item["least_shape"] = tensor.lows;
    if (tensor.quantization) {
      item["scale"] = tensor.quantization->scale;
      item["zero_point"] = tensor.quantization->zero_point;
    }
  }
  return list;
}

void add_sample(Json& item, const Sample& median, const DeviceAttributes& device) {
  item["median_us"] = microseconds(median);
  if (!device.counter.empty()) item[device.counter] = median.count;
}

void add_device(Json& item, const DeviceAttributes& device) {
  item["device"] = device.name;
  item["threads"] = device.threads;
  item["emulated"] = device.emulated;
}

Json steps_json(const NetworkReport& report) {
  const std::vector<ProgramStep>& steps = report.description.steps;
  const std::vector<bool> detours = find_float_detours(steps);
  Json list = Json::array();
  for (size_t index = 0; index < steps.size(); ++index) {
    Json& item = list.emplace_back();
    item["layers"] = steps[index].layers;
    item["kernel"] = steps[index].kernel;
    item["dtype"] = name_of(steps[index].dtype);
    item["macs"] = steps[index].macs;
    item["bytes"] = steps[index].bytes;
    item["float_detour"] = static_cast<bool>(detours[index]);
    if (report.timings.empty()) continue;
    const StepTiming& timing = report.timings[index];
    add_sample(item, timing.median, report.device);
    item["share"] = report.share_of(index);
    item["share_of_peak"] = timing.share_of_peak ? Json(*timing.share_of_peak) : Json();
  }
  return list;
}

Json buffers_json(const std::vector<ProgramBuffer>& buffers) {
  Json list = Json::array();
  for (const ProgramBuffer& buffer : buffers) {
    Json& item = list.emplace_back();
    item["offset"] = buffer.offset;
    item["bytes"] = buffer.bytes;
    item["first_step"] = buffer.first_step;
    item["last_step"] = buffer.last_step;
  }
  return list;
}

}  // namespace

std::string network_json(const NetworkReport& report) {
  const Description& network = report.description;
  Json json;
  json["name"] = report.name;
  json["target"] = network.target;
  json["features"] = describe_features(network.needs.features);
  json["macs"] = report.macs();
  json["ram_bytes"] = report.ram_bytes();
  json["activation_bytes"] = network.memory.activations;
  json["weight_bytes"] = network.memory.weights;
  json["code_bytes"] = network.memory.code;
  if (!report.timings.empty()) {
    add_device(json, report.device);
    add_sample(json, report.total(), report.device);
  }
  if (!report.signatures.empty()) json["signatures"] = report.signatures;
  json["inputs"] = tensors_json(network.inputs);
  json["outputs"] = tensors_json(network.outputs);
  json["steps"] = steps_json(report);
  json["buffers"] = buffers_json(network.buffers);
  return text_of(json);
}

std::string timing_json(const Timing& timing, const NetworkReport& report) {
  Json json;
  add_sample(json, timing.median, report.device);
  json["p99_us"] = microseconds(timing.p99);
  json["min_us"] = microseconds(timing.least);
  json["runs"] = timing.runs;
  json["macs"] = report.macs();
  json["target"] = report.description.target;
  add_device(json, report.device);
  return text_of(json);
}

std::string devices_json(const std::vector<DeviceListing>& devices) {
  Json list = Json::array();
  for (const DeviceListing& device : devices) {
    Json& item = list.emplace_back();
    item["name"] = device.name;
    item["available"] = device.available;
    item["detail"] = device.detail;
  }
  return text_of(list);
}

std::string trace_json(const NetworkReport& report) {
  Json trace;
  Json& events = trace["traceEvents"] = Json::array();
  double start = 0;
  for (const Json& step : steps_json(report)) {
    Json& event = events.emplace_back();
    event["name"] = step["layers"];
    event["cat"] = step["kernel"];
    event["ph"] = "X";
    event["ts"] = start;
    event["dur"] = step["median_us"];
    event["pid"] = 1;
    event["tid"] = 1;
    event["args"] = step;
    // Perfetto cuts times to whole nanoseconds, and drops a step that then overlaps the one before.
    start += step["median_us"].get<double>() + 0.001;
  }
  return text_of(trace);
}

}  // namespace ingot::cli
