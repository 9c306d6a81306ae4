#include <algorithm>
#include <bit>
#include <cmath>

#include "codegen/select/arguments.h"
#include "codegen/select/kernel.h"
#include "codegen/select/plans.h"
#include "codegen/select/tiles.h"
#include "graph/build.h"

namespace ingot {
namespace {

// How an image is cut into patches of results, and those into blocks.
struct Cut {
  int64_t height;
  int64_t width;
  int64_t patches;
  int64_t block;
  Tile tile;
  double cycles;

  int64_t points() const { return (height + 2) * (width + 2); }
};

// What integer weights are scaled by along an axis; see WinogradLine.
int64_t whole_scale(int64_t results) { return results == 2 ? 2 : 24; }

// What each of three taps adds to each point: its polynomial there, over the product of distances to the other points.
std::vector<std::array<double, 3>> tap_factors(int64_t results, bool whole) {
  const double near = whole || results == 2 ? 1 : 0.75;
  const double scale = whole ? whole_scale(results) : 1;
  std::vector<double> points{0, near, -near, 2 * near, -2 * near};
  points.resize(results + 1);
  std::vector<std::array<double, 3>> factors;
  for (const double point : points) {
    double distances = 1;
    for (const double other : points) distances *= other == point ? 1 : point - other;
    factors.push_back({scale / distances, scale * point / distances, scale * point * point / distances});
  }
  factors.push_back({0, 0, whole && results == 4 ? scale / 2 : scale});
  return factors;
}

// [points, channels, columns], in floats, which hold transformed integers exactly.
Value transformed(const Value& weights, const Cut& cut) {
  const bool whole = !is_float(weights->dtype);
  std::vector<double> matrix;
  for (const auto& down : tap_factors(cut.height, whole)) {
    for (const auto& across : tap_factors(cut.width, whole)) {
      for (int tap = 0; tap < 9; ++tap) matrix.push_back(down.at(tap / 3) * across.at(tap % 3));
    }
  }
  const Value flat = reshape(cast(weights, DType::F32), {9, weights->dim(2) * weights->dim(3)});
  return reshape(matmul(constant(Tensor::of(DType::F32, {cut.points(), 9}, matrix)), flat),
                 {cut.points(), weights->dim(2), weights->dim(3)});
}

bool is_within(const Value& x, double limit) {
  const Tensor data = constant_of(x).value();
  return std::ranges::all_of(data.elements<float>(), [&](float v) { return std::abs(v) <= limit; });
}

// Whether the scaled sums keep their top bits, whatever the input.
bool sums_fit(const Value& weights, const Cut& cut) {
  const int shift = std::countr_zero<uint64_t>(whole_scale(cut.height) * whole_scale(cut.width));
  const Value magnitudes = reduce(map(Fn::Abs, {cast(weights, DType::F32)}), Combine::Sum, {0, 1, 2});
  return is_within(magnitudes, std::ldexp(1, 31 - shift) / 256);
}

Cut cut_of(const RawProduct& product, const DotForm& form, const Target& target, int64_t height, int64_t width) {
  const Ints sizes = bounds_of(product.shape);
  const int64_t channels = product.b->dim(2).value();
  const int64_t lanes = form.lanes;
  Cut cut{height, width, sizes[0] * ceil_div(sizes[1], height) * ceil_div(sizes[2], width)};
  constexpr int64_t kLeastBlock = 16;
  const int64_t patch_bytes = cut.points() * (channels * size_of(form.a) + 4 * lanes * 4);
  const int64_t blocks = ceil_div(cut.patches, std::max(target.cache_bytes * 5 / 8 / patch_bytes, kLeastBlock));
  cut.tile = choose_tile(form, ceil_div(cut.patches, blocks), channels, sizes[3]);
  cut.block =
      blocks == 1 ? round_up(cut.patches, cut.tile.rows) : round_up(ceil_div(cut.patches, blocks), cut.tile.rows);
  constexpr double kTransformCycles = 3;  // For a vector at a point.
  const auto vectors =
      static_cast<double>(cut.patches * (ceil_div(channels, lanes * form.depth) + ceil_div(sizes[3], lanes)));
  cut.cycles = with_weight_traffic(product, cut.points() * (cut.tile.cycles * blocks + vectors * kTransformCycles),
                                   cut.points() * channels * sizes[3] * size_of(form.b));
  return cut;
}

// Operands: the image, the transformed weights, the initial sums, then the plain weights or, for integers, the padding.
class WinogradKernel : public Kernel {
 public:
  WinogradKernel(const RawProduct& product, const DotForm& form, const Cut& cut)
      : Kernel(product.choice()),
        form_(form),
        window_(product.conv->window),
        cut_(cut),
        macs_(count_of(product.shape).bound() * 9 * product.b->dim(2).value()) {}

