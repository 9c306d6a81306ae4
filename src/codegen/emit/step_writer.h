// Writes the function that runs one step.
#pragma once

#include "codegen/emit/nest.h"
#include "codegen/emit/text.h"
#include "codegen/schedule/schedule.h"
#include "codegen/target.h"

namespace ingot {

// A pointer that the function takes.
struct Parameter {
  int buffer;
  int64_t offset;  // In elements.
  DType dtype;
  bool written;
  Shape image_strides;  // In a chain that runs image by image.

  bool operator==(const Parameter&) const = default;
};

// In the function, `w` is the Work and `e` holds the extents.
class StepWriter : public Text {
 public:
  // `strip_rows` is the most rows that one call makes, if the step is in a chain.
  StepWriter(const Step& step, const Schedule& schedule, const Target& target, int64_t strip_rows);

  const Step& step() const { return step_; }
  const Target& target() const { return target_; }
  const Access& access_of(const Value& operand) const { return step_.access_of(operand); }
  // Whether a vector's length past the operand's end is readable.
  bool may_read_past(const Value& operand) const;
  // Whether each run along the operand's last axis is known to start at a multiple of `elements`.
  bool is_aligned(const Value& operand, int64_t elements) const;

  // Expressions.
  std::string pointer(const Value& operand);
  std::string target_pointer() { return pointer(step_.target, step_.root->dtype, true); }
  std::string totals_pointer(DType dtype) { return pointer({step_.totals}, dtype, true, false); }
  std::string scalar(const Value& operand);
  std::string scratch() const { return "w.scratch"; }
  // The Work whose workers share the step.
  std::string team() const { return is_parallel() ? "w" : "w.alone()"; }
  // This worker's Range of [0, size).
  std::string share(const Dim& size, int64_t granule) const;
  // The same for `size` things that fill the result's rows in order, which in a chain follows the strip.
  std::string share_rows(const Dim& size, int64_t granule) const;

  bool is_parallel() const { return parallel_; }
  bool in_strip() const { return step_.strip.has_value(); }
  int64_t strip_rows() const { return strip_rows_; }
  void need_scratch(int64_t bytes) { scratch_bytes_ = std::max(scratch_bytes_, bytes); }

  // Lanes for the step's element-wise work: enough to fill a register with its narrowest type, or several registers.
  int lanes() const;
  int wide_lanes() const;
  bool has_short_epilogue() const;

  // Defines `epilogue(sums, row, column, count)`, which finishes and stores part of a row of the call's result.
  // One that `wraps` also takes columns past the end of the row, which stand for the rows that follow.
  void write_epilogue(bool wraps = false);
  bool can_wrap() const;

  // What the element-wise work and reductions read from memory.
  Values loaded_operands() const;
  const std::vector<Parameter>& parameters() const { return parameters_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }

 private:
  std::string pointer(const Access& access, DType dtype, bool written, bool follows_images = true);
  // In an epilogue, of what is too large for the cache: the processor cannot foresee tiles, which take a piece of a
  // row.
  void fetch_ahead(const Nest& nest, const Access& access, DType dtype);
  // The sizes of the narrowest and the widest element; nothing if the work must be scalar.
  std::optional<std::pair<int, int>> element_sizes() const;

  const Step& step_;
  const Schedule& schedule_;
  const Target& target_;
  int64_t strip_rows_;
  bool parallel_;
  int64_t scratch_bytes_ = 0;
  std::vector<Parameter> parameters_;
};

// A rough cost on one core.
double cycles_of(const Step& step, const Target& target);

// Writes the loops of a step that has no kernel.
void write_loops(StepWriter& out);

}  // namespace ingot
