#include <algorithm>

#include "codegen/select/arguments.h"
#include "codegen/select/kernel.h"
#include "codegen/select/select.h"
#include "graph/build.h"

namespace ingot {
namespace {

// Operands: the image, the packed weights, the initial sums, the padding.
class DepthwiseKernel : public Kernel {
 public:
  explicit DepthwiseKernel(const RawProduct& product)
      : form_(product.form),
        window_(product.conv->window),
        results_(count_of(bounds_of(product.shape))),
        group_(product.b->dim(2).value()),
        offset_(product.offset) {}

  std::string name() const override {
    return fmt::format("{} {}x{}, {}", group_ == 1 ? "depthwise" : "grouped", window_.size[0], window_.size[1],
                       form_.tile);
  }
  int64_t macs() const override { return results_ * window_.taps() * group_; }
  double cycles() const override {
    return static_cast<double>(ceil_div(macs(), group_ > 1 ? form_.depth : 1) + 4 * results_) / form_.lanes / 2;
  }
  std::optional<Window> window() const override { return window_; }

  void write(const Node& call, StepWriter& out) const override {
    const Value& x = call.inputs[0];
    const int64_t channels = call.dim(3).value();
    const int64_t pixels = tile_pixels(call.dim(2).bound());
    const int64_t lanes = std::max(out.wide_lanes(), form_.lanes);
    const bool in_place = (form_.depth == 1 || group_ > 1) && x->dtype == form_.a;
    const bool staged =
        !in_place || !pads_only_end_tiles(call, pixels) || (channels % form_.lanes != 0 && !out.may_read_past(x));
    if (staged) {
      const int64_t columns = (pixels - 1) * window_.stride[1] + window_.span(1);
      out.need_scratch(round_up(window_.size[0], form_.depth) * columns * lanes * size_of(form_.a));
    }
    const bool by_lines = form_.offsets && out.can_wrap() && has_dense_lines(call, out);
    out.write_epilogue(by_lines);
    if (form_.offsets) out.line("using {0} = Offset{0}<{1}>;", form_.tile, offset_);
    out.line("constexpr DepthwisePlan kPlan{{{}, {}, {}, {}, {}, {}, {}, {}, {}}};", slide_text(window_, 0),
             slide_text(window_, 1), channels, pixels, lanes, staged, size_text(x->dim(2)), size_text(call.dim(2)),
             group_);
    out.line("{}({}, {}, {}, {}, {}, epilogue);",
             by_lines ? prepare_lines(call, pixels, out) : fmt::format("depthwise<{}, kPlan>", form_.tile),
             image_text(call, out, out.pointer(x), channels, out.scalar(call.inputs[3])), out.pointer(call.inputs[1]),
             out.pointer(call.inputs[2]), image_rows_text(call, out), out.scratch());
  }

 private:
  static bool has_dense_lines(const Node& call, const StepWriter& out) {
    const Value& x = call.inputs[0];
    return x->dim(2).is_static() && call.dim(2).is_static() && out.access_of(x).strides[2] == x->dim(3);
  }

  // Reserves the scratch memory of the kernel that makes whole lines, and names it.
  std::string prepare_lines(const Node& call, int64_t pixels, StepWriter& out) const {
    const int64_t vector_bytes = out.target().isa->vector_bytes;
    const auto room = [&](int64_t count) {
      return round_up(count * call.dim(3).value() * 4, vector_bytes) + 4 * vector_bytes;
    };
    const int64_t width = round_up(call.dim(2).value(), pixels);
    const int64_t plane = room(std::max((width - 1) * window_.stride[1] + window_.span(1),
                                        window_.pad_before[1] + call.inputs[0]->dim(2).value()));
    out.need_scratch(room(width) + ceil_div(window_.size[0], form_.depth) * plane);
    return fmt::format("depthwise_lines<{}, kPlan, {}, {}>", form_.tile, room(width), plane);
  }

  // As many as leave registers for a row of weights, in tiles of equal size.
  int64_t tile_pixels(int64_t width) const {
    constexpr int64_t kMaxPixels = 16;
    const int64_t most = std::clamp<int64_t>(
        form_.accumulators - std::min<int64_t>(window_.size[1], 9) - (group_ > 1 ? 3 : 2), 1, kMaxPixels);
    width = std::max<int64_t>(width, 1);
    return ceil_div(width, ceil_div(width, most));
  }

  bool pads_only_end_tiles(const Node& call, int64_t pixels) const {
    if (!call.dim(2).is_static() || !call.inputs[0]->dim(2).is_static()) return false;
    const int64_t last = (call.dim(2).value() - 1) / pixels * pixels;
    const int64_t inner_end = (last - 1) * window_.stride[1] - window_.pad_before[1] + window_.span(1);
    return last <= pixels ||
           (pixels * window_.stride[1] >= window_.pad_before[1] && inner_end <= call.inputs[0]->dim(2).value());
  }

  DotForm form_;
  Window window_;
  int64_t results_;
  int64_t group_;
  double offset_;
};

// With a channel multiplier, each result gets its own copy of its input channel.
Value repeat_channels(const Value& x, const Dim& channels) {
  const Shape& shape = x->shape;
  const Value repeated = broadcast(unsqueeze(x, -1), {shape[0], shape[1], shape[2], shape[3], channels / shape[3]});
  return reshape(repeated, {shape[0], shape[1], shape[2], channels});
}

}  // namespace

Value select_depthwise(const RawProduct& product) {
  const DotForm& form = product.form;
  const Shape& size = product.b->shape;
  const Value rows =
      reshape(move_axis(product.b, 2, 1), {size[0] * size[2], size[1], size[3]});  // With a group's inputs.
  // [planes, depth, width, vectors, lanes]
  const Value split = split_padded(split_padded(rows, -1, form.lanes), 0, form.depth);
  return make(call_of<DepthwiseKernel>(product),
              {repeat_channels(product.a, product.shape[3]), product.with_offset(transpose(split, {3, 0, 2, 4, 1})),
               split_padded(product.initial, 0, form.lanes), product.padding},
              product.initial->dtype, product.shape);
}

}  // namespace ingot