  std::string name() const override {
    return fmt::format("conv 3x3, Winograd {}x{}, {} {}x{}", cut_.height, cut_.width, form_.tile, cut_.tile.rows,
                       width());
  }
  int64_t macs() const override { return macs_; }
  double cycles() const override { return cut_.cycles; }

  void write(const Node& call, StepWriter& out) const override {
    const Value& x = call.inputs[0];
    const int64_t columns = call.dim(3).value();
    const int64_t pitch = round_up(x->dim(3).value(), form_.lanes * form_.depth);
    const int64_t row_bytes = pitch * size_of(form_.a) + width() * 4;
    out.need_scratch(row_bytes + cut_.points() * (cut_.block * row_bytes + 2 * form_.lanes * 4));
    out.write_epilogue();
    const Dim patches = call.dim(0) * ((call.dim(1) + (cut_.height - 1)) / cut_.height) *
                        ((call.dim(2) + (cut_.width - 1)) / cut_.width);
    out.line("constexpr WinogradPlan kPlan{{{}, {}, {}, {}, {}, {{{}, {}, {}, {}, {}, {}, {}}}}};", cut_.height,
             cut_.width, window_.pad_before[0], window_.pad_before[1], x->dim(3).value(), cut_.tile.rows,
             cut_.tile.vectors, size_text(patches % cut_.tile.rows), columns, cut_.block, pitch, out.wide_lanes());
    const bool floats = is_float(form_.a);
    out.line("Winograd<{}, kPlan>::run({}, {{{}, {}, {}}}, {}, {}, epilogue);", form_.tile,
             image_text(call, out, out.pointer(x), x->dim(3), floats ? "0" : out.scalar(call.inputs[3])),
             out.pointer(call.inputs[1]), out.pointer(call.inputs[2]), floats ? out.pointer(call.inputs[3]) : "nullptr",
             product_share_text(out, patches, cut_.tile.rows, columns, ceil_div(columns, width())), out.scratch());
  }

 private:
  int64_t width() const { return cut_.tile.vectors * form_.lanes; }

  DotForm form_;
  Window window_;
  Cut cut_;
  int64_t macs_;
};

bool suits_winograd(const RawProduct& product, const Target& target) {
  if (product.is_spectrum) return false;
  if (!product.conv || product.conv->groups > 1 || !product.b->known) return false;
  const Window& window = product.conv->window;
  constexpr std::array<int64_t, 2> kOnes{1, 1};
  if (window.size != std::array<int64_t, 2>{3, 3} || window.stride != kOnes || window.dilation != kOnes) return false;
  // The larger weights need a core with caches.
  return target.threaded && target.isa->vector_floats &&
         (product.a->dtype == DType::F32 || (is_byte(product.a->dtype) && target.isa->words.depth == 2));
}

// As Winograd::kPlainWidth has it.
int64_t plain_vectors(const RawProduct& product) {
  return std::min<int64_t>(8, ceil_div(product.shape[3].value(), product.form.lanes));
}

Value build_winograd(const RawProduct& product, const DotForm& form, const Cut& cut) {
  const bool floats = is_float(form.a);
  const Value points = stored(transformed(product.b, cut));
  if (!is_within(points, floats ? 1e18 : highest_of(form.b)) || (!floats && !sums_fit(product.b, cut))) return nullptr;
  const int64_t width = cut.tile.vectors * form.lanes;
  const Value plain = floats ? pack_panels(weight_matrix(product), form, {1, plain_vectors(product)}) : nullptr;
  return make(call_of<WinogradKernel>(product, form, cut),
              {product.a, move_axis(pack_panels(cast(points, form.b), form, cut.tile), 1, 0),
               split_padded(product.initial, -1, width), floats ? plain : product.padding},
              product.initial->dtype, product.shape);
}

}  // namespace

void plan_winograd(const RawProduct& product, const Target& target, Plans& plans) {
  if (!suits_winograd(product, target)) return;
  const DotForm& form = is_float(product.a->dtype) ? product.form : target.isa->words;
  constexpr double kLeastGain = 1.1;  // That is worth the larger weights.
  for (const auto& [height, width] : {std::pair{2, 2}, {2, 4}, {4, 4}}) {
    const Cut cut = cut_of(product, form, target, height, width);
    plans.push_back({cut.cycles * kLeastGain, [&product, &form, cut] { return build_winograd(product, form, cut); },
                     is_float(form.a) ? 3 : 0, plain_vectors(product)});
  }
}

}  // namespace ingot
