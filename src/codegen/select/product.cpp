// Matrix products, and dense and grouped convolutions.
#include <algorithm>

#include "codegen/select/arguments.h"
#include "codegen/select/kernel.h"
#include "codegen/select/paired_weights.h"
#include "codegen/select/plans.h"
#include "codegen/select/tiles.h"
#include "graph/build.h"
#include "import/lower/convert.h"

namespace ingot {
namespace {

struct DirectWay {
  DotForm form;
  Tile tile;
  bool by_columns;  // See Staged::Columns.
};

// Operands: the first matrix or the image, the packed panels, the initial sums, the padding.
class ProductKernel : public Kernel {
 public:
  ProductKernel(const RawProduct& product, const DirectWay& way)
      : Kernel(product.choice()),
        form_(way.form),
        sizes_(product),
        tile_(way.tile),
        by_columns_(way.by_columns),
        shares_panels_(product.b->rank() == 2),
        offset_(product.offset) {
    if (product.conv) window_ = product.conv->window;
  }

  std::string name() const override { return product_name(window_, form_, tile_); }
  int64_t macs() const override { return (sizes_.batches * sizes_.rows * sizes_.depth * sizes_.columns).bound(); }
  double cycles() const override { return tile_.cycles * static_cast<double>(sizes_.batches.bound()); }
  std::optional<Window> window() const override { return window_ || shares_panels_ ? window_ : Window{}; }
  int row_axis(const Node& call) const override { return window_ || shares_panels_ ? 1 : call.rank() - 2; }
  int64_t tile_rows() const override { return window_ ? 1 : tile_.rows; }
  bool follows_images(size_t operand) const override { return operand == 0 || (operand == 1 && !window_); }

  void write(const Node& call, StepWriter& out) const override {
    out.write_epilogue(wraps(out));
    if (form_.offsets) out.line("using {0} = BlockDot<Offset{0}<{1}>, {2}>;", form_.tile, offset_, wraps(out));
    const std::string base = fmt::format("kernels::{}", form_.tile);
    std::string microkernel = form_.fold > 1 ? fmt::format("FoldedDot<{}, {}>", base, form_.fold) : base;
    if (is_float(form_.a) && steps().bound() > kMaxSequentialFloatTerms) {
      microkernel = fmt::format("BlockedSumDot<{}>", microkernel);
    }
    if (microkernel != base) out.line("using {} = {};", form_.tile, microkernel);
    window_ ? write_convolution(call, out) : write_matrices(call, out);
  }

 private:
  int64_t width() const { return tile_.vectors * form_.lanes; }
  Dim steps() const { return (sizes_.depth + (form_.depth - 1)) / form_.depth; }
  Dim panels() const { return (sizes_.columns + (width() - 1)) / width(); }

  // Whether rows are so short that much of the epilogue's last vector would be empty. Workers then share them whole.
  bool wraps(const StepWriter& out) const {
    constexpr int64_t kMaxColumns = 512;
    const int64_t columns = sizes_.columns.bound();
    const bool rows_adjoin =
        form_.offsets ? columns < kMaxColumns : columns == width() && columns < out.wide_lanes() && form_.is_plain();
    return rows_adjoin && (!window_ || sizes_.batches == 1) && columns % out.wide_lanes() != 0 &&
           columns <= 2 * sizes_.rows.bound() && out.can_wrap();
  }

