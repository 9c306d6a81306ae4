// A choice of kernel template, and of its tiles, for one node.
#pragma once

#include <optional>
#include <string>

#include "graph/graph.h"

namespace ingot {

class StepWriter;

class Kernel {
 public:
  explicit Kernel(std::string choice = "") : choice_(std::move(choice)) {}
  virtual ~Kernel() = default;

  // Names the sizes of a product for which there may be other plans, so that layers alike share their tuning.
  const std::string& choice() const { return choice_; }

  virtual std::string name() const = 0;
  virtual int64_t macs() const { return 0; }
  // A rough cost on one core.
  virtual double cycles() const = 0;

  // Whether it hands its results to the element-wise work that follows. If not, it stores them densely.
  virtual bool has_epilogue() const { return true; }
  // Whether an operand needs only adjacent columns. If not, it must be dense.
  virtual bool takes_strides(size_t operand) const { return operand == 0; }
  // For a kernel that can make any rows of an image by themselves: how it slides over its first operand.
  virtual std::optional<Window> window() const { return std::nullopt; }

  // The axis of those rows. Earlier axes number the images.
  virtual int row_axis(const Node& /*call*/) const { return 1; }
  // Strips of matrix rows do best in multiples of this.
  virtual int64_t tile_rows() const { return 1; }
  // Whether each image has its own part of an operand.
  virtual bool follows_images(size_t operand) const { return operand == 0; }

  // Writes the step's statements.
  virtual void write(const Node& call, StepWriter& out) const = 0;

 private:
  std::string choice_;
};

template <class Chosen, class... Arguments>
Op call_of(Arguments&&... arguments) {
  return op::Call{std::make_shared<const Chosen>(std::forward<Arguments>(arguments)...)};
}

}  // namespace ingot
