// Puts kernels/sparse.h before another kernel, which runs whenever the input turns out too dense.
#include <algorithm>

#include "codegen/select/arguments.h"
#include "codegen/select/kernel.h"
#include "codegen/select/plans.h"
#include "graph/build.h"

namespace ingot {
namespace {

constexpr int64_t kBlock = 64;
constexpr int64_t kVectors = 8;

// Operands: the dense kernel's, then the plain panels and the bias.
class SparseKernel : public Kernel {
 public:
  SparseKernel(const RawProduct& product, std::shared_ptr<const Kernel> dense, int64_t panel_vectors, int64_t limit)
      : Kernel(dense->choice()),
        dense_(std::move(dense)),
        window_(product.conv->window),
        form_(product.form),
        panel_vectors_(panel_vectors),
        limit_(limit) {}

  std::string name() const override { return dense_->name() + ", or sparse"; }
  int64_t macs() const override { return dense_->macs(); }
  double cycles() const override { return dense_->cycles(); }

  void write(const Node& call, StepWriter& out) const override {
    const Value& x = call.inputs[0];
    const Value& panels = call.inputs.end()[-2];
    const int64_t width = kVectors * form_.lanes;
    const int64_t steps = x->dim(3).value() / form_.depth;
    const Dim rows = call.dim(0) * call.dim(1) * call.dim(2);
    const int64_t masks = ((x->dim(0) * x->dim(1) * x->dim(2)).value() + 1) * ceil_div(steps, kBlock);
    out.need_scratch(rows.value() * width * 4 + masks * 8);
    out.open("");
    out.write_epilogue();
    out.line("constexpr SparsePlan kPlan{{{}, {}, {}, {}, {}, {}, {}, {}}};", slide_text(window_, 0),
             slide_text(window_, 1), call.dim(0).value(), steps, call.dim(3).value(), panel_vectors_, out.wide_lanes(),
             limit_);
    out.line("if (SparseConvolution<{}, kPlan>::run({}, {}, {}, {}, {}, epilogue)) return;", form_.tile,
             image_text(call, out, out.pointer(x), x->dim(3), "0"), out.pointer(panels),
             out.pointer(call.inputs.back()),
             product_share_text(out, rows, 1, call.dim(3), ceil_div(call.dim(3).value(), width)), out.scratch());
    out.close();
    dense_->write(call, out);
  }

 private:
  std::shared_ptr<const Kernel> dense_;
  Window window_;
  DotForm form_;
  int64_t panel_vectors_;
  int64_t limit_;
};

// The greatest share of nonzero steps at which skipping the others clearly wins.
double densest_worthwhile(const RawProduct& product, int64_t width, double dense_cycles) {
  constexpr double kCyclesForABlock = 26;
  constexpr double kCyclesForAStep = 6.6;
  constexpr double kLeastGain = 1.2;
  const ProductSizes sizes(product);
  const int64_t steps = product.b->dim(2).value() / product.form.depth;
  const int64_t panels = ceil_div(sizes.columns.value(), width);
  const auto blocks =
      static_cast<double>(panels * sizes.rows.value() * product.conv->window.taps() * ceil_div(steps, kBlock));
  const auto block_steps = static_cast<double>(steps) / static_cast<double>(ceil_div(steps, kBlock));
  for (int percent = 60; percent > 0; percent -= 2) {
    const double cycles = blocks * (kCyclesForABlock + kCyclesForAStep * block_steps * percent / 100);
    if (with_weight_traffic(product, cycles, sizes.depth.value() * panels * width * size_of(product.form.b)) *
            kLeastGain <
        dense_cycles) {
      return percent / 100.0;
    }
  }
  return 0;
}

bool suits_skipping(const RawProduct& product, const Target& target) {
  constexpr int64_t kMaxRows = 256;  // Earlier layers are denser, and are better chained.
  const DotForm& form = product.form;
  if (!target.isa->skips_zeros || !product.conv || product.conv->groups > 1 || !product.b->known) return false;
  if (product.needs_blocked_sum()) return false;
  if (product.a->dtype != form.a || size_of(form.a) * form.depth != 4 || product.a->dim(3) % form.depth != 0)
    return false;
  // A quantised ReLU shows in a zero point at the bottom of the range.
  const bool is_rectified =
      is_float(form.a) ? product.is_rectified : form.a == DType::U8 && uniform_of(product.padding) == 0;
  return is_rectified && is_static(product.a->shape) && ProductSizes(product).rows.value() <= kMaxRows &&
         product.shape[3].value() >= kVectors * form.lanes;
}

}  // namespace

bool is_likely_sparse(const RawProduct& product, const Target& target) {
  return suits_skipping(product, target) && product.shape[3] % (kVectors * product.form.lanes) == 0;
}

Value with_sparse_way(const RawProduct& product, const Target& target, const Value& dense, const Plan& plan) {
  if (!suits_skipping(product, target) || dense->inputs[0] != product.a) return dense;
  const int64_t width = kVectors * product.form.lanes;
  const bool shares = plan.plain_operand != 0 && kVectors % plan.plain_vectors == 0 &&
                      round_up(product.shape[3].value(), plan.plain_vectors * product.form.lanes) % width == 0;
  // Only the windows of the last layers gain enough to earn a second set of weights.
  constexpr int64_t kMaxRowsForACopy = 64;
  if (!shares && (product.conv->window.taps() == 1 || ProductSizes(product).rows.value() > kMaxRowsForACopy))
    return dense;
  constexpr double kLeastDensity = 0.15;
  const double density = densest_worthwhile(product, width, plan.cycles);
  if (density < kLeastDensity || (is_float(product.form.b) && uniform_of(product.b * 0.0) != 0)) return dense;

  Values inputs = dense->inputs;
  inputs.push_back(shares ? dense->inputs[plan.plain_operand]
                          : pack_panels(weight_matrix(product), product.form, {1, kVectors}));
  inputs.push_back(split_padded(product.initial, -1, width));
  const int64_t steps = count_of(product.a->shape).value() / product.form.depth;
  return make(call_of<SparseKernel>(product, dense->as<op::Call>()->kernel, shares ? plan.plain_vectors : kVectors,
                                    static_cast<int64_t>(density * static_cast<double>(steps))),
              inputs, dense->dtype, dense->shape);
}

}  // namespace ingot
