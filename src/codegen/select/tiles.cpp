#include "codegen/select/tiles.h"

#include <algorithm>
#include <limits>

#include "codegen/select/select.h"
#include "graph/build.h"

namespace ingot {
namespace {

constexpr int64_t kMaxRows = 14;
constexpr int64_t kMaxVectors = 8;
constexpr int64_t kFirstLevelBytes = 24 << 10;

// One step of a tile: the slowest of multiplying, loading and waiting for the step before.
double step_cycles(const DotForm& form, double rows, double vectors, bool streams) {
  constexpr double kLatency = 5;  // A multiply-add takes 4; a tile with no slack stalls.
  constexpr double kCyclesPerLoad = 0.5;
  constexpr double kStreamedBytesPerCycle = 32;
  const double streamed =
      form.steps_at_once > 1 ? 2 : form.lanes * form.depth * size_of(form.b) / kStreamedBytesPerCycle;
  const double multiplies = rows * vectors * form.lanes * form.depth / form.macs_per_cycle;
  const double loads = rows / form.steps_at_once * kCyclesPerLoad + vectors * (streams ? streamed : kCyclesPerLoad);
  // Cores that multiply by lane are often narrow, so that loads and the loop take turns with the multiplies.
  // So does the widening of a vector of eight lanes.
  const double crowding =
      form.steps_at_once > 1 ? loads + vectors * (form.lanes / 4.0 - 1) + 2.0 / form.steps_at_once : loads / 8;
  return std::max({multiplies, loads, kLatency}) + crowding;
}

// As many as leave registers for the operands.
int64_t most_rows(const DotForm& form, int64_t vectors) {
  if (form.steps_at_once == 1) {
    // One register holds an element of the first operand. Pairs of words are multiplied in another.
    return (form.accumulators - (form.a == DType::I16 ? 2 : 1)) / vectors - 1;
  }
  // Each row has a register, and the second operand passes through two. A register holds four sums.
  const int64_t rows = (form.accumulators * form.lanes / 4 - 2) / (vectors * form.lanes / 4 + 1);
  return rows / form.rows_at_once * form.rows_at_once;
}

// Up to 2 x 2 tile registers of sums.
Tile choose_unit_tile(const DotForm& form, int64_t rows, int64_t depth, int64_t columns) {
  constexpr double kWaitingForLoads = 1.5;
  constexpr double kCyclesToStartAndStore = 32;
  const int64_t high = ceil_div(rows, form.rows_at_once);
  const int64_t wide = ceil_div(columns, form.lanes);
  const auto padded_depth = static_cast<double>(round_up(depth, form.depth));
  const double multiplying = form.rows_at_once * form.lanes * padded_depth / form.macs_per_cycle * kWaitingForLoads;
  const double staging = depth % form.depth == 0 ? 0 : 2 * padded_depth / form.depth * static_cast<double>(rows);
  return {form.rows_at_once * std::clamp<int64_t>(high, 1, 2), std::clamp<int64_t>(wide, 1, 2),
          static_cast<double>(high * wide) * (multiplying + kCyclesToStartAndStore) + staging};
}

}  // namespace

std::vector<Tile> rank_tiles(const DotForm& form, int64_t rows, int64_t depth, int64_t columns) {
  if (form.offsets) {
    // A panel fills a vector of bytes. The form cuts its rows into tiles by itself.
    const int64_t vectors = std::clamp<int64_t>(ceil_div(columns, form.lanes), 1, 4);
    const double macs = static_cast<double>(rows) * static_cast<double>(depth * round_up(columns, form.lanes));
    return {{vectors > 2 ? 24 / vectors : 12, vectors, macs / form.macs_per_cycle}};
  }
  if (form.tile_rows != 0) {
    const double macs = static_cast<double>(rows) * static_cast<double>(depth * columns);
    return {{std::clamp<int64_t>(rows, 1, form.tile_rows), form.tile_vectors, macs / form.macs_per_cycle}};
  }
  if (form.tile_group != 0) return {choose_unit_tile(form, rows, depth, columns)};
  const int64_t steps = ceil_div(depth, form.depth);
  std::vector<Tile> tiles;
  for (int64_t vectors = 1; vectors <= kMaxVectors; ++vectors) {
    Tile best{1, 1, std::numeric_limits<double>::infinity()};
    const bool streams = steps * vectors * form.lanes * form.depth * size_of(form.b) > kFirstLevelBytes;
    const auto tile_cycles = [&](int64_t height) {
      constexpr double kCallCycles = 12;
      const auto stores = static_cast<double>(height * (vectors + 2 * ceil_div(vectors, 4 * form.fold))) +
                          (form.fold > 1 ? static_cast<double>(height * vectors) / 2 : 0);
      const double step = step_cycles(form, round_up(height, form.rows_at_once), vectors, streams);
      return height == 0 ? 0 : step * steps + stores + kCallCycles;
    };
    const int64_t most = std::min({most_rows(form, vectors), kMaxRows, std::max<int64_t>(rows, 1)});
    for (int64_t height = 1; height <= most; ++height) {
      const int64_t whole = rows / height;
      const double cycles =
          (whole * tile_cycles(height) + tile_cycles(rows % height)) * ceil_div(columns, vectors * form.lanes);
      if (cycles < best.cycles) best = {height, vectors, cycles};
    }
    if (vectors == 1 || (most > 0 && (vectors - 1) * form.lanes < columns)) tiles.push_back(best);
  }
  std::ranges::stable_sort(tiles, {}, &Tile::cycles);
  return tiles;
}

int64_t block_rows(const Tile& tile, int64_t rows, int64_t row_bytes, int64_t weight_bytes, const Target& target) {
  const bool streams = weight_bytes > target.cache_bytes / 4;
  const int64_t budget = std::min(streams ? target.cache_bytes / 2 : kFirstLevelBytes * 2 / 3, target.cache_bytes / 2);
  const int64_t tiles = std::max<int64_t>(ceil_div(rows, tile.rows), 1);
  const int64_t fitting = std::max<int64_t>(
      std::min(budget / std::max<int64_t>(row_bytes, 1) / tile.rows, streams ? rows : 8), target.threaded ? 2 : 1);
  return ceil_div(tiles, ceil_div(tiles, fitting)) * tile.rows;
}

Value pack_panels(const Value& b, const DotForm& form, const Tile& tile) {
  const Value split = split_padded(split_padded(b, -1, tile.vectors * form.lanes), -3, form.depth);
  if (form.tile_group == 0) return move_axis(move_axis(split, -3, -1), -3, -4);
  // [steps, groups, group, panels, vectors, lanes]
  const Value tiles = split_padded(split_padded(split, -1, form.lanes), -4, form.tile_group);
  return move_axis(move_axis(move_axis(tiles, -4, -1), -5, -3), -5, -6);
}

}  // namespace ingot
