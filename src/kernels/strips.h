// Runs a chain of steps strip by strip, so that what passes between them stays in fast memory.
#pragma once

#include "kernels/isa.h"
#include "kernels/memory.h"
#include "kernels/work.h"

namespace ingot::kernels {

// See the compiler's StripRows.
struct StripRows {
  int height;
  int rate;
  int lead;
  int first;
  int kept;
};

// A cursor over this worker's rows of the chain's last step. It starts `warm_up` rows early, to fill the windows.
class Strips {
 public:
  Strips(Work& work, int height, int rows, int warm_up)
      : work_(work), own_(work.share(height)), rows_(rows), cursor_(own_.begin - warm_up), previous_(cursor_) {}

  bool next() {
    moved_ = cursor_ - previous_;
    previous_ = cursor_;
    cursor_ = least(cursor_ + rows_, cursor_ < own_.begin ? own_.begin : own_.end);
    return previous_ < own_.end && own_.begin < own_.end;
  }

  // Moves the rows that are still needed to the front of a window. Gives the address that row 0 would have.
  [[gnu::noinline]] uint8_t* slide(uint8_t* window, const StripRows& rows, int row_bytes) const {
    const int first_row = rows.rate * previous_ + rows.lead - rows.kept;
    for (int row = greatest(-first_row, 0); moved_ > 0 && row < rows.kept; ++row) {
      uint8_t* const target = window + row * row_bytes;
      copy<greatest(4 * sizeof(FloatDot::Sums), Isa::kLeastPlainBytes), kDynamic>(
          target, target + rows.rate * moved_ * row_bytes, row_bytes);
    }
    return window - static_cast<ptrdiff_t>(first_row) * row_bytes;
  }

  // Sets the rows that a step is to make now; false if there are none.
  [[gnu::noinline]] bool select(const StripRows& rows) {
    work_.strip = {greatest(greatest(rows.rate * previous_ + rows.lead, rows.rate * own_.begin + rows.first), 0),
                   least(rows.rate * cursor_ + rows.lead, rows.height)};
    return work_.strip.begin < work_.strip.end;
  }

 private:
  Work& work_;
  Range own_;
  int rows_;
  int cursor_;
  int previous_;
  int moved_ = 0;
};

}  // namespace ingot::kernels
