// Products on a unit with tile registers, which works on while the core runs the last tile's epilogue.
#pragma once

#include "kernels/product.h"

namespace ingot::kernels {

// A dot form whose instructions take `kUnitRows` rows, never fewer. A tile is one or two such blocks high and wide.
// So rows that are read in place end at `kUnitRows` or later, and staged ones have room for a whole last tile.
template <class Dot>
concept MatrixUnit = Dot::kUnitRows > 0;

// One tile, from its initial sums to their place in memory.
template <class Dot, ProductPlan P, int Vectors>
class UnitTile {
 public:
  static constexpr int kWidth = P.vectors * Dot::kLanes;
  static constexpr int kStepElements = kWidth * Dot::kDepth;

  // `a` is the first of `height` rows. A short block that is read in place moves back over rows that exist.
  INGOT_INLINE UnitTile(const typename Dot::A* a, int a_pitch, int height)
      : a_(a), a_pitch_(a_pitch), is_high_(P.rows > Dot::kUnitRows && height > Dot::kUnitRows) {
    const int last = P.staged == Staged::Nothing ? height - Dot::kUnitRows : Dot::kUnitRows;
    tops_[0] = least(0, last);
    tops_[1] = least(Dot::kUnitRows, last);
  }

  INGOT_INLINE void start(const typename Dot::Sum* initial) const {
    for_blocks([&]<int Row, int V>() INGOT_LAMBDA { Dot::template start<Row, V>(initial + V * Dot::kLanes); });
  }

  INGOT_INLINE void multiply(int step, const typename Dot::B* columns) const {
    unroll<Dot::kPasses>([&]<int Pass>(Constant<Pass>) INGOT_LAMBDA {
      for_blocks([&]<int Row, int V>() INGOT_LAMBDA {
        Dot::template multiply<Pass, Row, V>(a_ + tops_[Row] * a_pitch_ + step * Dot::kDepth, a_pitch_,
                                             columns + V * Dot::kLanes * Dot::kDepth);
      });
    });
  }

  // Writes [rows][kWidth] sums, and may write up to a block of rows before them.
  INGOT_INLINE void store(typename Dot::Sum* sums) const {
    for_blocks([&]<int Row, int V>() INGOT_LAMBDA {
      Dot::template store_sums<Row, V>(sums + tops_[Row] * kWidth + V * Dot::kLanes, kWidth);
    });
  }

 private:
  template <class F>
  INGOT_INLINE void for_blocks(const F& f) const {
    unroll<Vectors>([&]<int V>(Constant<V>) INGOT_LAMBDA { f.template operator()<0, V>(); });
    if (is_high_) unroll<Vectors>([&]<int V>(Constant<V>) INGOT_LAMBDA { f.template operator()<1, V>(); });
  }

  const typename Dot::A* a_;
  ptrdiff_t a_pitch_;
  bool is_high_;
  int tops_[2];
};

// Multiplies by panels of which `count` columns each are real. `Count` is that, or kDynamic.
template <class Dot, ProductPlan P, int Count, class Epilogue>
INGOT_INLINE void multiply_unit_panels(const typename Dot::A* a, int a_pitch, Range rows, const Panels<Dot>& b,
                                       Range panels, int count, const Epilogue& epilogue) {
  using Tile = UnitTile<Dot, P, Count == kDynamic ? P.vectors : ceil_div(Count, Dot::kLanes)>;
  constexpr int kLineBytes = 64;
  constexpr int kLinesAhead = ceil_div(Tile::kStepElements * sizeof(typename Dot::B) / kLineBytes, P.block / P.rows);
  alignas(kLineBytes) typename Dot::Sum room[(Dot::kUnitRows + P.rows) * Tile::kWidth];
  auto* const sums = room + Dot::kUnitRows * Tile::kWidth;

  // The rows of the last tile that still wait for their epilogue.
  Range waiting{};
  int waiting_column = 0;
  const typename Dot::Sum* waiting_sums = sums;
  const auto finish = [&](int most_rows) INGOT_LAMBDA {
    const int end = least(waiting.end, waiting.begin + most_rows);
#pragma clang loop unroll(disable) vectorize(disable)
    for (; waiting.begin < end; ++waiting.begin, waiting_sums += Tile::kWidth) {
      for_lanes<P.lanes, Count>(0, count, [&]<int N>(Constant<N>, int column, int lanes) INGOT_LAMBDA {
        epilogue(load<N>(waiting_sums + column, Count == kDynamic ? lanes : least(N, Tile::kWidth - column)),
                 waiting.begin, waiting_column + column, lanes);
      });
    }
  };

#pragma clang loop unroll(disable)
  for (int panel = panels.begin; panel < panels.end; ++panel) {
    const auto* columns = b.data + static_cast<ptrdiff_t>(panel) * b.steps * Tile::kStepElements;
    const auto* ahead = reinterpret_cast<const char*>(columns + b.steps * Tile::kStepElements);
#pragma clang loop unroll(disable)
    for (int first = rows.begin; first < rows.end; first += P.rows) {
      const int height = least(P.rows, rows.end - first);
      const Tile tile(a + static_cast<ptrdiff_t>(first - rows.begin) * a_pitch, a_pitch, height);
      if (b.steps == 0) finish(P.rows);
      tile.start(b.initial + panel * b.initial_pitch);
#pragma clang loop unroll(disable)
      for (int step = 0; step < b.steps; ++step, ahead += kLinesAhead * kLineBytes) {
        tile.multiply(step, columns + step * Tile::kStepElements);
        // The first block's tiles share out the fetching of the next panel.
        for (int line = 0; line < kLinesAhead && rows.begin == 0; ++line) {
          __builtin_prefetch(ahead + line * kLineBytes, 0, 2);
        }
        finish(ceil_div(P.rows, b.steps));
      }
      tile.store(sums);
      waiting = {first, first + height};
      waiting_column = panel * Tile::kWidth;
      waiting_sums = sums;
    }
  }
  finish(P.rows);
}

// Takes the place of product.h's, for product() finds it through its arguments.
template <class Dot, ProductPlan P, class Epilogue>
  requires MatrixUnit<Dot>
INGOT_INLINE void multiply_block(const typename Dot::A* a, int a_pitch, Range rows, const Panels<Dot>& b, Range panels,
                                 const Epilogue& epilogue) {
  constexpr int kWidth = P.vectors * Dot::kLanes;
  const int whole = b.columns / kWidth;
  if constexpr (P.columns == kDynamic || P.columns >= kWidth) {
    multiply_unit_panels<Dot, P, kWidth>(a, a_pitch, rows, b, {panels.begin, least(panels.end, whole)}, kWidth,
                                         epilogue);
  }
  if constexpr (constexpr int kRest = P.columns == kDynamic ? kDynamic : P.columns % kWidth; kRest != 0) {
    multiply_unit_panels<Dot, P, kRest>(a, a_pitch, rows, b, {greatest(panels.begin, whole), panels.end},
                                        b.columns % kWidth, epilogue);
  }
}

}  // namespace ingot::kernels
