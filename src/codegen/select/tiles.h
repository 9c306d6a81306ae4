// The cost model that sizes the tiles of products, and the packing that goes with a tile.
#pragma once

#include "codegen/target.h"
#include "graph/graph.h"

namespace ingot {

struct Tile {
  int64_t rows;
  int64_t vectors;
  double cycles;  // Of the whole product.
};

// For [rows, depth] x [depth, columns]: the quickest tile of each width, and the quickest of those first.
std::vector<Tile> rank_tiles(const DotForm& form, int64_t rows, int64_t depth, int64_t columns);
inline Tile choose_tile(const DotForm& form, int64_t rows, int64_t depth, int64_t columns) {
  return rank_tiles(form, rows, depth, columns).front();
}

// Rows that pass over a panel together: few if all the weights stay close anyway, else as many as fit the cache.
int64_t block_rows(const Tile& tile, int64_t rows, int64_t row_bytes, int64_t weight_bytes, const Target& target);

// [batch..., K, N] as tiles read it: [batch..., panels, steps, columns of a panel, depth].
// For tile registers, the last two axes are [vectors, groups, lanes, group] instead.
Value pack_panels(const Value& b, const DotForm& form, const Tile& tile);

}  // namespace ingot
