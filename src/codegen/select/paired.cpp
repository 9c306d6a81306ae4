// Float products by kernels/paired.h.
#include <algorithm>
#include <cmath>
#include <random>

#include "codegen/select/arguments.h"
#include "codegen/select/kernel.h"
#include "codegen/select/plans.h"
#include "graph/build.h"
#include "passes/uses.h"

namespace ingot {
namespace {

constexpr int64_t kParts = 3;

// Terms this far apart are paired. The same channel of another tap would often be nearly equal, and their products
// would pile up.
int64_t paired_steps(const RawProduct& product) {
  const int64_t steps = ceil_div(ProductSizes(product).depth.value(), kParts);
  return steps % product.a->dim(-1).value() == 0 ? steps + 1 : steps;
}

// weights[k][n] = terms[k] * balanced[k][n] * columns[n], exactly: the factors are signed powers of two, or zero.
struct Balance {
  Tensor terms;
  Tensor balanced;
  Tensor columns;
};

float power_of_two_near(double mean_square) {
  return mean_square > 0 ? std::exp2(std::round(static_cast<float>(std::log2(mean_square) / 2))) : 0;
}

float inverse_or_zero(float x) { return x == 0 ? 0 : 1 / x; }

// Every term adds its rounding to every column, which is harmless only if it also adds its value. So weights that
// are sparse, or span an extreme range, have no balance.
std::optional<Balance> balance(const Tensor& weights) {
  const int64_t depth = weights.sizes()[0];
  const int64_t width = weights.sizes()[1];
  const auto w = weights.elements<float>();
  Balance result{Tensor(DType::F32, {depth}), Tensor(DType::F32, weights.sizes()), Tensor(DType::F32, {width})};
  const auto terms = result.terms.elements<float>();
  const auto columns = result.columns.elements<float>();
  std::vector<float> inverse_columns(width);
  const auto fit_columns = [&] {
    std::vector<double> squares(width);
    for (int64_t k = 0; k < depth; ++k) {
      const double inverse = inverse_or_zero(terms[k]);
      for (int64_t n = 0; n < width; ++n) squares[n] += (w[k * width + n] * inverse) * (w[k * width + n] * inverse);
    }
    for (int64_t n = 0; n < width; ++n)
      inverse_columns[n] = inverse_or_zero(columns[n] = power_of_two_near(squares[n] / depth));
  };
  if (!std::ranges::all_of(w, [](float x) { return std::abs(x) < 1e15F; })) return std::nullopt;
  std::ranges::fill(terms, 1.0F);
  fit_columns();
  // Mixed signs keep the products of paired inputs from piling up, as they would after a ReLU.
  std::minstd_rand signs;  // NOLINT(cert-msc51-cpp): the same weights must give the same binary
  for (int64_t k = 0; k < depth; ++k) {
    double squares = 0;
    for (int64_t n = 0; n < width; ++n) squares += std::pow(double{w[k * width + n]} * inverse_columns[n], 2);
    terms[k] = std::min(power_of_two_near(squares / width), 1.0F) * ((signs() >> 15 & 1) != 0 ? -1.0F : 1.0F);
  }
  fit_columns();
  int64_t live = 0;
  int64_t faint = 0;
  const auto balanced = result.balanced.elements<float>();
  for (int64_t k = 0; k < depth; ++k) {
    const float inverse = inverse_or_zero(terms[k]);
    for (int64_t n = 0; n < width; ++n) {
      const float x = balanced[k * width + n] = w[k * width + n] * inverse * inverse_columns[n];
      if (!std::isfinite(x)) return std::nullopt;
      live += terms[k] != 0 && columns[n] != 0;
      faint += terms[k] != 0 && columns[n] != 0 && std::abs(x) < 1e-3F;
    }
  }
  return faint * 20 < live ? std::optional(result) : std::nullopt;
}

// Registers hold the sums, a step's weights and inputs, and two sums of a pair.
Tile choose_paired_tile(const DotForm& form, int64_t vectors, int64_t rows, int64_t depth, int64_t columns) {
  Tile best{1, 1, std::numeric_limits<double>::infinity()};
  const auto tile_cycles = [&](int64_t height) {
    constexpr double kLatency = 8;
    const double step =
        std::max(height * vectors * form.lanes * kParts / form.macs_per_cycle, kLatency) + vectors / 4.0;
    return height == 0 ? 0 : step * ceil_div(depth, kParts) + height * (3 * vectors + 2) + 12;
  };
  for (int64_t height = 1; height <= (form.accumulators - kParts - 2) / vectors - kParts; ++height) {
    const int64_t whole = rows / height;
    const double cycles =
        (whole * tile_cycles(height) + tile_cycles(rows % height)) * ceil_div(columns, vectors * form.lanes);
    if (cycles < best.cycles) best = {height, vectors, cycles};
  }
  constexpr double kCyclesToScaleRow = 16;
  best.cycles += rows * (kCyclesToScaleRow + 5.0 * depth / form.lanes);
  return best;
}

// Operands: the image or a matrix, the panels, the initial sums, then the three parts of PairedScales.
class PairedKernel : public Kernel {
 public:
  PairedKernel(const RawProduct& product, const DotForm& form, const Tile& tile, Dim rows, int64_t depth)
      : Kernel(product.choice()),
        form_(form),
        tile_(tile),
        rows_(std::move(rows)),
        depth_(depth),
        steps_(paired_steps(product)),
        columns_(product.shape.back().value()) {
    if (product.conv) window_ = product.conv->window;
  }

