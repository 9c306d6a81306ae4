#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/labels.h"
#include "cli/tensor_files.h"
#include "session/values.h"

namespace ingot::cli {
namespace {

constexpr int64_t kShownValues = 10;

void print_top_classes(const std::vector<double>& scores, const Labels& labels, int top) {
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t index) { return std::isnan(scores[index]) ? -HUGE_VAL : scores[index]; });
  order.resize(std::min<size_t>(order.size(), top));
  for (const int64_t index : order) {
    fmt::print("{:10.4f}  {}\n", scores[index], labels[index].empty() ? fmt::format("class {}", index) : labels[index]);
  }
}

// An output with exactly as many scores as labels is preferred to one that differs by a background class.
void classify(const std::vector<Tensor>& outputs, const Description& description, const LabelFile& label_file,
              const Arguments& arguments) {
  for (const bool allows_background_offset : {false, true}) {
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (const auto labels = label_file.match_classes(outputs[index].count(), allows_background_offset)) {
        return print_top_classes(to_reals(outputs[index], description.outputs[index].quantization), *labels,
                                 arguments.top);
      }
    }
  }
  std::string counts;
  for (size_t index = 0; index < outputs.size(); ++index) {
    counts += fmt::format("{}'{}' has {}", index ? ", " : "", description.outputs[index].name, outputs[index].count());
  }
  fail("{} has {} labels, but no output has that many scores: {}. Give one line for each class", arguments.labels,
       label_file.get_label_count(), counts);
}

void print_start_of(const Tensor& output, const std::string& name) {
  fmt::print("{}: {} {}", name, name_of(output.dtype()), describe(to_shape(output.sizes())));
  if (is_convertible(output.dtype())) {
    const std::vector<double> values = to_reals(output);
    fmt::print(" =");
    for (int64_t index = 0; index < std::min(output.count(), kShownValues); ++index) {
      fmt::print(" {:.{}g}", values[index], is_integer(output.dtype()) ? 17 : 6);
    }
  }
  fmt::print("{}\n", output.count() > kShownValues ? " ..." : "");
}

}  // namespace

void run_command(const Arguments& arguments) {
  const auto label_file = arguments.labels.empty() ? std::nullopt : std::optional(LabelFile(arguments.labels));
  Job job(arguments, MissingInputs::Refuse);
  check_outputs(list_tensor_files(arguments.output_dir, "output"), job.session.file(), arguments);
  const std::vector<Tensor> outputs =
      job.session.run(job.inputs, {std::chrono::milliseconds(arguments.deadline_ms), arguments.capture_dir});
  const Description& description = job.network.description();
  if (!label_file) {
    for (size_t index = 0; index < outputs.size(); ++index)
      print_start_of(outputs[index], description.outputs[index].name);
  } else {
    classify(outputs, description, *label_file, arguments);
  }
  if (!arguments.output_dir.empty()) write_tensors(arguments.output_dir, "output", outputs);
}

}  // namespace ingot::cli
