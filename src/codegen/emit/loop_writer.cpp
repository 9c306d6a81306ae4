#include "codegen/emit/loop_writer.h"

#include <algorithm>
#include <bit>

namespace ingot {

LoopWriter::LoopWriter(StepWriter& out) : out_(out), step_(out.step()), nest_(step_, Nest::Order::Free) {
  for (size_t axis = 0; axis < nest_.sizes.size(); ++axis) (nest_.reduced[axis] ? reduced_ : kept_).push_back(axis);
}

int LoopWriter::fitted(int lanes, size_t axis) const {
  return static_cast<int>(std::min<uint64_t>(lanes, std::bit_ceil<uint64_t>(nest_.sizes[axis].bound())));
}

int LoopWriter::square_side() const {
  constexpr int kMaxSide = 16;
  const bool may = out_.lanes() > 1 && !out_.target().isa->whole_vectors && out_.target().threaded;
  return may ? std::clamp(out_.lanes(), out_.target().isa->vector_bytes / 4, kMaxSide) : 0;
}

bool LoopWriter::gathers() const {
  return std::ranges::any_of(step_.group.members,
                             [](const Value& member) { return member->as<op::Gather>() != nullptr; });
}

void LoopWriter::open_loop(Expressions& here, size_t axis, const std::string& begin, const std::string& end) {
  out_.line("#pragma clang loop unroll(disable) vectorize(disable)");
  out_.open("for (int {0} = {1}; {0} < {2}; ++{0})", index_of(axis), begin, end);
  here.bind_axis(axis, index_of(axis));
}

void LoopWriter::with_loops(Expressions here, std::span<const size_t> axes, std::optional<size_t> vector_axis,
                            int lanes, const Body& body, const std::string& range) {
  if (axes.empty()) return body(here);
  const size_t axis = axes[0];
  const Dim& size = nest_.sizes[axis];
  const std::string begin = range.empty() ? "0" : range + ".begin";
  const std::string end = range.empty() ? size.text() : range + ".end";
  if (axis == vector_axis) {
    const bool any_end = !range.empty() && out_.in_strip();
    out_.open("for_lanes<{}, {}>({}, {}, [&]<int N>(Constant<N>, int {}, int count) INGOT_LAMBDA", fitted(lanes, axis),
              any_end ? "kDynamic" : size_text(size), begin, end, index_of(axis));
    here.bind_vector_axis(axis, index_of(axis));
  } else if (axis == blocked_) {
    out_.open("for (int block = {}; block < {}; block += {})", begin, end, kBlockRows);
    out_.line("const int block_end = least({}, block + {});", end, kBlockRows);
  } else {
    open_loop(here, axis, begin, end);
  }
  with_loops(here, axes.subspan(1), vector_axis, lanes, body);
  out_.close(axis == vector_axis ? ");" : "");
}

void LoopWriter::with_outer_loops(std::span<const size_t> axes, std::optional<size_t> vector_axis, int lanes,
                                  const Body& body) {
  constexpr int64_t kEnoughToShare = 16;
  Expressions here(out_, nest_);
  if (axes.empty()) {
    if (out_.is_parallel()) out_.line("if (w.worker != 0) return;");
    return body(here);
  }
  Shape flattened{nest_.sizes[axes[0]]};
  while (out_.is_parallel() && !out_.in_strip() && count_of(flattened).low() < kEnoughToShare &&
         flattened.size() < axes.size() && axes[flattened.size()] != vector_axis &&
         axes[flattened.size()] != blocked_) {
    flattened.push_back(nest_.sizes[axes[flattened.size()]]);
  }
  const Dim images = out_.in_strip() ? count_of(std::span(step_.group.space).first(step_.strip->axis)) : 1;
  out_.line("const Range range = {};",
            out_.share_rows(images * count_of(flattened), axes[0] == vector_axis ? fitted(lanes, axes[0]) : 1));
  if (flattened.size() == 1) return with_loops(here, axes, vector_axis, lanes, body, "range");
  out_.open("for (int outer = range.begin; outer < range.end; ++outer)");
  for (size_t i = 0; i < flattened.size(); ++i) here.bind_axis(axes[i], coordinate_text("outer", flattened, i));
  with_loops(here, axes.subspan(flattened.size()), vector_axis, lanes, body);
  out_.close();
}

}  // namespace ingot
