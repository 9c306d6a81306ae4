// One worker's view of a run.
#pragma once

#include "kernels/vector.h"
#include "runtime/frame.h"

namespace ingot::kernels {

struct Range {
  int begin;
  int end;
};

// The `index`th of `parts` nearly equal pieces of [0, size), cut at multiples of `granule`.
INGOT_INLINE Range share_of(int size, int granule, unsigned index, unsigned parts) {
  if (parts == 1) return {0, size};
  const unsigned granules = ceil_div(size, granule);
  const auto edge = [&](unsigned part) {
    return least(size, static_cast<int>(granules / parts * part + granules % parts * part / parts) * granule);
  };
  return {edge(index), edge(index + 1)};
}

struct Work {
  Frame* frame;
  unsigned worker;
  unsigned workers;
  uint8_t* scratch;
  int32_t* extents;  // This worker's own copy.
  uint32_t step = 0;
  Range strip{};  // In a chain of strips: the rows that the step is to make.

  INGOT_INLINE Range share(int size, int granule = 1) const { return share_of(size, granule, worker, workers); }

  // For a step that one worker does by itself.
  INGOT_INLINE Work alone() const { return {frame, 0, 1, scratch, extents, step}; }

  // Ends a step and names the next; false abandons the run. Workers wait for each other if `joins`.
  [[gnu::noinline]] bool finish(uint32_t next, bool joins) {
    const bool syncs = frame->trace != 0 || (workers > 1 ? joins : frame->cancel != 0);
    if (syncs && !frame->sync(frame, worker, step)) return false;
    step = next;
    if (worker == 0) frame->step = next;
    return true;
  }

  [[gnu::cold, gnu::noinline]] void report(Fault fault) const {
    if (frame->fault != Fault::None) return;
    frame->fault = fault;
    frame->fault_step = step;
  }

  // A place along an axis of `size`, counted from the end if negative.
  template <class T>
  INGOT_INLINE int place(T index, int size) const {
#ifdef __hexagon__
    // If only the lowest bit of the index varies, clang reads it as a lane of an HVX predicate, and crashes.
    if (!__builtin_constant_p(index)) asm("" : "+r"(index));
#endif
    using Wide = Either<sizeof(T) <= 4, int32_t, int64_t>;
    const Wide wrapped = is_signed<T> && Wide(index) < 0 ? Wide(index) + size : Wide(index);
    if (__builtin_expect(wrapped >= 0 && wrapped < size, 1)) return static_cast<int>(wrapped);
    report(Fault::IndexOutOfRange);
    return wrapped < 0 ? 0 : greatest(size - 1, 0);
  }

  void define_extent(int slot, int64_t count, int bound) const {
    if (count > bound) report(Fault::ExtentOverBound);
    extents[slot] = count < 0 ? 0 : static_cast<int>(count > bound ? bound : count);
  }
};

}  // namespace ingot::kernels