  std::string name() const override { return product_name(window_, form_, tile_); }
  int64_t macs() const override { return rows_.bound() * depth_ * columns_; }
  double cycles() const override { return tile_.cycles; }
  std::optional<Window> window() const override { return window_; }

  void write(const Node& call, StepWriter& out) const override {
    const Value& x = call.inputs[0];
    const Window window = window_.value_or(Window{});
    const auto in_place = window_ ? pointwise_pitch(window, x, out) : out.access_of(x).strides[0];
    const int64_t pitch = kParts * round_up(steps_, form_.lanes);
    const int64_t width = tile_.vectors * form_.lanes;
    const Dim rows = out.in_strip() ? call.dim(2) * out.strip_rows() : rows_;
    const int64_t block =
        block_rows(tile_, rows.bound(), pitch * 4, depth_ * round_up(columns_, width) * 4, out.target());
    out.need_scratch((block * (pitch + 2) + (in_place ? 0 : tile_.rows * depth_ + form_.lanes)) * 4);
    // The tiles of a block share out the next panel, unless all the weights stay close anyway.
    const bool streams = depth_ * columns_ * 4 > out.target().cache_bytes / 4;
    const int64_t lines_ahead = streams ? ceil_div(kParts * tile_.vectors, block / tile_.rows) : 1;
    out.write_epilogue();
    out.line("constexpr ProductPlan kPlan{{{}, {}, {}, {}, {}, {}, {}, false, {}, {}, {}, {}, {}}};", tile_.rows,
             tile_.vectors, last_rows_text(out, tile_, rows, out.in_strip() ? call.dim(2) : rows), columns_, block,
             kParts * form_.lanes, out.wide_lanes(), staged_text(!in_place), slide_text(window, 0),
             slide_text(window, 1), x->dim(-1).value(),
             window_ && has_adjoining_taps(window, x->dim(3), out.access_of(x)));
    out.line("auto image = {};",
             in_place ? fmt::format("Image<float>{{.data = {}, .pixel_pitch = {}}}", out.pointer(x), in_place->text())
                      : image_text(call, out, out.pointer(x), x->dim(3), "0"));
    const auto operand = [&](int index) { return out.pointer(call.inputs[index]); };
    out.line(
        "PairedProduct<{}<kPlan.rows, {}>, kPlan, {}>::run(image, {{{}, {}, {}, {}, {}}}, {{{}, {}, {}}}, {}, {}, "
        "epilogue);",
        form_.tile, lines_ahead, steps_, operand(1), operand(2), width, steps_, columns_, operand(3), operand(4),
        operand(5), product_share_text(out, rows_, tile_.rows, columns_, ceil_div(columns_, width)), out.scratch());
  }

