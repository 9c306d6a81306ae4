// Loop nests for element-wise work, copies, gathers and scatters.
#include <algorithm>

#include "codegen/emit/loop_writer.h"

namespace ingot {
namespace {

class PointwiseWriter : LoopWriter {
 public:
  explicit PointwiseWriter(StepWriter& out) : LoopWriter(out) {}

  void write() {
    if (!step_.group.members.empty() && step_.root->as<op::Scatter>()) return write_scatter();
    const size_t last = kept_.back();
    const Shape target = nest_.along_axes(step_.target.strides);
    const Dim& size = nest_.sizes[last];
    if (last > 0 && size.is_static() && size.value() <= kShortAxis && size.value() > 1 && target[last] == 1 &&
        target[last - 1] == size && nest_.sizes[last - 1].bound() > kShortAxis && out_.lanes() > 1) {
      return write_interleaved(last);
    }
    if (const auto across = transposed_axis(); across && target[last] == 1) return write_transposed(*across, last);
    with_outer_loops(kept_, last, out_.lanes(), [&](Expressions& here) { here.store(step_.root); });
  }

 private:
  void write_interleaved(size_t last) {
    with_outer_loops(std::span(kept_).first(last), last - 1, out_.lanes(), [&](Expressions& here) {
      std::string parts;
      for (int64_t index = 0; index < nest_.sizes[last].value(); ++index) {
        Expressions part = here;
        part.bind_axis(last, std::to_string(index));
        parts += part.value(step_.root).wide() + ", ";
      }
      here.bind_axis(last, "0");
      out_.line("const Vec<{}, N> parts[] = {{{}}};", type_text(step_.root->dtype), parts);
      out_.line("store_interleaved({}, parts, count);", here.target_address());
    });
  }

  // The axis along which operands lie, if none lies along the target's last.
  std::optional<size_t> transposed_axis() const {
    if (out_.in_strip() || square_side() == 0 || gathers() || nest_.sizes.back().bound() <= kShortAxis)
      return std::nullopt;
    std::optional<size_t> found;
    for (const auto& [serial, access] : step_.operands) {
      const Shape strides = nest_.along_axes(access.strides);
      const auto along = std::ranges::find(strides, Dim(1));
      if (strides.back() == 1 && std::ranges::count(strides, Dim(0)) == 0) return std::nullopt;
      if (strides.back() != 0 && strides.back() != 1 && along != strides.end()) found = along - strides.begin();
    }
    return found && nest_.sizes[*found].bound() > kShortAxis ? found : std::nullopt;
  }

  // Square by square: lanes run `across` as the operands do, and each square is turned in registers.
  void write_transposed(size_t across, size_t last) {
    std::vector<size_t> axes(kept_.begin(), kept_.end() - 1);
    std::erase(axes, across);
    axes.push_back(across);
    with_outer_loops(axes, across, square_side(), [&](Expressions& here) {
      out_.open("for_lanes<N, {}>(0, {}, [&](auto, int left, int width) INGOT_LAMBDA", size_text(nest_.sizes[last]),
                nest_.sizes[last].text());
      out_.line("Vec<{}, N> columns[N] = {{}};", type_text(step_.root->dtype));
      out_.line("#pragma clang loop unroll_count(N)");
      out_.open("for (int i = 0; i < width; ++i)");
      Expressions column = here;
      column.bind_axis(last, "left + i");
      out_.line("columns[i] = {};", column.value(step_.root).wide());
      out_.close();
      here.bind_axis(last, "left");
      out_.line("store_transposed({}, {}, columns, width, count);", here.target_address(),
                nest_.along_axes(step_.target.strides)[across].text());
      out_.close(");");
    });
  }

  void write_scatter() {
    const Node& node = *step_.root;
    const op::Scatter& scatter = *node.as<op::Scatter>();
    const auto indices = std::span(node.inputs).subspan(2);
    // Lanes may run along the last axis if it is followed, and the indices do not change along it.
    const size_t last = kept_.back();
    const Shape strides = nest_.along_axes(followed_strides(scatter.follows, step_.target, step_.group.space.size()));
    const bool in_lanes = strides[last] == 1 && std::ranges::all_of(indices, [&](const Value& index) {
                            const auto found = step_.operands.find(index->serial);
                            return found != step_.operands.end() && nest_.along_axes(found->second.strides)[last] == 0;
                          });
    with_outer_loops(kept_, last, in_lanes ? out_.lanes() : 1, [&](Expressions& here) {
      const std::string update = here.value(node.inputs[1]).wide();
      out_.line("auto* place = {};",
                here.indexed_address(out_.target_pointer(), scatter.follows, step_.target, node.shape, indices, "0"));
      out_.line("store(place, combine<Combine::{}>(load<N>(place, count), {}), count);", name_of(scatter.combine),
                update);
    });
  }
};

}  // namespace

void write_loops(StepWriter& out) {
  const Step& step = out.step();
  const bool reduces = std::ranges::count(Nest(step, Nest::Order::Free).reduced, true) > 0;
  reduces ? write_reduction(out) : PointwiseWriter(out).write();
}

}  // namespace ingot