  // `pitch` lies between rows of the first operand if they can be read in place. Rows come in multiples of `granule`.
  void write_plan(const Node& call, StepWriter& out, const Dim& rows, const Dim& granule, std::optional<Dim> pitch,
                  const Dim& channels, bool adjoining) const {
    constexpr int64_t kMaxInlinedSteps = 32;
    if (form_.tile_group != 0 && granule.low() < form_.rows_at_once) pitch.reset();  // Tile registers load whole.
    if (form_.offsets && (sizes_.depth % 8 != 0 || !out.is_aligned(call.inputs[0], 8))) pitch.reset();
    const bool staged =
        !pitch || form_.interleaves || call.inputs[0]->dtype != form_.a || sizes_.depth % form_.depth != 0;
    if (staged) pitch = steps() * form_.depth;
    const int64_t padded_depth = steps().bound() * form_.depth;
    const int64_t block = form_.tile_rows != 0
                              ? tile_.rows
                              : block_rows(tile_, rows.bound(), padded_depth * size_of(form_.a),
                                           padded_depth * panels().bound() * width() * size_of(form_.b), out.target());
    const int64_t slack = form_.tile_rows == 0 ? out.target().isa->vector_bytes : 0;
    const Window window = window_.value_or(Window{});
    if (by_columns_) pitch = channels * (window.size[0] * window.stride[1]);
    const int64_t staged_elements = ((form_.interleaves ? form_.tile_rows : block) - 1) * pitch->bound() + padded_depth;
    if (staged) out.need_scratch(staged_elements * size_of(form_.a) + slack);
    if (form_.interleaves) pitch = form_.depth;
    const bool inlined = form_.tile_rows != 0 || (steps().bound() <= kMaxInlinedSteps && out.has_short_epilogue() &&
                                                  (by_columns_ ? sizes_.rows : rows).bound() > 16 * tile_.rows);
    out.line("constexpr ProductPlan kPlan{{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}}};", tile_.rows,
             tile_.vectors, last_rows_text(out, tile_, rows, granule), size_text(sizes_.columns), block,
             size_text(*pitch), out.wide_lanes(), inlined, by_columns_ ? "Staged::Columns" : staged_text(staged),
             slide_text(window, 0), slide_text(window, 1), size_text(channels), adjoining, wraps(out));
  }

  std::string panels_text(const Node& call, StepWriter& out, const std::string& batch, bool own_initial) const {
    const Dim columns = panels() * width();
    const bool repeats = call.inputs[2]->dim(-2) == 1;
    return fmt::format("Panels<{}>{{{} + {} * size_t({}), {} + {} * {}, {}, {}, {}}}", form_.tile,
                       out.pointer(call.inputs[1]), batch, (columns * steps() * form_.depth).text(),
                       out.pointer(call.inputs[2]), own_initial ? batch : "0", columns.text(), repeats ? 0 : width(),
                       steps().text(), sizes_.columns.text());
  }

  void write_convolution(const Node& call, StepWriter& out) const {
    const Window& window = window_.value();
    const Value& x = call.inputs[0];
    const Dim channels = x->dim(3) / sizes_.batches;
    const auto pitch = pointwise_pitch(window, x, out);
    const Dim rows = by_columns_ ? call.dim(2) : out.in_strip() ? call.dim(2) * out.strip_rows() : sizes_.rows;
    write_plan(call, out, rows, out.in_strip() ? call.dim(2) : rows, pitch, channels,
               has_adjoining_taps(window, channels, out.access_of(x)));
    const std::string padding = out.scalar(call.inputs[3]);
    out.open("for (int group = 0; group < {}; ++group)", sizes_.batches.text());
    const std::string data = fmt::format("{} + group * {}", out.pointer(x), channels.text());
    out.line("auto image = {};", image_text(call, out, data, channels, padding));
    if (pitch) out.line("image.pixel_pitch = {};", pitch->text());
    out.line(
        "product<{}, kPlan>(image, {}, {}, {}, [&](auto sums, int row, int column, int count) INGOT_LAMBDA {{ "
        "epilogue(sums, row, group * {} + column, count); }});",
        form_.tile, panels_text(call, out, "group", true),
        product_share_text(out, sizes_.rows,
                           by_columns_ && call.dim(2) != sizes_.rows ? call.dim(2).value() : tile_.rows, sizes_.columns,
                           panels()),
        out.scratch(), sizes_.columns.text());
    out.close();
  }