 private:
  DotForm form_;
  Tile tile_;
  Dim rows_;
  int64_t depth_;
  int64_t steps_;
  int64_t columns_;
  std::optional<Window> window_;
};

// [K, ...] as [3, steps, ...], padded with zeros.
Value in_parts(const Value& x, int64_t steps) {
  Shape shape = x->shape;
  shape[0] = steps;
  shape.insert(shape.begin(), kParts);
  return reshape(pad(x, 0, 0, kParts * steps - x->dim(0), scalar(DType::F32, 0)), shape);
}

Value build_paired(const RawProduct& product, const DotForm& form, const Tile& tile) {
  const ProductSizes sizes(product);
  const Dim& rows = sizes.rows;
  const int64_t depth = sizes.depth.value();
  const int64_t columns = sizes.columns.value();
  const auto scales = balance(constant_of(reshape(product.b, {depth, columns})).value());
  if (!scales) return nullptr;

  Value x = product.a;
  Value terms = constant(scales->terms);
  // A factor for each channel, as in squeeze-and-excite, joins the scaling of rows.
  if (x->is(Fn::Mul) && x->dim(-1) == depth && !(product.conv && product.conv->window.is_padded())) {
    const int spread = x->inputs[0]->as<op::Broadcast>() ? 0 : 1;
    if (const Value factor = per_column(x->inputs[spread])) {
      terms = terms * factor;
      x = Value(x->inputs[1 - spread]);
    }
  }
  const int64_t width = tile.vectors * form.lanes;
  const Value parts = in_parts(constant(scales->balanced), paired_steps(product));
  const Value pairs = reduce(cast(slice(parts, 0, 0, 1) * slice(parts, 0, 1, 1), DType::F64), Combine::Sum, {1});
  const Value steps = reshape(move_axis(parts, 0, 1), {kParts * parts->dim(1), columns});
  return make(call_of<PairedKernel>(product, form, tile, rows, depth),
              {product.conv ? x : reshape(x, {rows, depth}), pack_panels(steps, product.form, tile),
               split_padded(map(Fn::Neg, {cast(pairs, DType::F32)}), -1, width),
               split_padded(in_parts(terms, paired_steps(product)), -1, form.lanes),
               split_padded(constant(scales->columns), -1, width), split_padded(product.initial, -1, width)},
              DType::F32, product.shape);
}

}  // namespace

void plan_paired(const RawProduct& product, const Target& target, Plans& plans) {
  const DotForm& form = target.isa->paired;
  if (form.tile.empty() || !has_plain_float_weights(product) || product.is_spectrum) return;
  // Skipping zeros gains as much there, and needs plain panels.
  if (is_likely_sparse(product, target)) return;
  const ProductSizes sizes(product);
  const int64_t depth = sizes.depth.value();
  const int64_t columns = sizes.columns.value();
  constexpr int64_t kLeastRows = 8;  // With fewer, reading the weights takes longer than multiplying.
  // While the core's other thread is busy too, paired sums are a tenth slower than plain ones.
  constexpr double kLeastGain = 1.17;
  if (depth < form.lanes || sizes.rows.bound() < kLeastRows) return;
  for (const int64_t vectors : {2, 3}) {
    const Tile tile = choose_paired_tile(form, vectors, sizes.rows.bound(), depth, columns);
    // A tile that is this quick stalls unless a panel and the next fit in the cache together.
    const double stalls = 2 * depth * vectors * form.lanes * 4 > target.cache_bytes ? 1.5 : 1;
    const double cycles = tile.cycles * stalls * kLeastGain + patch_cycles(product, DType::F32, *target.isa);
    plans.push_back({with_weight_traffic(product, cycles, depth * columns * 4),
                     [&product, &form, tile] { return build_paired(product, form, tile); }});
  }
}

}  // namespace ingot
