// Loop nests for vectors so wide that most rows of a result would not fill them. They keep the sums of many rows end to
// end, and call an epilogue that wraps: its `column` may run on past the end of its `row`, into the rows that follow.
#pragma once

#include "kernels/depthwise.h"
#include "kernels/product.h"

namespace ingot::kernels {

// `sums` is readable up to a whole vector.
template <int Lanes, class Sum, class Epilogue>
INGOT_INLINE void finish_run(const Sum* sums, int row, int size, const Epilogue& epilogue) {
  sums = static_cast<const Sum*>(__builtin_assume_aligned(sums, 128));
  const unsigned whole = static_cast<unsigned>(size) / Lanes;
#pragma clang loop unroll(disable)
  for (unsigned i = 0; i < whole; ++i) epilogue(load<Lanes>(sums + i * Lanes), row, i * Lanes, Lanes);
  if (const unsigned rest = size - whole * Lanes; rest != 0) {
    __builtin_assume(rest < Lanes);
    epilogue(load<Lanes>(sums + whole * Lanes), row, whole * Lanes, rest);
  }
}

// Writes whole vectors, and so spills into what is staged next, or into the slack after the block.
template <int Bytes>
struct WholeStaging {
  template <int Size>
  INGOT_INLINE static void stage(uint8_t* row, int offset, const uint8_t* source, int size) {
    for_lanes<Bytes, Size>(0, size, [&](auto /*lanes*/, int first, int count) INGOT_LAMBDA {
      store(row + offset + first, load<Bytes>(source + first, count));
    });
  }
  template <int Size>
  INGOT_INLINE static void stage_padding(uint8_t* row, int offset, uint8_t value, int size) {
    for (int first = 0; first < size; first += Bytes) store(row + offset + first, splat<Bytes>(value));
  }
};

// A dot form for `product` whose tiles make a panel for many rows at once. Its `Form` supplies `row_terms` and
// `multiply_rows`. If it `Wraps`, each worker makes whole rows.
template <class Form, bool Wraps>
struct BlockDot : Form, WholeStaging<Form::kLanes * Form::kDepth> {
  static constexpr bool kOwnsBlocks = true;
  static constexpr bool kWraps = Wraps;
  static constexpr int kBytes = Form::kLanes * Form::kDepth;
};

// How many patches `pick` can gather into one vector, as it can for most first layers.
template <class Dot>
constexpr int patches_at_once(const ProductPlan& p) {
  if (p.channels == kDynamic || p.x.size == 1 || !p.adjoining) return 0;
  return least(Dot::kBytes / p.pitch, (32 / p.channels - p.x.size) / p.x.stride + 1);
}

template <ProductPlan P, class Dot, class A, class T>
  requires(Dot::kOwnsBlocks && patches_at_once<Dot>(P) > 1)
INGOT_INLINE void stage_patches(const Image<T>& in, Range pixels, A* __restrict target, int /*pitch*/) {
  constexpr int kPatches = patches_at_once<Dot>(P);
  constexpr int kRun = P.x.size * P.channels;
  constexpr int kStride = P.x.stride * P.channels;
  // For each row of the window, where the lanes that it fills come from.
  struct Places {
    alignas(128) uint8_t of[P.y.size][Dot::kBytes];
  };
  static constexpr Places kPlaces = [] {
    Places places{};
    for (int i = 0; i < P.y.size * Dot::kBytes; ++i) {
      const int lane = i % Dot::kBytes;
      const bool fills = lane / P.pitch < kPatches && lane % P.pitch / kRun == i / Dot::kBytes;
      places.of[i / Dot::kBytes][lane] = fills ? lane / P.pitch * kStride + lane % P.pitch % kRun : 255;
    }
    return places;
  }();
  const int inner_begin = ceil_div(P.x.pad, P.x.stride);
  const int inner_end = floor_div(in.width + P.x.pad - P.x.size, P.x.stride) + 1;
  for (int pixel = pixels.begin; pixel < pixels.end;) {
    const unsigned line = static_cast<unsigned>(pixel) / in.out_width;
    const int x = pixel - line * in.out_width;
    const int top = P.y.position(line % in.out_height, 0);
    const bool inside = P.y.inside(top, in.height) && P.y.inside(top + (P.y.size - 1) * P.y.dilation, in.height);
    const int groups =
        inside && x >= inner_begin ? least(least(inner_end, in.out_width) - x, pixels.end - pixel) / kPatches : 0;
    const T* corner = in.at(line / in.out_height, top, P.x.position(x, 0));
#pragma clang loop unroll(disable)
    for (int group = 0; group < groups; ++group, corner += kPatches * kStride, target += kPatches * P.pitch) {
      Vec<A, Dot::kBytes> patches{};
#pragma unroll
      for (int i = 0; i < P.y.size; ++i) {
        patches = Dot::pick(patches, corner + i * P.y.dilation * in.row_pitch, (kPatches - 1) * kStride + kRun,
                            load<Dot::kBytes>(kPlaces.of[i]));
      }
      store(target, patches);
    }
    pixel += greatest(groups, 0) * kPatches;
    if (groups > 0) continue;
    const int singles =
        least(least(inside && x < inner_begin ? inner_begin : in.out_width, in.out_width) - x, pixels.end - pixel);
    stage_patches<P, WholeStaging<Dot::kBytes>>(in, {pixel, pixel + singles}, target, P.pitch);
    pixel += singles;
    target += singles * P.pitch;
  }
}

template <class Dot, ProductPlan P, class Epilogue>
  requires(Dot::kOwnsBlocks)
INGOT_INLINE void multiply_block(const typename Dot::A* a, int a_pitch, Range rows, const Panels<Dot>& b, Range panels,
                                 const Epilogue& epilogue) {
  constexpr int kSumBytes = 48 << 10;
  constexpr int kWidth = P.vectors * Dot::kLanes;
  constexpr int kPitch = Dot::kWraps ? P.columns : kWidth;
  constexpr int kRows = least(P.block, greatest(kSumBytes / 4 / kPitch / P.rows, 1) * P.rows);
  constexpr int kSteps = P.channels == kDynamic ? kDynamic : ceil_div(P.y.size * P.x.size * P.channels, Dot::kDepth);
  constexpr int kRest = P.columns == kDynamic ? kDynamic : P.columns % kWidth;
  alignas(128) int32_t sums[kRows * kPitch + greatest(P.lanes, kWidth)];
  int32_t terms[kRows + Dot::kLanes];
  const int panel_size = b.steps * kWidth * Dot::kDepth;

  for (int first = rows.begin; first < rows.end; first += kRows, a += kRows * a_pitch) {
    const int height = least(kRows, rows.end - first);
    Dot::template row_terms<kSteps, P.pitch>(a, a_pitch, b.steps, height, Dot::kZero, terms);
    // `Count` is how many of the panel's columns are real, or kDynamic.
    const auto multiply = [&]<int Count>(Constant<Count>, int panel, int count) INGOT_LAMBDA {
      constexpr int kVectors = Count == kDynamic ? P.vectors : ceil_div(Count, Dot::kLanes);
      const auto* weights = b.data + static_cast<ptrdiff_t>(panel) * panel_size;
      // The tiles share out the fetching of the next panel, or after the last, of the next step's weights.
      Dot::template multiply_rows<kVectors, P.vectors, kSteps, P.pitch, kPitch>(
          {a, a_pitch, weights, b.steps, b.initial + panel * b.initial_pitch,
           reinterpret_cast<const char*>(weights + panel_size), Dot::kWraps ? 0 : panel_size / ceil_div(kRows, P.rows)},
          height, terms, sums + (Dot::kWraps ? panel * kWidth : 0));
      if constexpr (!Dot::kWraps) {
#pragma clang loop unroll(disable)
        for (int row = 0; row < height; ++row) {
          for_lanes<P.lanes, Count>(0, count, [&]<int N>(Constant<N>, int column, int lanes) INGOT_LAMBDA {
            const auto part = load<greatest(N, P.lanes)>(sums + row * kWidth + column);
            epilogue(lanes_of<0, N>(part), first + row, panel * kWidth + column, lanes);
          });
        }
      }
    };
    const int whole = b.columns / kWidth;
    // First, as its last vector may spill into the next row.
    if constexpr (kRest != 0) {
      if (panels.begin <= whole && whole < panels.end) multiply(Constant<kRest>{}, whole, b.columns % kWidth);
    }
    if constexpr (P.columns == kDynamic || P.columns >= kWidth) {
#pragma clang loop unroll(disable)
      for (int panel = panels.begin; panel < least(panels.end, whole); ++panel) {
        multiply(Constant<kWidth>{}, panel, kWidth);
      }
    }
    if constexpr (Dot::kWraps) finish_run<P.lanes>(sums, first, height * kPitch, epilogue);
  }
}

// Like `depthwise`, a line at a time, for an image whose pixels lie end to end. `scratch` holds the line's sums, and
// then the rows under it as [planes][columns][channels][depth].
template <class Dot, DepthwisePlan P, int SumBytes, int PlaneBytes, class T, class Epilogue>
INGOT_INLINE void depthwise_lines(const Image<T>& in, const typename Dot::B* weights, const typename Dot::Sum* initial,
                                  Range rows, uint8_t* scratch, const Epilogue& epilogue) {
  constexpr int kElements = Dot::kLanes * Dot::kDepth;
  constexpr int kPlanes = ceil_div(P.y.size, Dot::kDepth);
  constexpr int kColumnPitch = P.channels * Dot::kDepth;
  constexpr int kLine = P.width * P.channels;
  constexpr DepthwisePlan kTile = [] {
    DepthwisePlan plan = P;
    plan.lanes = P.channels;
    return plan;
  }();
  const auto aligned = []<class U>(U* data)
                           INGOT_LAMBDA { return static_cast<U*>(__builtin_assume_aligned(data, 128)); };
  auto* const __restrict sums = aligned(reinterpret_cast<typename Dot::Sum*>(scratch));
  T* const __restrict staged = aligned(reinterpret_cast<T*>(scratch + SumBytes));
  weights = aligned(weights);
  initial = aligned(initial);
  alignas(128) T padding[kElements];
  store(padding, splat<kElements>(in.padding));
  for (int plane = 0; plane < kPlanes && P.x.padded; ++plane) {
    constexpr int kBefore = P.x.pad * kColumnPitch;
    constexpr int kAfter = greatest(P.columns(P.out_width) - P.x.pad - P.width, 0) * kColumnPitch;
    fill<kElements, kBefore>(staged + plane * PlaneBytes, in.padding, kBefore);
    fill<kElements, kAfter>(staged + plane * PlaneBytes + kBefore + kLine * Dot::kDepth, in.padding, kAfter);
  }

  for (int row = rows.begin; row < rows.end; ++row) {
    unroll<kPlanes>([&]<int Plane>(Constant<Plane>) INGOT_LAMBDA {
      constexpr int kRows = least(Dot::kDepth, P.y.size - Plane * Dot::kDepth);
      const T* lines[kRows];
      int steps[kRows];
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const int y = P.y.position(row % in.out_height, Plane * Dot::kDepth + i);
        lines[i] = P.y.inside(y, in.height) ? in.at(row / in.out_height, y, 0) : padding;
        steps[i] = P.y.inside(y, in.height) ? kElements : 0;
      }
      T* const target = staged + Plane * PlaneBytes + P.x.pad * kColumnPitch;
      // All loads come before the stores, which the compiler could not move them past.
      const auto stage = [&]<int Vectors>(Constant<Vectors>, int first, int count) INGOT_LAMBDA {
        Vec<T, kElements> parts[Vectors][Dot::kDepth];
#pragma unroll
        for (int i = 0; i < Vectors * kRows; ++i) {
          parts[i / kRows][i % kRows] = load<kElements>(lines[i % kRows], count);
          lines[i % kRows] += steps[i % kRows];
        }
#pragma unroll
        for (int vector = 0; vector < Vectors; ++vector) {
          // Rows past the window's last meet weights of no effect.
          for (int i = kRows; i < Dot::kDepth; ++i) parts[vector][i] = parts[vector][kRows - 1];
          store(target + (first + vector * kElements) * Dot::kDepth, Dot::interleave(parts[vector]),
                count * Dot::kDepth);
        }
      };
      constexpr int kAtOnce = 3;
      constexpr int kBulk = kLine / (kAtOnce * kElements) * kAtOnce * kElements;
#pragma clang loop unroll(disable)
      for (int first = 0; first < kBulk; first += kAtOnce * kElements) stage(Constant<kAtOnce>{}, first, kElements);
      if constexpr (kLine - kBulk >= kElements) stage(Constant<(kLine - kBulk) / kElements>{}, kBulk, kElements);
      if constexpr (kLine % kElements != 0) stage(Constant<1>{}, kLine - kLine % kElements, kLine % kElements);
    });
    // The last vector of channels comes first, as it may spill into the next pixel.
#pragma clang loop unroll(disable)
    for (int vector = ceil_div(P.channels, Dot::kLanes) - 1; vector >= 0; --vector) {
      const int channel = vector * Dot::kLanes;
#pragma clang loop unroll(disable)
      for (int x = 0; x < P.out_width; x += P.pixels) {
        depthwise_tile<Dot, kTile, P.pixels, 0, P.columns(P.pixels)>(
            staged + x * P.x.stride * kColumnPitch + vector * kElements, PlaneBytes, kColumnPitch, {0, kPlanes},
            weights + vector * kPlanes * P.x.size * kElements, initial + channel, sums + x * P.channels + channel);
      }
    }
    finish_run<P.lanes>(sums, row * P.out_width, P.out_width * P.channels, epilogue);
  }
}

}  // namespace ingot::kernels