  void write_matrices(const Node& call, StepWriter& out) const {
    const Value& a = call.inputs[0];
    const Access& access = out.access_of(a);
    const Dim all_rows = count_of(std::span(a->shape).first(a->rank() - 1));
    const auto flat =
        shares_panels_ || sizes_.batches == 1 ? reshaped(access, a->shape, {all_rows, sizes_.depth}) : std::nullopt;
    const bool single = flat || out.in_strip();
    const Dim rows = flat ? all_rows : a->dim(-2);
    const Dim pitch = flat ? flat->strides[0] : access.strides[a->rank() - 2];
    write_plan(call, out, out.in_strip() ? out.strip_rows() : rows, out.in_strip() ? 1 : rows, pitch, sizes_.depth,
               true);
    const auto image = [&](const std::string& offset) {
      return fmt::format("Image<{0}>{{{1} + {2}, 1, {3}, {4}, 0, 0, {5}, 1, {3}, 0}}", type_text(a->dtype),
                         out.pointer(a), offset, rows.text(), sizes_.depth.text(), pitch.text());
    };
    if (single) {
      out.line("product<{}, kPlan>({}, {}, {}, {}, epilogue);", form_.tile, image("0"),
               panels_text(call, out, "0", false),
               product_share_text(out, all_rows, tile_.rows, sizes_.columns, panels()), out.scratch());
      return;
    }
    const auto batch_shape = std::span(a->shape).first(a->rank() - 2);
    std::string offset = "0";
    for (size_t axis = 0; axis < batch_shape.size(); ++axis) {
      offset += fmt::format(" + {} * {}", coordinate_text("batch", batch_shape, axis), access.strides[axis].text());
    }
    out.line("share_batches({}, {}, {}, {}, [&](int batch, Range rows) INGOT_LAMBDA {{", out.team(),
             count_of(batch_shape).text(), rows.text(), tile_.rows);
    out.line(
        "  product<{}, kPlan>({}, {}, {{rows, {{0, {}}}}}, {}, [&](auto sums, int row, int column, int count) "
        "INGOT_LAMBDA {{ epilogue(sums, batch * {} + row, column, count); }});",
        form_.tile, image(offset), panels_text(call, out, shares_panels_ ? "0" : "batch", false), panels().text(),
        out.scratch(), rows.text());
    out.line("}});");
  }

