// Matrix products, and convolutions as products of patches.
#pragma once

#include "kernels/patches.h"
#include "kernels/product_plan.h"
#include "kernels/work.h"

namespace ingot::kernels {

template <class Dot>
struct Panels {
  const typename Dot::B* data;
  const typename Dot::Sum* initial;  // For each column; repeated for every panel if `initial_pitch` is 0.
  int initial_pitch;
  int steps;
  int columns;
};

// Shared by all steps that use this size of tile.
template <class Dot, int Rows, int Vectors, int Pitch>
[[gnu::noinline]] void shared_tile(const TileOperands<Dot>& operands, typename Dot::Sum* sums) {
  TileOperands<Dot> known = operands;
  if (Pitch != kDynamic) known.a_pitch = Pitch;
  Dot::template tile<Rows, Vectors>(known, sums);
}

// Takes a copy, so that the caller's operands do not escape and stay constants.
template <class Dot, ProductPlan P>
INGOT_INLINE void any_tile(const TileOperands<Dot> operands, int rows, typename Dot::Sum* sums) {
  if (P.last_rows == 0 || rows == P.rows) return shared_tile<Dot, P.rows, P.vectors, P.pitch>(operands, sums);
  if constexpr (P.last_rows > 0) {
    shared_tile<Dot, P.last_rows, P.vectors, P.pitch>(operands, sums);
  } else if constexpr (P.last_rows == kDynamic) {
    // Any height is a sum of powers of two.
    TileOperands<Dot> part = operands;
    unroll<5>([&]<int Bit>(Constant<Bit>) INGOT_LAMBDA {
      if constexpr (constexpr int kRows = 1 << Bit; kRows < P.rows) {
        if ((rows & kRows) == 0) return;
        shared_tile<Dot, kRows, P.vectors, P.pitch>(part, sums);
        part.a += kRows * (P.pitch == kDynamic ? part.a_pitch : P.pitch);
        sums += kRows * P.vectors * Dot::kLanes;
      }
    });
  }
}

// The most that one step of a tile prefetches.
template <class Dot>
constexpr int bytes_ahead() {
  if constexpr (requires { Dot::kBytesAhead; }) return Dot::kBytesAhead;
  return 64;
}

// Multiplies rows that start at `a` by one panel, of which `count` columns are real. `Count` is that, or kDynamic.
template <class Dot, ProductPlan P, int Count, class Epilogue>
INGOT_INLINE void multiply_panel(const typename Dot::A* a, int a_pitch, Range rows, const Panels<Dot>& b, int panel,
                                 int count, const Epilogue& epilogue) {
  constexpr int kWidth = P.vectors * Dot::kLanes;
  constexpr int kStepBytes = kWidth * Dot::kDepth * sizeof(typename Dot::B);
  const auto* columns = b.data + static_cast<ptrdiff_t>(panel) * b.steps * kWidth * Dot::kDepth;
  // The tiles share out the fetching of the next panel, or after the last, of the next step's weights.
  TileOperands<Dot> operands{a,
                             a_pitch,
                             columns,
                             b.steps,
                             b.initial + panel * b.initial_pitch,
                             reinterpret_cast<const char*>(columns) + b.steps * kStepBytes,
                             least(bytes_ahead<Dot>(), ceil_div(kStepBytes, P.block / P.rows))};
  const auto finish_row = [&](const typename Dot::Sum* sums, int first, int row) INGOT_LAMBDA {
    for_lanes<P.lanes, Count>(0, count, [&]<int N>(Constant<N>, int column, int lanes) INGOT_LAMBDA {
      const auto* part = sums + row * kWidth + column;
      epilogue(load<N>(part, Count == kDynamic ? lanes : least(N, kWidth - column)), first + row,
               panel * kWidth + column, lanes);
    });
  };
  const auto finish_run = [&]<int Size>(Constant<Size>, const typename Dot::Sum* sums, int first, int size)
                              INGOT_LAMBDA {
                                const auto finish = [&]<int N>(Constant<N>, int place, int lanes) INGOT_LAMBDA {
                                  epilogue(load<N>(sums + place, lanes), first, place, lanes);
                                };
                                if constexpr (Size != kDynamic && P.inlined != 0) {
                                  unroll<ceil_div(Size, P.lanes)>([&]<int I>(Constant<I>) INGOT_LAMBDA {
                                    constexpr int kLanes = least(P.lanes, Size - I * P.lanes);
                                    finish(Constant<power_of_two_from(kLanes)>{}, I * P.lanes, kLanes);
                                  });
                                } else {
                                  for_lanes<P.lanes, Size>(0, size, finish);
                                }
                              };
  for (int first = rows.begin; first < rows.end; first += P.rows) {
    const int height = P.last_rows == 0 ? P.rows : least(P.rows, rows.end - first);
    if (P.inlined && height == P.rows) {
      if constexpr (P.inlined != 0) {
        __builtin_assume(static_cast<unsigned>(first) <= unsigned{INT32_MAX - P.rows});  // Rows do not wrap.
        // Apart from the other branch's, whose address escapes.
        alignas(Isa::kStackAlignment) typename Dot::Sum sums[P.rows * kWidth];
        Dot::template tile<P.rows, P.vectors>(operands, sums);
        if constexpr (Isa::kSmallCore && P.lanes == 1 && Count != kDynamic) {
          // Column by column, so that each one's constants are loaded once.
#pragma unroll
          for (int i = 0; i < Count * P.rows; ++i) {
            epilogue(load<1>(sums + i % P.rows * kWidth + i / P.rows), first + i % P.rows, panel * kWidth + i / P.rows,
                     1);
          }
        } else if constexpr (P.wraps != 0) {
          finish_run(Constant<P.rows * kWidth>{}, sums, first, P.rows * kWidth);
        } else {
#pragma unroll
          for (int row = 0; row < P.rows; ++row) finish_row(sums, first, row);
        }
      }
    } else {
      alignas(Isa::kStackAlignment) typename Dot::Sum sums[P.rows * kWidth];
      any_tile<Dot, P>(operands, height, sums);
      if constexpr (P.wraps == 0) {
#pragma clang loop unroll(disable) vectorize(disable)
        for (int row = 0; row < height; ++row) finish_row(sums, first, row);
      } else if (P.inlined == 0 && height == P.rows) {
        finish_run(Constant<P.rows * kWidth>{}, sums, first, P.rows * kWidth);
      } else {
        finish_run(Constant<P.last_rows == kDynamic ? kDynamic : P.last_rows * kWidth>{}, sums, first, height * kWidth);
      }
    }
    operands.a += P.rows * a_pitch;
    operands.ahead += b.steps * operands.ahead_stride;
  }
}

template <class Dot, ProductPlan P, class Epilogue>
INGOT_INLINE void multiply_block(const typename Dot::A* a, int a_pitch, Range rows, const Panels<Dot>& b, Range panels,
                                 const Epilogue& epilogue) {
  constexpr int kWidth = P.vectors * Dot::kLanes;
  const int whole = b.columns / kWidth;
  if constexpr (P.columns == kDynamic || P.columns >= kWidth) {
#pragma clang loop unroll(disable)
    for (int panel = panels.begin; panel < least(panels.end, whole); ++panel) {
      multiply_panel<Dot, P, kWidth>(a, a_pitch, rows, b, panel, kWidth, epilogue);
    }
  }
  if constexpr (constexpr int kRest = P.columns == kDynamic ? kDynamic : P.columns % kWidth; kRest != 0) {
    if (panels.begin <= whole && whole < panels.end) {
      multiply_panel<Dot, P, kRest>(a, a_pitch, rows, b, whole, b.columns % kWidth, epilogue);
    }
  }
}

// The plan for inlined tiles of exactly that height; with 0, for shared ones of any.
constexpr ProductPlan tiles_of(ProductPlan plan, int height) {
  plan.inlined = height != 0;
  if (height == 0) return plan;
  plan.rows = plan.block = height;
  plan.last_rows = 0;
  return plan;
}

// On a small core a block is one tile, and the test for a short one is kept out of the loop over the panels.
template <class Dot, ProductPlan P, class Epilogue>
INGOT_INLINE void multiply_rows(const typename Dot::A* a, int a_pitch, Range rows, const Panels<Dot>& b, Range panels,
                                bool narrow, const Epilogue& epilogue) {
  if constexpr (Isa::kSmallCore && P.inlined != 0 && P.block == P.rows) {
    const int height = P.last_rows == 0 ? P.rows : rows.end - rows.begin;
    bool done = false;
    unroll<P.rows>([&]<int Missing>(Constant<Missing>) INGOT_LAMBDA {
      // Strips of a narrow image end in short tiles so often that those are worth their own code.
      if constexpr (constexpr int kHeight = P.rows - Missing; Missing == 0 || P.last_rows == kDynamic) {
        if (height != kHeight || (Missing > 0 && !narrow)) return;
        __builtin_assume(rows.begin <= INT32_MAX - kHeight);
        multiply_block<Dot, tiles_of(P, kHeight)>(a, a_pitch, {rows.begin, rows.begin + kHeight}, b, panels, epilogue);
        done = true;
      }
    });
    if constexpr (P.last_rows != 0) {
      if (done || (narrow && P.last_rows == kDynamic)) return;
      __builtin_assume(height < P.rows);
      multiply_block<Dot, tiles_of(P, 0)>(a, a_pitch, rows, b, panels, epilogue);
    }
  } else {
    multiply_block<Dot, P>(a, a_pitch, rows, b, panels, epilogue);
  }
}

// The part of a product that one worker makes.
struct ProductShare {
  Range rows;
  Range panels;
};

// Splits the panels as far as they go, so that each weight is read by as few workers as possible, and then the rows.
INGOT_INLINE ProductShare share_panels(const Work& work, int rows, int granule, int panels) {
  unsigned parts = least(work.workers, greatest(panels, 1));
  while (work.workers % parts != 0) --parts;
  return {share_of(rows, granule, work.worker / parts, work.workers / parts),
          share_of(panels, 1, work.worker % parts, parts)};
}

// Calls f(batch, rows) for this worker's share of the rows of all batches.
template <class F>
INGOT_INLINE void share_batches(const Work& work, int batches, int rows, int granule, const F& f) {
  const int padded = ceil_div(rows, granule) * granule;
  const Range all = work.share(batches * padded, granule);
  for (int first = all.begin; first < all.end; first += padded - first % padded) {
    const int batch = first / padded;
    f(batch, Range{first % padded, least(rows, all.end - batch * padded)});
  }
}

// Each pixel of the result is a row; a matrix is an image of one line. Calls epilogue(sums, row, column, count).
// Staging needs a block of rows in `scratch`.
template <class Dot, ProductPlan P, class T, class Epilogue>
INGOT_INLINE void product(const Image<T>& in, const Panels<Dot>& b, ProductShare share, uint8_t* scratch,
                          const Epilogue& epilogue) {
  const bool narrow = in.out_width < 2 * P.rows;
  auto* const patches = reinterpret_cast<typename Dot::A*>(scratch);
  for (Range rows{0, share.rows.begin}; rows.end < share.rows.end;) {
    rows = {rows.end, least(share.rows.end, rows.end + P.block)};
    if constexpr (P.staged == Staged::Columns) {
      rows.end = least(rows.end, rows.begin + in.out_width - static_cast<unsigned>(rows.begin) % in.out_width);
      stage_line<P, PlainStaging<Dot>>(in, rows, patches);
      multiply_rows<Dot, P>(patches, P.pitch, rows, b, share.panels, narrow, epilogue);
    } else if constexpr (P.staged == Staged::Patches) {
      constexpr bool kInterleaves = requires { Dot::kStepPitch; };
      const int pitch = kInterleaves ? Dot::kDepth : b.steps * Dot::kDepth;
      constexpr bool kStagesItself = kInterleaves || requires { Dot::kOwnsBlocks; };
      stage_patches<P, Either<kStagesItself, Dot, PlainStaging<Dot>>>(in, rows, patches, pitch);
      if constexpr (is_float<typename Dot::A> && Dot::kDepth > 1) {
        // The weights that fill up the last step are zero, but what they meet could be infinite.
        const int terms = P.y.size * P.x.size * in.channels;
        for (int row = 0; terms < pitch && row < rows.end - rows.begin; ++row) {
          PlainStaging<Dot>::template stage_padding<kDynamic>(patches, row * pitch + terms, 0.0F, pitch - terms);
        }
      }
      multiply_rows<Dot, P>(patches, pitch, rows, b, share.panels, narrow, epilogue);
    } else {
      multiply_rows<Dot, P>(in.at(0, 0, rows.begin), in.pixel_pitch, rows, b, share.panels, narrow, epilogue);
    }
  }
}

}  // namespace ingot::kernels
