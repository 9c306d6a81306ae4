// Which neighbouring steps can run strip by strip, and how. Whether they should is left to chains.h.
#pragma once

#include "codegen/schedule/schedule.h"
#include "codegen/target.h"

namespace ingot {

// A possible chain.
struct Candidate {
  int first;
  std::vector<StripRows> steps;

  int last() const { return first + static_cast<int>(steps.size()) - 1; }
  int64_t height() const { return steps.back().height; }
};

// The sizes of the axes before the rows, which number the images.
Shape images_of(const Step& step, int axis);

int64_t row_bytes(const Step& step, const StripRows& rows);

class Chainer {
 public:
  Chainer(Schedule& schedule, const Target& target);

  const std::vector<Lifetime>& lifetimes() const { return lifetimes_; }

  bool is_read_in(int buffer, int first, int last) const;

  // Works out, from the last step back, which rows each step must have made.
  std::optional<Candidate> candidate(int first, int last) const;

  // Of the windows, at the step where most are alive.
  int64_t window_bytes(const Candidate& chain, int64_t rows) const;

  // The most rows a strip, if any, whose windows fit in `bytes`.
  int64_t fitting_rows(const Candidate& chain, int64_t bytes) const;

  // See Chain::borrowed.
  std::optional<int> borrowable(const Candidate& chain) const;

  void apply(const Candidate& chain, int64_t rows);

 private:
  // How `reader` slides over an operand that `writer` made; nothing if it does not read it row for row.
  std::optional<Window> window_over(const Step& writer, const Step& reader, const Value& operand, int axis,
                                    bool slides) const;

  // What the later steps of the chain ask of step `index`: a rate of 0 if none reads it, nothing if they cannot agree.
  std::optional<StripRows> demand_on(int index, int axis, const Candidate& chain) const;

  Schedule& schedule_;
  const Target& target_;
  const std::vector<Lifetime> lifetimes_;
  std::vector<int> writers_;
};

}  // namespace ingot