  DotForm form_;
  ProductSizes sizes_;
  Tile tile_;
  bool by_columns_;
  bool shares_panels_;  // One second operand serves all batches.
  double offset_;
  std::optional<Window> window_;
};

Value build_direct(const RawProduct& product, DirectWay way) {
  const ProductSizes sizes(product);
  Value b = way.by_columns ? move_axis(product.b, 1, 0) : product.b;
  Value initial = product.initial;
  if (product.conv) {
    b = move_axis(reshape(b, {sizes.depth, sizes.batches, sizes.columns}), 1, 0);
    initial = reshape(initial, {sizes.batches, sizes.columns});
  }
  if (way.form.a == DType::BF16) b = bitcast(lower::encode(b, DType::BF16), way.form.b);
  // Pairs must not straddle the taps of a window.
  const Dim tap_depth = product.conv ? product.b->dim(2) : sizes.depth;
  if (!way.form.paired_tile.empty() && product.a->dtype == DType::I8 && tap_depth % way.form.depth == 0) {
    if (const auto paired = pair_weights(b); paired && paired->excess->shape == initial->shape) {
      way.form.tile = way.form.paired_tile;
      b = paired->weights;
      initial = initial - paired->excess;
    }
  }
  const int64_t width = way.tile.vectors * way.form.lanes;
  const bool plain = !product.conv && uniform_of(initial) == 0;
  initial = plain ? stored(full(initial->dtype, {1, width}, 0)) : split_padded(initial, -1, width);
  return make(call_of<ProductKernel>(product, way),
              {product.a, product.with_offset(pack_panels(b, way.form, way.tile)), initial, product.padding},
              initial->dtype, product.shape);
}

// The dot forms that take the product's operands.
std::vector<DotForm> forms_for(const RawProduct& product, const Isa& isa, Precision precision) {
  const ProductSizes sizes(product);
  std::vector<DotForm> forms{product.form};
  if (product.form.tile == isa.bytes.tile) forms.push_back(isa.matrices);
  if (precision == Precision::Bfloat16 && product.form.a == DType::F32 && product.b->known && !product.is_spectrum) {
    forms.push_back(isa.bfloats);
  }
  std::erase_if(forms, [&](const DotForm& form) {
    return form.tile.empty() || (form.rows_at_once > 1 && 2 * sizes.rows.bound() <= form.rows_at_once);
  });
  if (!isa.folds || product.form.a == DType::F64 || !product.b->known) return forms;
  for (DotForm form = product.form; form.lanes > 1;) {
    const bool filled_lanes = sizes.columns.bound() % form.lanes == 0 && sizes.columns.bound() > form.lanes;
    form.fold *= 2;
    form.lanes /= 2;
    form.depth *= 2;
    if (filled_lanes || sizes.depth % form.depth != 0) break;
    forms.push_back(form);
  }
  return forms;
}

// Of staging by columns, if that can be done and each line can afford to read all the weights.
std::optional<double> column_cycles(const RawProduct& product, const DotForm& form, const Target& target) {
  if (!product.conv || !form.is_plain() || !target.threaded || !target.isa->vector_floats ||
      !is_static(product.shape)) {
    return std::nullopt;
  }
  constexpr int64_t kLeastLines = 8;  // Workers share whole lines, if there are several.
  const int64_t lines = (product.shape[0] * product.shape[1]).value();
  const ProductSizes sizes(product);
  const Window& window = product.conv->window;
  const int64_t tap_bytes = product.b->dim(2).value() * size_of(form.a);
  if (window.dilation[1] > 1 || window.size[1] <= window.stride[1] || tap_bytes < 16 ||
      (lines > 1 && lines < kLeastLines) || (is_float(product.a->dtype) && sizes.depth % form.depth != 0) ||
      (sizes.depth * sizes.columns).value() * size_of(form.b) > target.cache_bytes / 4) {
    return std::nullopt;
  }
  const int64_t width = product.shape[2].value();
  const int64_t columns = (width - 1) * window.stride[1] + window.size[1];
  const int64_t moves = columns * ceil_div(tap_bytes, target.isa->vector_bytes);
  return static_cast<double>(lines * window.size[0] * (moves + 4));
}

}  // namespace

void plan_direct(const RawProduct& product, const Target& target, Precision precision, Plans& plans) {
  constexpr size_t kTilesOfAForm = 3;
  const ProductSizes sizes(product);
  const int64_t depth = sizes.depth.bound();
  const int64_t columns = sizes.columns.bound();
  for (const DotForm& form : forms_for(product, *target.isa, precision)) {
    const auto offer = [&](int64_t rows, double staging, bool by_columns) {
      std::vector<Tile> tiles = rank_tiles(form, rows, depth, columns);
      tiles.resize(std::min(tiles.size(), form.fold > 1 ? 1 : kTilesOfAForm));
      for (Tile& tile : tiles) {
        if (by_columns) tile.cycles *= static_cast<double>(sizes.rows.value()) / static_cast<double>(rows);
        plans.push_back({with_weight_traffic(product, tile.cycles + staging, depth * columns * size_of(form.b)),
                         [&product, way = DirectWay{form, tile, by_columns}] { return build_direct(product, way); },
                         !by_columns && form.tile == product.form.tile && form.fold == 1 ? 1 : 0, tile.vectors});
      }
    };
    offer(sizes.rows.bound(), patch_cycles(product, form.a, *target.isa), false);
    if (const auto staging = column_cycles(product, form, target)) offer(product.shape[2].value(), *staging, true);
  }
}

}  // namespace ingot
