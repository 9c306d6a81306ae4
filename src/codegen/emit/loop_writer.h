// What all loop nests share: their loops, lanes and split among workers.
#pragma once

#include <functional>

#include "codegen/emit/expression.h"

namespace ingot {

class LoopWriter {
 protected:
  using Body = std::function<void(Expressions&)>;

  // An innermost axis this short is unrolled, and the one around it fills the lanes.
  static constexpr int64_t kShortAxis = 4;
  static constexpr int kBlockRows = 8;

  explicit LoopWriter(StepWriter& out);

  static std::string index_of(size_t axis) { return fmt::format("i{}", axis); }
  // No more lanes than the axis can fill.
  int fitted(int lanes, size_t axis) const;
  // The side of the squares that the step may turn in registers; 0 if it may not.
  int square_side() const;
  bool gathers() const;

  void open_loop(Expressions& here, size_t axis, const std::string& begin, const std::string& end);
  // Plain loops over `axes`, of which `vector_axis`, if it is among them, is the last and fills the lanes.
  void with_loops(Expressions here, std::span<const size_t> axes, std::optional<size_t> vector_axis, int lanes,
                  const Body& body, const std::string& range = "");
  // The same, shared among workers. The outer loops are flattened until there is enough to share evenly.
  void with_outer_loops(std::span<const size_t> axes, std::optional<size_t> vector_axis, int lanes, const Body& body);

  StepWriter& out_;
  const Step& step_;
  const Nest nest_;
  std::vector<size_t> kept_;
  std::vector<size_t> reduced_;
  std::optional<size_t> blocked_;  // An axis whose loop only sets `block` and `block_end`, kBlockRows apart.
};

void write_reduction(StepWriter& out);

}  // namespace ingot
