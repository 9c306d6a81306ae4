// Float products by kernels/split.h.
#include <algorithm>
#include <bit>
#include <cmath>

#include "codegen/select/arguments.h"
#include "codegen/select/kernel.h"
#include "codegen/select/plans.h"
#include "graph/build.h"

namespace ingot {
namespace {

constexpr int64_t kLanes = 16;
constexpr int64_t kParts = 3;
// Six products of bfloat16 for each, at 512 a cycle.
constexpr DotForm kForm{.tile = "SplitAmxDot",
                        .a = DType::F32,
                        .b = DType::F32,
                        .lanes = kLanes,
                        .depth = 2 * kLanes,
                        .accumulators = 8,
                        .macs_per_cycle = 512.0 / 6,
                        .rows_at_once = 16,
                        .tile_group = 2};

// Subtracts the nearest bfloat16, and gives its bits.
uint32_t take_bfloat16(float& x) {
  const uint32_t bits = (std::bit_cast<uint32_t>(x) + 0x8000) >> 16;
  x -= std::bit_cast<float>(bits << 16);
  return bits;
}

// [panels][steps][vectors][parts][16][lanes] pairs of bfloat16.
Tensor split_panels(const Tensor& weights, int64_t panel_vectors) {
  constexpr int64_t kPartSize = kLanes * kLanes;
  const int64_t depth = weights.sizes()[0];
  const int64_t columns = weights.sizes()[1];
  const int64_t steps = ceil_div(depth, kForm.depth);
  const int64_t vectors = ceil_div(columns, kLanes);
  Tensor panels(DType::U32, {round_up(vectors, panel_vectors) * steps * kParts * kPartSize});
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t vector = 0; vector < vectors; ++vector) {
      const int64_t block = (vector / panel_vectors * steps + k / kForm.depth) * panel_vectors + vector % panel_vectors;
      uint32_t* pairs = &panels.elements<uint32_t>()[block * kParts * kPartSize + k % kLanes * kLanes];
      const float* row = &weights.elements<float>()[k * columns + vector * kLanes];
      for (int64_t lane = 0; lane < std::min(kLanes, columns - vector * kLanes); ++lane) {
        float weight = row[lane];
        for (int64_t part = 0; part < kParts; ++part) {
          pairs[part * kPartSize + lane] |= take_bfloat16(weight) << (k / kLanes % 2 * 16);
        }
      }
    }
  }
  return panels;
}

// With rows in the kernel's range, no product overflows, and none that matters is flushed to zero.
bool is_moderate(std::span<const float> weights) {
  return std::ranges::all_of(weights, [](float w) { return std::abs(w) < 1e12F; }) &&
         std::ranges::any_of(weights, [](float w) { return std::abs(w) > 1e-12F; });
}

// Operands: the image or a matrix, the panels, the initial sums.
class SplitKernel : public Kernel {
 public:
  SplitKernel(const RawProduct& product, const Tile& tile, Dim rows, int64_t depth, int64_t columns)
      : Kernel(product.choice()), tile_(tile), rows_(std::move(rows)), depth_(depth), columns_(columns) {
    if (product.conv) window_ = product.conv->window;
  }

  std::string name() const override { return product_name(window_, kForm, tile_); }
  int64_t macs() const override { return rows_.bound() * depth_ * columns_; }
  double cycles() const override { return tile_.cycles; }
  std::optional<Window> window() const override { return window_; }

  void write(const Node& call, StepWriter& out) const override {
    const Value& x = call.inputs[0];
    const auto in_place = window_ ? pointwise_pitch(*window_, x, out) : out.access_of(x).strides[0];
    const int64_t steps = ceil_div(depth_, kForm.depth);
    const int64_t pitch = (steps * kParts | 1) * kLanes;  // An odd number of lines spreads rows over the cache.
    const int64_t width = tile_.vectors * kLanes;
    const int64_t most_rows = (out.in_strip() ? call.dim(2) * out.strip_rows() : rows_).bound();
    const int64_t block = block_rows(tile_, most_rows, pitch * 4, pitch * round_up(columns_, width) * 4, out.target());
    out.need_scratch((block * (pitch + 1) + (in_place ? 0 : kForm.rows_at_once * depth_ + kLanes)) * 4);
    out.write_epilogue();
    const Window window = window_.value_or(Window{});
    out.line("constexpr ProductPlan kPlan{{{}, {}, kDynamic, {}, {}, {}, {}, false, {}, {}, {}, {}, {}}};", tile_.rows,
             tile_.vectors, columns_, block, pitch, std::max<int64_t>(out.wide_lanes(), kLanes), staged_text(!in_place),
             slide_text(window, 0), slide_text(window, 1), x->dim(-1).value(),
             window_ && has_adjoining_taps(window, x->dim(3), out.access_of(x)));
    const auto operand = [&](int index) { return out.pointer(call.inputs[index]); };
    out.line("SplitProduct<{}, kPlan>::run({}, {{{}, {}, {}, {}, {}}}, {}, {}, epilogue);", kForm.tile,
             in_place ? fmt::format("{{.data = {}, .pixel_pitch = {}}}", operand(0), in_place->text())
                      : image_text(call, out, operand(0), x->dim(3), "0"),
             operand(1), operand(2), width, steps, columns_,
             product_share_text(out, rows_, tile_.rows, columns_, ceil_div(columns_, width)), out.scratch());
  }

 private:
  Tile tile_;
  Dim rows_;
  int64_t depth_;
  int64_t columns_;
  std::optional<Window> window_;
};

}  // namespace

void plan_split(const RawProduct& product, const Target& target, Plans& plans) {
  // Every target with AMX has it for bfloat16 too.
  if (target.isa->matrices.tile != "AmxDot" || !has_plain_float_weights(product)) return;
  const ProductSizes sizes(product);
  const int64_t columns = sizes.columns.value();
  const int64_t depth = sizes.depth.value();
  const Dim rows = sizes.rows;
  Tile tile = choose_tile(kForm, rows.bound(), depth, columns);
  constexpr int64_t kCyclesToSplitStep = 12;
  constexpr int64_t kCyclesToFinishRow = 8;
  tile.cycles +=
      static_cast<double>(rows.bound() * (ceil_div(depth, kForm.depth) * kCyclesToSplitStep + kCyclesToFinishRow));
  const auto build = [=, &product]() -> Value {
    const Tensor weights = constant_of(reshape(product.b, {depth, columns})).value();
    if (!is_moderate(weights.elements<float>())) return nullptr;
    return make(
        call_of<SplitKernel>(product, tile, rows, depth, columns),
        {product.conv ? product.a : reshape(product.a, {rows, depth}), constant(split_panels(weights, tile.vectors)),
         split_padded(product.initial, -1, tile.vectors * kLanes)},
        DType::F32, product.shape);
  };
  constexpr double kLeastGain = 1.1;  // That is worth the larger weights.
  const double cycles = tile.cycles * kLeastGain + patch_cycles(product, DType::F32, *target.isa);
  plans.push_back({with_weight_traffic(product, cycles, depth * columns * kParts * 2), build});
}

}  // namespace ingot
