// The first elements of a stable sort.
#pragma once

#include "kernels/vector.h"

namespace ingot::kernels {

// A signed integer that orders as x does, with NaN above all and the two zeros equal.
template <class T>
INGOT_INLINE Signed<sizeof(T)> rank_of(T x) {
  using Rank = Signed<sizeof(T)>;
  const auto bits = __builtin_bit_cast(Rank, x);
  if constexpr (is_float<T>) {
    const Rank size = bits & highest<Rank>();
    return x != x ? highest<Rank>() : bits < 0 ? -size : size;
  } else {
    return is_signed<T> ? bits : bits ^ lowest<Rank>();
  }
}

// Writes the indices of the first `count` elements in sorted order: a heap of those that are best so far.
template <bool Descending, class T>
void argsort(const T* row, int size, int64_t* out, int count) {
  const auto rank = [&](int64_t index) { return int64_t{rank_of(row[index])} ^ (Descending ? -1 : 0); };
  // Where there is room, an entry holds the rank above the index, so that one comparison orders two entries.
  constexpr bool kHoldsRank = sizeof(T) <= 4;
  const auto entry = [&](int index) { return kHoldsRank ? rank(index) * (int64_t{1} << 32) + index : index; };
  const auto precedes = [&](int64_t a, int64_t b) {
    return kHoldsRank || rank(a) == rank(b) ? a < b : rank(a) < rank(b);
  };
  // Places an entry at or below `hole`, in a heap whose root comes last.
  const auto sink = [&](int64_t hole, int64_t sinking, int heap_size) {
    for (int64_t child = 2 * hole + 1; child < heap_size; hole = child, child = 2 * hole + 1) {
      child += precedes(out[child], out[child + (child + 1 < heap_size)]);
      if (!precedes(sinking, out[child])) break;
      out[hole] = out[child];
    }
    out[hole] = sinking;
  };
  if (count == 0) return;
  for (int i = count - 1; i >= 0; --i) sink(i, entry(i), count);
  for (int i = count; i < size; ++i) {
    if (precedes(entry(i), out[0])) sink(0, entry(i), count);
  }
  for (int last = count - 1; last >= 0; --last) {
    const int64_t root = out[0];
    sink(0, out[last], last);
    out[last] = root & INT32_MAX;
  }
}

}  // namespace ingot::kernels
