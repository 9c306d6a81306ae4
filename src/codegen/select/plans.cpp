#include "codegen/select/plans.h"

#include <algorithm>

#include "graph/build.h"
#include "graph/error.h"

namespace ingot {

ProductSizes::ProductSizes(const RawProduct& product)
    : rows(count_of(std::span(product.shape).first(product.shape.size() - 1))),
      depth(product.a->dim(-1)),
      columns(product.shape.back()) {
  if (product.conv) {
    batches = product.conv->groups;
    depth = product.b->dim(2) * product.conv->window.taps();
    columns = columns / batches;
  } else if (product.b->rank() > 2) {
    batches = count_of(std::span(product.shape).first(product.shape.size() - 2));
    rows = product.a->dim(-2);
  }
}

std::string RawProduct::choice() const {
  const ProductSizes sizes(*this);
  const Window window = conv ? conv->window : Window{};
  return fmt::format("{} {}x{}x{}x{} {}x{}/{}x{} {}", form.tile, sizes.batches.bound(), sizes.rows.bound(),
                     sizes.depth.bound(), sizes.columns.bound(), window.size[0], window.size[1], window.stride[0],
                     window.stride[1], b->known);
}

bool RawProduct::needs_blocked_sum() const {
  return is_float(form.a) && ProductSizes(*this).depth.bound() > kMaxSequentialFloatTerms;
}

double with_weight_traffic(const RawProduct& product, double cycles, int64_t bytes) {
  const double bytes_per_cycle = product.has_near_weights ? 24 : 10;
  const double traffic = static_cast<double>(bytes) / bytes_per_cycle;
  return std::max(cycles, traffic) + std::min(cycles, traffic) / 4;
}

double patch_cycles(const RawProduct& product, DType type, const Isa& isa) {
  if (!product.conv) return 0;
  const Window& window = product.conv->window;
  if (window.taps() * window.stride[0] * window.stride[1] == 1) return 0;
  constexpr double kCyclesPerMove = 1.5;  // Most cross a cache line.
  const int64_t run = window.size[1] * product.b->dim(2).bound() * size_of(type);
  const int64_t moves = window.size[0] * ceil_div(run, std::max(isa.vector_bytes, 4));
  return static_cast<double>(ProductSizes(product).rows.bound()) * (kCyclesPerMove * static_cast<double>(moves) + 2);
}

Value weight_matrix(const RawProduct& product) {
  const ProductSizes sizes(product);
  return reshape(product.b, {sizes.depth, sizes.columns});
}

bool has_plain_float_weights(const RawProduct& product) {
  return product.form.a == DType::F32 && product.b->known &&
         (product.conv ? product.conv->groups == 1 : product.b->rank() == 2);
}

Value select_product(const RawProduct& product, const Target& target, const GenerateOptions& options) {
  Plans plans;
  plan_direct(product, target, options.precision, plans);
  if (!product.needs_blocked_sum()) {
    plan_paired(product, target, plans);
    plan_split(product, target, plans);
  }
  plan_winograd(product, target, plans);
  std::ranges::stable_sort(plans, {}, &Plan::cycles);
  const auto tuned = options.tuning.ranks.find(product.choice());
  if (tuned != options.tuning.ranks.end() && tuned->second < std::ssize(plans)) {
    std::rotate(plans.begin(), plans.begin() + tuned->second, plans.begin() + tuned->second + 1);
  }
  for (const Plan& plan : plans) {
    if (const Value call = plan.build()) return with_sparse_way(product, target, call, plan);
  }
  throw std::logic_error("internal error, please report it: a direct product could not be built");
}

}  // namespace ingot
