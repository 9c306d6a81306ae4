// What the compiler decides about a product.
#pragma once

#include "kernels/window.h"

namespace ingot::kernels {

// How rows of the first operand are gathered.
enum class Staged : int32_t {
  Nothing,  // They are read in place.
  Patches,  // Each pixel's, whole: [y.size][x.size][channels].
  // The columns under part of a line, as [columns][y.size][channels]. Patches overlap there, so less is copied.
  Columns,
};

// The second operand is packed in panels of `vectors` vectors of columns: [panels][steps][vectors][lanes][depth].
struct ProductPlan {
  int rows;       // Of a tile.
  int vectors;    // Of a tile.
  int last_rows;  // Of the one shorter tile; 0 if there is none, kDynamic if there may be any.
  int columns;    // In all, or kDynamic.
  int block;      // Rows that pass over each panel together; a multiple of `rows`.
  int pitch;      // Between the rows that tiles read, or kDynamic, which lets more steps share a tile's code.
  int lanes;      // Of the epilogue.
  Flag inlined;   // Sums go from a short product to the epilogue in registers.

  Staged staged;
  Slide y;
  Slide x;
  int channels;    // Or kDynamic.
  Flag adjoining;  // The taps along x lie end to end.

  Flag wraps;  // One panel holds all columns exactly, and the epilogue takes a tile's rows end to end.
};

static_assert(has_no_padding<ProductPlan>);

}  // namespace ingot::kernels
